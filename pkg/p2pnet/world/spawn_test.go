package world

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

func TestHostSpawnsAtOnceAndAClientGetsItsOwnAnswer(t *testing.T) {
	approve := func(_ p2pnet.PeerID, spec Spec) error {
		if spec.Kind == "dragon" {
			return errors.New("no dragons here")
		}
		return nil
	}
	simulate(t, Config{ApproveSpawn: approve}, func(r *rig) {
		a := r.join()
		r.equal("the host's first id", must(r.host.Spawn(Spec{Kind: "dragon"}, nil)).ID(), ObjectID(1))
		for _, kind := range []string{"sword", "dragon", "shield"} {
			o, err := a.Spawn(Spec{Kind: kind, Pose: at(0.1), Vars: []Initial{a.score.Initial(7)}}, func(o *Object, err error) {
				if err != nil {
					r.fails(err, ErrDenied)
					a.note("%s: %v", kind, err)
					return
				}
				a.note("%s: %s of %d at %v with %d", kind, o.Kind(), o.Owner(), o.Pose().Pos.X, a.score.Get(o))
			})
			if o != nil || err != nil {
				t.Fatalf("a client's Spawn returned %v, %v", o, err)
			}
		}
		r.run(time.Second)
		r.saw(a, "spawn 1", "spawn 2", "sword: sword of 2 at 0.1 with 7", "dragon: not allowed: no dragons here",
			"spawn 3", "shield: shield of 2 at 0.1 with 7")
		r.saw(r.host, "spawn 1", "spawn 2", "spawn 3")
		r.saw(r.join(), "spawn 1", "spawn 2", "spawn 3")
		r.converged()
	})
}

func TestARepeatedSpawnRequestSpawnsOnce(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		must(a.Spawn(Spec{Kind: "crate"}, func(o *Object, _ error) { a.note("done %d", o.ID()) }))
		a.client.requests.resend(allSeqs)
		r.run(time.Second)
		r.saw(a, "spawn 1", "done 1")
		r.saw(r.host, "spawn 1")
	})
}

func TestChangesInTheTickOfAJoinApplyOnce(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		o, n := r.spawn(r.host, Spec{}), 0
		grow := func() { n++; r.ok(r.host.bag.Append(o, n)) }
		a := r.connect()
		r.each(time.Second, func(float64) { grow() }) // unsent when the host's Update takes the snapshot
		r.quiet()
		r.equal("items", a.bag.Len(a.Object(1)), n)
		r.converged()
	})
}

func TestObjectsThatComeAndGoDuringASnapshotGetOneCallbackEach(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		for i := range 1000 { // at places that do not compress, so that the snapshot takes a while
			must(r.host.Spawn(Spec{Kind: "crate", Pose: at(math.Sqrt(float64(i)))}, nil))
		}
		r.link = netsim.Link{Delay: 20 * ms, Rate: 200_000}
		a, churned := r.connect(), 0
		r.until("the snapshot", func() bool {
			churned++
			r.ok(r.host.Objects()[0].Despawn(nil))
			must(r.host.Spawn(Spec{Kind: "crate"}, nil))
			return a.s.Synced()
		})
		r.run(3 * time.Second)
		r.converged()
		count := map[string]int{}
		for _, line := range a.log {
			count[strings.Fields(line)[0]]++
			if count[line]++; count[line] > 1 {
				t.Fatalf("%q twice", line)
			}
		}
		if count["spawn"]-count["despawn"] != 1000 || count["despawn"] < 20 {
			t.Errorf("%d spawns and %d despawns after %d changes", count["spawn"], count["despawn"], churned)
		}
	})
}

func TestEventsStayBetweenTheirObjectsSpawnAndDespawn(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		var want []string
		for id := 1; id <= 20; id++ {
			p := []*player{a, r.host}[id%2]
			o := r.spawn(p, Spec{})
			r.ok(errors.Join(p.ping.Raise(o, ToAll, "hello"), p.score.Set(o, 1), p.ping.Raise(o, ToOthers, "bye"), o.Despawn(nil)))
			r.until("the despawn", func() bool { return !o.Exists() })
			want = append(want, fmt.Sprintf("spawn %[1]d; event %[1]d hello from %[2]d; score %[1]d=1 by %[2]d; event %[1]d bye from %[2]d; despawn %[1]d", id, p.self))
		}
		r.run(3 * time.Second)
		r.saw(b, want...)
	}, over("bad"))
}

func TestEventsReachTheirAudience(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{})
		r.quiet()
		for to, name := range []string{"all", "others", "owner", "host"} {
			r.ok(b.ping.Raise(b.Object(1), Audience(to), name))
		}
		r.fails(b.order.Raise(b.Object(1), ToAll, "mutiny"), ErrDenied)
		r.run(time.Second)
		r.ok(a.order.Raise(o, ToHost, "fire"))
		r.run(time.Second)
		r.saw(r.host, "event 1 all from 3", "event 1 others from 3", "event 1 host from 3", "event 1 fire from 2")
		r.saw(a, "event 1 all from 3", "event 1 others from 3", "event 1 owner from 3")
		r.saw(b, "event 1 all from 3")
	})
}

