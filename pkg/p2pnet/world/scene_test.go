package world

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func withScenes(r *rig) {
	r.prepare = func(p *player) {
		p.OnScene(func(name string) { p.note("scene %s", name) })
		p.OnSceneReady(func(name string, late []p2pnet.PeerID) { p.note("ready %s %v", name, late) })
	}
}

// load plays a game's loading of a level with a door, whose kind is the scene's name.
func (r *rig) load(p *player) *Object {
	r.t.Helper()
	door, err := p.Register("door", Spec{Kind: p.Scene(), Vars: []Initial{p.score.Initial(1)}})
	r.ok(errors.Join(err, p.Loaded()))
	return door
}

// enter takes everyone into a scene.
func (r *rig) enter(scene string) {
	r.t.Helper()
	r.ok(r.host.SetScene(scene, 0))
	r.quiet()
	r.loadAll()
	r.quiet()
}

func (r *rig) loadAll() {
	r.t.Helper()
	for _, p := range r.players {
		r.load(p)
	}
}

// restoreTomorrow ends the session, and hosts a new one from a snapshot.
func (r *rig) restoreTomorrow(saved *p2pnet.Snapshot) {
	r.t.Helper()
	for _, p := range slices.Clone(r.players) {
		r.crash(p)
	}
	r.startHost()
	r.ok(r.host.s.Restore(saved))
}

func TestASceneTakesItsObjectsAndZonesAlong(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		h, a := r.host, r.join()
		r.enter("cave")
		oldDoor := a.Object(1)
		r.ok(errors.Join(h.AddZone(Zone{Name: "pit"}), h.AddZone(Zone{Name: "teams"}), h.AddZone(Zone{Name: "red", Parent: "teams", Keep: true}), h.Enter("pit", a.self)))
		r.spawn(a, Spec{})
		r.spawn(a, Spec{Avatar: true})
		r.spawn(a, Spec{Persistent: true})
		torch := r.spawn(a, Spec{Keep: true, Zone: "pit"})
		clock := must(h.Register("clock", Spec{Kind: "clock", Keep: true}))
		r.quiet()

		r.ok(h.SetScene("tower", 0))
		r.run(time.Second)
		for _, p := range r.players {
			r.saw(p, "despawn 1", "despawn 2", "scene tower")
			r.equal("objects", p.ids(), []ObjectID{3, 4, 5, 6})
			r.equal("zones", p.Zones(), []Zone{{Name: "teams"}, {Name: "red", Parent: "teams", Keep: true}})
			r.equal("whether it fills the scene", p.SceneIsNew(), p == h)
		}
		r.equal("the torch", []any{torch.Zone(), torch.Mine()}, []any{"", true})
		r.equal("the kept name", must(h.Register("clock", Spec{Kind: "clock", Keep: true})) == clock, true)
		r.load(h)
		if door := r.load(a); door == oldDoor || oldDoor.Exists() {
			t.Fatal("the cave's door lives on in the tower")
		}
		r.run(time.Second)
		r.saw(h, "ready tower []")
		r.saw(a, "ready tower []")
		r.converged()
		r.balanced()

		r.fails(a.SetScene("moat", 0), p2pnet.ErrNotHost)
		r.fails(h.SetScene("", 0), p2pnet.ErrBadName)
		r.fails(h.SetScene("moat", -1), ErrInvalid)
	}, withScenes)
}

