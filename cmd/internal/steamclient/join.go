//go:build steam

package steamclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/steam"
)

// Join finds the host that a target leads to, which is a user, a lobby or an invitation, and calls join with its address.
func (o *Options) Join(ctx context.Context, target string, join func(host string) (*p2pnet.Session, error)) error {
	id, err := o.identify(ctx, target)
	if err != nil {
		return err
	}
	if !id.IsLobby() {
		_, err := o.joinUser(id, join)
		return err
	}
	lobby, err := o.client.JoinLobby(ctx, id)
	if err != nil {
		return problem.Hint(err, "the host's own steam:ID needs no lobby")
	}
	s, err := o.joinUser(lobby.Host(), join)
	if err != nil {
		lobby.Leave()
		return err
	}
	lobby.Follow(s)
	return nil
}

// identify connects to Steam, unless the target is malformed.
func (o *Options) identify(ctx context.Context, target string) (steam.ID, error) {
	invited := strings.EqualFold(strings.TrimSpace(target), Invited)
	id, err := steam.ParseID(target)
	if err != nil && !invited {
		return 0, problem.Hint(problem.Usage(err), "\"host --steam\" prints its address, and %s waits for an invitation", Invited)
	}
	client, err := o.connect()
	if err != nil || !invited {
		return id, err
	}
	o.Out.Logf("Waiting for you to accept an invitation in Steam, or to choose a friend's \"Join Game\".")
	select {
	case invitation := <-client.Invitations():
		return invitation.Lobby, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (o *Options) joinUser(host steam.ID, join func(string) (*p2pnet.Session, error)) (*p2pnet.Session, error) {
	if host == o.client.ID() {
		return nil, problem.Hint(problem.Usagef("%v is the account that is logged in here", host),
			"each player needs their own account; on this machine, use the host's join code")
	}
	s, err := join(host.String())
	if failure := o.client.Failure(host); failure != nil && errors.Is(err, p2pnet.ErrNoAnswer) {
		return nil, fmt.Errorf("%w; %w", err, failure)
	}
	return s, err
}
