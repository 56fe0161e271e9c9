package bridge

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// setupCommands are those that need no update of the session, and so can run before its first.
var setupCommands = []string{"begin", "handle", "provide", "approve", "declare", "register", "help", "clock", "session", "quit", "end"}

// Prepare changes a session's settings to suit the bridge. Call it before Host or Join.
func (c Config) Prepare(session *p2pnet.Config) {
	if c.Setup {
		session.Approve = func(p2pnet.Applicant) error { return p2pnet.ErrUndecided }
	}
}

// Accepts reports whether it is time to submit the next command. Unless commands may overlap, that is when the last has
// been answered. They start once the session's state has arrived, except for those of Config.Setup.
func (b *Bridge) Accepts(overlapping bool) bool {
	switch {
	case b.Quitting():
		return b.providers.awaiting() && b.HasRoom() // for the program's last states
	case !b.synced && !b.settingUp():
		return false
	}
	return b.InFlight() == 0 || overlapping && b.HasRoom()
}

func (b *Bridge) settingUp() bool { return !b.beginBy.IsZero() }

func (b *Bridge) attachSetup(wanted bool, timeout time.Duration) {
	b.beginBy, b.Permit = time.Time{}, b.permit
	if wanted {
		b.beginBy = time.Now().Add(timeout)
	}
	b.Add(command.Define("begin", "end the declarations of --setup", func(*command.Call, struct{}) error {
		b.begin()
		return nil
	}))
}

func (b *Bridge) begin() {
	if b.settingUp() {
		b.beginBy = time.Time{}
		b.approval.install()
	}
}

// holdsBack reports whether the session's first update must still wait for the program.
func (b *Bridge) holdsBack() bool {
	switch {
	case !b.settingUp():
	case b.Quitting() || b.session.Err() != nil:
		b.beginBy = time.Time{} // whoever waits to join is not let in
	case time.Now().After(b.beginBy):
		b.exit.request(errors.New("the program did not end its setup with begin in time"))
	}
	return b.settingUp()
}

func (b *Bridge) permit(name string) error {
	word, _, _ := strings.Cut(name, " ")
	switch {
	case b.settingUp() && !slices.Contains(setupCommands, word):
		return fmt.Errorf("/%s must wait until /begin has ended the setup", name)
	case b.Quitting() && b.providers.awaiting() && name != "answer":
		return errors.New("this peer is leaving, and waits only for the answer to save")
	}
	return nil
}