func TestASessionEventNeverOvertakesTheSpawnBeforeIt(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, look := r.join(), p2pnet.NewEvent[ObjectID]("look")
		r.ok(look.On(a.s, func(_ p2pnet.PeerID, id ObjectID) { a.note("look %v", a.Object(id) != nil) }))
		r.ok(look.RaiseToOthers(r.host.s, must(r.host.Spawn(Spec{Kind: "crate"}, nil)).ID()))
		r.run(time.Second)
		r.saw(a, "spawn 1", "look true")
	})
}

func TestLevelObjectsNeedNoSpawn(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		register := func(p *player, name string) *Object {
			return must(p.Register(name, Spec{Kind: "door", Pose: at(3), Vars: []Initial{p.score.Initial(1)}}))
		}
		r.ok(r.host.score.Set(register(r.host, "front"), 2))
		r.ok(register(r.host, "back").Despawn(nil))
		register(r.host, "side")
		r.run(frame)
		r.saw(r.host, "score 1=2 by 1", "despawn 2")

		a := r.connect()
		front, back := register(a, "front"), register(a, "back")
		r.equal("before the snapshot", a.score.Get(front), 1)
		r.run(time.Second)
		r.saw(a, "despawn 0", "score 1=2 by 1", "spawn 3")
		r.equal("the same object", a.Object(1) == front && register(a, "side") == a.Object(3) && !back.Exists(), true)

		register(r.host, "back")
		r.ok(r.await(front.Take))
		r.fails(r.await(front.Despawn), ErrDenied)
		r.equal("the door that came back", a.Object(4) == back && back.Exists(), true)
		r.converged()
	})
}

func TestSpawnLimitsNameThemselves(t *testing.T) {
	simulate(t, Config{Limits: Limits{Objects: 5, Spawned: 3, SpawnRate: 2}}, func(r *rig) {
		a := r.join()
		r.spawn(a, Spec{})
		r.spawn(a, Spec{})
		r.refuses(a, Spec{}, "2 spawns a second")
		r.run(time.Second)
		last := r.spawn(a, Spec{})
		r.refuses(a, Spec{}, "3 objects spawned by one client")
		r.ok(r.await(last.Despawn))
		r.equal("the next id", r.spawn(a, Spec{}).ID(), ObjectID(4))
		r.spawn(r.host, Spec{})
		r.spawn(r.host, Spec{})
		r.refuses(r.host, Spec{}, "5 objects in the session")
	})
}

func TestBadArgumentsAreRefused(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		h := r.host
		o := r.spawn(h, Spec{})
		spawn := func(spec Spec) error { _, err := h.Spawn(spec, nil); return err }
		r.fails(spawn(Spec{}), p2pnet.ErrBadName)
		r.fails(spawn(Spec{Kind: "a", Pose: at(math.Inf(1))}), ErrInvalid)
		r.fails(spawn(Spec{Kind: "a", Priority: math.NaN()}), ErrInvalid)
		r.fails(spawn(Spec{Kind: "a", Zone: "nowhere"}), ErrUnknownZone)
		r.fails(spawn(Spec{Kind: "a", Owner: 9}), p2pnet.ErrUnknownPeer)
		r.fails(o.Move(at(math.NaN())), ErrInvalid)
		r.fails(o.Teleport(at(1e10)), ErrInvalid)
		r.fails(o.SetVar("x", []byte{0x82, 1}), ErrInvalid)
		r.fails(o.SetVar("x", []byte(strings.Repeat("\x81", 30)+"\x01")), ErrInvalid)
		r.fails(o.SetVar("score", []byte("\x61a")), ErrInvalid)
		r.fails(h.secret.Set(o, strings.Repeat("x", value.MaxSize)), p2pnet.ErrTooLarge)
		r.fails(h.bag.Remove(o, 0), ErrInvalid)
		r.fails(NewVar[int](h.World, "score").Set(o, 1), p2pnet.ErrNameClash)
		r.fails(NewVar[func()](h.World, "f").Set(o, nil), ErrInvalid)
		r.equal("variables", len(o.State().Vars), 0)
		r.ok(o.Despawn(nil))
		r.fails(h.score.Set(o, 1), ErrGone)
		_, err := New(h.s, Config{Rate: -1})
		r.fails(err, p2pnet.ErrBadConfig)
	})
}

func TestRequestsFailWhenTheSessionEnds(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		r.crash(r.host)
		_, err := r.trySpawn(a, Spec{})
		r.fails(err, p2pnet.ErrClosed)
	})
}

