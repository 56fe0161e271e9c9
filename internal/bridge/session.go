package bridge

import (
	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// attachSession adds the commands that read the session as a whole, and flush.
func attachSession(d *command.Dispatcher, w *world.World) {
	s := w.Session()
	d.Add(
		d.Query("clock", "show the session's time", func() events.Event { return events.Clock{Time: events.Millis(s.Now())} }),
		d.Query("session", "show the game, the limits and who would host next", func() events.Event {
			return events.Session{
				Peer: s.ID(), Host: s.HostID(), Game: s.Game(), Synced: s.Synced(), Joinable: s.Joinable(),
				Succession: append([]p2pnet.PeerID{}, s.Succession()...), MaxPlayers: s.Limits().Players, MaxMessage: s.Limits().Message,
			}
		}),
		command.Define("flush", "send my poses now, ahead of what follows", func(*command.Call, struct{}) error {
			w.Flush()
			s.Flush()
			return nil
		}),
	)
}
