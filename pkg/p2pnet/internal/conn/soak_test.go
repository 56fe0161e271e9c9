package conn

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var (
	soakHours = flag.Float64("hours", 0, "simulated hours of TestLinkSoak; 0 runs a few short links")
	soakSeed  = flag.Uint64("seed", 1, "the seed of TestLinkSoak, with -hours")
)

const (
	// stallLimit is how long a usable link may acknowledge nothing while data waits.
	stallLimit = 2 * time.Minute
	// A connection may hold this much besides its streams' bytes: under load, and at rest.
	busyMemory = 2 << 20
	restMemory = 192 << 10
)

// TestLinkSoak runs one link through random phases of traffic and of network conditions.
func TestLinkSoak(t *testing.T) {
	if *soakHours > 0 {
		newSoak(t, *soakSeed).run(*soakHours)
		return
	}
	t.Parallel()
	for seed := range uint64(3) {
		newSoak(t, seed).run(2)
	}
}

// A soak is two ends and the random choices that drive them. Everything follows from the seed.
type soak struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    time.Duration
	ends   [2]*soakEnd
}

func newSoak(t *testing.T, seed uint64) *soak {
	s := &soak{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
	cfgA, cfgB := configPair(50 * ms)
	a, b := &soakEnd{Conn: New(cfgA, epoch), soak: s}, &soakEnd{Conn: New(cfgB, epoch), soak: s}
	a.peer, b.peer, s.ends = b, a, [2]*soakEnd{a, b}
	// Even a short run then takes packet numbers past 24 bits, and offsets past 32.
	skipAhead(a.Conn, b.Conn, 1<<24-s.random.Uint64N(20_000), 1<<32-s.random.Uint64N(1<<20))
	skipAhead(b.Conn, a.Conn, 1<<32-s.random.Uint64N(20_000), 1<<24-s.random.Uint64N(1<<20))
	return s
}

func (s *soak) failf(format string, args ...any) {
	s.t.Helper()
	for _, e := range s.ends {
		s.t.Logf("link %v; load %+v; %d bytes unacknowledged; %+v", e.link, e.load, e.Totals().Queued(), e.Stats(epoch.Add(s.now)))
	}
	s.t.Fatalf("at %v: %s\nreplay: go test ./pkg/p2pnet/internal/conn -run LinkSoak -timeout 0 -seed %d -hours %.0f",
		s.now, fmt.Sprintf(format, args...), s.seed, math.Floor(s.now.Hours())+1)
}

func (s *soak) run(hours float64) {
	defer func() {
		if cause := recover(); cause != nil {
			s.failf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	for reportAt := 50.0; s.now.Hours() < hours; {
		for range 1 + s.random.IntN(20) {
			if s.chance(0.1) {
				s.gamePhase()
			} else {
				s.phase()
			}
		}
		s.settle()
		if s.now.Hours() >= min(reportAt, hours) {
			a, b := s.ends[0].Stats(epoch), s.ends[1].Stats(epoch)
			s.t.Logf("seed %d, %.1f hours: %d and %d packets, %d and %d MB", s.seed, s.now.Hours(), a.PacketsOut, b.PacketsOut, a.BytesOut/1e6, b.BytesOut/1e6)
			reportAt += 50
		}
	}
}

func (s *soak) chance(p float64) bool { return s.random.Float64() < p }

// between draws evenly on a logarithmic scale, so that small values are as well covered as large ones.
func between[T int | float64 | time.Duration](s *soak, low, high T) T {
	return min(T(float64(low)*math.Pow(float64(high+1)/float64(low), s.random.Float64())), high)
}

// sometimes returns the zero value, which turns a setting off, except with probability p.
func sometimes[T int | float64 | time.Duration](s *soak, p float64, low, high T) T {
	if s.chance(p) {
		return between(s, low, high)
	}
	return 0
}

func (s *soak) randomLink() netsim.Link {
	return netsim.Link{
		Delay: sometimes(s, 0.95, 2*ms, 500*ms), Jitter: sometimes(s, 0.5, ms, 100*ms),
		Loss: sometimes(s, 0.75, 1.0, 60) / 100, Burst: sometimes(s, 0.3, 2.0, 20), Outage: sometimes(s, 0.5, 30*ms, 2*time.Second),
		Dup: sometimes(s, 0.2, 1.0, 50) / 100, Reorder: sometimes(s, 0.3, 1.0, 50) / 100,
		Rate: sometimes(s, 0.4, 30e3, 100e6), Queue: sometimes(s, 0.5, ms, time.Second),
		MTU: sometimes(s, 0.2, MinPacket, MaxPacket), Seed: s.random.Uint64(),
	}
}

func (s *soak) randomLoad() soakLoad {
	if s.chance(0.3) {
		return soakLoad{}
	}
	return soakLoad{
		interval: between(s, 8*ms, 2*time.Second), count: 1 + sometimes(s, 0.2, 1, 4),
		reliable: sometimes(s, 0.85, 40, 2000), unreliable: sometimes(s, 0.7, 200, MaxUnreliable),
	}
}

// phase changes some of the conditions, and runs for a while.
func (s *soak) phase() {
	length := between(s, 5*time.Second, 30*time.Minute)
	link, blackOut, newPath := s.randomLink(), s.chance(0.04), s.chance(0.1)
	for _, e := range s.ends {
		if s.chance(0.3) {
			link = s.randomLink()
		}
		link.Seed++
		e.setLink(link)
		if blackOut && s.chance(0.7) {
			e.setLink(netsim.Link{Loss: 1})
		}
		if newPath && s.chance(0.8) {
			e.PathChanged(epoch.Add(s.now))
		}
		if s.chance(0.7) {
			e.load, e.sendAt = s.randomLoad(), s.now
		}
		if e.load.count > 0 { // heavy traffic costs the most to simulate, so its phases are the shortest
			length = min(length, e.load.interval*time.Duration(1500/e.load.count))
		}
		e.reading = !s.chance(0.05)
		e.wakeAt = s.now + sometimes(s, 0.03, 100*ms, time.Minute)
		e.sendBurst()
	}
	s.runFor(length, func() bool { return false })
	s.checkMemory(busyMemory)
}

// gamePhase is a minute of a 60 Hz game on a link with short black-outs. Resends and repeats
// overlap most there, and settings that are drawn one by one seldom combine to it.
func (s *soak) gamePhase() {
	link := netsim.Link{Delay: between(s, 5*ms, 50*ms), Loss: between(s, 5.0, 25) / 100, Outage: between(s, 60*ms, 200*ms)}
	for _, e := range s.ends {
		link.Seed = s.random.Uint64()
		e.setLink(link)
		e.load, e.reading = soakLoad{interval: tick, count: 1, reliable: between(s, 300, 700), unreliable: MaxUnreliable}, true
	}
	s.runFor(time.Minute, func() bool { return false })
}

// settle mends the network. Everything must then arrive, and nothing of the past may linger.
func (s *soak) settle() {
	a, b := s.ends[0], s.ends[1]
	for _, e := range s.ends {
		e.setLink(netsim.Link{Delay: 20 * ms})
		e.load, e.reading, e.wakeAt = soakLoad{}, true, s.now
	}
	if !s.runFor(time.Minute, func() bool { return a.drained() && b.drained() }) {
		s.failf("a perfect link did not deliver the backlog in a minute")
	}
	for _, e := range s.ends {
		e.load, e.sendAt = soakLoad{interval: 100 * ms, count: 1, unreliable: MaxUnreliable}, s.now
	}
	if !s.runFor(time.Minute, func() bool { return a.Stats(epoch).PacketSize+b.Stats(epoch).PacketSize == 2*MaxPacket }) {
		s.failf("packets did not return to their full size")
	}
	s.runFor(10*time.Second, func() bool { return false })
	for _, e := range s.ends {
		if e.unreliableSent-e.peer.newestID > 1 {
			s.failf("unreliable message %d has not arrived on a perfect link", e.peer.newestID+1)
		}
	}
	s.checkMemory(restMemory)
}

// runFor reports whether done came true in time.
func (s *soak) runFor(d time.Duration, done func() bool) bool {
	a, b := s.ends[0], s.ends[1]
	a.dueAt, b.dueAt = s.now, s.now
	for stop := s.now + d; !done(); {
		e := a
		if b.nextAt() < a.nextAt() {
			e = b
		}
		if e.nextAt() > stop {
			s.now = stop
			return false
		}
		s.now = max(s.now, e.nextAt())
		e.step()
	}
	return true
}

func (s *soak) checkMemory(allowed int) {
	for _, e := range s.ends {
		streams := e.streamBytes()
		if held := footprintOf(e.Conn); held > streams+allowed {
			s.failf("a connection holds %d bytes, with %d in its streams", held, streams)
		}
	}
}

func footprintOf[T any](v T) int { return footprint(reflect.ValueOf(v)) }

// footprint returns the bytes that v points to, so that a field which is added later is counted too.
func footprint(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			size = int(v.Type().Elem().Size()) + footprint(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			size += footprint(v.Field(i))
		}
	case reflect.Map:
		size = v.Len() * int(v.Type().Key().Size()+v.Type().Elem().Size())
	case reflect.Slice:
		size = v.Cap() * int(v.Type().Elem().Size())
		for i := 0; v.Type().Elem().Kind() == reflect.Pointer && i < v.Len(); i++ {
			size += footprint(v.Index(i))
		}
	default:
	}
	return size
}
