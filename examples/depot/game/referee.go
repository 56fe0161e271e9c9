package game

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	ratSpeed           = 2
	touch              = 0.6
	biteTime, biteRest = 400 * time.Millisecond, 4 * time.Second
)

var nextScene = map[string]string{SceneLobby: SceneFirst, SceneFirst: SceneSecond, SceneSecond: SceneEnd}

// referee is the host's part. It decides from the world alone, so any player can take over at any moment.
type referee struct {
	*Game
	bitAt map[*world.Object]time.Duration
}

func (r *referee) update() {
	scene := r.World.Scene()
	if scene == SceneLobby && r.Lobby.State().Phase == lobby.Started || r.Stage.Playing() && len(r.all(KindCrate)) == 0 {
		clear(r.bitAt)
		r.check(r.World.SetScene(nextScene[scene], loadTimeout))
		return
	}
	if !r.Stage.Playing() {
		return
	}
	level := r.Stage.Level
	r.check(r.Stage.Lift.Move(geom.Pose{Pos: level.liftAt(r.Session.Now())}))
	for i, rat := range r.Stage.rats {
		r.patrol(rat, level.Rats[i])
	}
	for _, coin := range r.all(KindCoin) {
		if hero := r.heroAt(coin); hero != nil {
			coins, _ := r.Bag.Get(hero, Coins)
			r.check(r.Bag.Put(hero, Coins, coins+1))
			r.check(coin.Despawn(nil))
		}
	}
	for _, crate := range r.all(KindCrate) {
		if crate.Holder() == 0 && level.inDock(crate.Latest().Pose.Pos) {
			r.check(r.Delivered.Set(r.World.Root(), r.Delivered.Get(r.World.Root())+1))
			r.check(crate.Despawn(nil))
		}
	}
}

func (r *referee) heroAt(o *world.Object) *world.Object {
	for _, hero := range r.all(KindHero) {
		if hero.Latest().Pose.Pos.Dist(o.Latest().Pose.Pos) < touch {
			return hero
		}
	}
	return nil
}

func (r *referee) patrol(rat *world.Object, span Span) {
	now, at := r.Session.Now(), rat.Latest().Pose.Pos
	bitAt, hasBitten := r.bitAt[rat]
	if hasBitten && now-bitAt < biteTime {
		return
	}
	if hero := r.heroAt(rat); hero != nil && (!hasBitten || now-bitAt > biteRest) {
		r.bitAt[rat] = now
		r.check(r.Action.Set(rat, Biting))
		r.check(r.bite.Raise(rat, world.ToAll, hero.ID()))
		return
	}
	heading := math.Copysign(1, r.Facing.Get(rat))
	if !span.has(at.X) {
		heading = math.Copysign(1, span.middle()-at.X)
	}
	at.X += heading * ratSpeed * dt
	r.check(r.Facing.Set(rat, heading))
	r.check(r.Action.Set(rat, Walking))
	r.check(rat.Move(geom.Pose{Pos: at}))
}
