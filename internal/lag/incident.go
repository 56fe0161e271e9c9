package lag

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxIncidents bounds the log. Past it, the shorter half goes.
const maxIncidents = 10_000

// An Incident is a stretch of time for which one peer had one cause of lag.
type Incident struct {
	Start, Duration time.Duration
	Peer            p2pnet.PeerID // who is to blame: the host for HostUplink
	Cause           Cause
	Detail          string // the figures at its worst, with no text from a peer

	level float64
}

func (i *Incident) end() time.Duration { return i.Start + i.Duration }

// incidentLog joins findings into incidents. A pause shorter than the window does not end one.
type incidentLog struct {
	open, closed []Incident
}

func (g *incidentLog) note(f Finding, start, end time.Duration) {
	g.closeBefore(end - 3*window)
	for n := len(g.open) - 1; n >= 0; n-- {
		i := &g.open[n]
		if i.Peer != f.Peer || i.Cause != f.Cause || start > i.end()+window {
			continue
		}
		i.Duration = max(i.Duration, end-i.Start)
		if f.Level > i.level {
			i.Detail, i.level = f.Detail, f.Level
		}
		return
	}
	g.open = append(g.open, Incident{start, end - start, f.Peer, f.Cause, f.Detail, f.Level})
}

// closeBefore sets aside what can no longer change, so that a sample costs the same however long the log is.
func (g *incidentLog) closeBefore(t time.Duration) {
	g.open = slices.DeleteFunc(g.open, func(i Incident) bool {
		over := i.end() < t && i.Start < t
		if over {
			g.closed = append(g.closed, i)
		}
		return over
	})
	if len(g.closed) > maxIncidents {
		slices.SortStableFunc(g.closed, func(a, b Incident) int { return cmp.Compare(b.Duration, a.Duration) })
		g.closed = g.closed[:maxIncidents/2]
	}
}

// retract takes back the mistaken incidents among those that began after a time.
func (g *incidentLog) retract(after time.Duration, mistaken func(*Incident) bool) {
	g.open = slices.DeleteFunc(g.open, func(i Incident) bool { return i.Start >= after && mistaken(&i) })
}

func (g *incidentLog) list() []Incident {
	all := slices.Concat(g.closed, g.open)
	slices.SortStableFunc(all, func(a, b Incident) int { return cmp.Compare(a.Start, b.Start) })
	return all
}