func TestABurstLargerThanTheSessionsQueueArrivesWhole(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		for range 30 {
			must(r.host.Spawn(Spec{Kind: "crate", Owner: a.self, Vars: []Initial{r.host.secret.Initial(strings.Repeat("x", 200_000))}}, nil))
		}
		if r.host.s.Stats()[0].QueuedBytes <= r.host.s.Limits().PeerQueue {
			t.Fatal("it all fits the queue, so this tests nothing")
		}
		r.until("the last object", func() bool { return a.Object(30) != nil && b.Object(30) != nil })
		r.converged()
	})
}

func TestAClientThatNeverReadsIsRemovedAndTheOthersPlayOn(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		deaf, b := r.join(), r.join()
		o := r.spawn(r.host, Spec{Owner: deaf.self})
		var why p2pnet.Reason
		r.host.s.OnLeave(func(_ p2pnet.Peer, e p2pnet.DisconnectError) { why = e.Reason })
		deaf.frozen = true
		r.until("its removal", func() bool {
			r.ok(r.host.secret.Force(o, strings.Repeat("x", 100_000)))
			r.host.log = nil
			return why != ""
		})
		r.equal("reason", why, p2pnet.ReasonTooSlow)
		r.equal("the next id", r.spawn(b, Spec{}).ID(), ObjectID(2))
	}, func(r *rig) { r.session.Limits.Snapshot = 1 << 20 })
}

func TestRequestsFailUnderAHostWithoutAWorld(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		_, cfg := r.listen()
		bare := must(p2pnet.Host(cfg))
		defer bare.Close()
		r.host.s.OnUpdate(bare.Update)
		_, err := r.trySpawn(r.connectTo(bare.Code()), Spec{})
		r.fails(err, p2pnet.ErrNoHandler)
	})
}

func TestTheHostsGameMayRefuseADespawn(t *testing.T) {
	approve := func(o *Object, from p2pnet.PeerID) error {
		switch {
		case o.IsAvatar():
			return fmt.Errorf("peer %d must face it", from)
		case o.Kind() == "bomb":
			return o.Despawn(nil)
		}
		return nil
	}
	simulate(t, Config{ApproveDespawn: approve}, func(r *rig) {
		a := r.join()
		hero, crate, bomb := r.spawn(a, Spec{Avatar: true}), r.spawn(a, Spec{}), r.spawn(a, Spec{Kind: "bomb"})
		r.quiet()
		err := r.await(hero.Despawn)
		r.fails(err, ErrDenied)
		r.equal("the reason", err.Error(), "not allowed: peer 2 must face it")
		r.ok(errors.Join(r.await(crate.Despawn), r.await(bomb.Despawn), r.host.Object(1).Despawn(nil)))
		r.run(time.Second)
		for _, p := range r.players {
			r.saw(p, "despawn 2", "despawn 3", "despawn 1")
		}
	})
}

func TestANameHasOneKind(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		must(r.host.Register("gate", Spec{Kind: "door"}))
		for _, p := range []*player{r.host, r.join()} {
			_, err := p.Register("gate", Spec{Kind: "wall"})
			r.fails(err, p2pnet.ErrNameClash)
		}
	})
}

func TestANilObjectIsEmptyAndGone(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		h := r.host
		o := h.Avatar(h.self)
		r.equal("reads", []any{h.score.Get(o), h.bag.Len(o), h.bag.Get(o), o.Exists(), o.Mine()}, []any{0, 0, []int{}, false, false})
		for _, err := range []error{h.score.Set(o, 1), h.bag.Append(o, 1), h.bag.Remove(o, 0), h.ping.Raise(o, ToAll, ""), o.SetVar("x", []byte{1})} {
			r.fails(err, ErrGone)
		}
		for method, call := range reflect.ValueOf(o).Methods() {
			var args []reflect.Value
			for arg := range call.Type().Ins() {
				args = append(args, reflect.Zero(arg))
			}
			if result := call.Call(args)[0]; result.Type() == reflect.TypeFor[error]() && result.IsNil() {
				t.Errorf("%s succeeded", method.Name)
			}
		}
	})
}

func TestObjectsStaySortedAsTheyComeAndGo(t *testing.T) {
	s, random := newStore(0), rand.New(rand.NewPCG(1, 1))
	objects := make([]Object, 50)
	for range 20_000 {
		i := random.IntN(len(objects))
		if o := &objects[i]; s.objects[o.id] == o {
			s.remove(o)
		} else {
			o.id = ObjectID(1 + i + len(objects)*random.IntN(3)) // a level object may come back under another id
			s.insert(o)
		}
		if random.IntN(10) == 0 && !slices.Equal(s.sorted(), slices.SortedFunc(maps.Values(s.objects), byID)) {
			t.Fatal("the sorted objects are not those in the store")
		}
	}
}
