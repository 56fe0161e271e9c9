package conn

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

func mixedSize(rng *rand.Rand) int {
	switch roll := rng.IntN(100); {
	case roll < 70:
		return rng.IntN(100)
	case roll < 99:
		return rng.IntN(2000)
	}
	return rng.IntN(40_000)
}

func TestDeliversInOrderOnADreadfulLink(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		s, a, b := newPair(t, netsim.Link{Delay: 500 * ms, Jitter: 50 * ms, Loss: 0.25, Dup: 0.25, Reorder: 0.1, Seed: seed})
		rng := rand.New(rand.NewPCG(seed, 0))
		for range 10_000 {
			a.send(mixedSize(rng))
		}
		for range 1000 {
			b.send(mixedSize(rng))
		}
		took := s.mustFinish(time.Minute, func() bool { return a.drained() && b.drained() })
		t.Logf("%d bytes in %v, %.2f on the wire for each", a.Lane(0).Written(), took, float64(a.wire)/float64(a.Lane(0).Written()))
	}
}

func TestDeliversOnRandomLinks(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 1))
		link := netsim.Link{
			Delay: time.Duration(rng.IntN(200)) * ms, Jitter: time.Duration(rng.IntN(30)) * ms,
			Loss: rng.Float64() * 0.35, Burst: float64(rng.IntN(4)), Dup: rng.Float64() * 0.2,
			Reorder: rng.Float64() * 0.2, Rate: float64(rng.IntN(4)) * 1e6, Seed: seed,
		}
		s, a, b := newPair(t, link, func(c *Config) {
			c.MaxMessage = 40_000
			c.Window = Cost(c.MaxMessage) << (seed % 4)
			c.PeerWindow = c.Window
		})
		a.stream(50*ms, 2, 300)
		s.every(tick, func() bool {
			e := s.ends[rng.IntN(2)]
			e.send(mixedSize(rng))
			switch rng.IntN(200) {
			case 0:
				e.PathChanged(s.time())
			case 1:
				e.Paused(s.time())
			case 2:
				e.transmit(e.AppendOutOfBand(nil, s.time(), noise[:MaxUnreliable]))
			}
			return s.now < 8*time.Second
		})
		s.run(9 * time.Second)
		if !s.runUntil(2*time.Minute, func() bool { return a.drained() && b.drained() }) {
			t.Fatalf("%v: delivered %d of %d and %d of %d", link, b.got, a.sent, a.got, b.sent)
		}
	}
}

// skipAhead puts one direction where it would be after a long life.
func skipAhead(from, to *Conn, number, offset uint64) {
	from.flight.first, from.flight.ackEnd, from.flight.losses.from = number, number, number
	to.acks.received.add(number - 1)
	to.acks.floor = number
	from.Lane(0).out = stream.NewSender(offset, testWindow, false)
	to.Lane(0).in = stream.NewReceiver(offset, testWindow, 1<<20)
}

func TestNumbersAndOffsetsWrap(t *testing.T) {
	for _, edge := range []uint64{1 << 24, 1 << 32, 1 << 40} {
		s, a, b := newPair(t, netsim.Link{Delay: 20 * ms, Loss: 0.05, Reorder: 0.1, Seed: edge})
		skipAhead(a.Conn, b.Conn, edge-300, edge-300_000)
		skipAhead(b.Conn, a.Conn, edge-100, edge-1)
		motion := a.stream(tick, 1, 50)
		for range 20_000 {
			a.send(64)
			b.send(10)
		}
		s.mustFinish(20*time.Second, func() bool { return a.drained() && b.drained() })
		before := len(motion.got)
		s.run(time.Second)
		if a.flight.next() < edge || b.flight.next() < edge || len(motion.got) < before+45 {
			t.Errorf("at %d: reached packets %d and %d, then %d unreliable messages in a second",
				edge, a.flight.next(), b.flight.next(), len(motion.got)-before)
		}
	}
}

func TestResumesPromptlyAfterABlackOut(t *testing.T) {
	for name, both := range map[string]bool{"both ways": true, "acks only": false} {
		t.Run(name, func(t *testing.T) {
			s, a, b := newPair(t, netsim.Link{Delay: 25 * ms, Rate: 10e6})
			for range 10_000 {
				a.send(200)
			}
			s.run(500 * ms)
			a.cut, b.cut, a.wire = both, true, 0
			s.run(20 * time.Second)
			if a.wire > 600_000 {
				t.Errorf("sent %d bytes into the black-out", a.wire)
			}
			a.cut, b.cut = false, false
			before := b.got
			s.mustFinish(400*ms, func() bool { return b.got > before })
			t.Log(s.mustFinish(2*time.Second, a.drained))
		})
	}
}

