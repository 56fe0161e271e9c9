package predict

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func TestADeterministicMoverIsNeverCorrected(t *testing.T) {
	messy := netsim.Link{Delay: roundTrip / 2, Jitter: 20 * ms, Loss: 0.1, Dup: 0.1, Reorder: 0.1}
	for _, link := range []netsim.Link{lossy, messy} {
		play(t, func(t *testing.T, g *game) {
			p := g.enter(g.join(link))
			if g.press(p, keys{}); p.Pose(p.avatar()).Pos.X == 0 {
				t.Error("the first input did not show at once")
			}
			skipped := g.weave(20*time.Second, p)
			g.agree(g.host, p)
			g.eachOnceInOrder(g.host.applied[p.ID()], p.sent)
			if len(p.corrections) > 0 || skipped > 0 {
				t.Errorf("%v: %d corrections, %d ticks skipped", link, len(p.corrections), skipped)
			}
		})
	}
}

func TestAShoveConvergesWithinTwoRoundTripsAndIsSmoothed(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p := g.enter(g.join(lossy))
		predicted := map[int]runner{} // by the input that led to it
		g.host.OnInput(func(o *world.Object, in keys) {
			simulation, _ := g.host.State(o)
			if prediction, checked := predicted[in.Serial]; checked && prediction != simulation {
				t.Fatalf("input %d: predicted %+v, but the host has %+v", in.Serial, prediction, simulation)
			}
			delete(predicted, in.Serial)
		})
		const shoves = 30
		for range shoves {
			shoved := g.host.stateOf(p)
			shoved.Pos.Y++
			shoved.Vel.Z += 5
			g.Check(g.host.Set(g.host.w.Avatar(p.ID()), shoved))
			for range 2 * roundTrip / frame {
				before := p.Pose(p.avatar()).Pos.Y
				g.weave(frame, p)
				if step := p.Pose(p.avatar()).Pos.Y - before; step > 0.4 {
					t.Fatalf("the drawn position jumped by %.2f m", step)
				}
			}
			g.press(p, keys{})
			predicted[p.sent] = p.stateOf(p)
			g.Until("the host has that input", func() bool { return len(predicted) == 0 })
		}
		if len(p.corrections) != shoves || p.corrections[0].Replayed == 0 {
			t.Errorf("%d corrections for %d shoves", len(p.corrections), shoves)
		}
		if g.For(time.Second); p.Pose(p.avatar()).Pos != p.stateOf(p).Pos {
			t.Error("the correction never faded")
		}
	})
}

func TestTeleportsCutAndUnseenFieldsArrive(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p := g.enter(g.join(lossy))
		avatar := g.host.w.Avatar(p.ID())
		g.Check(g.host.Set(avatar, runner{Ammo: 6}))
		g.Until("the ammunition arrives", func() bool { return p.stateOf(p).Ammo == 6 })
		g.Check(g.host.Teleport(avatar, runner{Pos: geom.Vec3{Y: 100}}))
		for range 60 {
			if g.weave(frame, p); !slices.Contains([]float64{0, 100}, p.Pose(p.avatar()).Pos.Y) {
				t.Fatalf("drawn in between, at %v", p.Pose(p.avatar()).Pos)
			}
		}
		if len(p.corrections) != 1 || p.corrections[0].After.Pos.Y != 100 {
			t.Errorf("corrections: %+v", p.corrections)
		}
	})
}

