package netsim

import (
	"maps"
	"math"
	"net"
	"slices"
	"sort"
	"sync"
	"time"
)

const (
	maxDatagram = 65535
	// maxHeld caps the bytes that a line or an inbox holds, as a socket's buffer does.
	maxHeld = 32 << 20
	// maxPaths caps the per-address models of a line.
	maxPaths = 4096
)

// datagram is a payload and its far end: the destination on the way out, the source on the way in.
type datagram struct {
	data   []byte
	remote net.Addr
	due    time.Duration
}

// cost is roughly the memory that holding the datagram takes.
func (d datagram) cost() int { return len(d.data) + 128 }

// line is one direction of an endpoint. It holds each datagram until the model says that it arrives.
type line struct {
	deliver func(datagram) // called in order of arrival, with no lock held
	perPath bool           // a model for each remote address, instead of one for all
	stream  uint64
	start   time.Time

	mu         sync.Mutex
	link       Link
	changes    []change // those to come, timed from start
	models     map[string]*Model
	made       uint64     // models so far
	held       []datagram // by due time
	heldCost   int
	timer      *time.Timer
	delivering bool          // a goroutine is in run's loop
	closed     bool          // takes no more datagrams
	drained    chan struct{} // closed once the line is closed and empty
	counters   Counters
}

func newLine(link Link, stream uint64, perPath bool, deliver func(datagram)) *line {
	return &line{
		deliver: deliver, perPath: perPath, stream: stream, start: time.Now(),
		link: link, models: map[string]*Model{}, drained: make(chan struct{}),
	}
}

// setChanges takes over changes, whose times count from now.
func (l *line) setChanges(changes []change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Since(l.start)
	for i := range changes {
		changes[i].at = now + min(changes[i].at, math.MaxInt64-now)
	}
	l.changes = changes
	l.applyChanges(now)
}

// applyChanges needs no timer, since a link matters only when a datagram is sent.
func (l *line) applyChanges(now time.Duration) {
	for len(l.changes) > 0 && l.changes[0].at <= now {
		l.setLink(l.changes[0].link)
		l.changes = l.changes[1:]
	}
}

// setLink keeps each model's queue and order, so later datagrams do not pass those under way.
func (l *line) setLink(link Link) {
	l.link = link
	for _, key := range slices.Sorted(maps.Keys(l.models)) {
		m := l.models[key]
		if m.link.Seed != link.Seed {
			fresh := l.newModel()
			m.draws, m.outages = fresh.draws, fresh.outages
		}
		m.link, m.losing, m.flipAt = link, false, 0
	}
}

func (l *line) newModel() *Model {
	l.made++
	return newModel(l.link, l.stream+l.made<<32)
}

func (l *line) modelFor(remote net.Addr) *Model {
	var key string
	if l.perPath {
		key = remote.String()
	}
	m := l.models[key]
	if m == nil {
		if len(l.models) >= maxPaths {
			clear(l.models)
		}
		m = l.newModel()
		l.models[key] = m
	}
	return m
}

// send takes over data, which nobody may change afterwards.
func (l *line) send(data []byte, remote net.Addr) {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return
	}
	d := datagram{data: data, remote: remote}
	now := time.Since(l.start)
	l.applyChanges(now)
	var copies int
	d.due, copies = l.modelFor(remote).Send(now, len(data))
	if l.heldCost+d.cost() > maxHeld {
		copies = 0
	}
	l.counters.count(len(data), copies)
	for range copies {
		at := sort.Search(len(l.held), func(i int) bool { return l.held[i].due > d.due })
		l.held = slices.Insert(l.held, at, d)
		l.heldCost += d.cost()
	}
	l.mu.Unlock()
	l.run()
}

// run delivers what is due and sets the timer for the rest. One goroutine
// delivers at a time, which keeps the order without holding the lock.
func (l *line) run() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.delivering {
		return
	}
	l.delivering = true
	for len(l.held) > 0 && l.held[0].due <= time.Since(l.start) {
		d := l.held[0]
		l.held[0] = datagram{}
		l.held = l.held[1:]
		l.heldCost -= d.cost()
		l.mu.Unlock()
		l.deliver(d)
		l.mu.Lock()
	}
	l.delivering = false
	switch {
	case len(l.held) == 0:
		l.onEmpty()
	case l.timer == nil:
		l.timer = time.AfterFunc(l.held[0].due-time.Since(l.start), l.run)
	default:
		l.timer.Reset(l.held[0].due - time.Since(l.start))
	}
}

// onEmpty stops the timer, and reports a closed line as drained.
func (l *line) onEmpty() {
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.closed && !isDone(l.drained) {
		close(l.drained)
	}
}

// finish refuses new datagrams. The channel closes when the held ones have been delivered.
func (l *line) finish() <-chan struct{} {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.run()
	return l.drained
}

// discard refuses new datagrams and drops the held ones.
func (l *line) discard() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.held, l.heldCost = true, nil, 0
	l.onEmpty()
}

func (l *line) count() Counters {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counters
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
