package games

import (
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/bench/paths"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// bytesPerTick warms up for 4 s, then returns what the host sends to one client in a tick, over 10 s.
func (g *game) bytesPerTick(simulate, draw func()) float64 {
	step := func(ticks int, draw func()) {
		for range ticks {
			simulate()
			for range tick / frame {
				g.play(frame, nil)
				draw()
			}
		}
	}
	step(4*rate, func() {})
	before := g.hostSent.Load()
	step(10*rate, draw)
	return float64(g.hostSent.Load()-before) / (10 * rate) / float64(len(g.players)-1)
}

// A drawing is the wire bytes for one object and tick, and the 99th percentile of how far
// the clients' copies are from the host's path at their render time, and of how old that is.
type drawing struct{ bytes, millimetres, degrees, behindMs float64 }

func (g *game) motion(count int, path paths.Path) drawing {
	movers, first := make([]func() geom.Pose, count), make([]geom.Pose, count)
	for i := range movers {
		movers[i] = path(g.rng, rate)
		first[i] = movers[i]()
	}
	objects := g.spawn(world.Spec{}, first...)
	var times []time.Duration
	past := make([][]geom.Pose, count)
	simulate := func() {
		times = append(times, g.host.Now())
		for i, o := range objects {
			pose := movers[i]()
			past[i] = append(past[i], pose)
			if n := len(past[i]); n > 1 && jumps(past[i][n-2], pose) {
				check(g.T, o.Teleport(pose))
			} else {
				check(g.T, o.Move(pose))
			}
		}
	}
	var off, turned, behind []float64
	draw := func() {
		for _, p := range g.players[1:] {
			for i := 0; i < count; i += max(1, count/100) {
				m := p.world.Object(objects[i].ID()).Motion()
				k, _ := slices.BinarySearch(times, m.Time)
				k = min(max(k, 1), len(times)-1)
				if jumps(past[i][k-1], past[i][k]) { // there is no true pose between the two
					continue
				}
				truth := past[i][k-1].Lerp(past[i][k], float64(m.Time-times[k-1])/float64(times[k]-times[k-1]))
				off = append(off, 1000*m.Pose.Pos.Dist(truth.Pos))
				turned = append(turned, m.Pose.Rot.Unit().Angle(truth.Rot.Unit())*180/math.Pi)
				behind = append(behind, (g.host.Now()-frame-m.Time).Seconds()*1000)
			}
		}
	}
	bytes := g.bytesPerTick(simulate, draw) / float64(count)
	return drawing{bytes, p99(off), p99(turned), p99(behind)}
}

// jumps reports whether a game would teleport for that step.
func jumps(from, to geom.Pose) bool { return from.Pos.Dist(to.Pos) > 5 }

// draws reports a drawing. A target of 0 is none.
func (g *game) draws(got, target drawing) {
	g.Helper()
	g.atMost("bytes", got.bytes, target.bytes)
	g.atMost("error, mm", got.millimetres, target.millimetres)
	g.atMost("error, degrees", got.degrees, target.degrees)
	g.atMost("age, ms", got.behindMs, target.behindMs)
}

func p99(v []float64) float64 {
	slices.Sort(v)
	return v[len(v)*99/100]
}