func TestWindowHoldsBackASenderUntilMessagesAreReleased(t *testing.T) {
	const size, window = 1000, 50_000
	s, a, b := newPair(t, netsim.Link{Delay: 10 * ms, Loss: 0.3, Seed: 3}, func(c *Config) {
		c.Window, c.PeerWindow, c.MaxMessage = window, window, size
	})
	b.hoard = true
	for range 200 {
		a.send(size)
	}
	s.run(10 * time.Second)
	if b.got != window/Cost(size) || a.Lane(0).Acked() != window {
		t.Fatalf("%d messages and %d bytes passed a window of %d", b.got, a.Lane(0).Acked(), window)
	}
	b.hoard = false
	b.Lane(0).Release(b.got * Cost(size))
	s.mustFinish(10*time.Second, a.drained)
}

func TestLargestMessagePassesTheSmallestWindow(t *testing.T) {
	const size = 1 << 20
	s, a, _ := newPair(t, netsim.Link{Delay: 10 * ms, Loss: 0.1}, func(c *Config) {
		c.Window, c.PeerWindow = Cost(size), Cost(size)
	})
	for _, n := range []int{1, size, 0, 3, size} {
		a.send(n)
	}
	s.mustFinish(10*time.Second, a.drained)
}

func TestResendsAreCountedForEachMessage(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 25 * ms}, func(c *Config) { c.NoRepeats = true })
	var got []int
	b.onReliable = func(_ []byte, resends int) { got = append(got, resends) }
	// The timer is 1.5 × 50 + 25 ms, and doubles.
	for _, c := range []struct{ outage, want time.Duration }{{0, 25 * ms}, {50 * ms, 125 * ms}, {150 * ms, 325 * ms}, {0, 25 * ms}} {
		a.cut = c.outage > 0
		s.at(s.now+c.outage, func() { a.cut = false })
		a.send(40)
		if took := s.mustFinish(time.Second, func() bool { return b.got == a.sent }); (took - c.want).Abs() > ms {
			t.Errorf("after an outage of %v the message took %v, want %v", c.outage, took, c.want)
		}
		s.run(2 * time.Second)
	}
	if want := []int{0, 1, 2, 0}; !slices.Equal(got, want) {
		t.Errorf("resends = %v, want %v", got, want)
	}
	if st := a.Stats(s.time()); st.Resends != 3 || st.PacketsLost != 3 || st.Repeats != 0 {
		t.Errorf("%+v", st)
	}
}

func TestAGapResendsSoonerThanTheTimer(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 100 * ms}, func(c *Config) { c.NoRepeats = true })
	a.cut = true
	a.send(10)
	s.run(20 * ms)
	a.cut = false
	a.send(10)
	if took := s.mustFinish(time.Second, func() bool { return b.got == 2 }); took > 301*ms {
		t.Errorf("took %v, want a round trip and a half", took)
	}
	if stall := b.Stats(s.time()).Stall; (stall - 200*ms).Abs() > ms {
		t.Errorf("stall = %v, want one round trip", stall)
	}
}

func TestUnreliableQueueDropsTheOldestAndTheStale(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 5 * ms})
	if a.SendUnreliable(noise[:1], noise[:MaxUnreliable]) {
		t.Error("took a message over the limit")
	}
	var got []int
	b.onUnreliable = func(msg []byte) { got = append(got, int(msg[0])<<8|int(msg[1])) }
	const count = 2000
	for i := range count {
		a.SendUnreliable([]byte{byte(i >> 8), byte(i)}, noise[:MaxUnreliable-2])
	}
	s.run(time.Second)
	if kept := maxUnreliableBytes / MaxUnreliable; len(got) != kept || got[0] != count-kept || !slices.IsSorted(got) {
		t.Fatalf("got %d messages from number %d, want the last %d in order", len(got), got[0], kept)
	}

	s, a, _ = newPair(t, netsim.Link{Delay: 400 * ms})
	burst := a.stream(time.Hour, 400, 1000)
	s.run(5 * time.Second)
	if worst := slices.Max(burst.got); len(burst.got) == burst.sent || worst > 400*ms+staleAfter {
		t.Errorf("%d of %d arrived, the last after %v", len(burst.got), burst.sent, worst)
	}
}

func TestMemoryShrinksAfterABurst(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: ms, Loss: 0.05}) // so that both ends keep track of many gaps
	for range 16 {
		a.send(1 << 20)
	}
	s.mustFinish(10*time.Second, a.drained)
	s.run(10 * time.Second)
	// That leaves no room for a chunk of a stream, or for more than 64 sent packets.
	if out, in, sent := footprintOf(a.Lane(0).out), footprintOf(b.Lane(0).in), footprintOf(a.flight.packets); max(out, in) > 1024 || sent > 8<<10 {
		t.Errorf("still holding %d and %d bytes in the streams, and %d for packets", out, in, sent)
	}
}
