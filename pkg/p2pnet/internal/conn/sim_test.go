package conn

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

const (
	ms         = time.Millisecond
	tick       = time.Second / 60
	udpHeaders = 28
	testWindow = 4 << 20
)

var epoch = time.Unix(1_700_000_000, 0)

func configPair(rtt time.Duration) (a, b Config) {
	a = Config{LocalID: 1, RemoteID: 2, SendKey: [32]byte{1}, ReceiveKey: [32]byte{2},
		RTT: rtt, Window: testWindow, PeerWindow: testWindow, MaxMessage: 1 << 20}
	b = a
	b.LocalID, b.RemoteID, b.SendKey, b.ReceiveKey = a.RemoteID, a.LocalID, a.ReceiveKey, a.SendKey
	return a, b
}

// sim runs connections over modelled links, on one goroutine in virtual time.
type sim struct {
	t      testing.TB
	now    time.Duration
	events []event // the next one last
	ends   []*end
}

type event struct {
	at time.Duration
	do func()
}

// end is a connection, and the game behind it.
type end struct {
	*Conn
	sim    *sim
	peer   *end
	link   *netsim.Model // what it sends through
	cut    bool          // nothing that it sends arrives
	asleep bool
	wire   int // bytes sent, with IP and UDP headers

	sent, got    int  // numbered messages
	hoard        bool // it does not release what it reads
	beforeSend   func()
	onReliable   func(msg []byte, resends int)
	onUnreliable func(msg []byte)
}

func newPair(t testing.TB, link netsim.Link, configure ...func(*Config)) (s *sim, a, b *end) {
	s = &sim{t: t}
	up, down := models(link)
	a, b = s.connect(up, down, 2*link.Delay, configure...)
	return s, a, b
}

func models(link netsim.Link) (up, down *netsim.Model) {
	back := link
	back.Seed = ^link.Seed
	return netsim.NewModel(link), netsim.NewModel(back)
}

func (s *sim) connect(up, down *netsim.Model, rtt time.Duration, configure ...func(*Config)) (a, b *end) {
	cfgA, cfgB := configPair(rtt)
	for _, change := range configure {
		change(&cfgA)
		change(&cfgB)
	}
	a = &end{Conn: New(cfgA, s.time()), sim: s, link: up}
	b = &end{Conn: New(cfgB, s.time()), sim: s, link: down, peer: a}
	a.peer = b
	s.ends = append(s.ends, a, b)
	return a, b
}

func (e *end) setLink(link netsim.Link) { e.link, e.peer.link = models(link) }

func (s *sim) time() time.Time { return epoch.Add(s.now) }

func (s *sim) at(t time.Duration, do func()) {
	i, _ := slices.BinarySearchFunc(s.events, t, func(e event, t time.Duration) int { return cmp.Compare(t, e.at) })
	s.events = slices.Insert(s.events, i, event{t, do})
}

// every calls do now and at each interval, for as long as it returns true.
func (s *sim) every(interval time.Duration, do func() bool) {
	if do() {
		s.at(s.now+interval, func() { s.every(interval, do) })
	}
}

func (s *sim) run(d time.Duration) { s.runUntil(d, func() bool { return false }) }

// runUntil reports whether done came true within the limit.
func (s *sim) runUntil(limit time.Duration, done func() bool) bool {
	for stop := s.now + limit; !done(); {
		next := never
		for _, e := range s.ends {
			next = min(next, e.flush())
		}
		last := len(s.events) - 1
		if last >= 0 {
			next = min(next, s.events[last].at)
		}
		if next > stop {
			s.now = stop
			return false
		}
		s.now = next
		if last >= 0 && s.events[last].at == next {
			do := s.events[last].do
			s.events = s.events[:last]
			do()
		}
	}
	return true
}

func (s *sim) mustFinish(limit time.Duration, done func() bool) time.Duration {
	s.t.Helper()
	start := s.now
	if !s.runUntil(limit, done) {
		s.t.Fatalf("not done after %v: %+v", limit, s.ends[0].Stats(s.time()))
	}
	return s.now - start
}

// flush sends only when Deadline says so, and returns the next deadline.
func (e *end) flush() time.Duration {
	s := e.sim
	if e.asleep {
		return never
	}
	if e.beforeSend != nil {
		e.beforeSend()
	}
	if at := e.Deadline().Sub(epoch); at > s.now {
		return at
	}
	for packet := e.AppendPacket(nil, s.time()); packet != nil; packet = e.AppendPacket(nil, s.time()) {
		e.transmit(packet)
	}
	at := e.Deadline().Sub(epoch)
	if at <= s.now {
		s.t.Fatalf("at %v the deadline has passed, but there is no packet", s.now)
	}
	return at
}

