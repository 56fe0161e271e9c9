//go:build steam

package steamclient

import (
	"context"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/steam"
)

var visibilities = map[string]steam.Visibility{"friends": steam.FriendsOnly, "invited": steam.InviteOnly, "public": steam.Public}

func (o *Options) openLobby(ctx context.Context, s *p2pnet.Session) (string, error) {
	var guests []steam.ID
	for _, text := range o.Invite {
		guest, err := findFriend(o.client.Friends(), text)
		if err != nil {
			return "", err
		}
		guests = append(guests, guest)
	}
	lobby, err := o.client.CreateLobby(ctx, s, visibilities[o.Lobby])
	if err != nil {
		return "", problem.Hint(err, "with --steam-lobby %s, players join by the host's steam:ID", NoLobby)
	}
	for _, guest := range guests {
		if err := lobby.Invite(guest); err != nil {
			return "", err
		}
	}
	return lobby.ID().String(), nil
}

func findFriend(friends []steam.Friend, text string) (steam.ID, error) {
	if id, err := steam.ParseID(text); err == nil && !id.IsLobby() {
		return id, nil
	}
	named := slices.DeleteFunc(friends, func(f steam.Friend) bool { return !strings.EqualFold(f.Name, text) })
	switch len(named) {
	case 0:
		return 0, problem.Hint(problem.Usagef("no friend on Steam is called %q", text), "--steam-invite also takes a steam:ID")
	case 1:
		return named[0].ID, nil
	}
	return 0, problem.Hint(problem.Usagef("%d friends on Steam are called %q", len(named), text), "give an id, such as %v or %v", named[0].ID, named[1].ID)
}
