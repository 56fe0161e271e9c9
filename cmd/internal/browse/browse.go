// Package browse lists the sessions on the local network, or in reach of Bluetooth.
package browse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/radio"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
)

// Patience is how long a search takes to hear every session.
func Patience(on lan.Network) time.Duration {
	if on != nil {
		return 10 * time.Second // Bluetooth has to connect to each host for its name
	}
	return 3 * time.Second
}

// Run lists sessions until ctx ends.
func Run(ctx context.Context, out *ui.Output, cfg lan.BrowseConfig) error {
	browser, err := lan.Browse(cfg)
	if err != nil {
		return Explain(err)
	}
	defer browser.Close()
	var sessions []lan.Advert
	var explained bool
	for patience := time.After(Patience(cfg.Network)); ctx.Err() == nil; {
		out.Live(sessionTable(sessions))
		select {
		case <-browser.Changed():
			before := sessions
			sessions, explained = browser.Sessions(), true
			reportSessions(out, before, sessions)
		case <-patience:
			if !explained {
				explained = true
				ExplainSilence(out, cfg.Network, "No session found yet.")
			}
		case <-ctx.Done():
		}
	}
	out.Live("")
	if len(sessions) > 0 {
		out.Print(sessionTable(sessions))
	} else if !explained {
		ExplainSilence(out, cfg.Network, "No session found.")
	}
	return nil
}

type sessionEvent struct {
	ID         string `json:"id"`
	Code       string `json:"code"`
	Address    string `json:"address"`
	Name       string `json:"name"`
	Game       string `json:"game"`
	Info       string `json:"info"`
	Players    int    `json:"players"`
	MaxPlayers int    `json:"max_players"`
	Open       bool   `json:"open"`
}

// Address says where a session is, on whichever network.
func Address(s lan.Advert) string { return cmp.Or(s.Endpoint, s.Addr.String()) }

func reportSessions(out *ui.Output, before, after []lan.Advert) {
	report := func(event string, s lan.Advert) {
		out.Event(event, sessionEvent{fmt.Sprintf("%016x", s.ID), s.Code(), Address(s), s.Name, s.Game, s.Info, s.Players, s.MaxPlayers, s.Open}, "")
	}
	for _, old := range before {
		if !slices.ContainsFunc(after, func(s lan.Advert) bool { return s.ID == old.ID }) {
			report("session_gone", old)
		}
	}
	for _, s := range after {
		if !slices.Contains(before, s) {
			report("session", s)
		}
	}
}

func sessionTable(sessions []lan.Advert) ui.Text {
	if len(sessions) == 0 {
		return ui.Dim("Looking for sessions…")
	}
	table := ui.NewTable("CODE", "HOST", "GAME", ">PLAYERS", "STATE", "INFO")
	for _, s := range sessions {
		state := ui.Good("open")
		if s.Players >= s.MaxPlayers {
			state = ui.Warn("full")
		} else if !s.Open {
			state = ui.Warn("closed")
		}
		table.Row(ui.Bold(s.Code()), ui.Accent(s.Name), s.Game, fmt.Sprintf("%d/%d", s.Players, s.MaxPlayers), state, s.Info)
	}
	return table.Text()
}

// ExplainSilence says why a network may seem empty, and what to do instead.
func ExplainSilence(out *ui.Output, on lan.Network, what string) {
	out.Logf("%s", ui.Warn(what))
	if on != nil {
		out.Hintf(`the others must run "p2pnet play" or "p2pnet host" with --bluetooth, within a few metres`)
		out.Hintf("any --game must match; two programs on one adapter do not hear each other")
		return
	}
	out.Hintf(`"p2pnet host" is found only with --lan; any --game must match`)
	out.Hintf("the router may be isolating clients, as guest Wi-Fi does, or a firewall")
	out.Logf("      may block UDP port %d", lan.Port)
	out.Hintf(`or use a code: one runs "p2pnet host", the others "p2pnet join CODE"`)
}

// Explain adds hints to a failure of discovery.
func Explain(err error) error {
	if errors.Is(err, p2pnet.ErrBadConfig) {
		return problem.Usage(err)
	}
	if errors.Is(err, p2pnet.ErrPortInUse) { // only an adapter's ports are not shared
		return radio.Explain(err)
	}
	return problem.Hint(err, `a join code needs no discovery: use "p2pnet host" and "p2pnet join CODE"`)
}
