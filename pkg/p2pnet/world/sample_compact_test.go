package world

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

const herdRate = 30

// A gait returns a function that gives an object's pose at each tick.
type gait func(random *rand.Rand) func() geom.Pose

func anywhere(random *rand.Rand, reach float64) geom.Vec3 {
	return geom.Vec3{X: random.Float64() - 0.5, Y: random.Float64() - 0.5, Z: random.Float64() - 0.5}.Scale(2 * reach)
}

// bobbing rises and sinks in place.
func bobbing(random *rand.Rand) func() geom.Pose {
	centre, speed, height, tick := anywhere(random, 100), (1+random.Float64())/2, (1+random.Float64())/2, 0.0
	return func() geom.Pose {
		tick++
		return geom.Pose{Pos: centre.Add(geom.Vec3{Y: height * math.Sin(speed*tick/herdRate)}), Rot: geom.Identity()}
	}
}

// wandering flies at up to 3 m/s, faces where it goes, and picks a new direction about every 20 ticks.
func wandering(random *rand.Rand) func() geom.Pose {
	pos, velocity := anywhere(random, 100), anywhere(random, 1)
	goal := velocity.Unit()
	return func() geom.Pose {
		if random.IntN(20) == 0 {
			goal = anywhere(random, 1).Unit()
		}
		velocity = velocity.Lerp(goal.Scale(3), 1.0/15)
		pos = pos.Add(velocity.Scale(1.0 / herdRate))
		yaw := geom.AxisAngle(geom.Vec3{Y: 1}, math.Atan2(velocity.X, velocity.Z))
		pitch := geom.AxisAngle(geom.Vec3{X: 1}, -math.Atan2(velocity.Y, math.Hypot(velocity.X, velocity.Z)))
		return geom.Pose{Pos: pos, Rot: yaw.Mul(pitch)}
	}
}

// herd is a set of objects, each moved by whoever owns it, that remembers every pose that they have had.
type herd struct {
	*rig
	paths []func() geom.Pose // by id, from 1
	poses map[moment]geom.Pose
	tick  int64
}

type moment struct {
	id ObjectID
	at time.Duration
}

func (r *rig) herd(n int, walk gait, owner *player) *herd {
	h, random := &herd{rig: r, poses: map[moment]geom.Pose{}}, rand.New(rand.NewPCG(1, 2))
	for i := range n {
		h.paths = append(h.paths, walk(random))
		must(r.host.Spawn(Spec{Kind: "cow", Owner: owner.self, Pose: h.paths[i]()}, nil))
	}
	r.run(time.Second)
	return h
}

func (h *herd) move(float64) {
	tick := int64(h.host.s.Now() * herdRate / time.Second)
	if tick == h.tick {
		return
	}
	h.tick = tick
	for i, next := range h.paths {
		pose := next()
		for _, p := range h.players {
			if o := p.Object(ObjectID(i + 1)); o.Mine() && o.MoveAt(time.Duration(tick)*time.Second/herdRate, pose) == nil {
				h.poses[moment{o.ID(), o.Latest().Time}] = pose
			}
		}
	}
}

// watch counts the streamed samples that reach p, and fails on one that is not where its mover had the object.
func (h *herd) watch(p *player) *int {
	count := new(int)
	p.OnMove(func(o *Object, s Sample) {
		if o.Mine() || s.Rest {
			return
		}
		*count++
		want, ok := h.poses[moment{o.ID(), s.Time}]
		if !ok || s.Pose.Pos.Dist(want.Pos) > 0.001 || s.Pose.Rot.Angle(want.Rot) > 0.01 {
			h.t.Fatalf("peer %d has object %d at %+v, and its mover had %+v", p.self, o.ID(), s, want)
		}
	})
	return count
}

