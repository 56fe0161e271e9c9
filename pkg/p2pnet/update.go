package p2pnet

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// idleUpdate is the longest that Run leaves between two Updates.
	idleUpdate = 10 * time.Millisecond
	// closingUpdate paces a closing peer, whose own raises would make it spin if it woke for each arrival.
	closingUpdate = 5 * time.Millisecond
	// localRounds keeps a handler that raises its own event from making Update endless.
	localRounds = 16
)

// dispatcher is Update's own state.
type dispatcher struct {
	incoming batch
	own      batch
	ids      []PeerID
	self     PeerID
	hosting  bool
	started  bool
	over     atomic.Bool // OnDisconnect has run
}

// Update runs the callbacks for everything that has arrived, in order, and sends what
// is queued. Call it once a frame. A call from inside a callback does nothing.
func (s *Session) Update() {
	if !s.updating.CompareAndSwap(false, true) {
		return
	}
	defer s.updating.Store(false)
	for s.step() { // a Close that waits for a change of host stays until it is done
		time.Sleep(closingUpdate)
	}
}

// Run calls Update whenever something arrives, and at least every 10 ms, for a program with no
// frame loop. It returns the context's error, leaving the session open, or [Session.Err].
func (s *Session) Run(ctx context.Context) error {
	s.running.Add(1)
	defer s.running.Add(-1)
	ticker := time.NewTicker(idleUpdate)
	defer ticker.Stop()
	defer s.first.turns.giveBack(turnLent)
	var pace pace
	for {
		s.Update()
		if s.over.Load() {
			<-s.done
			return s.Err()
		}
		if pace.busy(s.now()) {
			s.first.turns.want()
		}
		if s.readInRun(s.first) && ctx.Err() == nil {
			continue
		}
		s.first.turns.giveBack(turnLent)
		select {
		case <-s.arrived:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Arrived is signalled when Update has work, for a loop that sleeps in a select. It serves one such loop.
func (s *Session) Arrived() <-chan struct{} { return s.arrived }

// step is one Update. It reports whether Close still waits for a change of host.
func (s *Session) step() bool {
	if s.over.Load() {
		return false
	}
	s.beginStep()
	for it := s.incoming.pop(); it != nil; it = s.incoming.pop() {
		s.drainLocal()
		if it.notice != nil {
			s.announce(it)
		} else {
			s.dispatchIncoming(it)
		}
		if s.over.Load() {
			return false
		}
	}
	s.drainLocal()
	for call := range s.on.settled.Each {
		call()
	}
	for call := range s.on.update.Each {
		call()
	}
	if s.hosting {
		s.doHostWork()
	}
	pending := false
	s.pump(func(c *core) {
		c.out.sendStaged()
		c.consume(s.incoming.items)
		if !c.life.closeAt.IsZero() {
			pending = c.close()
		}
	})
	return pending
}

func (s *Session) beginStep() {
	if !s.started {
		s.checkHoldings()
	}
	s.do(func(c *core) {
		if !s.started && !c.env.cfg.ManualSync && c.client != nil {
			c.client.up.requestSync()
		}
		s.started, s.self, s.hosting = true, c.roster.self, s.view.host == c.roster.self
		s.incoming.refill(&c.mail.inbox)
		select {
		case <-s.arrived: // this Update serves it
		default:
		}
	})
}

func (s *Session) drainLocal() {
	for range localRounds {
		s.dispatchOwn()
		if !s.hasLocal.Load() {
			return
		}
		s.do(s.takeLocal)
	}
	s.dispatchOwn()
}

func (s *Session) takeLocal(c *core) {
	s.own.refill(&c.mail.local)
	s.hasLocal.Store(len(c.mail.local.items) > 0)
}

func (s *Session) dispatchOwn() {
	for it := s.own.pop(); it != nil; it = s.own.pop() {
		if it.notice != nil {
			s.announce(it)
		} else {
			s.dispatch(&it.message, s.events.find(it.ID, it.Name))
		}
	}
}

func (s *Session) dispatchIncoming(it *item) {
	m := &it.message
	r := s.events.find(m.ID, m.Name)
	if it.origin.muted.Load() {
		return
	}
	if !m.permitted(r.rules) {
		s.log.Warn("dropped an event that only the host may raise", "name", m.Name, "from", m.From)
		return
	}
	forGame := !s.hosting || !m.Reliable() || s.forward(it, r)
	if m.Reliable() || !s.hosting || r.filter == nil { // the core has observed what a filter saw in the background
		s.core.env.observeIncoming(m, r, s.self, s.hosting)
	}
	if forGame {
		s.dispatch(m, r)
	}
}

// forward passes a client's reliable message on, and reports whether it is for the host too.
func (s *Session) forward(it *item, r *registration) bool {
	m := &it.message
	if r.filter != nil {
		m.To = s.filtered(m, r.filter, s.ids)
		s.ids = m.To.Many
	}
	forHost := m.To.Includes(s.self, m.From, s.self)
	if forHost && m.To.Single() {
		return true
	}
	s.do(func(c *core) {
		if h := c.hosting(); h != nil {
			c.out.sendStaged()
			h.router.forward(m, r.rules, it.origin)
		}
		// What the host raised before this point was sent before it, so it is dispatched before it too.
		s.takeLocal(c)
	})
	s.dispatchOwn()
	return forHost
}

func (s *Session) dispatch(m *message, r *registration) {
	for call := range s.on.message.Each {
		call(Message{m.displayName(r), m.From, Channel(m.Channel), m.Typed, m.Call.IsRequest(), m.Data, m.lane})
	}
	switch {
	case !m.Call.IsRequest():
		for _, handle := range r.handlers {
			handle(m)
		}
	case r.answer != nil:
		r.answer(m)
	default:
		s.refuse(m, wire.CallUnhandled, "")
	}
}

// doHostWork is the part of a host's Update that comes after the game's.
func (s *Session) doHostWork() {
	var applicants []*applicant
	var syncs, migrate bool
	s.asHost(func(h *host) { applicants, syncs, migrate = h.door.undecided(), h.snapshots.asked, h.env.rules.Migrate })
	for _, a := range applicants {
		s.askGame(a)
	}
	if syncs {
		s.serveSnapshots()
	}
	if migrate {
		s.mirror()
		s.handOver()
	}
}
