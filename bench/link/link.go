// Package link models one direction of an impaired network path. It has no
// clock and no sockets.
package link

import (
	"math/rand/v2"
	"time"
)

// Config describes one direction. Probabilities are fractions in [0, 1].
type Config struct {
	Delay     time.Duration
	Jitter    time.Duration // uniform in ±Jitter; never reorders by itself
	Loss      float64       // long-run average
	Burst     float64       // >1: Gilbert-Elliott, mean run of lost packets
	Outage    time.Duration // >0: losses come in outages of this mean length
	Dup       float64
	Reorder   float64       // share of packets held back so that others pass
	ReorderBy time.Duration // how long they are held
	Rate      float64       // bottleneck in bit/s, IP and UDP headers included
	Queue     time.Duration // tail drop when a packet would wait longer
}

// Overhead is the IPv4 plus UDP header size.
const Overhead = 28

// Fate is what happens to a packet.
type Fate int

// The fates.
const (
	Delivered Fate = iota
	Duplicated
	Lost
	Overflowed
)

// Link is the state of one direction.
type Link struct {
	cfg        Config
	rng, clock *rand.Rand
	bad        bool
	flipAt     time.Duration // next change of state in the outage model
	busyUntil  time.Duration
	lastDue    time.Duration
}

// New returns a link whose choices depend only on seed and stream.
func New(cfg Config, seed, stream uint64) *Link {
	root := rand.New(rand.NewPCG(seed, stream))
	fork := func() *rand.Rand { return rand.New(rand.NewPCG(root.Uint64(), root.Uint64())) }
	return &Link{cfg: cfg, rng: fork(), clock: fork(), bad: cfg.Outage > 0}
}

// Send offers a UDP payload of size bytes at time now and says when it arrives.
func (l *Link) Send(now time.Duration, size int) (time.Duration, Fate) {
	c := &l.cfg
	// Every packet takes four random numbers, so that changing one setting does not change another's pattern.
	loss, jitter, dup, reorder := l.rng.Float64(), l.rng.Float64(), l.rng.Float64(), l.rng.Float64()
	out := now
	if c.Rate > 0 {
		start := max(now, l.busyUntil)
		if start-now > c.Queue {
			return 0, Overflowed
		}
		l.busyUntil = start + time.Duration(float64(size+Overhead)*8/c.Rate*1e9)
		out = l.busyUntil
	}
	if l.lose(now, loss) {
		return 0, Lost
	}
	due := max(out+c.Delay+time.Duration((2*jitter-1)*float64(c.Jitter)), out, l.lastDue)
	if reorder < c.Reorder {
		due += c.ReorderBy
	} else {
		l.lastDue = due
	}
	if dup < c.Dup {
		return due, Duplicated
	}
	return due, Delivered
}

func (l *Link) lose(now time.Duration, draw float64) bool {
	c := &l.cfg
	switch {
	case c.Loss <= 0 || c.Loss >= 1:
		return c.Loss >= 1
	case c.Outage > 0:
		for l.flipAt <= now {
			l.bad = !l.bad
			mean := float64(c.Outage)
			if !l.bad {
				mean *= (1 - c.Loss) / c.Loss
			}
			l.flipAt += time.Duration(min(l.clock.ExpFloat64()*mean, 1e17)) + 1
		}
	case c.Burst <= 1:
		return draw < c.Loss
	case l.bad:
		l.bad = draw >= 1/c.Burst
	default:
		l.bad = draw < c.Loss/(1-c.Loss)/c.Burst
	}
	return l.bad
}

// Profile is a named link, the same in both directions.
type Profile struct {
	Name string
	Config
}

const ms = time.Millisecond

// Game lists the links of workload A. "outage" is "burst" measured in time
// (four 60 Hz ticks): sending more packets does not end an outage sooner.
var Game = []Profile{
	{"clean", Config{Delay: 25 * ms}},
	{"wifi", Config{Delay: 25 * ms, Jitter: 5 * ms, Loss: 0.02}},
	{"bad", Config{Delay: 50 * ms, Jitter: 10 * ms, Loss: 0.10}},
	{"burst", Config{Delay: 25 * ms, Loss: 0.05, Burst: 4}},
	{"outage", Config{Delay: 25 * ms, Loss: 0.05, Outage: 67 * ms}},
}

// Narrow is the bottleneck link of workload N.
var Narrow = Config{Delay: 25 * ms, Loss: 0.01, Rate: 10e6, Queue: 100 * ms}