// costs plays until to has baselines, and then checks the share of the samples that it gets and their size with all headers.
func (h *herd) costs(from, to *player, leastShare, mostBytes float64) {
	h.t.Helper()
	sent := func() (bytes uint64) {
		for _, s := range from.Stats() {
			if s.Peer == to.self {
				bytes = s.Bytes
			}
		}
		return bytes
	}
	got := h.watch(to)
	h.each(1500*ms, h.move)
	*got = 0
	before, samples := sent(), float64(2*herdRate*len(h.paths))
	h.each(2*time.Second, h.move)
	share, bytes := float64(*got)/samples, float64(sent()-before)/samples
	h.t.Logf("peer %d to %d: %.2f of the samples, at %.2f bytes", from.self, to.self, share, bytes)
	if share < leastShare || bytes > mostBytes {
		h.t.Errorf("want at least %v of them, at %v bytes or less", leastShare, mostBytes)
	}
}

func TestMotionIsCompactInBothDirections(t *testing.T) {
	for _, c := range []struct {
		name, link   string
		walk         gait
		objects      int
		share, bytes float64
	}{
		{"bobbing", "delay=80ms", bobbing, 400, 0.98, 1.2},
		{"wandering", "delay=80ms", wandering, 100, 0.98, 7},
		{"wifi", "wifi", wandering, 100, 0.9, 6},
		{"disorder", "delay=40ms,jitter=10ms,loss=10%,dup=5%,reorder=5%", wandering, 100, 0.7, 7},
		{"narrow path", "delay=20ms,mtu=600", wandering, 200, 0.98, 6},
	} {
		t.Run(c.name+"/down", func(t *testing.T) {
			simulate(t, Config{Rate: herdRate}, func(r *rig) {
				a := r.join()
				r.herd(c.objects, c.walk, r.host).costs(r.host, a, c.share, c.bytes)
			}, over(c.link))
		})
		t.Run(c.name+"/up", func(t *testing.T) {
			simulate(t, Config{Rate: herdRate}, func(r *rig) {
				a := r.join()
				r.herd(c.objects, c.walk, a).costs(a, r.host, c.share, c.bytes)
			}, over(c.link))
		})
	}
}

func TestMotionStaysRightAndCompactAsPeersAndOwnersChange(t *testing.T) {
	simulate(t, Config{Rate: herdRate}, func(r *rig) {
		heir, mover, leaver := r.join(), r.join(), r.join()
		h := r.herd(50, wandering, r.host)
		h.costs(r.host, leaver, 0.98, 6)

		r.leave(leaver)
		tool := r.join(asTool) // it gets the leaver's slot
		h.costs(r.host, tool, 0.98, 6)
		r.leave(tool)

		for _, o := range r.host.Objects() {
			r.ok(o.Give(mover.self, nil))
		}
		h.costs(r.host, heir, 0.98, 6)

		r.crash(r.host)
		r.followHeir()
		h.costs(mover, heir, 0.98, 6)
		h.costs(heir, r.join(), 0.98, 6)
		r.run(time.Second)
		r.converged()
	}, migrating)
}

func TestTheFirstSampleAfterAnOutageIsUsed(t *testing.T) {
	simulate(t, Config{Rate: herdRate}, func(r *rig) {
		r.link.Delay = 150 * ms
		a := r.join()
		h := r.herd(10, wandering, r.host)
		got := h.watch(a)
		for _, outage := range []time.Duration{200 * ms, 1500 * ms} {
			h.each(2*time.Second, h.move)
			a.conn.SetLink(netsim.Link{Loss: 1})
			h.each(outage, h.move)
			a.conn.SetLink(r.link)
			before := *got
			h.each(r.link.Delay+100*ms, h.move)
			if *got < before+len(h.paths) {
				t.Errorf("%d samples came in the first trip after an outage of %v", *got-before, outage)
			}
		}
	})
}

