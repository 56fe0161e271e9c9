package game

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// How long shots and news stay on the screen.
const (
	ShotLife = 300 * time.Millisecond
	NewsLife = 5 * time.Second
)

// Fighter is a player as it is to be drawn.
type Fighter struct {
	Player       p2pnet.PeerID
	Name         string
	Pos          geom.Vec3
	Aim          float64
	Health, Gems int
}

// Shot is a tracer.
type Shot struct {
	By       p2pnet.PeerID
	From, To geom.Vec3
	Hit      bool
	At       time.Duration `cbor:"-"` // when this peer learned of it, on the session's clock
}

// News is a line for the corner of the screen.
type News struct {
	Text string
	At   time.Duration
}

// Playing reports whether a round is on. Otherwise the players are in the lobby.
func (g *Game) Playing() bool { return g.Lobby.State().Phase == lobby.Started }

// Ready reports whether a player in the lobby is ready.
func (g *Game) Ready(id p2pnet.PeerID) bool { return slices.Contains(g.Lobby.State().Ready, id) }

// Speaking reports whether a player's voice is heard here.
func (g *Game) Speaking(id p2pnet.PeerID) bool { return g.speaking[id] }

// Fighters returns this player as predicted, and the others as interpolated.
func (g *Game) Fighters() []Fighter {
	var fighters []Fighter
	for _, o := range g.all(kindFighter) {
		fighters = append(fighters, g.fighter(o))
	}
	return fighters
}

// Me returns this player's fighter, if it has one.
func (g *Game) Me() (Fighter, bool) {
	if o := g.world.Avatar(g.Session.ID()); o != nil {
		return g.fighter(o), true
	}
	return Fighter{}, false
}

// Gems returns where gems lie.
func (g *Game) Gems() []geom.Vec3 {
	var gems []geom.Vec3
	for _, o := range g.all(kindGem) {
		gems = append(gems, o.Pose().Pos)
	}
	return gems
}

// Shots returns those of the last ShotLife.
func (g *Game) Shots() []Shot {
	const stray = 4 // metres; any further, and the shooter has respawned
	shots := slices.Clone(g.shots)
	for i, shot := range shots {
		// Other players are drawn slightly in the past, so the tracer starts where the shooter is drawn.
		if o := g.world.Avatar(shot.By); o != nil && g.bodies.Pose(o).Pos.Dist(shot.From) < stray {
			shots[i].From = g.bodies.Pose(o).Pos
		}
	}
	return shots
}

// News returns a few lines of the last NewsLife, the oldest first.
func (g *Game) News() []News { return g.news }

func (g *Game) fighter(o *world.Object) Fighter {
	pose := g.bodies.Pose(o)
	return Fighter{
		Player: o.Owner(), Name: g.name(o.Owner()),
		Pos: pose.Pos, Aim: AimOf(pose.Rot.Rotate(geom.Vec3{X: 1})),
		Health: g.health.Get(o), Gems: g.gems.Get(o),
	}
}

func (g *Game) show(text string) {
	g.news = append(g.news[max(len(g.news)-3, 0):], News{text, g.Session.Now()})
}

func (g *Game) forget() {
	now := g.Session.Now()
	g.shots = slices.DeleteFunc(g.shots, func(s Shot) bool { return now-s.At > ShotLife })
	g.news = slices.DeleteFunc(g.news, func(n News) bool { return now-n.At > NewsLife })
}
