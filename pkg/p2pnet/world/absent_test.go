package world

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func withIdentity(identity p2pnet.Identity) func(*p2pnet.Config) {
	return func(c *p2pnet.Config) { c.Identity = identity }
}

// hero is what a game asks for each time that it starts.
func (r *rig) hero(p *player) *Object {
	r.t.Helper()
	return r.spawn(p, Spec{Kind: "hero", Avatar: true, Persistent: true})
}

// veteran gives a player a hero with some history, and returns its id.
func (r *rig) veteran(p *player, score int) ObjectID {
	r.t.Helper()
	o := r.hero(p)
	r.ok(errors.Join(p.score.Set(o, score), p.secret.Set(o, "map"), p.bag.Append(o, 7), o.Teleport(at(float64(score)))))
	r.quiet()
	return o.ID()
}

func (r *rig) isBack(p *player, id ObjectID, score int, secret string) {
	r.t.Helper()
	o := p.Avatar(p.self)
	r.equal("the hero", []any{o.ID(), p.score.Get(o), p.secret.Get(o), p.bag.Len(o), o.Pose().Pos.X}, []any{id, score, secret, 1, float64(score)})
	r.equal("the answer to its spawn", r.hero(p).ID(), id)
	r.ok(errors.Join(r.host.gold.Set(r.host.Object(id), 1), p.bag.Append(o, 8), o.Move(at(-1)), p.bag.Remove(o, 1), o.Teleport(at(float64(score)))))
	r.quiet()
	r.converged()
	r.balanced()
}

func TestAPlayersObjectsWaitForIt(t *testing.T) {
	for name, lose := range map[string]func(*rig, *player){"leaves": (*rig).leave, "times out": (*rig).crash} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Config{}, func(r *rig) {
				same := withIdentity(p2pnet.NewIdentity())
				a, b := r.join(same), r.join()
				id := r.veteran(a, 4)
				r.ok(errors.Join(r.host.AddZone(Zone{Name: "bank"}), r.host.Enter("bank", a.self), r.host.Enter("bank", b.self)))
				r.spawn(a, Spec{Kind: "chest", Persistent: true, Zone: "bank"})
				r.spawn(a, Spec{})
				r.quiet()
				lose(r, a)
				r.run(35 * time.Second)
				r.saw(b, "despawn 1", "despawn 2", "owner 3 2>1")
				r.saw(r.join(), "spawn 3")

				a = r.connect(same)
				a.s.OnSync(func(*p2pnet.Snapshot, error) { a.note("sync") })
				r.run(time.Second)
				r.saw(a, "spawn 1", "spawn 2", "spawn 3", "sync")
				r.saw(b, "spawn 1", "spawn 2")
				r.equal("the chest is its own", a.Object(2).Mine(), true)
				r.isBack(a, id, 4, "map")
				r.equal("what is put away", r.host.absent.size+b.absent.size, 0)
			})
		})
	}
}

func TestACampaignIsContinuedOnAnotherDay(t *testing.T) {
	ada, bo, cy := p2pnet.NewIdentity(), p2pnet.NewIdentity(), p2pnet.NewIdentity()
	simulate(t, Config{}, func(r *rig) {
		r.session.Identity = p2pnet.Identity{}
		b, c := r.join(withIdentity(bo)), r.join(withIdentity(cy))
		adas, bos, cys := r.veteran(r.host, 1), r.veteran(b, 2), r.veteran(c, 3)
		r.leave(c)
		r.enter("cave")

		for _, day := range []struct {
			host, guest     p2pnet.Identity
			hosts, guests   ObjectID
			hostAt, guestAt int
		}{{ada, bo, adas, bos, 1, 2}, {cy, ada, cys, adas, 3, 1}, {bo, cy, bos, cys, 2, 3}} {
			r.session.Identity = day.host
			r.restoreTomorrow(r.host.s.Snapshot())
			r.isBack(r.host, day.hosts, day.hostAt, "map")
			r.equal("objects", r.host.ids(), []ObjectID{day.hosts, 4})
			r.isBack(r.join(withIdentity(day.guest)), day.guests, day.guestAt, "map")
		}
	}, func(r *rig) { r.session.Identity = ada })
}

