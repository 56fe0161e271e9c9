package p2pnet

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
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
		if s.Update(); s.over.Load() {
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
	for call := range s.on.update.Each {
		call()
	}
	if s.hosting {
		s.doHostWork()
	}
	pending := false
	s.pump(func(c *core) {
		c.sendStaged()
		c.consume(s.incoming.items)
		pending = !c.closeAt.IsZero() && c.close()
	})
	return pending
}

func (s *Session) beginStep() {
	s.do(func(c *core) {
		if !s.started && !c.cfg.ManualSync {
			c.requestSync()
		}
		s.started, s.self, s.hosting = true, c.id, s.view.host == c.id
		s.incoming.refill(&c.inbox)
		select {
		case <-s.arrived: // this Update serves it
		default:
		}
	})
}

func (s *Session) drainLocal() {
	for range localRounds {
		if s.dispatchOwn(); !s.hasLocal.Load() {
			return
		}
		s.do(s.takeLocal)
	}
	s.dispatchOwn()
}

func (s *Session) takeLocal(c *core) {
	s.own.refill(&c.local)
	s.hasLocal.Store(len(c.local.items) > 0)
}

func (s *Session) dispatchOwn() {
	for it := s.own.pop(); it != nil; it = s.own.pop() {
		if it.notice != nil {
			s.announce(it)
		} else {
			s.dispatch(&it.message, s.events.find(it.id, it.name))
		}
	}
}

func (s *Session) dispatchIncoming(it *item) {
	m := &it.message
	r := s.events.find(m.id, m.name)
	if it.origin.muted.Load() {
		return
	}
	if !m.permitted(r.rules) {
		s.log.Warn("dropped an event that only the host may raise", "name", m.name, "from", m.from)
		return
	}
	if s.hosting && m.channel == ReliableOrdered && !s.forward(it, r) {
		return
	}
	s.dispatch(m, r)
}

// forward passes a client's reliable message on, and reports whether it is for the host too.
func (s *Session) forward(it *item, r *registration) bool {
	m := &it.message
	if r.filter != nil {
		m.to = s.filtered(m, r.filter, s.ids)
		s.ids = m.to.many
	}
	forHost := m.to.includes(s.self, m.from, s.self)
	if forHost && m.to.single() {
		return true
	}
	s.do(func(c *core) {
		if c.phase == phaseRunning && c.hosting {
			c.sendStaged()
			c.forward(m, r.rules, it.origin)
		}
		// What the host raised before this point was sent before it, so it is dispatched before it too.
		s.takeLocal(c)
	})
	s.dispatchOwn()
	return forHost
}

func (s *Session) dispatch(m *message, r *registration) {
	for call := range s.on.message.Each {
		call(Message{m.displayName(r), m.from, m.channel, m.typed, m.call.isRequest(), m.data})
	}
	switch {
	case !m.call.isRequest():
		for _, handle := range r.handlers {
			handle(m)
		}
	case r.answer != nil:
		r.answer(m)
	default:
		s.refuse(m, callUnhandled, "")
	}
}

// announce brings the game's view up to a notice, and then tells the game.
func (s *Session) announce(it *item) {
	n := it.notice
	switch n.kind {
	case noticeJoin:
		s.do(func(*core) { s.view.peers.put(n.peer) })
		fire(&s.on.join, n.peer)
	case noticeAway:
		if _, listed := s.Peer(n.peer.ID); !listed { // the host that this peer has since replaced
			return
		}
		s.do(func(*core) { s.view.peers.put(n.peer) })
		if n.peer.Away {
			fire(&s.on.away, n.peer)
		} else {
			fire(&s.on.back, n.peer)
		}
	case noticeRestart:
		if n.member != nil { // the others hear of it behind the old process's last messages
			s.do(func(c *core) { c.announce(control(controlRestart, restart{n.peer.ID}), n.member) })
		}
		fire(&s.on.restart, n.peer)
	case noticeLeave:
		s.announceLeave(n.peer, n.member, n.why)
	case noticePath:
		for call := range s.on.path.Each {
			call(n.peer.ID, n.via)
		}
	case noticeSyncWanted:
		s.do(func(c *core) { c.wantSync(n.member, it.origin) })
	case noticeSynced:
		s.loadFromHost(n.snapshot, n.err)
	case noticeCall:
		n.call.callback()
	case noticeLater:
		for _, call := range n.later {
			call()
		}
	case noticePaused:
		s.do(func(*core) { n.member.paused = true })
	case noticeTakeOver:
		s.takeOver(n.election)
	case noticeHostChange:
		release := s.holdBacklog()
		defer release()
		s.do(func(c *core) {
			s.view.host, s.view.synced = n.peer.ID, false
			s.hosting = false
			c.finishFollow(n.merged)
		})
		if n.merged {
			for call := range s.on.merge.Each {
				call()
			}
		}
		fire(&s.on.hostChange, n.peer.ID)
	case noticeDisconnect:
		s.over.Store(true)
		fire(&s.on.disconnect, n.why)
	}
}

func (s *Session) announceLeave(p Peer, m *member, why DisconnectError) {
	s.do(func(c *core) {
		if s.view.peers.remove(p.ID); m != nil {
			c.finishDrop(m, why)
		}
	})
	if m != nil && m.tool {
		fire(&s.on.toolLeave, p.ID)
		return
	}
	for call := range s.on.leave.Each {
		call(p, why)
	}
}

func (s *Session) takeOver(won *election) {
	release := s.holdBacklog()
	defer release() // also if a callback panics
	var took *succeeded
	local := localAddrs(s.core.own.bound) // the machine may have changed networks since it joined
	s.do(func(c *core) {
		c.own.local = local
		c.sendStaged()
		if took = c.takeOver(won); took != nil {
			s.hosting, s.view.host, s.view.synced = true, c.id, true
		}
	})
	if took == nil {
		return
	}
	if took.state != nil {
		if err := s.load(took.state, took.from); err != nil {
			s.log.Error("some state was lost in the change of host", "error", err)
		}
	}
	fire(&s.on.hostChange, s.self)
	s.replayBacklog()
	release()
	s.announceLeave(took.old, nil, took.why)
}

// doHostWork is the part of a host's Update that comes after the game's.
func (s *Session) doHostWork() {
	var applicants []*applicant
	var syncs, migrate bool
	s.do(func(c *core) { applicants, syncs, migrate = c.undecided(), c.sync.requests, c.rules.Migrate })
	for _, a := range applicants {
		if verdict := s.core.cfg.Approve(Applicant{a.Name, a.Remote, a.Tool, a.from.addr.Net()}); !errors.Is(verdict, ErrUndecided) {
			s.do(func(c *core) { c.decide(a, verdict) })
		}
	}
	if syncs {
		s.serveSnapshots()
	}
	if migrate {
		s.mirror()
		s.handOver()
	}
}