func TestRegisterIsTheSameOnFastAndSlowPeers(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		h, fast, slow := r.host, r.join(), r.join()
		r.ok(h.SetScene("cave", 0))
		r.quiet()
		level := func(p *player) (door, ghost *Object) {
			return must(p.Register("door", Spec{Kind: "door", Vars: []Initial{p.score.Initial(1)}})), must(p.Register("ghost", Spec{Kind: "ghost"}))
		}
		fastDoor, fastGhost := level(fast)
		r.ok(fast.Loaded())
		r.run(time.Second)
		r.saw(fast)
		r.equal("ahead of the host", fastDoor.Exists() && fastGhost.Exists(), true)

		door := must(h.Register("door", Spec{Kind: "door", Vars: []Initial{h.score.Initial(1)}}))
		must(h.Register("mod", Spec{Kind: "mod"}))
		brief := must(h.Register("brief", Spec{Kind: "mod"}))
		r.ok(errors.Join(h.score.Set(door, 2), h.ping.Raise(door, ToOthers, "creak"), brief.Despawn(nil), h.Loaded()))
		r.run(time.Second)
		r.saw(fast, "spawn 2", "spawn 3", "score 1=2 by 1", "event 1 creak from 1", "despawn 3", "despawn 0")
		r.saw(slow)

		slowDoor, slowGhost := level(slow)
		r.ok(slow.Loaded())
		r.run(time.Second)
		r.saw(slow, "score 1=2 by 1", "despawn 0", "spawn 2", "ready cave []")
		r.saw(fast, "ready cave []")
		r.equal("doors", fast.Object(1) == fastDoor && slow.Object(1) == slowDoor, true)
		r.equal("what the host's level lacks", fastGhost.Exists() || slowGhost.Exists(), false)
		r.converged()
	}, withScenes)
}

func TestTheBarrier(t *testing.T) {
	t.Run("times out, but waits for the host", func(t *testing.T) {
		simulate(t, Config{}, func(r *rig) {
			h, a, late := r.host, r.join(), r.join()
			r.ok(h.SetScene("cave", 2*time.Second))
			r.quiet()
			r.load(a)
			r.run(3 * time.Second)
			r.saw(a)
			r.load(h)
			r.run(time.Second)
			r.saw(h, "ready cave [3]")
			r.saw(a, "ready cave [3]")
			r.saw(late)
			r.load(late)
			r.ok(late.Loaded())
			r.run(time.Second)
			r.saw(late, "ready cave [3]")
			r.saw(h)
		}, withScenes)
	})
	t.Run("waits for a joiner and a restarted player, and not for a leaver or a tool", func(t *testing.T) {
		simulate(t, Config{}, func(r *rig) {
			same := withIdentity(p2pnet.NewIdentity())
			h, restarts, leaves, tool := r.host, r.join(same), r.join(), r.join(asTool)
			r.ok(h.SetScene("cave", 0))
			r.quiet()
			r.load(h)
			r.load(restarts)
			joiner := r.join()
			r.crash(restarts)
			restarts = r.join(same)
			r.leave(leaves)
			r.saw(joiner, "scene cave")
			r.load(joiner)
			r.run(time.Minute)
			r.saw(h)
			r.load(restarts)
			r.run(time.Second)
			r.saw(h, "ready cave []")
			r.saw(restarts, "scene cave", "ready cave []")
			r.saw(tool, "spawn 1", "ready cave []")
		}, withScenes)
	})
	t.Run("needs nothing from a game that loads nothing", func(t *testing.T) {
		simulate(t, Config{}, func(r *rig) {
			r.join()
			r.host.OnSceneReady(func(name string, late []p2pnet.PeerID) { r.host.note("ready %s %v", name, late) })
			r.ok(r.host.SetScene("cave", 0))
			r.run(time.Second)
			r.saw(r.host, "ready cave []")
		})
	})
}

func TestALateJoinerLoadsTheSceneFirst(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.enter("cave")
		r.spawn(r.host, Spec{})
		r.ok(r.host.score.Set(r.host.Object(1), 5))
		a := r.connect()
		must(a.Register("door", Spec{Kind: "lobby"})) // from before the first scene
		a.s.OnSync(func(*p2pnet.Snapshot, error) { a.note("sync") })
		r.run(time.Second)
		r.saw(a, "despawn 0", "scene cave", "spawn 2", "sync")
		r.load(a)
		r.tick()
		r.saw(a, "score 1=5 by 1", "ready cave []")
		r.converged()
	}, withScenes)
}