func TestWhatIsPutAwayOutlivesTheHost(t *testing.T) {
	for _, test := range []struct {
		name   string
		lose   func(*rig, *player)
		cfg    Config
		secret string
	}{
		{"handover", (*rig).leave, Config{Radius: 1}, "map"},
		{"crash", (*rig).crash, Config{}, ""},
		{"crash with a mirror", (*rig).crash, Config{Mirror: time.Minute}, "map"},
		{"crash with a mirror of hidden objects", (*rig).crash, Config{Mirror: time.Minute, Radius: 1}, "map"},
	} {
		t.Run(test.name, func(t *testing.T) {
			ids := []p2pnet.Identity{p2pnet.NewIdentity(), p2pnet.NewIdentity(), p2pnet.NewIdentity(), p2pnet.NewIdentity()}
			simulate(t, test.cfg, func(r *rig) {
				r.session.Identity = p2pnet.Identity{}
				heroes := []ObjectID{r.veteran(r.host, 10)}
				visit := func(i int) *player {
					p := r.join(withIdentity(ids[i]))
					heroes = append(heroes, r.veteran(p, 10+i))
					return p
				}
				r.leave(visit(1)) // before the heir came
				r.join()
				r.join()
				afterMirror, returns := visit(2), visit(3)
				r.leave(returns)
				r.run(time.Minute + time.Second)
				r.leave(afterMirror)
				returns = r.join(withIdentity(ids[3]))
				r.quiet()

				test.lose(r, r.host)
				r.followHeir()
				r.equal("objects", r.host.ids(), heroes[3:])
				r.isBack(returns, heroes[3], 13, test.secret)
				for i := range 3 {
					r.isBack(r.join(withIdentity(ids[i])), heroes[i], 10+i, test.secret)
				}
				r.equal("bytes put away", r.host.absent.size, 0)
			}, migrating, func(r *rig) { r.session.Identity = ids[0] })
		})
	}
}

func TestAMirrorDoesNotReviveWhatCameBackAndWasDespawned(t *testing.T) {
	simulate(t, Config{Mirror: time.Minute}, func(r *rig) {
		same := withIdentity(p2pnet.NewIdentity())
		r.join()
		a := r.join(same)
		r.veteran(a, 1)
		r.leave(a)
		r.run(time.Minute + time.Second)
		a = r.join(same)
		r.ok(r.await(a.Avatar(a.self).Despawn))
		r.quiet()
		r.crash(r.host)
		r.followHeir()
		r.equal("objects and bytes put away", len(r.host.ids())+r.host.absent.size, 0)
	}, migrating)
}

func TestAPlayerWhoMergesBackHasItsObjects(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.join()
		a := r.join()
		id := r.veteran(a, 4)
		a.conn.SetLink(netsim.Link{Loss: 1})
		r.run(time.Minute)
		r.equal("split", []any{a.hosting, r.host.ids()}, []any{true, []ObjectID{}})
		a.conn.SetLink(r.link)
		r.until("the merge", func() bool { return !a.hosting && a.following() })
		r.isBack(a, id, 4, "map")
	}, rejoining)
}

func TestThoseAwayLongestAreForgottenFirst(t *testing.T) {
	simulate(t, Config{Limits: Limits{PutAway: 1500}}, func(r *rig) {
		b := r.join()
		var players []func(*p2pnet.Config)
		for _, secret := range []string{"", "", "", strings.Repeat("x", 2000)} {
			players = append(players, withIdentity(p2pnet.NewIdentity()))
			p := r.join(players[len(players)-1])
			r.ok(p.secret.Set(r.hero(p), secret))
			r.leave(p)
		}
		r.quiet()
		r.equal("what a possible heir keeps", len(b.absent.byKey), 2)
		saved := r.host.s.Snapshot()
		for i, want := range []ObjectID{0, 2, 3, 0} {
			p := r.join(players[i])
			r.equal("the avatar", p.Avatar(p.self).ID(), want)
		}
		r.host.host.keeper.limit = 1000
		r.fails(r.host.s.Restore(saved), p2pnet.ErrLimit)
		r.equal("objects after a refused restore", r.host.ids(), []ObjectID{2, 3})
	})
}

func TestComingBackGivesNoFreshQuota(t *testing.T) {
	simulate(t, Config{Limits: Limits{Spawned: 1}}, func(r *rig) {
		same := withIdentity(p2pnet.NewIdentity())
		a := r.join(same)
		r.hero(a)
		r.leave(a)
		_, err := r.trySpawn(r.join(same), Spec{})
		r.fails(err, p2pnet.ErrLimit)
	})
}