// What everyone follows is queued once for all, and what happens to an object between two rounds must still count.
func TestAnObjectHiddenWhileItWaitsForARoundIsNotSent(t *testing.T) {
	simulate(t, Config{Rate: herdRate}, func(r *rig) {
		inside, outside := r.join(), r.join()
		r.ok(r.host.AddZone(Zone{Name: "barn"}))
		r.ok(r.host.Enter("barn", inside.self))
		for range 2 * minCommon {
			must(r.host.Spawn(Spec{Kind: "cow", Locked: true}, nil))
		}
		r.run(time.Second)

		before := r.host.Stats()
		for _, o := range r.host.Objects() {
			r.ok(o.Move(at(1)))
		}
		r.host.sampleMotion()
		r.ok(r.host.Object(1).SetZone("barn"))
		waiting := r.host.Stats()
		r.host.host.scheduler.runRound(r.host.s.Now())
		for i, want := range []int{2 * minCommon, 2*minCommon - 1} {
			r.equal("waiting", waiting[i].Waiting, want)
			r.equal("sent", int(r.host.Stats()[i].Sent-before[i].Sent), want)
		}
		r.run(time.Second)
		r.equal("the hidden object exists", outside.Object(1).Exists(), false)
		r.converged()
	})
}

func TestEachRecipientGetsItsOwnEncoding(t *testing.T) {
	simulate(t, Config{Rate: herdRate}, func(r *rig) {
		released, current := r.join(), r.join()
		r.host.host.interest.viewer(released.self).writer = new(releasedWriter)
		h := r.herd(100, wandering, r.host)
		h.costs(r.host, released, 0.98, 18)
		h.costs(r.host, current, 0.98, 6)
	})
}

func TestReceiptsDoNotCountAgainstTheEventRate(t *testing.T) {
	simulate(t, Config{Rate: herdRate}, func(r *rig) {
		a := r.join()
		r.herd(50, wandering, r.host).costs(r.host, a, 0.98, 6)
		r.ok(a.s.Err())

		for range 500 { // far more than it has had messages
			r.ok(receiptEvent.RaiseToHost(a.s, nil))
		}
		r.until("the flood ends the connection", func() bool { return a.s.Err() != nil })
	}, func(r *rig) { r.session.Limits = p2pnet.Limits{EventRate: 3} })
}

func TestASlowPlayerLeavesTheOthersTheirSharedMessages(t *testing.T) {
	simulate(t, Config{Rate: herdRate}, func(r *rig) {
		slow, quick := r.join(), r.join()
		h := r.herd(300, wandering, r.host)
		slow.conn.SetLink(must(netsim.ParseLink("delay=20ms,rate=128kbit,queue=100ms")))
		h.watch(slow)
		h.each(3*time.Second, h.move)
		h.costs(r.host, quick, 0.98, 6)
		if stats := r.host.Stats(); stats[0].Replaced == 0 || stats[0].Waiting > 300 || stats[1].Replaced > stats[0].Replaced/10 {
			t.Errorf("stats %+v", stats)
		}
		for _, o := range slow.Objects() {
			if age := slow.s.Now() - o.Latest().Time; age > time.Second {
				t.Fatalf("the slow player's object %d is %v old", o.ID(), age)
			}
		}
		r.run(5 * time.Second)
		r.converged()
	})
}

// The simulated network allocates for each packet, so this allows a few allocations for those and none for each sample.
func TestASampleAllocatesNothingFromMoverToViewer(t *testing.T) {
	simulate(t, Config{Rate: herdRate}, func(r *rig) {
		const objects = 400
		mover, viewer, samples := r.join(), r.join(), 0
		r.herd(objects, bobbing, mover)
		viewer.OnMove(func(*Object, Sample) { samples++ })
		owned := mover.Objects()
		second := func() {
			samples = 0
			r.each(time.Second, func(float64) {
				pose := circle(mover.s.Now())
				for _, o := range owned {
					_ = o.MoveAt(mover.now, pose) // the count below shows a failure
				}
			})
		}
		for range 3 {
			second()
		}
		if allocs := testing.AllocsPerRun(1, second); samples < objects*(herdRate-1) || allocs > float64(samples)/3 {
			t.Errorf("%v allocations for %d samples", allocs, samples)
		}
	})
}