func TestWhatWasMeantForAnEarlierSceneIsDropped(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		h, a := r.host, r.join()
		r.ok(errors.Join(h.SetScene("moat", 0), h.SetScene("cave", 0)))
		r.tick()
		r.saw(h, "scene cave")
		r.quiet()

		var bullet, kept error
		must(a.Spawn(Spec{Kind: "bullet"}, func(_ *Object, err error) { bullet = err }))
		must(a.Spawn(Spec{Kind: "torch", Keep: true}, func(_ *Object, err error) { kept = err }))
		r.ok(errors.Join(a.Loaded(), h.SetScene("cave", 0), h.Loaded()))
		r.run(time.Second)
		r.fails(bullet, ErrGone)
		r.ok(kept)
		r.saw(h, "scene cave", "spawn 1")
	}, withScenes)
}

func TestPlayersSeeEachOtherMoveWhileTheHostLoads(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		hero := r.spawn(a, Spec{Avatar: true})
		r.ok(r.host.SetScene("cave", 0))
		r.each(2*time.Second, func(s float64) { r.ok(hero.Move(at(s))) })
		if x := b.Object(hero.ID()).Pose().Pos.X; x < 1.7 {
			t.Fatalf("the hero is drawn at %v, and is at 2", x)
		}
	}, withScenes)
}

func TestAChangeOfHostInTheMiddleOfAScene(t *testing.T) {
	for name, lose := range map[string]func(*rig, *player){"handover": (*rig).leave, "crash": (*rig).crash} {
		t.Run(name+" before the host has loaded", func(t *testing.T) {
			simulate(t, Config{}, func(r *rig) {
				heir, a := r.join(), r.join()
				r.ok(r.host.SetScene("cave", 0))
				r.spawn(r.host, Spec{Kind: "half of the enemies"})
				r.quiet()
				r.load(a)
				lose(r, r.host)
				r.followHeir()
				r.run(time.Second)
				r.equal("whether the heir fills the scene", heir.SceneIsNew(), true)
				r.saw(heir, "despawn 1", "scene cave")
				r.saw(a, "despawn 1", "despawn 0", "scene cave")
				r.load(a)
				r.run(time.Second)
				r.load(heir)
				r.run(time.Second)
				r.saw(a, "ready cave []")
				r.converged()
			}, withScenes, migrating)
		})
		t.Run(name+" while the heir loads", func(t *testing.T) {
			simulate(t, Config{}, func(r *rig) {
				heir, a := r.join(), r.join()
				r.ok(r.host.SetScene("cave", 3*time.Second))
				r.ok(must(r.host.Register("vase", Spec{Kind: "vase"})).Despawn(nil))
				r.load(r.host)
				r.quiet()
				r.load(a)
				r.quiet()
				lose(r, r.host)
				r.followHeir()
				r.run(time.Second)
				r.equal("whether the heir fills the scene", heir.SceneIsNew(), false)
				r.equal("the broken vase", must(heir.Register("vase", Spec{Kind: "vase"})).Exists(), false)
				r.load(heir)
				r.run(time.Second)
				r.saw(a, "owner 2 1>2", "ready cave []")
				r.saw(heir, "despawn 0", "ready cave []")
				r.converged()
			}, withScenes, migrating)
		})
	}
}

func TestACrashThatHidesTheNewSceneFromSome(t *testing.T) {
	for _, heirHears := range []bool{false, true} {
		simulate(t, Config{}, func(r *rig) {
			heir, a := r.join(), r.join()
			r.enter("cave")
			deaf, want := heir, "cave"
			if heirHears {
				deaf, want = a, "tower"
			}
			deaf.conn.SetLink(netsim.Link{Loss: 1})
			r.ok(r.host.SetScene("tower", 0))
			r.load(r.host)
			r.quiet()
			r.crash(r.host)
			deaf.conn.SetLink(r.link)
			r.followHeir()
			r.equal("the last callback", a.log[len(a.log)-1], "scene "+want)
			r.loadAll()
			r.run(time.Second)
			r.equal("the last callback", a.log[len(a.log)-1], fmt.Sprintf("ready %s []", want))
			r.equal("scenes", []string{heir.Scene(), a.Scene(), a.Objects()[0].Kind()}, []string{want, want, want})
			r.converged()
		}, withScenes, migrating)
	}
}

