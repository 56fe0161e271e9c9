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

// swarm spawns n objects on the host, a metre apart, and returns a function that moves them all.
// They shake and tumble at random, so that no sample can be predicted and each takes about ten bytes.
func (r *rig) swarm(n int, spec func(i int) Spec) func(seconds float64) {
	var objects []*Object
	for i := range n {
		s := spec(i)
		s.Kind, s.Pose = "bee", at(float64(i))
		objects = append(objects, must(r.host.Spawn(s, nil)))
	}
	r.quiet()
	random := rand.New(rand.NewPCG(1, 2))
	return func(float64) {
		now := r.host.s.Now()
		first := circle(now)
		for i, o := range objects {
			pos := first.Pos.Add(geom.Vec3{X: float64(i)}).Add(anywhere(random, 1))
			if err := o.MoveAt(now, geom.Pose{Pos: pos, Rot: geom.AxisAngle(anywhere(random, 1), 6*random.Float64())}); err != nil {
				r.t.Fatal(err)
			}
		}
	}
}

func bytesIn(p *player) float64 { return float64(p.s.Stats()[0].BytesIn) }

// slowestEvent raises a reliable event in each call of raise, and keeps the longest that one took to reach p.
func (r *rig) slowestEvent(p *player) (raise func(), slowest *time.Duration) {
	event, start := p2pnet.NewEvent[time.Duration]("stamp"), time.Now()
	slowest = new(time.Duration)
	r.ok(event.On(p.s, func(_ p2pnet.PeerID, sent time.Duration) { *slowest = max(*slowest, time.Since(start)-sent) }))
	var last time.Time
	return func() {
		if time.Since(last) >= 500*ms {
			last = time.Now()
			r.ok(event.RaiseToPeer(r.host.s, p.self, time.Since(start)))
		}
	}, slowest
}

func TestABudgetHoldsAndStarvesNothing(t *testing.T) {
	simulate(t, Config{Budget: 6000}, func(r *rig) {
		a := r.join()
		move := r.swarm(200, func(i int) Spec { return Spec{Priority: map[int]float64{150: 8, 199: minPriority}[i]} })
		r.spawn(a, Spec{Avatar: true})
		raise, slowest := r.slowestEvent(a)
		before := bytesIn(a)
		r.each(20*time.Second, func(s float64) { move(s); raise() })

		if rate := (bytesIn(a) - before) / 20; math.Abs(rate-6000) > 600 {
			t.Errorf("%.0f bytes a second", rate)
		}
		if *slowest > r.link.Delay+frame {
			t.Errorf("an event took %v", *slowest)
		}
		samples := func(id ObjectID) uint64 { return a.Object(id).Motion().Received }
		for id := ObjectID(1); id < 200; id++ {
			if samples(id) < 15 {
				t.Errorf("object %d got %d samples in 20 s", id, samples(id))
			}
		}
		if near, far, important, least := samples(1), samples(150), samples(151), samples(200); near < 2*far || important < 4*far || least == 0 {
			t.Errorf("samples: %d near, %d far, %d important, %d of the least important", near, far, important, least)
		}
		if s := r.host.Stats()[0]; s.Peer != a.self || s.Visible != 201 || s.Budget != 6000 || s.Waiting == 0 || s.Replaced < s.Sent {
			t.Errorf("stats %+v", s)
		}

		r.ok(r.host.Object(200).Teleport(at(-1)))
		r.run(50 * ms)
		r.equal("a teleport, which does not wait its turn", a.Object(200).Latest().Pose, at(-1))
		r.run(4 * time.Second)
		r.converged()
	})
}

func TestTheSessionsBudgetIsSharedFairly(t *testing.T) {
	simulate(t, Config{SessionBudget: 20000}, func(r *rig) {
		a, b, modest := r.join(), r.join(), r.join()
		r.ok(r.host.AddZone(Zone{Name: "hive"}))
		r.ok(r.host.Enter("hive", a.self))
		r.ok(r.host.Enter("hive", b.self))
		move := r.swarm(100, func(i int) Spec {
			if i == 0 {
				return Spec{}
			}
			return Spec{Zone: "hive", Locked: true}
		})
		r.each(10*time.Second, move)
		s := r.host.Stats()
		if total := float64(s[0].Bytes+s[1].Bytes+s[2].Bytes) / 10; math.Abs(total-20000) > 1000 || math.Abs(float64(s[0].Bytes)/float64(s[1].Bytes)-1) > 0.05 {
			t.Errorf("stats %+v", s)
		}
		if got := modest.Object(1).Motion().Received; got < 195 {
			t.Errorf("the client that needs little got %d samples of 200", got)
		}
	})
}

func TestMotionBacksOffOnANarrowLink(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.link = netsim.Link{Delay: 20 * ms, Rate: 200_000} // 25 KB/s, for 40 KB/s of motion
		a := r.join()
		move := r.swarm(200, func(int) Spec { return Spec{} })
		raise, slowest := r.slowestEvent(a)
		r.each(5*time.Second, move)
		before := a.Object(200).Motion().Received
		r.each(10*time.Second, func(s float64) { move(s); raise() })
		if got := a.Object(200).Motion().Received - before; got < 30 || *slowest > 200*ms {
			t.Errorf("%d samples in 10 s, and an event took %v; stats %+v", got, *slowest, r.host.Stats())
		}
	})
}