func TestAUniqueSpawn(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		must(r.host.Register("chest", Spec{Kind: "bag"}))
		bag := Spec{Kind: "bag", Unique: true}
		must(a.Spawn(bag, nil))
		first := r.spawn(a, bag)
		r.equal("ids", []ObjectID{first.ID(), r.spawn(b, bag).ID(), r.spawn(r.host, bag).ID(), r.spawn(r.host, bag).ID()}, []ObjectID{2, 3, 4, 4})
		r.equal("for another", r.spawn(r.host, Spec{Kind: "bag", Unique: true, Owner: b.self}).ID(), ObjectID(3))
		_, err := r.trySpawn(a, Spec{Kind: "bag", Unique: true, Owner: b.self})
		r.fails(err, ErrDenied)

		r.ok(r.await(func(done func(error)) error { return first.Give(b.self, done) }))
		second := r.spawn(a, bag)
		r.equal("after giving it away", second.ID(), ObjectID(5))
		r.equal("as an avatar", r.spawn(a, Spec{Kind: "bag", Unique: true, Avatar: true}) == second && second.IsAvatar(), true)

		_, err = a.Spawn(Spec{Kind: "bag", Persistent: true, Temporary: true}, nil)
		r.fails(err, ErrInvalid)
		_, err = a.Register("bag", Spec{Kind: "bag", Persistent: true})
		r.fails(err, ErrInvalid)
	})
}

func TestASavedWorldWithBadAbsenteesOrSceneIsRefused(t *testing.T) {
	hero := record{ID: 1, traits: traits{Kind: "hero", Persistent: true}}
	for name, s := range map[string]section{
		"put away and present": {Next: 2, Objects: []record{hero}, Absent: []absentee{{Objects: []record{hero}}}},
		"put away twice":       {Next: 2, Absent: []absentee{{Objects: []record{hero, hero}}}},
		"an id to come":        {Next: 1, Absent: []absentee{{Objects: []record{hero}}}},
		"no such stage":        {Next: 1, Scene: &sceneRecord{Stage: 9}},
	} {
		if _, err := Decode(must(codec.Marshal(&s))); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWhatAPlayerCarriesIsPutAwayWithItOrDropped(t *testing.T) {
	for _, overnight := range []bool{false, true} {
		simulate(t, Config{}, func(r *rig) {
			same := withIdentity(p2pnet.NewIdentity())
			a := r.join(same)
			lift := r.spawn(a, Spec{Pose: at(3)})
			sword := r.spawn(a, Spec{Persistent: true, Pose: at(5)})
			hero, crate := r.hero(a), r.spawn(a, Spec{Pose: at(7)})
			r.ok(errors.Join(r.attach(hero, lift), r.attach(sword, hero), r.attach(crate, hero), r.await(sword.Grab)))
			r.quiet()
			if overnight {
				r.restoreTomorrow(r.host.s.Snapshot())
			} else {
				r.leave(a)
			}
			r.quiet()
			r.equal("the crate's parent", r.host.Object(crate.ID()).State().Parent, ObjectID(0))

			a = r.join(same)
			hero, sword, crate = a.Avatar(a.self), a.Object(sword.ID()), a.Object(crate.ID())
			r.equal("parents", hero.Parent() == nil && crate.Parent() == nil && sword.Parent() == hero, true)
			r.ok(hero.Teleport(at(10)))
			r.quiet()
			r.near("the sword", r.host.Object(sword.ID()).Pose().Pos, at(15), 1e-9)
			r.near("the crate", crate.Pose().Pos, at(7), 1e-9)
			r.converged()
		})
	}
}

func TestAMotionVariableIsPutAwayAtItsLatestValue(t *testing.T) {
	aims := map[*player]*MotionVar[float64]{}
	simulate(t, Config{}, func(r *rig) {
		same := withIdentity(p2pnet.NewIdentity())
		a, b := r.join(same), r.join()
		for _, last := range []float64{0.123456, 7.654321} {
			o := r.hero(a)
			r.each(time.Second, func(s float64) { r.ok(aims[a].Set(o, s)) })
			r.ok(aims[a].Set(o, last))
			r.leave(a)
			a = r.join(same)
			r.quiet()
			r.equal("the aim", []float64{aims[a].Get(a.Avatar(a.self)), aims[b].Get(b.Avatar(a.self))}, []float64{last, last})
		}
	}, func(r *rig) { r.prepare = func(p *player) { aims[p] = NewMotionVar[float64](p.World, "aim", 0) } })
}
