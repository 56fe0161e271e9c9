package conn

import (
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// goodput runs for d and returns the bits a second that each sender got acknowledged.
func (s *sim) goodput(d time.Duration, senders ...*end) []float64 {
	rates := make([]float64, len(senders))
	for i, e := range senders {
		rates[i] = -float64(e.Lane(0).Acked())
	}
	s.run(d)
	for i, e := range senders {
		rates[i] = (rates[i] + float64(e.Lane(0).Acked())) * 8 / d.Seconds()
	}
	return rates
}

func TestUnreliableMessagesPassABulkTransfer(t *testing.T) {
	for _, delay := range []time.Duration{ms, 10 * ms, 25 * ms, 75 * ms} {
		s, a, _ := newPair(t, netsim.Link{Delay: delay, Rate: 2e6, Queue: 500 * ms})
		motion := a.stream(tick, 1, 64)
		s.run(2 * time.Second)
		alone := quantile(motion.got, 0.95)
		motion.got = nil
		a.saturate()
		rate := s.goodput(10*time.Second, a)[0]
		added := quantile(motion.got, 0.95) - alone
		t.Logf("delay %v: %v more at p95, beside %.2f Mbit/s", delay, added, rate/1e6)
		if added > 60*ms || rate < 1.5e6 || len(motion.got) < 590 {
			t.Errorf("delay %v: too late, too slow, or only %d of 600 arrived", delay, len(motion.got))
		}
	}
}

func TestBulkFillsTheLinkWithoutFloodingIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		link        netsim.Link
		share, wire float64 // at least, of the rate; at most, for each byte delivered
	}{
		{netsim.Link{Delay: 25 * ms, Rate: 10e6, Loss: 0.01}, 0.85, 1.09},
		{netsim.Link{Delay: 25 * ms, Rate: 10e6, Loss: 0.1}, 0.75, 1.25},
		{netsim.Link{Delay: 25 * ms, Rate: 5e6, Loss: 0.25}, 0.55, 1.55},
		{netsim.Link{Delay: 25 * ms, Rate: 10e6, Queue: 5 * ms}, 0.7, 1.2},
		{netsim.Link{Delay: 150 * ms, Rate: 10e6, Queue: 300 * ms}, 0.65, 1.1},
		{netsim.Link{Delay: 50 * ms, Jitter: 10 * ms, Rate: 10e6, Loss: 0.02}, 0.8, 1.12},
		{netsim.Link{Delay: 100 * ms, Jitter: 50 * ms, Rate: 5e6, Loss: 0.02}, 0.45, 1.3},
		{netsim.Link{Delay: 30 * ms, Jitter: 25 * ms, Rate: 10e6}, 0.65, 1.15},
		{netsim.Link{Delay: 25 * ms, Rate: 10e6, Reorder: 0.1}, 0.8, 1.1},
		{netsim.Link{Delay: 25 * ms, Rate: 10e6, Loss: 0.05, Outage: 67 * ms}, 0.5, 1.2},
		{netsim.Link{Delay: 25 * ms, Rate: 200e3, Queue: time.Second}, 0.7, 1.3},
	} {
		s, a, _ := newPair(t, c.link)
		a.saturate()
		share := s.goodput(10*time.Second, a)[0] / c.link.Rate
		wire := float64(a.wire) / float64(a.Lane(0).Acked()+uint64(a.flight.bytes))
		t.Logf("%v: %.0f%% of the rate, %.2f on the wire", c.link, 100*share, wire)
		if share < c.share || wire > c.wire {
			t.Errorf("%v: want at least %.0f%% and at most %.2f", c.link, 100*c.share, c.wire)
		}
	}
}

