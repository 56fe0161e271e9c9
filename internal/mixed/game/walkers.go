package game

import (
	"errors"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/predict"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// addWalkers predicts the object of kind "walker", whose state is its X and whose input is a stride.
// Its owner can "walk STEPS", a metre each, and the host can "place walker X".
func addWalkers(g *game) {
	walkers, err := predict.New(g.w, predict.Config[int, int]{
		Kind:  "walker",
		Tick:  frame,
		Start: func(o *world.Object) int { return int(o.Latest().Pose.Pos.X) },
		Step:  func(_ *world.Object, x, stride int) int { return x + stride },
		Pose:  func(x int) geom.Pose { return geom.Pose{Pos: geom.Vec3{X: float64(x)}} },
	})
	must(err)
	inputs := 0
	walkers.OnInput(func(_ *world.Object, stride int) { inputs += stride })
	walkers.OnCorrect(func(c predict.Correction[int]) { emit("corrected", fields{"x": c.After}) })
	g.objectCommand("place", func(o *world.Object, args []string) error { return walkers.Teleport(o, number(args[0])) })

	steps, drawn := 0, 0.0
	g.commands["walk"] = func(args []string) error {
		steps += number(args[0])
		return nil
	}
	g.frames = append(g.frames, func() {
		o := g.object("walker")
		if o == nil {
			return
		}
		if o.Mine() {
			stride := min(steps, 1)
			if err := walkers.Apply(o, stride); !errors.Is(err, predict.ErrAhead) {
				must(err)
				steps -= stride
			}
		}
		if x := o.Latest().Pose.Pos.X; x != drawn {
			drawn = x
			emit("walker", fields{"x": x, "inputs": inputs})
		}
	})
}