func TestInputsAtTwiceTheRateGainLittle(t *testing.T) {
	for name, hurry := range map[string]func(*game, *player){
		"a fast game loop": func(g *game, p *player) { g.press(p, keys{}) },
		"without the client's brakes": func(g *game, p *player) {
			prediction := p.predictions[p.avatar().ID()]
			input, err := encode(keys{})
			g.Check(err)
			p.sent++
			g.Check(p.inputs.RaiseToHost(p.Session, batch{
				Object: prediction.o.ID(), Epoch: prediction.last.Epoch, First: 1, Runs: []run{{Count: uint16(p.sent), Input: input}},
			}))
		},
	} {
		play(t, func(t *testing.T, g *game) {
			honest, hasty := g.enter(g.join(lossy)), g.enter(g.join(lossy))
			g.For(5 * time.Second) // idle time must not be saved up
			for range 10 * time.Second / frame {
				g.press(honest, keys{})
				hurry(g, hasty)
				hurry(g, hasty)
				g.Step()
			}
			gain := g.host.stateOf(hasty).Pos.X/g.host.stateOf(honest).Pos.X - 1
			t.Logf("%s gains %.1f%%", name, 100*gain)
			if held := len(g.host.simulations[hasty.avatar().ID()].waiting.inputs); gain < 0 || gain >= 0.05 || held > maxPending {
				t.Errorf("%s: gained %.1f%%, and the host holds %d inputs", name, 100*gain, held)
			}
		})
	}
}

func TestABlackOutLeavesNoLastingLag(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p := g.enter(g.join(lossy))
		g.weave(time.Second, p)
		p.Conn.SetLink(netsim.Link{Loss: 1})
		if g.weave(2500*ms, p) == 0 {
			t.Error("the owner ran on without bound")
		}
		p.Conn.SetLink(lossy)
		g.weave(4*time.Second, p)
		skipped := g.weave(2*time.Second, p)
		if behind := time.Duration(p.sent-len(g.host.applied[p.ID()])) * frame; behind > roundTrip || skipped > 0 {
			t.Errorf("the host is %v behind, and %d ticks were skipped", behind, skipped)
		}
		g.agree(g.host, p)
		g.eachOnceInOrder(g.host.applied[p.ID()], p.sent)
	})
}

func TestLargeInputsSpanMessages(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p := g.enter(g.join(lossy))
		for i := range 120 {
			in := keys{}
			if i%10 == 0 {
				in.Padding = make([]byte, maxValue-40)
			}
			g.press(p, in)
			g.Step()
		}
		g.agree(g.host, p)
		g.eachOnceInOrder(g.host.applied[p.ID()], p.sent)
		if err := p.Apply(p.avatar(), keys{Padding: make([]byte, maxValue)}); !errors.Is(err, p2pnet.ErrTooLarge) {
			t.Errorf("an oversized input: %v", err)
		}
	})
}

func TestOthersSeeEvenMotion(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p, watcher := g.enter(g.join(netsim.Link{Delay: roundTrip / 2, Jitter: 15 * ms, Loss: 0.1})), g.join(nearby)
		g.enter(g.host)
		last := map[*player]world.Motion{}
		for i := range 600 {
			g.press(p, keys{})
			g.press(g.host, keys{})
			g.Step()
			for _, mover := range []*player{p, g.host} {
				// By render time, since the world stretches that a little to follow the jitter.
				drawn, before := watcher.w.Avatar(mover.ID()).Motion(), last[mover]
				speed := (drawn.Pose.Pos.X - before.Pose.Pos.X) / (drawn.Time - before.Time).Seconds()
				if i > 120 && math.Abs(speed-8) > 0.4 {
					t.Fatalf("frame %d: peer %d is drawn at %.2f m/s, want 8", i, mover.ID(), speed)
				}
				last[mover] = drawn
			}
		}
	})
}

