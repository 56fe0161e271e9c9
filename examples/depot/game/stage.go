package game

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// The scenes of the campaign.
const (
	SceneLobby  = ""
	SceneFirst  = "first"
	SceneSecond = "second"
	SceneEnd    = "end"
)

const loadTimeout = 20 * time.Second

// Stage loads the scene that the host has chosen.
type Stage struct {
	Level *Level // nil unless a level is loaded
	Lift  *world.Object
	Map   *SharedMap

	game           *Game
	rats           []*world.Object
	loading, ready bool
}

func newStage(g *Game, ownMap []byte) (*Stage, error) {
	shared, err := shareMap(g, ownMap)
	s := &Stage{game: g, Map: shared}
	g.World.OnScene(func(string) { s.Level, s.loading, s.ready = nil, true, false })
	g.World.OnSceneReady(func(string, []p2pnet.PeerID) {
		s.ready = true
		g.Save()
	})
	return s, err
}

// Playing reports whether everyone has loaded a level.
func (s *Stage) Playing() bool { return s.ready && s.Level != nil }

func (s *Stage) update() {
	s.Map.update()
	scene := s.game.World.Scene()
	if !s.loading || scene == SceneSecond && !s.Map.Here() {
		return
	}
	switch scene {
	case SceneFirst:
		s.game.check(s.load(yardMap))
	case SceneSecond:
		s.game.check(s.load(s.Map.data))
	}
	s.loading = false
	s.game.check(s.game.World.Loaded())
}

func (s *Stage) load(data []byte) error {
	level, err := parseLevel(data)
	if err != nil {
		return err
	}
	s.Level, s.rats = level, nil
	s.Lift = s.place(KindLift, 0, level.liftAt(s.game.Session.Now()))
	for i, x := range level.Crates {
		s.place(KindCrate, i, geom.Vec3{X: x})
	}
	for i, at := range level.Coins {
		s.place(KindCoin, i, at)
	}
	for i, patrol := range level.Rats {
		s.rats = append(s.rats, s.place(KindRat, i, geom.Vec3{X: patrol.From}))
	}
	return nil
}

func (s *Stage) place(kind string, n int, at geom.Vec3) *world.Object {
	o, err := s.game.World.Register(fmt.Sprint(kind, n), world.Spec{Kind: kind, Pose: geom.Pose{Pos: at}, Locked: kind != KindCrate})
	s.game.check(err)
	return o
}
