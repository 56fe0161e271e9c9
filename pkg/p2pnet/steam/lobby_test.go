//go:build (linux || darwin || windows) && (amd64 || arm64)

package steam

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/steamtest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func (u user) members(lobby ID) (count int32) {
	check(u.do(func() { count = u.lib.memberCount(u.matchmaking, lobby) }))
	return count
}

func TestAnInvitationLeadsToTheSessionWithEachSystemsPacking(t *testing.T) {
	t.Parallel()
	for _, pack := range []packing{4, 8} {
		t.Run(fmt.Sprint(pack), func(t *testing.T) {
			t.Parallel()
			network := steamtest.NewPacked(t, int(pack))
			ada, bo, cy := open(t, network.Account("Ada")), open(t, network.Account("Bø")), network.Account("Cy")
			ada.packing, bo.packing = pack, pack
			if got, want := ada.Friends(), []Friend{{bo.ID(), "Bø", true}, {ID(cy.ID), "Cy", false}}; !slices.Equal(got, want) {
				t.Errorf("the friends are %v, want %v", got, want)
			}
			lobby := must(ada.CreateLobby(t.Context(), ada.host(anyGame), InviteOnly))
			if _, err := bo.JoinLobby(t.Context(), lobby.ID()); err == nil || !strings.Contains(err.Error(), "invited") {
				t.Fatalf("without an invitation: %v", err)
			}
			lobby.ShowInviteDialog()
			check(lobby.Invite(bo.ID()))
			if !ada.account.SawDialog() || !bo.account.AcceptInvitation() {
				t.Fatal("no dialog, or no invitation")
			}
			until(t, "the invitation is delivered", func() bool { return len(bo.Invitations()) == 1 })
			invitation := <-bo.Invitations()
			if invitation != (Invitation{lobby.ID(), ada.ID()}) {
				t.Fatalf("got %v", invitation)
			}
			entered := must(bo.JoinLobby(t.Context(), invitation.Lobby))
			s := bo.join(entered.Host())
			entered.Follow(s)
			check(s.Close())
			until(t, "Bo has left the lobby with the session", func() bool { return ada.members(lobby.ID()) == 1 })
			if entered.Invite(ID(cy.ID)) == nil {
				t.Error("invited to a lobby that was left")
			}
		})
	}
}

func TestLobbiesListsThisGamesPublicOnes(t *testing.T) {
	t.Parallel()
	network := steamtest.New(t)
	create := func(name, game string, visibility Visibility) (*p2pnet.Session, *Lobby) {
		u := open(t, network.Account(name))
		s := u.host(p2pnet.Config{Name: name, Game: game})
		return s, must(u.CreateLobby(t.Context(), s, visibility))
	}
	s, public := create("Ada", "", Public)
	_, forFriends := create("Bo", "", FriendsOnly)
	create("Cy", "chess", Public)
	di := open(t, network.Account("Di"))
	di.account.Set(steamtest.Stranger)

	if got, want := must(di.Lobbies(t.Context(), "")), []Listing{{public.ID(), "Ada", 1, true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	s.SetOpen(false)
	until(t, "the listing shows it", func() bool { return !must(di.Lobbies(t.Context(), ""))[0].Joinable })
	if _, err := di.JoinLobby(t.Context(), forFriends.ID()); err == nil {
		t.Error("a stranger entered a lobby for friends")
	}
	public.Leave()
	if _, err := di.JoinLobby(t.Context(), public.ID()); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("an empty lobby: %v", err)
	}
}

func TestLobbyRequestsFailClearlyAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	network := steamtest.New(t)
	ada, bo := open(t, network.Account("Ada")), open(t, network.Account("Bo"))
	s := ada.host(anyGame)
	if _, err := ada.CreateLobby(t.Context(), s, 9); !errors.Is(err, p2pnet.ErrBadConfig) {
		t.Errorf("an unknown visibility: %v", err)
	}
	if _, err := bo.CreateLobby(t.Context(), bo.join(ada.ID()), Public); !errors.Is(err, p2pnet.ErrNotHost) {
		t.Errorf("a joiner's lobby: %v", err)
	}
	if _, err := bo.JoinLobby(t.Context(), ada.ID()); !errors.Is(err, p2pnet.ErrBadTarget) {
		t.Errorf("a user for a lobby: %v", err)
	}
	ada.account.Set(steamtest.NoServers)
	if _, err := ada.CreateLobby(t.Context(), s, Public); err == nil || !strings.Contains(err.Error(), "Steam's servers") {
		t.Errorf("without servers: %v", err)
	}
	ada.account.Clear(steamtest.NoServers)

	lobby := must(ada.CreateLobby(t.Context(), s, Public))
	bo.account.Set(steamtest.SlowServers)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := bo.JoinLobby(ctx, lobby.ID()); !errors.Is(err, context.Canceled) || ada.members(lobby.ID()) != 2 {
		t.Fatalf("giving up: %v", err)
	}
	bo.account.Clear(steamtest.SlowServers)
	until(t, "Bo has left again", func() bool { return ada.members(lobby.ID()) == 1 })
}
