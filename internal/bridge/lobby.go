package bridge

import (
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
)

// lobbyCommands reports a lobby's events, and runs its commands.
type lobbyCommands struct {
	session *p2pnet.Session
	lobby   *lobby.Lobby
	wishes  *lobbyWishes
}

// lobbyWishes is what the player has told the lobby, which a new session inherits.
type lobbyWishes struct {
	ready      bool
	properties map[string]string
}

var errNoLobby = errors.New("this session's game has no lobby")

func attachLobby(d *command.Dispatcher, s *p2pnet.Session, l *lobby.Lobby, wishes *lobbyWishes) error {
	c := lobbyCommands{s, l, wishes}
	l.OnReady(func(id p2pnet.PeerID, ready bool) {
		state := l.State()
		d.Emit(events.Ready{Peer: id, Ready: ready, Count: len(state.Ready), Needed: max(len(c.players()), state.MinPlayers)})
	})
	l.OnCountdown(func(seconds int) { d.Emit(events.Countdown{Seconds: seconds, At: events.Millis(l.State().StartAt)}) })
	l.OnCancel(func() { d.Emit(events.CountdownCancelled{}) })
	l.OnStart(func(at time.Duration) { d.Emit(events.Start{At: events.Millis(at)}) })
	l.OnReset(func() {
		wishes.ready = false
		d.Emit(c.describe(nil, true))
	})
	l.OnOpen(func(bool) { d.Emit(c.describe(nil, false)) })
	d.Add(
		command.Define("ready", "say that you are ready to start", c.setReady(true)),
		command.Define("unready", "take that back", c.setReady(false)),
		d.Query("lobby", "show who is ready", c.list),
		command.Define("start", "start now, ready or not (host only)", func(*command.Call, struct{}) error { return l.Start() }),
		command.Define("open", "let new players in (host only)", c.setOpen(true)),
		command.Define("close", "turn new players away (host only)", c.setOpen(false)),
	)
	c.attachProperties(d)
	c.attachSettings(d)
	if wishes.ready {
		return l.SetReady(true)
	}
	return nil
}

func (c lobbyCommands) describe(players []p2pnet.Peer, reset bool) events.Lobby {
	state := c.lobby.State()
	return events.Lobby{
		Phase: state.Phase.String(), Ready: append([]p2pnet.PeerID{}, state.Ready...), MinPlayers: state.MinPlayers, Open: state.Open,
		Players: players, Reset: reset,
	}
}

func (c lobbyCommands) list() events.Event {
	e := c.describe(c.players(), false)
	state := c.lobby.State()
	e.Properties, e.Countdown, e.CloseOnStart = c.properties(), events.Millis(state.Countdown), state.CloseOnStart
	return e
}

func (c lobbyCommands) players() []p2pnet.Peer {
	return slices.DeleteFunc(c.session.Peers(), func(p p2pnet.Peer) bool { return p.Dedicated })
}

func (c lobbyCommands) setReady(ready bool) func(*command.Call, struct{}) error {
	return func(call *command.Call, _ struct{}) error {
		if c.lobby.State().MinPlayers == 0 {
			return errNoLobby
		}
		if err := c.lobby.SetReady(ready); err != nil {
			return err
		}
		c.wishes.ready = ready
		call.Await("answer from the host", 10*time.Second, func() (bool, error) {
			return slices.Contains(c.lobby.State().Ready, c.session.ID()) == ready, nil
		})
		return nil
	}
}

func (c lobbyCommands) setOpen(open bool) func(*command.Call, struct{}) error {
	return func(call *command.Call, _ struct{}) error {
		if err := c.lobby.SetOpen(open); err != nil {
			return err
		}
		call.Await("update", time.Second, func() (bool, error) { return c.lobby.State().Open == open, nil })
		return nil
	}
}
