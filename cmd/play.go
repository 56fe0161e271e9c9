package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
)

// silenceTime is how long play hears nobody before it says why that may be.
const silenceTime = 3500 * time.Millisecond

// A search is what play adds to the runner: finding each session on the local network.
type search struct {
	*runner
	lobby      *lobbyConsole
	priority   int32
	matchmaker *lan.Matchmaker
	silence    *time.Timer // explains, unless someone is heard first
}

func newPlayCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "play",
		Short: "Play with whoever is on the local network",
		Long: `Join an open session on the local network. If there is none after 3 s, and
enough players are searching, they agree on a host. Type /ready, and the game
starts for all once everyone has. If the host leaves, another takes over.

` + consoleHelp,
		Example: `  p2pnet play --name Ada
  p2pnet play --game chess --min-players 4 --countdown 10s
  p2pnet play --priority 1 --password swordfish`,
		Args: namedArgs,
	}
	s := &search{runner: newRunner(a, cmd, 0), lobby: newLobbyConsole(cmd)}
	flagHeading(cmd, lobbyHeading, func() {
		cmd.Flags().Int32Var(&s.priority, "priority", 0, "the searcher with the highest `N` hosts")
		maxPlayersVar(cmd, &s.config.Limits.Players)
	})
	s.superseded = func() bool { return s.matchmaker.Merged() }
	s.lobby.onStart = func() { s.matchmaker.Settle() }
	s.features = append(s.features, s.lobby.feature(), feature{configure: s.begin, attach: s.welcome})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		defer s.end()
		return s.run(cmd.Context(), s.find)
	}
	return cmd
}

func (s *search) begin(context.Context, *runner) (err error) {
	if s.lobby.config.MinPlayers > s.config.Limits.Players {
		return usageErrorf("--min-players is more than --max-players, %d", s.config.Limits.Players)
	}
	s.matchmaker, err = lan.NewMatchmaker(lan.MatchConfig{
		Session: s.config, MinPlayers: s.lobby.config.MinPlayers, Priority: int(s.priority),
		ListenPacket: s.network.listen, OnProgress: s.report,
	})
	if err != nil {
		return discoveryError(err)
	}
	return nil
}

func (s *search) end() {
	if s.matchmaker != nil {
		s.matchmaker.Close()
	}
}

func (s *search) find(ctx context.Context) (*p2pnet.Session, error) {
	if s.matchmaker.Merged() {
		s.out.Event("merging", nil, ui.Dim("* Moving to another lobby of this game"))
	} else {
		s.out.Logf("Looking for players on the local network…")
	}
	s.silence = time.AfterFunc(silenceTime, func() { explainSilence(s.out, "Nobody found yet; still looking…") })
	session, err := s.matchmaker.Find(ctx)
	if s.silence.Stop() && errors.Is(err, context.Canceled) {
		explainSilence(s.out, "Nobody found.")
	}
	return session, err
}

func (s *search) report(p lan.Progress) {
	switch {
	case p.Err != nil:
		s.out.Warnf("cannot join %s at %v: %v", ui.Accent(cmp.Or(strings.TrimSpace(p.Joining.Name), "the session")), p.Joining.Addr, p.Err)
		if refused, ok := errors.AsType[*p2pnet.RefusedError](p.Err); ok && refusalHints[refused.Reason] != "" {
			s.out.Logf("%s %s", ui.Warn("hint:"), refusalHints[refused.Reason])
		} else if errors.Is(p.Err, p2pnet.ErrNoAnswer) {
			s.out.Logf("%s a firewall there may block UDP port %d", ui.Warn("hint:"), p.Joining.Addr.Port())
		}
		s.out.Logf("Still looking…")
	case p.Joining != nil:
		s.silence.Stop()
	case p.Searchers > 1:
		s.silence.Stop()
		next := "choosing a host…"
		if missing := s.lobby.config.MinPlayers - p.Searchers; missing > 0 {
			next = fmt.Sprintf("waiting for %d more…", missing)
		}
		s.out.Logf("Found %s; %s", ui.Count(p.Searchers-1, "other player"), next)
	}
}

// welcome waits for the lobby's state, since a latecomer has nothing to get ready for.
func (s *search) welcome(context.Context, *runner) error {
	var remove func()
	remove = s.session.OnUpdate(func() {
		if !s.session.Synced() {
			return
		}
		remove()
		if s.lobby.lobby.State().Phase != lobby.Started {
			s.out.Logf("%s", ui.Dim("The game starts once everyone has typed /ready."))
		}
	})
	return nil
}
