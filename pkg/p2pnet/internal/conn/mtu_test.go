package conn

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func (e *end) packetSize() int { return e.Stats(e.sim.time()).PacketSize }

// fits reports whether the packets have shrunk to the path's size, and no further than the search's precision.
func (e *end) fits(mtu int) bool { return e.packetSize() <= mtu && e.packetSize() > mtu-mtuPrecision }

func fixedPeer(c *Config) { c.PeerFixedSize = true }

func TestReliableDataCrossesANarrowPath(t *testing.T) {
	for _, mtu := range []int{MaxPacket - 1, 1000, 548, MinPacket} {
		for _, c := range []struct {
			link   string
			within time.Duration
		}{{"delay=1ms", time.Second}, {"wifi", 1500 * ms}, {"bad", 4 * time.Second}, {"awful", 15 * time.Second}} {
			for _, size := range []int{MaxPacket, 20_000} {
				for seed := range 5 {
					t.Run(fmt.Sprintf("%s,mtu=%d,seed=%d/%d", c.link, mtu, seed, size), func(t *testing.T) {
						s, a, b := newPair(t, mustParseLink(t, fmt.Sprintf("%s,mtu=%d,seed=%d", c.link, mtu, seed)))
						a.send(size)
						s.mustFinish(c.within, func() bool { return b.got == 1 })
						if a.Err() != nil || b.packetSize() != MaxPacket {
							t.Errorf("%v; the idle direction is down to %d bytes", a.Err(), b.packetSize())
						}
					})
				}
			}
		}
	}
}

func TestPacketsFollowAPathThatNarrowsAndWidens(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 25 * ms})
	large, back := a.stream(tick, 1, MaxUnreliable), b.stream(tick, 1, MaxUnreliable)
	for _, mtu := range []int{1000, 576, 900, MaxPacket, 300, MaxPacket} {
		within := 2 * time.Second
		if mtu > a.packetSize() {
			within += growInterval
		}
		a.link = netsim.NewModel(netsim.Link{Delay: 25 * ms, MTU: mtu})
		s.run(within)
		sent, got, lost := large.sent, len(large.got), a.Stats(s.time()).PacketsLost
		s.run(10 * time.Second)
		if !a.fits(mtu) || len(large.got)-got < large.sent-sent-1 || a.Stats(s.time()).PacketsLost > lost {
			t.Errorf("mtu %d: %d of %d messages arrived: %+v", mtu, len(large.got)-got, large.sent-sent, a.Stats(s.time()))
		}
	}
	if b.packetSize() != MaxPacket || len(back.got) < back.sent*9/10 {
		t.Errorf("the wide direction has packets of %d bytes, and carried %d of %d", b.packetSize(), len(back.got), back.sent)
	}
}

func TestOneLostMessageIsEnoughToFindANarrowPath(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, MTU: 1000})
	a.SendUnreliable(nil, noise[:1100])
	s.mustFinish(2*time.Second, func() bool { return a.fits(1000) })
}

func TestLossAndOutagesDoNotShrinkPackets(t *testing.T) {
	t.Parallel()
	for _, spec := range []string{
		"bad", "awful", "delay=25ms,loss=20%,burst=8", "delay=25ms,loss=30%,outage=2s", "delay=25ms,loss=5%,outage=67ms",
		"delay=25ms,rate=100kbit,queue=10ms", "delay=25ms,reorder=40%",
	} {
		for _, interval := range []time.Duration{3 * tick, 2 * time.Second} {
			s, a, _ := newPair(t, mustParseLink(t, spec))
			a.stream(interval, 1, MaxUnreliable)
			s.every(interval, func() bool { a.send(1 + a.sent*577%1500); return true })
			if s.runUntil(5*time.Minute, func() bool { return a.mtu.limit < MaxPacket || a.Err() != nil }) {
				t.Errorf("%s, sending every %v: packets of %d bytes at %v: %v", spec, interval, a.packetSize(), s.now, a.Err())
			}
		}
	}
}

func TestANewPathIsTriedAtFullSizeAtOnce(t *testing.T) {
	s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, MTU: 600})
	a.send(5000)
	s.run(3 * time.Second)
	narrow := a.fits(600)
	a.setLink(netsim.Link{Delay: 25 * ms})
	a.PathChanged(s.time())
	s.run(100 * ms)
	if !narrow || a.packetSize() != MaxPacket {
		t.Errorf("it had shrunk: %v; and has packets of %d bytes", narrow, a.packetSize())
	}
}