func TestAnHeirFinishesClearingAScene(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, a := r.join(), r.join()
		r.enter("cave")
		h := r.host.host
		h.announce(&message{Op: opScene, Scene: &sceneRecord{sceneID: h.nextSceneID(), Name: "tower", Stage: sceneClearing}})
		r.quiet()
		r.crash(r.host)
		r.followHeir()
		r.saw(heir, "despawn 1", "scene tower")
		r.saw(a, "despawn 1", "scene tower")
	}, withScenes, migrating)
}

func TestAMirrorBringsNothingBackFromAnEarlierScene(t *testing.T) {
	simulate(t, Config{Mirror: time.Minute, Radius: 10}, func(r *rig) {
		heir, _ := r.join(), r.join()
		r.ok(r.host.AddZone(Zone{Name: "vault"}))
		r.spawn(r.host, Spec{Kind: "gold"})
		r.spawn(r.host, Spec{Kind: "crown", Keep: true, Zone: "vault"})
		r.run(time.Minute + time.Second)
		r.enter("cave")
		r.crash(r.host)
		r.followHeir()
		r.equal("objects", heir.ids(), []ObjectID{2})
	}, withScenes, migrating)
}

func TestAMergeEndsInTheWinnersScene(t *testing.T) {
	for _, winnerLoads := range []bool{false, true} {
		simulate(t, Config{}, func(r *rig) {
			loser, winner, follower := r.join(), r.join(), r.join()
			r.enter("cave")
			r.crash(r.host)
			loser.conn.SetLink(netsim.Link{Loss: 1})
			r.until("two hosts", func() bool { return loser.s.IsHost() && winner.s.IsHost() && follower.s.Synced() })
			r.host = winner
			r.ok(loser.SetScene("tower", 0))
			r.load(loser)
			want := "cave"
			if winnerLoads { // the same name and number as on the other side
				want = "tower"
				r.ok(winner.SetScene("tower", 0))
			}
			r.quiet()
			loser.conn.SetLink(r.link)
			var spawned error
			loser.s.OnMerge(func() { must(loser.Spawn(Spec{Kind: "bullet"}, func(_ *Object, err error) { spawned = err })) })
			r.until("the merge", func() bool { return !loser.hosting && loser.following() })
			r.run(time.Second)
			r.fails(spawned, ErrGone)
			r.saw(loser, "despawn 200001", "scene "+want)
			r.loadAll()
			r.run(time.Second)
			r.saw(loser, fmt.Sprintf("ready %s []", want))
			r.converged()
		}, withScenes, rejoining)
	}
}

func TestARestoredSceneIsAsItWasSaved(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.ok(r.host.SetScene("cave", 0))
		unfinished := r.host.s.Snapshot()
		r.ok(r.host.AddZone(Zone{Name: "pit", Box: &geom.Box{Max: geom.Vec3{X: 1}}}))
		r.ok(must(r.host.Register("vase", Spec{Kind: "vase"})).Despawn(nil))
		r.ok(r.host.score.Set(r.load(r.host), 7))
		r.spawn(r.host, Spec{Kind: "troll"})
		saved := r.host.s.Snapshot()

		r.restoreTomorrow(saved)
		h := r.host
		r.tick()
		r.saw(h, "scene cave", "spawn 3")
		r.equal("whether it fills the scene", h.SceneIsNew(), false)
		r.equal("the broken vase", must(h.Register("vase", Spec{Kind: "vase"})).Exists(), false)
		r.load(h)
		r.tick()
		r.saw(h, "despawn 0", "score 2=7 by 1", "ready cave []")
		r.equal("zones", len(h.Zones()), 1)

		a := r.join()
		r.load(a)
		r.quiet()
		r.ok(h.s.Restore(saved))
		r.run(time.Second)
		r.loadAll()
		r.run(time.Second)
		r.saw(a, "despawn 2", "despawn 3", "scene cave", "spawn 3", "score 2=7 by 1", "ready cave []")
		r.converged()
		r.balanced()

		r.restoreTomorrow(unfinished)
		r.tick()
		r.saw(r.host, "scene cave")
		r.equal("whether it fills a scene that was saved half loaded", r.host.SceneIsNew(), true)
	}, withScenes)
}

