//go:build !released

package game

import "github.com/p2pnet/p2pnet/pkg/p2pnet/world"

func init() { features = append(features, addMaps) }

// addMaps offers "fill", which puts a new key into a map of the object "chest" in each frame,
// and "filled", which stops that with the key 0, whose value is how many keys are missing.
func addMaps(g *game) {
	shelf, filling, count := world.NewMap[int, int](g.w, "shelf"), false, 0
	g.commands["fill"] = func([]string) error {
		filling = true
		return nil
	}
	g.objectCommand("filled", func(o *world.Object, _ []string) error {
		filling = false
		return shelf.Put(o, 0, count-shelf.Len(o))
	})
	g.frames = append(g.frames, func() {
		if filling {
			count++
			must(shelf.Put(g.object("chest"), count, count))
		}
	})
}