func TestOnlyTheOwnersInputsMoveAnObject(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		first, second := g.join(nearby), g.join(nearby)
		cart, err := g.host.w.Spawn(world.Spec{Kind: running.Kind, Owner: first.ID()}, nil)
		g.Check(err)
		g.For(time.Second)
		mine, theirs := first.w.Object(cart.ID()), second.w.Object(cart.ID())
		if err := second.Apply(theirs, keys{}); !errors.Is(err, world.ErrDenied) {
			t.Errorf("steering another's object: %v", err)
		}
		if err := first.Set(mine, runner{}); !errors.Is(err, p2pnet.ErrNotHost) {
			t.Errorf("setting a state on a client: %v", err)
		}
		input, _ := encode(keys{})
		g.Check(second.inputs.RaiseToHost(second.Session, batch{cart.ID(), g.host.simulations[cart.ID()].epoch, 1, []run{{Count: 9, Input: input}}}))
		_ = mine.Move(geom.Pose{Pos: geom.Vec3{X: 50}})
		g.For(time.Second)

		g.Check(first.Apply(mine, keys{})) // still on its way when the object changes hands
		g.Check(cart.Give(second.ID(), nil))
		if g.For(time.Second); cart.Latest().Pose.Pos != (geom.Vec3{}) {
			t.Fatalf("it moved to %v", cart.Latest().Pose.Pos)
		}
		g.Check(second.Apply(theirs, keys{}))
		if g.For(time.Second); cart.Latest().Pose.Pos.X <= 0 {
			t.Error("the new owner cannot steer")
		}
	})
}

func TestAnInputThatLeadsNowhereHasNoEffect(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p := g.enter(g.join(nearby))
		for _, who := range []*player{p, g.enter(g.host)} {
			if err := who.Apply(who.avatar(), keys{Heading: math.NaN()}); !errors.Is(err, world.ErrInvalid) {
				t.Errorf("peer %d: %v", who.ID(), err)
			}
			g.weave(time.Second, who)
			g.agree(g.host, who)
		}
	})
}

func TestAnUndecodableInputRemovesItsSender(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p, other := g.enter(g.join(nearby)), g.enter(g.join(nearby))
		text, _ := encode("left")
		prediction := p.predictions[p.avatar().ID()]
		g.Check(p.inputs.RaiseToHost(p.Session, batch{prediction.o.ID(), prediction.last.Epoch, 1, []run{{Count: 1, Input: text}}}))
		g.weave(time.Second, other)
		if end, ok := errors.AsType[*p2pnet.DisconnectError](p.Err()); !ok || end.Reason != p2pnet.ReasonProtocol {
			t.Errorf("the sender ended with %v", p.Err())
		}
		g.agree(g.host, other)
	})
}

func TestARestartedOwnerCarriesOn(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		cfg := p2pnet.Config{Identity: p2pnet.NewIdentity()}
		connect := func() *player {
			peer, err := g.Join(g.host.Peer, lossy, cfg)
			g.Check(err)
			p := g.equip(peer)
			g.Until("it is synced", p.Synced)
			return p
		}
		before := g.enter(connect())
		g.weave(time.Second, before)
		g.Crash(before.Peer)
		after := connect()
		g.weave(2*time.Second, after)
		if g.agree(g.host, after); after.ID() != before.ID() || after.sent < 60 || len(after.corrections) > 0 {
			t.Errorf("peer %d sent %d inputs, with %d corrections", after.ID(), after.sent, len(after.corrections))
		}
	})
}

func TestOtherTickRates(t *testing.T) {
	for _, tick := range []time.Duration{time.Second / 128, time.Second / 20} {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			g := &game{Rig: r, t: t, tick: tick}
			g.host = g.equip(r.Host(p2pnet.Config{}))
			p := g.enter(g.join(lossy))
			for start := time.Now(); time.Since(start) < 10*time.Second; g.Step() {
				for time.Duration(p.sent)*tick < time.Since(start) {
					if !g.press(p, keys{Heading: float64(p.sent)}) {
						t.Fatalf("a tick of %v was skipped", tick)
					}
				}
			}
			g.agree(g.host, p)
			g.eachOnceInOrder(g.host.applied[p.ID()], p.sent)
		})
	}
}