func (e *end) transmit(packet []byte) {
	if len(packet) > MaxPacket {
		e.sim.t.Fatalf("packet of %d bytes", len(packet))
	}
	e.wire += len(packet) + udpHeaders
	if e.cut {
		return
	}
	arrival, copies := e.link.Send(e.sim.now, len(packet))
	for range copies {
		e.sim.at(arrival, func() { e.peer.receive(bytes.Clone(packet)) })
	}
}

func (e *end) receive(packet []byte) {
	s := e.sim
	if e.asleep {
		s.at(s.now+ms, func() { e.receive(packet) })
		return
	}
	receipt, err := e.Receive(s.time(), packet)
	if err != nil && !errors.Is(err, ErrIgnored) {
		s.t.Fatalf("at %v: %v", s.now, err)
	}
	for _, msg := range receipt.Unreliable {
		if e.onUnreliable != nil {
			e.onUnreliable(msg)
		}
	}
	for msg, resends, ok := e.Lane(0).Next(); ok; msg, resends, ok = e.Lane(0).Next() {
		if !bytes.Equal(msg, numbered(e.got, len(msg))) {
			s.t.Fatalf("at %v: message %d of %d bytes is not what was sent", s.now, e.got, len(msg))
		}
		e.got++
		if !e.hoard {
			e.Lane(0).Release(Cost(len(msg)))
		}
		if e.onReliable != nil {
			e.onReliable(msg, resends)
		}
	}
}

var noise = func() []byte {
	b := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// numbered returns bytes that depend on a message's number and on its size.
func numbered(n, size int) []byte { return noise[(n*7919+size*31)%(1<<20):][:size] }

func (e *end) send(size int) {
	msg := numbered(e.sent, size)
	e.Lane(0).Send(msg[:size/8], msg[size/8:])
	e.sent++
}

func (e *end) drained() bool { return e.peer.got == e.sent && e.Lane(0).Acked() == e.Lane(0).Written() }

// saturate keeps more reliable data queued than the link can take.
func (e *end) saturate() {
	e.beforeSend = func() {
		for e.Lane(0).Written()-e.Lane(0).out.Sent() < 2<<20 {
			e.send(32 << 10)
		}
	}
}

// delays collects the one-way delay of unreliable messages.
type delays struct {
	sent int
	got  []time.Duration
}

// stream sends count unreliable messages of the size at each interval.
func (e *end) stream(interval time.Duration, count, size int) *delays {
	d, s := new(delays), e.sim
	e.peer.onUnreliable = func(msg []byte) {
		d.got = append(d.got, s.now-time.Duration(binary.BigEndian.Uint64(msg)))
	}
	s.every(interval, func() bool {
		for range count {
			e.SendUnreliable(binary.BigEndian.AppendUint64(nil, uint64(s.now)), noise[:size-8])
			d.sent++
		}
		return true
	})
	return d
}

// echo sends count 64-byte events, 60 a second, that the peer returns. After a
// second's warm-up it measures their round trips and the wire bytes of each.
func (e *end) echo(count int) (trips []time.Duration, wire float64) {
	const warmup, eventSize = 60, 64 + 5
	s, first, total := e.sim, e.got, warmup+count
	var sentAt []time.Duration
	e.peer.onReliable = func(msg []byte, _ int) { e.peer.send(len(msg) + 1) }
	e.onReliable = func([]byte, int) { trips = append(trips, s.now-sentAt[e.got-1-first]) }
	s.every(tick, func() bool {
		if len(sentAt) == warmup {
			e.wire, e.peer.wire = 0, 0
		}
		sentAt = append(sentAt, s.now)
		e.send(eventSize)
		return len(sentAt) < total
	})
	s.mustFinish(time.Duration(total)*tick+time.Minute, func() bool { return len(trips) == total })
	return trips[warmup:], float64(e.wire+e.peer.wire) / float64(count)
}

func quantile[T cmp.Ordered](v []T, q float64) T {
	return slices.Sorted(slices.Values(v))[max(0, int(math.Ceil(q*float64(len(v))))-1)]
}

func mustParseLink(t testing.TB, spec string) netsim.Link {
	t.Helper()
	link, err := netsim.ParseLink(spec)
	if err != nil {
		t.Fatal(err)
	}
	return link
}