func TestAPathThatCannotWorkIsAnErrorThatNamesTheSize(t *testing.T) {
	for name, c := range map[string]struct {
		mtu   int
		fixed bool
		load  func(a *end)
		want  string
	}{
		"under the floor":             {200, false, func(a *end) { a.send(5000) }, "packets of 256 bytes"},
		"under one small message":     {100, false, func(a *end) { a.send(150) }, "must carry 256"},
		"motion to a fixed-size peer": {1000, true, func(a *end) { a.stream(50*ms, 1, 1100) }, "packets of 1148 bytes"},
		"data from a fixed-size peer": {1000, true, func(a *end) {
			a.peer.beforeSend = func() { a.peer.mtu = newMTUFinder() } // it never learns
			a.peer.send(3000)
		}, "up to 1168 bytes"},
		"a fixed-size peer's long backlog": {1000, true, func(a *end) {
			a.peer.beforeSend = func() {
				a.peer.mtu = newMTUFinder()
				if a.NeedsReply() { // the reply would queue behind the backlog
					a.send(10)
					a.ExpectReply()
				}
			}
			a.peer.send(500_000)
		}, "up to 1168 bytes"},
		"the end of a fixed-size peer's stream": {1000, true, func(a *end) {
			a.peer.beforeSend = func() {
				a.peer.mtu = newMTUFinder()
				if a.NeedsReply() {
					a.peer.send(10)
				}
			}
			a.peer.send(2200) // two packets, both too large
		}, "up to 1168 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, _ := newPair(t, netsim.Link{Delay: 25 * ms, Loss: 0.02, MTU: c.mtu}, func(cfg *Config) { cfg.PeerFixedSize = c.fixed })
			c.load(a)
			t.Log(s.mustFinish(8*time.Second, func() bool { return a.Err() != nil }))
			if !strings.Contains(a.Err().Error(), c.want) {
				t.Errorf("got %q, want %q", a.Err(), c.want)
			}
		})
	}
}

func TestAFixedSizePeerBehindAOneWayLimitIsFoundToo(t *testing.T) {
	s, a, b := newPair(t, netsim.Link{Delay: 25 * ms}, fixedPeer)
	b.link = netsim.NewModel(netsim.Link{Delay: 25 * ms, MTU: 1000})
	b.beforeSend = func() { b.mtu = newMTUFinder() }
	b.send(3000)
	t.Log(s.mustFinish(15*time.Second, func() bool { return errors.Is(a.Err(), errStarved) }))
}

func TestAFixedSizePeerIsKeptWhileTheLinkCanWork(t *testing.T) {
	t.Parallel()
	for _, spec := range []string{"wifi,mtu=600", "awful", "delay=25ms,loss=60%", "delay=25ms,loss=50%,outage=3s"} {
		s, a, b := newPair(t, mustParseLink(t, spec), fixedPeer)
		a.stream(tick, 1, 100)
		b.stream(tick, 1, 100)
		s.every(5*time.Second, func() bool {
			a.send(3000)
			a.SendUnreliable(nil, noise[:1100])
			return s.now < 10*time.Minute
		})
		s.run(10 * time.Minute)
		s.mustFinish(5*time.Minute, a.drained)
		if a.Err() != nil || b.Err() != nil {
			t.Errorf("%s: %v; %v", spec, a.Err(), b.Err())
		}
	}
}

func fragmentFrame(distance uint64, size, offset int, data string) []byte {
	return append(appendFragmentHeader(nil, fragment{distance: distance, size: size, offset: offset}, len(data)), data...)
}

func TestFragmentsAreJoinedInAnyOrderAndKeepTheirPlace(t *testing.T) {
	f := newForger()
	first := f.packet(kindRegular, []byte{frameUnreliable, 1, 'a'}, fragmentFrame(0, 4, 0, "bb"))
	second := f.packet(kindRegular, fragmentFrame(1, 4, 2, "BB"), []byte{frameUnreliable, 1, 'c'}, fragmentFrame(0, 2, 0, "d"))
	third := f.packet(kindRegular, fragmentFrame(1, 2, 1, "D"))
	var got []string
	for _, packet := range [][]byte{third, first, second} {
		r, err := f.victim.Receive(epoch, packet)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(bytes.Join(r.Unreliable, []byte(" "))))
	}
	if text := strings.Join(got, "|"); text != "|a|bbBB c dD" {
		t.Errorf("got %q", text)
	}
}

func TestUnfinishedMessagesCostBoundedMemory(t *testing.T) {
	f := newForger()
	for range 1000 {
		if err := f.send(fragmentFrame(0, MaxUnreliable, 0, "x")); err != nil {
			t.Fatal(err)
		}
	}
	r, err := f.victim.Receive(epoch, f.packet(kindRegular, fragmentFrame(1, MaxUnreliable, 1, string(noise[:MaxUnreliable-1]))))
	if n := len(f.victim.fragments.partial); err != nil || n > maxPartialMessages || len(r.Unreliable) != 1 {
		t.Errorf("holding %d messages; the newest gave %d: %v", n, len(r.Unreliable), err)
	}
}