func TestAHandoverLosesNoInput(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		heir, other := g.enter(g.join(nearby)), g.enter(g.join(lossy))
		g.Check(g.host.Set(g.host.w.Avatar(other.ID()), runner{Ammo: 6}))
		g.weave(2*time.Second, heir, other)
		g.Check(g.Leave(g.host.Peer))
		g.weave(3*time.Second, heir, other)
		for _, p := range []*player{heir, other} {
			g.agree(heir, p)
			g.eachOnceInOrder(slices.Concat(g.host.applied[p.ID()], heir.applied[p.ID()]), p.sent)
		}
		if len(other.corrections) > 0 || heir.stateOf(other).Ammo != 6 {
			t.Errorf("%d corrections, and the state is %+v", len(other.corrections), heir.stateOf(other))
		}
	})
}

func TestPlayGoesOnAfterTheHostCrashes(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		heir, other := g.enter(g.join(nearby)), g.enter(g.join(nearby))
		g.weave(2*time.Second, heir, other)
		before := g.host.stateOf(other).Pos
		g.Crash(g.host.Peer)
		g.Until("the heir takes over", heir.IsHost)
		if moved := heir.stateOf(other).Pos.Dist(before); moved > 1 {
			t.Errorf("the crash moved a player by %.1f m", moved)
		}
		g.weave(3*time.Second, heir, other)
		g.agree(heir, other)
		if len(heir.applied[other.ID()]) < 120 {
			t.Errorf("the new host applied %d inputs in 3 s", len(heir.applied[other.ID()]))
		}
	})
}

func TestStateSurvivesASavedSnapshot(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		g.weave(time.Second, g.enter(g.host))
		restored := g.equip(g.Host(p2pnet.Config{}))
		g.Check(restored.Restore(g.host.Snapshot()))
		g.Step()
		if got, _ := restored.State(restored.w.Object(g.host.avatar().ID())); got != g.host.stateOf(g.host) {
			t.Errorf("restored %+v, want %+v", got, g.host.stateOf(g.host))
		}
	})
}

func TestARestoredStateMayBeReadBeforeTheNextUpdate(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		g.weave(time.Second, g.enter(g.host))
		restored := g.equip(g.Host(p2pnet.Config{}))
		_, err := restored.w.Spawn(world.Spec{Kind: "crate"}, nil) // it has the id of the saved runner
		g.Check(errors.Join(err, restored.Restore(g.host.Snapshot())))
		o := restored.w.Object(g.host.avatar().ID())
		for range 2 {
			if got, _ := restored.State(o); got != g.host.stateOf(g.host) {
				t.Errorf("restored %+v, want %+v", got, g.host.stateOf(g.host))
			}
			g.Step()
		}
	})
}

func TestInputsAfterTheOneThatLosesAnObjectAreDropped(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p := g.enter(g.join(nearby))
		g.For(time.Second)
		g.host.OnInput(func(o *world.Object, _ keys) { g.Check(o.Take(nil)) })
		for range 3 {
			g.press(p, keys{})
		}
		g.For(time.Second)
		if applied := g.host.applied; len(applied[p.ID()]) != 1 || len(applied[g.host.ID()]) > 0 {
			t.Errorf("the inputs applied, by owner: %v", applied)
		}
	})
}

func TestAnObjectSpawnedOnDemandCannotHideItsMoves(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		p, other := g.join(nearby), g.join(nearby)
		_, err := p.w.Spawn(world.Spec{Kind: running.Kind, Avatar: true, OnDemand: true}, nil)
		g.Check(err)
		g.For(time.Second)
		g.weave(time.Second, p)
		g.agree(g.host, p)
		if seen, want := other.w.Avatar(p.ID()).Pose().Pos, p.stateOf(p).Pos; seen != want {
			t.Errorf("it is seen at %v, and is at %v", seen, want)
		}
	})
}

func TestALevelObjectThatIsMadeAnewLeavesNothingBehind(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		history, err := NewHistory(g.host.w, HistoryConfig{})
		g.Check(err)
		for range 5 {
			o, err := g.host.w.Register("cart", world.Spec{Kind: running.Kind})
			g.Check(errors.Join(err, g.host.Apply(o, keys{})))
			g.Step()
			g.Check(o.Despawn(nil))
		}
		if g.Step(); len(g.host.simulations)+len(history.trails) > 0 {
			t.Errorf("%d states and %d trails are left", len(g.host.simulations), len(history.trails))
		}
	})
}

