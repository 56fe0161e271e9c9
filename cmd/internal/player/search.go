package player

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/browse"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
)

// A search finds each session on the local network, or over Bluetooth.
type search struct {
	out        *ui.Output
	emit       func(events.Event)
	network    lan.Network // nil for the local network
	minPlayers int
	matchmaker *lan.Matchmaker
	silence    *time.Timer // explains why nobody may be found, unless someone is heard first
}

// Play is Host for whoever is on the local network. The searcher with the highest priority hosts.
func (o *Options) Play(ctx context.Context, priority int) (err error) {
	if err := o.configure(ctx); err != nil {
		return err
	}
	s := &search{out: o.Network.Out, minPlayers: o.Bridge.Lobby.MinPlayers}
	if s.network, err = o.Network.Bluetooth.Network(); err != nil {
		return err
	}
	config := lan.MatchConfig{
		Session: o.Session, MinPlayers: s.minPlayers, Priority: priority, ListenPacket: o.Network.Listen, OnProgress: s.report, Network: s.network,
	}
	if s.network == nil {
		config.Session.ConnectTimeout = o.Network.ConnectTimeout
	} else {
		config.ListenPacket = func(string) (net.PacketConn, error) {
			conn, err := o.Network.Bluetooth.Listen(ctx)
			if err != nil {
				return nil, err
			}
			return o.Network.Impair(conn), nil
		}
	}
	s.matchmaker, err = lan.NewMatchmaker(config)
	if err != nil {
		return browse.Explain(err)
	}
	defer s.matchmaker.Close()
	return o.run(ctx, origin{open: s.find, search: s})
}

func (s *search) find(ctx context.Context) (*p2pnet.Session, error) {
	switch {
	case s.matchmaker.Merged():
		s.emit(events.Merging{})
	case s.network != nil:
		s.out.Logf("Looking for players over Bluetooth…")
	default:
		s.out.Logf("Looking for players on the local network…")
	}
	silenceTime := browse.Patience(s.network) + 500*time.Millisecond
	s.silence = time.AfterFunc(silenceTime, func() { browse.ExplainSilence(s.out, s.network, "Nobody found yet; still looking…") })
	session, err := s.matchmaker.Find(ctx)
	if s.silence.Stop() && err != nil && ctx.Err() != nil {
		browse.ExplainSilence(s.out, s.network, "Nobody found.")
	}
	return session, err
}

func (s *search) report(p lan.Progress) {
	switch {
	case p.Err != nil:
		s.out.Warnf("cannot join %s at %v: %v", ui.Accent(cmp.Or(strings.TrimSpace(p.Joining.Name), "the session")), browse.Address(*p.Joining), p.Err)
		if refused, ok := errors.AsType[*p2pnet.RefusedError](p.Err); ok && network.RefusalHints[refused.Reason] != "" {
			s.out.Hintf("%s", network.RefusalHints[refused.Reason])
		} else if errors.Is(p.Err, p2pnet.ErrNoAnswer) && s.network == nil {
			s.out.Hintf("a firewall there may block UDP port %d", p.Joining.Addr.Port())
		}
		s.out.Logf("Still looking…")
	case p.Joining != nil:
		s.silence.Stop()
	case p.Searchers > 1:
		s.silence.Stop()
		next := "choosing a host…"
		if missing := s.minPlayers - p.Searchers; missing > 0 {
			next = fmt.Sprintf("waiting for %d more…", missing)
		}
		s.out.Logf("Found %s; %s", ui.Count(p.Searchers-1, "other player"), next)
	}
}

// follow stops merging once the game has started. It asks for /ready only when
// the lobby's state is known, since a latecomer has nothing to get ready for.
func (s *search) follow(session *p2pnet.Session, l *lobby.Lobby) {
	l.OnStart(func(time.Duration) { s.matchmaker.Settle() })
	var remove func()
	remove = session.OnUpdate(func() {
		if !session.Synced() {
			return
		}
		remove()
		if l.State().Phase != lobby.Started {
			s.out.Logf("%s", ui.Dim("The game starts once everyone has typed /ready."))
		}
	})
}