func TestBulkOnALocalPathRidesOutABusyReceiver(t *testing.T) {
	const rate = 50e6
	s, a, b := newPair(t, netsim.Link{Delay: ms / 10, Rate: rate})
	a.saturate()
	s.run(3 * time.Second)
	s.every(30*ms, func() bool {
		b.asleep = true
		s.at(s.now+12*ms, func() { b.asleep = false })
		return true
	})
	if share := s.goodput(time.Second, a)[0] / rate; share < 0.9 {
		t.Errorf("%.0f%% of the rate", 100*share)
	}
}

func TestASnapshotCrossesEachPreset(t *testing.T) {
	t.Parallel()
	for preset, limit := range map[string]time.Duration{"wifi": time.Second, "mobile": 6 * time.Second, "bad": 3 * time.Second, "awful": 100 * time.Second} {
		link := mustParseLink(t, preset)
		var times []time.Duration
		for link.Seed = range uint64(5) {
			s, a, _ := newPair(t, link)
			for range 128 {
				a.send(32 << 10)
			}
			times = append(times, s.mustFinish(5*limit, a.drained))
		}
		t.Logf("%s: 4 MiB in %v (worst %v)", preset, quantile(times, 0.5), quantile(times, 1))
		if quantile(times, 0.5) > limit {
			t.Errorf("%s: want at most %v", preset, limit)
		}
	}
}

func TestShortTransferOnANarrowLossyLink(t *testing.T) {
	var times []time.Duration
	var wires []float64
	for seed := range uint64(9) {
		s, a, b := newPair(t, netsim.Link{Delay: 25 * ms, Loss: 0.01, Rate: 10e6, Seed: seed})
		b.onReliable = func([]byte, int) {
			if b.got == a.sent {
				b.send(64)
			}
		}
		for range 64 {
			a.send(32 << 10)
		}
		times = append(times, s.mustFinish(5*time.Second, func() bool { return a.got == 1 }))
		wires = append(wires, float64(a.wire+b.wire)/(2<<20))
	}
	t.Logf("2 MiB in %v (worst %v), %.3f on the wire", quantile(times, 0.5), quantile(times, 1), quantile(wires, 0.5))
	if quantile(times, 0.5) > 2*time.Second || quantile(wires, 1) > 1.15 {
		t.Error("want at most 2 s and 1.15")
	}
}

func TestAGameIsNotThrottledByRandomLoss(t *testing.T) {
	for _, spec := range []string{"", "wifi", "mobile", "bad", "delay=25ms,loss=10%", "delay=150ms,jitter=20ms,loss=10%"} {
		s, a, _ := newPair(t, mustParseLink(t, spec))
		motion := a.stream(50*ms, 5, 1000)
		s.run(3 * time.Second)
		waited, checks := 0, 0
		s.run(ms)
		s.every(50*ms, func() bool {
			checks++
			if !a.unreliable.empty() {
				waited++
			}
			return true
		})
		s.run(30 * time.Second)
		t.Logf("%q: %d of %d bursts waited, rate %d, %d of %d arrived", spec, waited, checks, a.Rate(), len(motion.got), motion.sent)
		if waited > checks/100 || a.Rate() < 100_000 {
			t.Errorf("%q: throttled", spec)
		}
	}
}

func TestRateDoesNotCollapseWhileIdle(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, Jitter: 5 * ms, Loss: 0.1})
	a.stream(100*ms, 1, 20)
	s.run(time.Minute)
	if a.Rate() < 500_000 {
		t.Errorf("rate = %d after a quiet minute", a.Rate())
	}
}

func TestRateFindsALinkThatAGameOverloads(t *testing.T) {
	const capacity = 50_000
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, Rate: 8 * capacity, Queue: time.Second})
	motion := a.stream(50*ms, 5, 1000)
	s.run(5 * time.Second)
	motion.got = nil
	s.run(10 * time.Second)
	t.Logf("rate %d, round trip %v, %d arrived", a.Rate(), a.RTT(), len(motion.got))
	if a.Rate() < capacity/2 || a.Rate() > capacity*3/2 || a.RTT() > 200*ms || len(motion.got) < 400 {
		t.Error("want about the link's capacity, and a short queue")
	}
}

