package conn

import (
	"math"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

// The session puts up to 6 bytes before a 64-byte payload.
func TestASmallMessageCostsAtMost44BytesMore(t *testing.T) {
	const payload, sessionHeader = 64, 6
	for _, age := range []uint64{1, 1 << 24, 1 << 50} {
		for _, delay := range []time.Duration{0, 25 * ms, 2 * time.Second} {
			largest := 0
			_, a, b := newPair(t, netsim.Link{Delay: delay}, func(c *Config) {
				c.Trace = func(p Trace) {
					if f := p.Frames[len(p.Frames)-1]; len(f.Data) <= Cost(payload+sessionHeader) {
						largest = max(largest, p.Size)
					}
				}
			})
			skipAhead(a.Conn, b.Conn, age, age)
			skipAhead(b.Conn, a.Conn, age, age)
			a.echo(600)
			if largest <= payload || largest > payload+44 {
				t.Errorf("after %d packets, at a delay of %v: a packet of %d bytes", age, delay, largest)
			}
		}
	}
}

func TestRoundTripLeavesOutTheAckDelay(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms}, func(c *Config) { c.RTT = time.Second })
	s.run(3 * time.Second)
	st := a.Stats(s.time())
	if (st.RTT-50*ms).Abs() > ms/10 || st.Jitter > ms/10 || (st.ResendInterval-100*ms).Abs() > ms {
		t.Errorf("%+v", st)
	}
}

func TestResendIntervalBacksOffWithinBounds(t *testing.T) {
	for _, c := range []struct{ rtt, first, last time.Duration }{
		{ms, 30 * ms, time.Second},
		{100 * ms, 175 * ms, time.Second},
		{time.Second, 1525 * ms, 2 * time.Second},
	} {
		r := congestion.NewRTT(c.rtt)
		if first, last := r.ResendInterval(0), r.ResendInterval(congestion.MaxBackoff); first != c.first || last != c.last {
			t.Errorf("round trip %v: from %v to %v, want %v to %v", c.rtt, first, last, c.first, c.last)
		}
	}
}

func TestLossIsMeasuredInEachDirection(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 25 * ms, Reorder: 0.2})
	a.link = netsim.NewModel(netsim.Link{Delay: 25 * ms, Loss: 0.2, Reorder: 0.2, Seed: 5})
	a.stream(10*ms, 1, 50)
	b.stream(10*ms, 1, 50)
	s.run(20 * time.Second)
	out, back := a.Stats(s.time()), b.Stats(s.time())
	total := float64(out.PacketsLost) / float64(out.PacketsOut)
	if math.Abs(total-0.2) > 0.03 || math.Abs(out.LossOut-0.2) > 0.1 || math.Abs(back.LossIn-0.2) > 0.1 {
		t.Errorf("the lossy way: %.2f in all, %.2f sent, %.2f received", total, out.LossOut, back.LossIn)
	}
	if back.PacketsLost > back.PacketsOut/100 || back.LossOut > 0.02 || out.LossIn > 0.02 {
		t.Errorf("the way that only reorders: %+v", back)
	}
}

func TestKeepalivesSpeedUpInSilence(t *testing.T) {
	pings := 0
	s, _, b := newPair(t, netsim.Link{Delay: 5 * ms}, func(c *Config) {
		c.Trace = func(p Trace) {
			if p.Sent && c.LocalID == 1 && p.Frames[len(p.Frames)-1].Kind == "ping" {
				pings++
			}
		}
	})
	s.run(10 * time.Second)
	heard := pings
	b.cut = true
	s.run(2 * time.Second)
	pings = 0
	s.run(10 * time.Second)
	if heard != 20 || pings != 40 {
		t.Errorf("%d keepalives in 10 s, and %d in silence; want 20 and 40", heard, pings)
	}
}

func TestAPauseIsNeitherDelayNorLoss(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 25 * ms})
	a.stream(tick, 1, 50)
	b.stream(tick, 1, 50)
	s.run(time.Second)
	a.asleep = true
	s.run(800 * ms)
	b.asleep = true // so that the last packet to reach a is a stale one
	s.run(100 * ms)
	a.asleep, b.asleep = false, false
	a.Paused(s.time())
	b.Paused(s.time())
	for range 100 {
		s.run(10 * ms)
		for _, e := range s.ends {
			if st := e.Stats(s.time()); st.RTT > 51*ms || st.PacketsLost > 0 {
				t.Fatalf("at %v: %+v", s.now, st)
			}
		}
	}
}

