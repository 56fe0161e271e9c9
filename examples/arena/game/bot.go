package game

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// Bot plays by what is on the screen, like anyone else.
type Bot struct {
	game   *Game
	random *rand.Rand

	last        geom.Vec3
	detour      geom.Vec3
	detourTicks int
}

// NewBot returns a player for g.
func NewBot(g *Game, seed uint64) *Bot {
	return &Bot{game: g, random: rand.New(rand.NewPCG(seed, 1))}
}

// Play returns the controls for this tick. In the lobby, it gets ready.
func (b *Bot) Play() Controls {
	g := b.game
	if !g.Playing() && !g.Ready(g.Session.ID()) && b.random.IntN(TickRate) == 0 {
		g.check(g.Lobby.SetReady(true))
	}
	me, ok := g.Me()
	if !ok {
		return Controls{}
	}
	way := b.way(me.Pos)
	c := Controls{X: int8(math.Round(way.X)), Z: int8(math.Round(way.Z)), Aim: float32(AimOf(way))}

	var enemies []geom.Vec3
	for _, f := range g.Fighters() {
		if _, hit := trace(me.Pos, AimOf(f.Pos.Sub(me.Pos)), []geom.Vec3{f.Pos}); hit == 0 && f.Player != me.Player {
			enemies = append(enemies, f.Pos)
		}
	}
	if len(enemies) > 0 {
		c.Aim = float32(AimOf(nearest(me.Pos, enemies).Sub(me.Pos)))
		c.Fire = b.random.IntN(25) == 0
		if c.Fire {
			c.Aim += float32(b.random.NormFloat64() * 0.15) // a bot's aim is not perfect
		}
	}
	return c
}

// way leads to the nearest gem, or anywhere for a while if there is none or a wall is in the way.
func (b *Bot) way(pos geom.Vec3) geom.Vec3 {
	gems, stuck := b.game.Gems(), pos.Dist(b.last) < 0.01
	b.last = pos
	b.detourTicks--
	if b.detourTicks <= 0 && (stuck || len(gems) == 0) {
		b.detour, b.detourTicks = Heading(b.random.Float64()*2*math.Pi), TickRate/2
	}
	if b.detourTicks > 0 {
		return b.detour
	}
	return nearest(pos, gems).Sub(pos).Unit()
}

func nearest(to geom.Vec3, points []geom.Vec3) geom.Vec3 {
	return slices.MinFunc(points, func(a, b geom.Vec3) int { return cmp.Compare(a.Dist(to), b.Dist(to)) })
}
