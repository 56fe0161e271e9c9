// Package steamclient is the binary's use of Steam. Without the tag steam it only says how to get it,
// since loading a library at run time would make the binary dynamically linked.
package steamclient

import (
	"context"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Invited is the target that waits for a friend's invitation.
const Invited = "steam:invited"

// NoLobby is the value of --steam-lobby for a host that is joined by its id alone.
const NoLobby = "off"

// Options are what the Steam flags say.
type Options struct {
	Out     *ui.Output
	On      bool
	Library string
	AppID   uint32

	// For host alone.
	Lobby  string
	Invite []string

	connection
}

func (o *Options) hasLobby() bool { return o.On && o.Lobby != NoLobby }

// Check refuses a host's flags that contradict each other.
func (o *Options) Check() error {
	if len(o.Invite) > 0 && !o.hasLobby() {
		return problem.Usagef("--steam-invite needs --steam and a lobby")
	}
	return nil
}

// OpenLobby makes the lobby of a hosted session and sends the invitations. It returns the lobby's target, or "" if the flags ask for none.
func (o *Options) OpenLobby(ctx context.Context, s *p2pnet.Session) (string, error) {
	if !o.hasLobby() {
		return "", nil
	}
	return o.openLobby(ctx, s)
}