func TestOutOfBandPacketsAreNeitherDelayNorLoss(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 25 * ms})
	b.stream(tick, 1, 50)
	arrived := 0
	s.every(40*ms, func() bool {
		a.AppendOutOfBand(nil, s.time(), []byte("lost"))
		// This one takes a path with no delay.
		r, err := b.Receive(s.time(), a.AppendOutOfBand(nil, s.time(), []byte("probe")))
		if err == nil && r.OutOfBand && r.Newest && string(r.Unreliable[0]) == "probe" {
			arrived++
		}
		return arrived < 50
	})
	s.run(3 * time.Second)
	for _, e := range s.ends {
		if st := e.Stats(s.time()); arrived != 50 || (st.RTT-50*ms).Abs() > ms || st.LossIn+st.LossOut > 0 {
			t.Errorf("%d probes arrived: %+v", arrived, st)
		}
	}
}

func TestANewPathResendsAtOnceAndIsMeasuredAfresh(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 200 * ms})
	s.run(2 * time.Second)
	a.cut = true
	a.send(5000)
	s.run(5 * time.Second)
	a.cut = false
	a.setLink(netsim.Link{Delay: 5 * ms})
	a.PathChanged(s.time())
	b.PathChanged(s.time())
	s.mustFinish(50*ms, a.drained)
	if st := a.Stats(s.time()); (st.RTT-10*ms).Abs() > ms || st.LossOut > 0 {
		t.Errorf("%+v", st)
	}
}

// shuttle moves packets between two connections until neither has any.
type shuttle struct {
	a, b   *Conn
	now    time.Time
	packet []byte
	got    int
}

func newShuttle() *shuttle {
	cfgA, cfgB := configPair(ms)
	return &shuttle{a: New(cfgA, epoch), b: New(cfgB, epoch), now: epoch, packet: make([]byte, 0, MaxPacket)}
}

func (s *shuttle) carry(tb testing.TB, from, to *Conn) {
	s.now = s.now.Add(100 * time.Microsecond)
	for packet := from.AppendPacket(s.packet, s.now); len(packet) > 0; packet = from.AppendPacket(s.packet, s.now) {
		r, err := to.Receive(s.now, packet)
		if err != nil {
			tb.Fatal(err)
		}
		s.got += len(r.Unreliable)
		for msg, _, ok := to.Lane(0).Next(); ok; msg, _, ok = to.Lane(0).Next() {
			to.Lane(0).Release(Cost(len(msg)))
			s.got++
		}
	}
}

func (s *shuttle) exchange(tb testing.TB, count, size int) {
	want := s.got + count + 1
	for range count {
		s.a.Lane(0).Send(noise[:5], noise[:size])
	}
	s.a.SendUnreliable(noise[:5], noise[:64])
	for s.got < want {
		s.carry(tb, s.a, s.b)
		s.carry(tb, s.b, s.a)
	}
}

func TestSteadyTrafficDoesNotAllocate(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector makes sync.Pool drop items")
	}
	for _, size := range []int{64, 32 << 10} {
		s := newShuttle()
		traffic := func() { s.exchange(t, 20, size) }
		for range 50 {
			traffic()
		}
		if n := testing.AllocsPerRun(200, traffic); n > 0 {
			t.Errorf("%v allocations for 20 messages of %d bytes", n, size)
		}
	}
}

// The benchmarks run both ends on one core, encryption included.
func BenchmarkFlood(b *testing.B) {
	s := newShuttle()
	for b.Loop() {
		s.exchange(b, 1000, 64)
	}
	b.ReportMetric(float64(s.got)/b.Elapsed().Seconds()/1e6, "Mmsg/s")
}

func BenchmarkBulk(b *testing.B) {
	s := newShuttle()
	b.SetBytes(8 * 32 << 10)
	for b.Loop() {
		s.exchange(b, 8, 32<<10)
	}
}