func TestALevelObjectHasAPastBeforeItsFirstMove(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		history, err := NewHistory(g.host.w, HistoryConfig{})
		g.Check(err)
		door, err := g.host.w.Register("door", world.Spec{Kind: "door"})
		g.Check(err)
		p := g.join(nearby)
		g.For(time.Second)
		view := ViewOf(p.w.Object(door.ID()))
		g.Check(door.Teleport(geom.Pose{Pos: geom.Vec3{Y: 3}}))
		g.Step()
		if seen, ok := history.Seen(p.ID(), view, door); !ok || seen.Pos != (geom.Vec3{}) {
			t.Errorf("the shut door was seen at %v: %v", seen.Pos, ok)
		}
	})
}

func FuzzBatch(f *testing.F) {
	input, _ := encode(keys{Serial: 1})
	for _, b := range []batch{
		{First: 9, Runs: []run{{Count: 3, Input: input}, {Count: math.MaxUint16, Input: input}}},
		{First: math.MaxUint64, Runs: []run{{Count: 20, Input: input}}},
		{First: 11, Runs: []run{{Count: 1, Input: []byte{0x61, 'x'}}}},
	} {
		seed, _ := codec.Marshal(b)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var b batch
		if codec.Unmarshal(data, &b) != nil {
			return
		}
		var q backlog
		q.take(b, 10)
		once := len(q.inputs)
		q.take(b, 10)
		if once > maxPending || q.bytes > maxBacklogBytes || len(q.inputs) != once || b.First > 11 && once > 0 {
			t.Fatalf("%+v gave %d inputs, and %d when repeated", b, once, len(q.inputs))
		}
	})
}

func FuzzReport(f *testing.F) {
	state, _ := encode(runner{Ammo: 1})
	for _, r := range []report{{Epoch: 1, Applied: 2, State: state}, {Epoch: 1, Applied: math.MaxUint64, Waiting: 900, Cuts: 1, State: state}} {
		seed, _ := codec.Marshal(r)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var r report
		if codec.Unmarshal(data, &r) != nil {
			return
		}
		play(t, func(t *testing.T, g *game) {
			p := g.enter(g.join(netsim.Link{}))
			g.press(p, keys{})
			g.press(p, keys{})
			r.Object = p.avatar().ID()
			r.Epoch += p.predictions[r.Object].last.Epoch - 1
			r.Time += p.Now()
			p.onReport(p.HostID(), r)
			_ = p.load(data, p2pnet.FromFile)
			if g.Step(); !p.Pose(p.avatar()).IsFinite() && p.stateOf(p).Vel.Len() < 1e100 && p.stateOf(p).Pos.Len() < 1e100 {
				t.Fatalf("%+v spoilt the pose", r)
			}
		})
	})
}

func TestAHostThatYieldsPredictsFromTheWinnersState(t *testing.T) {
	play(t, func(t *testing.T, g *game) {
		g.Check(g.Leave(g.host.Peer))
		session := p2pnet.Config{AnySurvivor: true, Rejoin: true}
		g.host = g.equip(g.Host(session))
		g.join(nearby)
		peer, err := g.Join(g.host.Peer, nearby, session)
		g.Check(err)
		loner := g.enter(g.equip(peer))
		g.weave(time.Second, loner)
		g.agree(g.host, loner)
		before := loner.stateOf(loner)
		g.Split(peer)
		g.Until("it hosts", loner.IsHost)
		g.weave(time.Second, loner)
		g.Heal()
		g.Until("the merge", func() bool { return !loner.IsHost() && loner.Synced() })
		g.agree(g.host, loner)
		if after := loner.stateOf(loner); after != before {
			t.Errorf("its state is %+v, and was %+v at the split", after, before)
		}
		g.weave(time.Second, loner)
		g.agree(g.host, loner)
	})
}
