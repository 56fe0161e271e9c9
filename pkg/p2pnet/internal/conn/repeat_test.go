package conn

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestRepeatsHideLossCheaply(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		link netsim.Link
		p99  time.Duration
		wire float64
	}{
		{"clean", netsim.Link{Delay: 25 * ms}, 51 * ms, 270},
		{"wifi", netsim.Link{Delay: 25 * ms, Jitter: 5 * ms, Loss: 0.02}, 78 * ms, 560},
		{"bad", netsim.Link{Delay: 50 * ms, Jitter: 10 * ms, Loss: 0.1}, 170 * ms, 740},
		{"outage", netsim.Link{Delay: 25 * ms, Loss: 0.05, Outage: 67 * ms}, 229 * ms, 560},
	} {
		var p99s []time.Duration
		var wires []float64
		for c.link.Seed = range uint64(15) {
			_, a, _ := newPair(t, c.link)
			trips, wire := a.echo(900)
			p99s, wires = append(p99s, quantile(trips, 0.99)), append(wires, wire)
		}
		p99, wire := quantile(p99s, 0.5), quantile(wires, 0.5)
		t.Logf("%s: p99 %v (worst %v), %.0f bytes a message (worst %.0f)", c.name, p99, quantile(p99s, 1), wire, quantile(wires, 1))
		if p99 > c.p99 || wire > c.wire {
			t.Errorf("%s: want at most %v and %.0f bytes", c.name, c.p99, c.wire)
		}
	}
}

func TestRepeatsEndWhenTheLinkTurnsClean(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, Loss: 0.1})
	a.echo(300)
	a.setLink(netsim.Link{Delay: 25 * ms})
	a.echo(600)
	before := a.Stats(s.time()).Repeats
	a.echo(300)
	if after := a.Stats(s.time()).Repeats; before == 0 || after != before {
		t.Errorf("%d repeats on the lossy link, %d more on the clean one", before, after-before)
	}
}

func TestABulkSenderDoesNotRepeat(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, Loss: 0.1, Rate: 5e6})
	a.saturate()
	s.run(5 * time.Second)
	if st := a.Stats(s.time()); st.Repeats > 0 || st.Resends == 0 {
		t.Errorf("%+v", st)
	}
}

func TestRepeatsStopWhenTheRateCausesLoss(t *testing.T) {
	t.Parallel()
	const runs, seconds = 6, 20
	type outcome struct{ repeats, bytes, motion float64 }
	// Reliable events and motion make about 160 kbit/s between them.
	play := func(link netsim.Link, noRepeats bool) (o outcome) {
		for link.Seed = range uint64(runs) {
			link.Delay = time.Duration(20+2*link.Seed) * ms
			s, a, _ := newPair(t, link, func(c *Config) { c.NoRepeats = noRepeats })
			motion := a.stream(tick, 1, 200)
			s.every(tick, func() bool { a.send(69); return true })
			s.run(seconds * time.Second)
			o.repeats += float64(a.Stats(s.time()).Repeats) / float64(a.sent) / runs
			o.bytes += float64(a.wire) / runs
			o.motion += float64(len(motion.got)) / float64(motion.sent) / runs
		}
		return o
	}
	for _, link := range []netsim.Link{
		{Rate: 150e3, Queue: 100 * ms},
		{Rate: 150e3, Queue: 20 * ms},
		{Rate: 120e3, Queue: 50 * ms},
		{Rate: 120e3, Queue: ms},
		{Rate: 210e3, Queue: 100 * ms, Loss: 0.05}, // room for the game, but not for copies
	} {
		with, without := play(link, false), play(link, true)
		t.Logf("%v: %.2f repeats an event; %.0f bytes against %.0f; %.0f%% of motion arrives against %.0f%%",
			link, with.repeats, with.bytes, without.bytes, 100*with.motion, 100*without.motion)
		// Random loss at these rates would call for two to four repeats.
		if with.repeats > 0.5 || with.bytes > without.bytes*1.1 || with.motion < without.motion-0.03 {
			t.Errorf("%v: repeats made it worse", link)
		}
	}
}

// A resend can split a piece, so its front may be acknowledged, and freed, while its end still awaits a copy.
func TestRepeatsSkipWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, Loss: 0.05, Outage: 150 * ms, Seed: seed})
		random := rand.New(rand.NewPCG(seed, 0))
		s.every(tick, func() bool {
			a.send(1 + random.IntN(500))
			if a.sent%3 == 0 {
				a.SendUnreliable(nil, noise[:1+random.IntN(1000)])
			}
			return s.now < time.Hour
		})
		s.run(time.Hour + tick)
		s.mustFinish(time.Minute, a.drained)
	}
}
