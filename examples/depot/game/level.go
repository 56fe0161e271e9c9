package game

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// The size of a level, in metres. Y points up from the ground, and Z is not used.
const (
	Width     = 24
	Height    = 11
	LiftWidth = 3

	liftSpeed = 3
	liftPause = 1.5 // seconds at each end
	maxThings = 100
)

var (
	//go:embed levels/yard.json
	yardMap []byte
	//go:embed levels/tower.json
	towerMap []byte
)

// A Span is a stretch along X.
type Span struct{ From, To float64 }

func (s Span) has(x float64) bool { return s.From <= x && x <= s.To }

func (s Span) middle() float64 { return (s.From + s.To) / 2 }

// A Level is what a map file holds. Crates start on the ground, and belong in the dock, which is on the ledge.
type Level struct {
	Title       string
	Start       float64
	Lift        struct{ X, Height float64 }
	Ledge, Dock Span
	Crates      []float64
	Coins       []geom.Vec3
	Rats        []Span // where each one patrols
}

func parseLevel(data []byte) (*Level, error) {
	var l Level
	switch err := json.Unmarshal(data, &l); {
	case err != nil:
		return nil, fmt.Errorf("the map is not valid: %w", err)
	case l.Lift.Height < 2 || l.Lift.Height > Height-2:
		return nil, fmt.Errorf("the map's lift must be from 2 to %d m high", Height-2)
	case len(l.Crates)+len(l.Coins)+len(l.Rats) > maxThings:
		return nil, fmt.Errorf("the map has over %d crates, coins and rats", maxThings)
	case len(l.Crates) == 0:
		return nil, errors.New("the map has no crates")
	}
	return &l, nil
}

// liftAt goes by the session's clock, so a new host carries on where the old one stopped.
func (l *Level) liftAt(now time.Duration) geom.Vec3 {
	leg := l.Lift.Height/liftSpeed + liftPause
	t := math.Mod(now.Seconds(), 2*leg)
	up := min(max(math.Mod(t, leg)-liftPause, 0)*liftSpeed, l.Lift.Height)
	if t >= leg {
		up = l.Lift.Height - up
	}
	return geom.Vec3{X: l.Lift.X, Y: up}
}

// floorUnder returns the height of the fixed floor that something at p falls onto.
func (l *Level) floorUnder(p geom.Vec3) float64 {
	if l.Ledge.has(p.X) && p.Y >= l.Lift.Height-stepHeight {
		return l.Lift.Height
	}
	return 0
}

// overDock reports whether something at p is in the dock, or falling into it.
func (l *Level) overDock(p geom.Vec3) bool { return l.Dock.has(p.X) && l.floorUnder(p) > 0 }

func (l *Level) inDock(p geom.Vec3) bool { return l.overDock(p) && p.Y < l.Lift.Height+stepHeight }
