package inspect

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	plotSteps       = 600 // along the time axis, at most
	maxPlottedPeers = 300
)

// A step is a stretch of a line, whose height is sum / weight.
type step struct {
	from, to    time.Duration
	sum, weight float64
}

func (s step) height() float64 { return max(s.sum, 0) / max(s.weight, 1e-9) }

// A line is one figure of one link.
type line []step

// at returns the step that a sample adds to.
func (l *line) at(from, to, width time.Duration) *step {
	// Samples come about once a second, and one that is a little early should still get its own step.
	if n := len(*l); n == 0 || from >= (*l)[n-1].from+width-time.Second/4 {
		*l = append(*l, step{from: from})
	}
	last := &(*l)[len(*l)-1]
	last.to = max(last.to, to)
	return last
}

func (s *step) add(sum, weight float64) { s.sum, s.weight = s.sum+sum, s.weight+weight }

// numbers has three for each step: its start and end in milliseconds, and its height.
func (l line) numbers() []float64 {
	all := make([]float64, 0, 3*len(l))
	for _, s := range l {
		all = append(all, float64(s.from.Milliseconds()), float64(s.to.Milliseconds()), math.Round(100*s.height())/100)
	}
	return all
}

// The lines of a link, in the order of the columns of the readout in page.html.
const (
	rttLine = iota
	lossInLine
	lossOutLine
	resendLine
	repeatLine
	bytesOutLine
	bytesInLine
	linesPerLink
)

// plots keeps each link's figures over time, in as many steps as a screen can show.
type plots struct {
	width     time.Duration // of a step
	links     map[p2pnet.PeerID]*[linesPerLink]line
	trafficAt time.Duration
	full      bool // some peers were left out
}

func newPlots(length time.Duration) *plots {
	return &plots{width: (length / plotSteps).Truncate(time.Second) + time.Second, links: map[p2pnet.PeerID]*[linesPerLink]line{}}
}

// of returns nil if there is no room for the peer.
func (p *plots) of(peer p2pnet.PeerID) *[linesPerLink]line {
	if p.links[peer] == nil && len(p.links) < maxPlottedPeers {
		p.links[peer] = new([linesPerLink]line)
	}
	p.full = p.full || p.links[peer] == nil
	return p.links[peer]
}

func (p *plots) addLink(peer p2pnet.PeerID, from, to, rtt time.Duration, passed packets) {
	lines := p.of(peer)
	if lines == nil || from >= to {
		return
	}
	worst := lines[rttLine].at(from, to, p.width) // a mean would hide a spike
	worst.sum, worst.weight = max(worst.sum, events.Millis(rtt)), 1
	lines[lossInLine].at(from, to, p.width).add(100*passed.missed, max(passed.in+passed.missed, passed.missed))
	lines[lossOutLine].at(from, to, p.width).add(100*passed.lost, max(passed.out, passed.lost))
	lines[resendLine].at(from, to, p.width).add(passed.resends, (to - from).Seconds())
	lines[repeatLine].at(from, to, p.width).add(passed.repeats, (to - from).Seconds())
}

func (p *plots) addTraffic(at time.Duration, traffic []capturefile.Traffic) {
	type bothWays struct{ in, out float64 }
	byPeer := map[p2pnet.PeerID]bothWays{}
	for _, t := range traffic {
		sum := byPeer[t.Peer]
		if t.Out {
			sum.out += float64(t.Bytes) / 1024
		} else {
			sum.in += float64(t.Bytes) / 1024
		}
		byPeer[t.Peer] = sum
	}
	from := p.trafficAt
	p.trafficAt = max(from, at)
	for peer, sum := range byPeer {
		if lines := p.of(peer); lines != nil && from < at {
			lines[bytesInLine].at(from, at, p.width).add(sum.in, (at - from).Seconds())
			lines[bytesOutLine].at(from, at, p.width).add(sum.out, (at - from).Seconds())
		}
	}
}

// top returns a round number that those lines of every link stay under.
func (p *plots) top(least float64, which ...int) float64 {
	highest := least
	for _, lines := range p.links {
		for _, i := range which {
			for _, s := range lines[i] {
				highest = max(highest, s.height())
			}
		}
	}
	scale := math.Pow10(int(math.Floor(math.Log10(highest))))
	for _, round := range []float64{1, 2, 3, 4, 5, 6, 8} {
		if highest <= round*scale {
			return round * scale
		}
	}
	return 10 * scale
}
