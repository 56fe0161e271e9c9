package p2pnet

import (
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	// Run is busy after busyTurns turns in a row that each took less than quickTurn.
	busyTurns = 16
	quickTurn = 500 * time.Microsecond
	// standbyCheck is how often the read loop checks that Run is still reading.
	standbyCheck = time.Millisecond
)

// Who reads the session's socket.
const (
	turnLoop      int32 = iota // the read loop
	turnWanted                 // the read loop, which is to lend it to Run
	turnLent                   // Run, which is not reading just now
	turnWaiting                // Run, which waits for datagrams
	turnReceiving              // Run, which is handling them
)

// readTurns lets a busy Run read the session's socket itself. Waking Run from
// the read loop wakes a second thread, which doubles a round trip on a LAN.
// The read loop stands by, and takes over when Run goes quiet or slow.
type readTurns struct {
	socket   sock.Interrupter // nil if it cannot be lent
	turn     atomic.Int32
	reads    atomic.Uint32 // by Run
	returned chan struct{} // Run has given the socket back
}

// pace is how busy one call of Run is.
type pace struct {
	last  time.Time
	quick int
}

func (p *pace) busy(now time.Time) bool {
	p.quick++
	if now.Sub(p.last) >= quickTurn {
		p.quick = 0
	}
	p.last = now
	return p.quick >= busyTurns
}

func (r *readTurns) want() {
	if r.socket != nil {
		r.turn.CompareAndSwap(turnLoop, turnWanted)
	}
}

// interrupt makes Run look up from the socket, if that is where it waits.
func (r *readTurns) interrupt() {
	if r.turn.Load() == turnWaiting {
		r.socket.Interrupt()
	}
}

// giveBack ends Run's turn, if it is in the given state.
func (r *readTurns) giveBack(state int32) {
	if r.turn.CompareAndSwap(state, turnLoop) {
		poke(r.returned)
	}
}

// standBy lends the socket if Run wants it, and returns when the read loop has it back.
func (s *Session) standBy(r *readTurns, timer *time.Timer) {
	if !r.turn.CompareAndSwap(turnWanted, turnLent) {
		return
	}
	poke(s.arrived)
	defer timer.Stop()
	for {
		reads := r.reads.Load()
		timer.Reset(standbyCheck)
		select {
		case <-r.returned:
			return
		case <-timer.C:
		}
		if r.reads.Load() == reads {
			r.giveBack(turnLent)
			r.interrupt()
		}
	}
}

// readInRun waits on the socket for Update's next work. It reports false if the socket is not Run's to read.
func (s *Session) readInRun(t *transport) bool {
	r := &t.turns
	if !r.turn.CompareAndSwap(turnLent, turnWaiting) {
		return false
	}
	if len(s.arrived) > 0 { // signalled before an interrupt would have been sent
		r.turn.Store(turnLent)
		return true
	}
	var datagrams []sock.Datagram
	guard.Serve(s, func() { datagrams, _ = r.socket.ReadSoon() }) // the read loop will get an error too
	if len(datagrams) == 0 {
		r.giveBack(turnWaiting)
		return false
	}
	r.turn.Store(turnReceiving)
	defer r.turn.Store(turnLent)
	r.reads.Add(1)
	s.receive(t, datagrams)
	return true
}