func TestASenderThatFollowsRateKeepsASlowLinkResponsive(t *testing.T) {
	for _, kbit := range []float64{100, 200, 400, 1000} {
		packetTime := time.Duration(MaxPacket * 8 / kbit * float64(ms))
		for _, queue := range []time.Duration{max(100*ms, 4*packetTime), time.Second} {
			s, a, b := newPair(t, netsim.Link{Delay: 20 * ms, Rate: kbit * 1000, Queue: queue})
			s.run(2 * time.Second)
			var sentAt, events []time.Duration
			b.onReliable = func([]byte, int) { events = append(events, s.now-sentAt[b.got-1]) }
			credit, arrived := 0, 0
			b.onUnreliable = func(msg []byte) { arrived += len(msg) }
			s.every(50*ms, func() bool {
				for credit += min(200_000, a.Rate()*3/4) / 20; credit >= 600; credit -= min(credit, 1100) {
					a.SendUnreliable(nil, noise[:min(credit, 1100)])
				}
				sentAt = append(sentAt, s.now)
				a.send(20)
				return true
			})
			s.run(5 * time.Second)
			events, arrived = nil, 0
			lost := a.Stats(s.time()).PacketsLost
			s.run(20 * time.Second)
			share, delay := float64(arrived)*8/20/(kbit*1000), quantile(events, 0.95)
			lost = a.Stats(s.time()).PacketsLost - lost
			t.Logf("%v kbit/s, queue %v: %.0f%% used, events take %v at p95, %d packets lost", kbit, queue, 100*share, delay, lost)
			if share < 0.5 || delay > 100*ms+2*packetTime || lost > 30 {
				t.Error("want half the link used, with a short queue and little loss")
			}
		}
	}
}

func TestAGameRidesOutSomeoneElsesQueue(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms})
	motion := a.stream(50*ms, 5, 1000)
	s.run(2 * time.Second)
	a.link = netsim.NewModel(netsim.Link{Delay: 125 * ms})
	s.run(10 * time.Second)
	t.Logf("%d of %d arrived", len(motion.got), motion.sent)
	if len(motion.got) < motion.sent*85/100 || a.Rate() < 100_000 {
		t.Errorf("still throttled, at a rate of %d", a.Rate())
	}
}

func TestAGameKeepsItsShareBesideAnotherSendersBulk(t *testing.T) {
	t.Parallel()
	sent, arrived := 0, 0
	for _, delay := range []time.Duration{3 * ms, 8 * ms, 15 * ms, 50 * ms} {
		s, game, back := newPair(t, netsim.Link{Delay: delay, Rate: 5e6, Queue: 300 * ms})
		motion := game.stream(50*ms, 10, 940) // 30% of the link
		s.run(3 * time.Second)
		other, _ := s.connect(game.link, back.link, 2*delay)
		other.saturate()
		*motion = delays{}
		s.run(10 * time.Second)
		sent, arrived = sent+motion.sent, arrived+len(motion.got)
	}
	t.Logf("%d of %d arrived", arrived, sent)
	if arrived < sent*92/100 {
		t.Error("the game gave way to a queue that was not its own")
	}
}

func TestReliableDataIsNotStarvedByUnreliable(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, Rate: 2e6})
	a.stream(10*ms, 10, 1000)
	s.run(time.Second)
	a.send(100_000)
	t.Log(s.mustFinish(5*time.Second, a.drained))
}

func TestRecoversWhenTheRouteGetsLonger(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 10 * ms, Rate: 10e6})
	a.saturate()
	s.run(2 * time.Second)
	a.setLink(netsim.Link{Delay: 60 * ms, Rate: 10e6})
	s.run(3 * time.Second)
	if rate := s.goodput(3*time.Second, a)[0]; rate < 8e6 {
		t.Errorf("%.1f Mbit/s of 10", rate/1e6)
	}
}
