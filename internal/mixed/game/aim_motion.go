//go:build !released

package game

import (
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func init() {
	newAim = func(w *world.World) aimVar { return world.NewMotionVar[geom.Vec3](w, "aim", 0) }
	onDrawn = (*world.Event[string]).OnDrawn
}
