package game

import (
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// aimVar is a motion variable, or in the release an ordinary one.
type aimVar interface {
	Get(o *world.Object) geom.Vec3
	Set(o *world.Object, value geom.Vec3) error
}

// Today's build replaces these.
var (
	newAim  = func(w *world.World) aimVar { return world.NewVar[geom.Vec3](w, "aim") }
	onDrawn = (*world.Event[string]).On
)

func init() { features = append(features, addAim) }

// addAim offers "turn", after which the aim of the object "turret" rises by 1 in each frame,
// and "hold X", which stops it just above X. Each peer reports the aim that it would draw, and the event of "fire turret".
func addAim(g *game) {
	aim, turning, drawn := newAim(g.w), false, 0.0
	g.commands["turn"] = func([]string) error {
		turning = true
		return nil
	}
	g.commands["hold"] = func(args []string) error {
		turning = false
		return aim.Set(g.object("turret"), geom.Vec3{X: float64(number(args[0])) + 0.0001})
	}
	shot := world.NewEvent[string](g.w, "shot")
	onDrawn(shot, func(o *world.Object, from p2pnet.PeerID, _ string) {
		emit("shot", fields{"from": from, "x": aim.Get(o).X})
	})
	g.objectCommand("fire", func(o *world.Object, _ []string) error { return shot.Raise(o, world.ToOthers, "") })
	g.frames = append(g.frames, func() {
		o := g.object("turret")
		if o == nil {
			return
		}
		if turning {
			must(aim.Set(o, geom.Vec3{X: aim.Get(o).X + 1}))
		}
		if x := aim.Get(o).X; x != drawn {
			drawn = x
			emit("aim", fields{"x": x})
		}
	})
}
