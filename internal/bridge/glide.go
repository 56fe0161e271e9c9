package bridge

import (
	"fmt"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	// glidePatience is the longest that quit waits for a glide to arrive.
	glidePatience = 5 * time.Second
	// WorldReach is the largest coordinate that the world takes.
	WorldReach = 1e9
)

// glides moves objects in straight lines while other commands run.
type glides struct {
	world  *world.World
	active map[*world.Object]glide
}

type glide struct {
	from, to        geom.Pose
	start, duration time.Duration
	parent          *world.Object // what the path is relative to
}

func newGlides(w *world.World) *glides {
	g := &glides{world: w, active: map[*world.Object]glide{}}
	w.Session().OnUpdate(g.advance)
	w.OnOwner(func(c world.OwnerChange) { g.stop(c.Object) })
	w.OnCorrect(func(o *world.Object, _ string) { g.stop(o) })
	return g
}

// start replaces any glide of o's. Without a duration it moves o at once.
func (g *glides) start(o *world.Object, to geom.Pose, duration time.Duration) error {
	if p := to.Pos; max(math.Abs(p.X), math.Abs(p.Y), math.Abs(p.Z)) > WorldReach {
		return fmt.Errorf("a coordinate is beyond %g", WorldReach) // checked here, since a glide would fail only after its command was answered
	}
	first := to
	if duration > 0 {
		first = latestLocal(o)
	}
	if err := o.Move(first); err != nil {
		return err
	}
	g.stop(o)
	if duration > 0 {
		g.active[o] = glide{first, to, g.world.Session().Now(), duration, o.Parent()}
	}
	return nil
}

func (g *glides) stop(o *world.Object) { delete(g.active, o) }

func (g *glides) stopAll() { clear(g.active) }

func (g *glides) advance() {
	now := g.world.Session().Now()
	for o, path := range g.active {
		if o.Parent() != path.parent {
			g.stop(o)
			continue
		}
		pose, arrived := path.to, now-path.start >= path.duration
		if !arrived {
			pose = path.from.Lerp(path.to, float64(now-path.start)/float64(path.duration))
		}
		if err := o.MoveAt(now, pose); err != nil || arrived { // an error means that it is gone, or no longer ours
			g.stop(o)
		}
	}
}

// finish cuts short the glides that are too long to wait for, and reports whether all have arrived.
func (g *glides) finish() bool {
	now := g.world.Session().Now()
	for o, path := range g.active {
		if path.duration-(now-path.start) > glidePatience {
			_ = o.Teleport(path.to) // it may be gone
			g.stop(o)
		}
	}
	return len(g.active) == 0
}
