package player

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// silenceTime is how long play hears nobody before it says why that may be.
const silenceTime = 3500 * time.Millisecond

// A search finds each session on the local network.
type search struct {
	out        *ui.Output
	emit       func(events.Event)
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
	s.matchmaker, err = lan.NewMatchmaker(lan.MatchConfig{
		Session: o.Session, MinPlayers: s.minPlayers, Priority: priority, ListenPacket: o.Network.Listen, OnProgress: s.report,
	})
	if err != nil {
		return browse.Explain(err)
	}
	defer s.matchmaker.Close()
	return o.run(ctx, origin{open: s.find, search: s})
}

func (s *search) find(ctx context.Context) (*p2pnet.Session, error) {
	if s.matchmaker.Merged() {
		s.emit(events.Merging{})
	} else {
		s.out.Logf("Looking for players on the local network…")
	}
	s.silence = time.AfterFunc(silenceTime, func() { browse.ExplainSilence(s.out, "Nobody found yet; still looking…") })
	session, err := s.matchmaker.Find(ctx)
	if s.silence.Stop() && err != nil && ctx.Err() != nil {
		browse.ExplainSilence(s.out, "Nobody found.")
	}
	return session, err
}

func (s *search) report(p lan.Progress) {
	switch {
	case p.Err != nil:
		s.out.Warnf("cannot join %s at %v: %v", ui.Accent(cmp.Or(strings.TrimSpace(p.Joining.Name), "the session")), p.Joining.Addr, p.Err)
		if refused, ok := errors.AsType[*p2pnet.RefusedError](p.Err); ok && network.RefusalHints[refused.Reason] != "" {
			s.out.Hintf("%s", network.RefusalHints[refused.Reason])
		} else if errors.Is(p.Err, p2pnet.ErrNoAnswer) {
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
