package render

import (
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Verdicts says who lags and why, in at most that many rows: the host first, and then the worst player.
func Verdicts(r events.StatsReport, columns, rows int) (lines []ui.Text) {
	findings := slices.Clone(r.Verdict)
	slices.SortStableFunc(findings, func(a, b lag.Finding) int { return cmp.Compare(b.Level, a.Level) })
	var blamed []p2pnet.PeerID
	for _, f := range slices.Concat(r.Verdict.On(r.Host), findings) {
		if !slices.Contains(blamed, f.Peer) {
			blamed = append(blamed, f.Peer)
		}
	}
	for i, peer := range blamed {
		note := verdictOn(r, peer, columns)
		others := min(1, len(blamed)-i-1) // a row must remain to mention them
		if i > 0 && len(lines)+len(note)+others > rows {
			return append(lines, ui.Warn(ui.Sprintf("… and %d more who lag; --json shows all", len(blamed)-i)))
		}
		lines = append(lines, note...)
	}
	return lines
}

func verdictOn(r events.StatsReport, peer p2pnet.PeerID, columns int) []ui.Text {
	findings := r.Verdict.On(peer)
	var subject ui.Text
	switch link := slices.IndexFunc(r.Links, func(s p2pnet.Stats) bool { return s.Peer == peer }); {
	case findings[0].Cause == lag.HostUplink:
		subject = "Everyone"
	case peer == r.Host:
		subject = "The host"
	case link < 0:
		subject = "This player"
	default:
		subject = peerName(peer, r.Links[link].Name).Cut(16)
	}
	parts := []ui.Text{ui.Sprintf("%s %s:", subject, ui.Warn("lags"))}
	for _, f := range findings {
		parts = append(parts, ui.Sprintf("%s (%s),", f.Cause.Describe(), f.Detail))
	}
	last := &parts[len(parts)-1]
	*last = (*last)[:len(*last)-1]
	const indent = "  "
	lines := ui.Fill(parts, columns-len(indent))
	for i := 1; i < len(lines); i++ {
		lines[i] = indent + lines[i]
	}
	return lines
}