func TestRidersAndTheWorldsVariablesOutliveAScene(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		r.enter("cave")
		lift, hero := r.host.Object(1), r.spawn(a, Spec{Avatar: true, Pose: at(1)})
		r.ok(errors.Join(r.attach(hero, a.Object(1)), lift.Teleport(at(5)), r.host.score.Set(r.host.Root(), 9)))
		r.quiet()
		r.enter("tower")
		for _, p := range r.players {
			o := p.Avatar(a.self)
			r.equal("its parent and the score", []any{o.Parent() == nil, p.score.Get(p.Root())}, []any{true, 9})
			r.near("the hero", o.Pose().Pos, at(6), 1e-9)
		}
		r.ok(hero.Move(at(8)))
		r.quiet()
		r.near("the hero's next step", b.Avatar(a.self).Pose().Pos, at(8), 1e-9)
		r.converged()
	}, withScenes)
}

func TestNothingOfTheLastSceneIsDrawnInTheNext(t *testing.T) {
	simulate(t, Config{DrawnDespawn: true}, func(r *rig) {
		a := r.join()
		rocket := r.spawn(r.host, Spec{})
		r.quiet()
		r.each(time.Second, func(s float64) { r.ok(rocket.Move(at(s))) })
		r.ok(r.host.SetScene("cave", 0))
		r.until("the scene", func() bool { return a.Scene() == "cave" })
		r.saw(a, "despawn 1", "scene cave")
		r.equal("objects", a.ids(), []ObjectID{})
	}, withScenes)
}

// The first heir crashes too, before the second has its snapshot.
func TestTwoCrashesInARow(t *testing.T) {
	crashTwice := func(r *rig, first, second *player, deaf *player, lastActs func()) {
		ballast := make([]byte, 1<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(ballast)
		for _, p := range r.players {
			r.ok(p.s.Provide("ballast", p2pnet.Provider{
				Save: func(p2pnet.Viewer) ([]byte, error) { return ballast, nil },
				Load: func([]byte, p2pnet.Source) error { return nil },
			}))
		}
		deaf.conn.SetLink(netsim.Link{Loss: 1})
		lastActs()
		r.run(time.Second)
		r.crash(r.host)
		deaf.conn.SetLink(r.link)
		second.conn.SetLink(netsim.Link{Rate: 1_000_000})
		r.until("the first heir", func() bool { return second.s.HostID() == first.self })
		r.run(2 * time.Second)
		r.equal("whether the second heir has a snapshot", second.following(), false)
		r.crash(first)
		r.followHeir()
	}
	t.Run("a scene whose objects never came is filled again", func(t *testing.T) {
		simulate(t, Config{}, func(r *rig) {
			first, second := r.join(), r.join()
			r.enter("cave")
			crashTwice(r, first, second, second, func() {
				r.ok(r.host.SetScene("tower", 0))
				r.load(r.host)
			})
			r.equal("whether the door exists", r.load(second).Exists(), true)
		}, withScenes, migrating, rejoining)
	})
	t.Run("a spawn that both hosts granted makes one object", func(t *testing.T) {
		simulate(t, Config{}, func(r *rig) {
			first, second, spawner := r.join(), r.join(), r.join()
			crashTwice(r, first, second, first, func() {
				spawner.conn.SetLink(netsim.Link{Delay: 700 * time.Millisecond})
				must(spawner.Spawn(Spec{Kind: "rocket"}, nil))
				r.until("the spawn", func() bool { return len(r.host.ids()) == 1 })
				spawner.conn.SetLink(netsim.Link{Loss: 1})
				r.run(time.Second)
				time.AfterFunc(2*time.Second, func() { spawner.conn.SetLink(r.link) })
			})
			r.equal("objects", len(second.ids()), 1)
		}, migrating, rejoining)
	})
}
