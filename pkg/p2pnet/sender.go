package p2pnet

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// messageRoom is what a raise reserves for a message's header.
const messageRoom = 32

var errHandedOver = &DisconnectError{ReasonLeft, "the session has been handed over"}

// sender checks what this peer raises, and sends all of it in the order of raising.
type sender struct {
	env    *env
	life   *life
	roster *roster
	mail   *mailbox
	calls  *callTable
	events *registry

	outlet  outlet
	outbox  outbox
	batch   *batcher // whose committed changes wait to be encoded, ahead of the staged ones; or nil
	streams sentStreams
	// gameHosts says that the game has been told that it is the host. After yielding, that is so for a moment longer than it is true.
	gameHosts bool
	sealed    bool // the state is being saved for an heir, so a raise would be missing from it
}

func (s *sender) hosting() bool { return s.outlet.router != nil }

// raise queues a message for all of its recipients, or for none.
func (s *sender) raise(m *message, rules Rule) error {
	if err := s.check(m, rules); err != nil {
		return err
	}
	if !m.Reliable() {
		s.deliver(m, rules)
		return nil
	}
	if s.sendStraightToHost(m, rules) {
		return nil
	}
	s.sendStagedBefore(m)
	if full := s.fullQueue(m, rules, len(m.Data)); full != 0 {
		// One full queue has kept this message from the other recipients too. If that peer stays stalled, it is removed.
		if to := s.roster.get(full); s.hosting() && to != nil && to.link != nil && !m.To.Single() {
			to.link.holdsUp = true
		}
		return &queueFullError{full, s.env.cfg.Limits.PeerQueue}
	}
	s.enqueue(m, rules)
	return nil
}

// sendStraightToHost is a short cut for a client's commonest case: a reliable message for the host alone, with nothing
// ahead of it and room in the queue. It reports whether that was the case.
func (s *sender) sendStraightToHost(m *message, rules Rule) bool {
	h, o := s.outlet.hostLink, &s.outbox
	if h == nil || m.To.Kind != wire.ToHost || h.betweenHosts() || !h.link.open() ||
		s.batch != nil || o.staged.Len() > 0 || o.bytes > 0 || o.held {
		return false
	}
	lane := h.link.lane(m.lane)
	if lane.Queued() > s.queueLimit(len(m.Data)) {
		return false
	}
	s.env.observe(m, rules, false)
	h.link.sendReliableEvent(lane, m)
	return true
}

// queueLimit returns how much may be queued ahead of a message of that size.
func (s *sender) queueLimit(size int) int {
	return s.env.cfg.Limits.PeerQueue - conn.Cost(size+messageRoom)
}

// fullQueue returns a recipient that has no room for size more bytes, or 0.
func (s *sender) fullQueue(m *message, rules Rule, size int) PeerID {
	limit := s.queueLimit(size)
	if s.mail.local.bytes > limit && s.isForSelf(m) {
		return s.roster.self
	}
	return s.outlet.fullQueue(m, rules, limit)
}

func (s *sender) isForSelf(m *message) bool {
	return m.To.Includes(s.roster.self, s.roster.self, s.roster.hostID())
}

func (s *sender) call(p *pendingCall, request *message) error {
	s.calls.add(p)
	request.Call = wire.CallTag{Kind: wire.CallRequest, Number: p.number}
	err := s.raise(request, 0)
	if err != nil {
		s.calls.forget(p)
	}
	return err
}

// checkRoomToAnswer is asked before a call's handler runs. Once that has run, its answer must get through.
func (s *sender) checkRoomToAnswer(caller PeerID, lane Lane) error {
	if limit := s.env.overflowLimit() - s.env.cfg.Limits.PeerQueue; caller != s.roster.self && s.outlet.queuedFor(caller, lane) > limit {
		return &queueFullError{caller, limit}
	}
	return nil
}

// answer queues an answer even if the queue is full.
func (s *sender) answer(request *message, kind wire.CallKind, reply Payload) error {
	m := (&eventSpec{id: request.ID, name: request.Name, lane: request.lane}).message(toOne(request.From), reply.Data, reply.Typed)
	m.Call = wire.CallTag{Kind: kind, Number: request.Call.Number}
	if err := s.check(&m, 0); err != nil {
		return err
	}
	s.sendStagedBefore(&m)
	s.enqueue(&m, 0)
	return nil
}

// commit is raise for a change, which goes into a full queue too.
func (s *sender) commit(ch *change) error {
	s.sendStaged()
	if host := s.roster.hostID(); !s.hosting() && s.outlet.queuedFor(host, 0) > s.env.overflowLimit() {
		return &queueFullError{host, s.env.overflowLimit()}
	}
	return s.sendChange(ch)
}

func (s *sender) stage(ch *change) error {
	err := s.checkSender(&ch.message, ch.rules)
	if err == nil {
		s.outbox.stage(ch)
	}
	return err
}

// sendStaged comes before anything else that this peer sends reliably, which must not overtake a staged change.
func (s *sender) sendStaged() {
	s.commitStaged()
	s.sendBatch()
}

func (s *sender) sendStagedBefore(m *message) {
	if m.lane == 0 {
		s.sendStaged()
	}
}

// commitStaged sends the staged changes, except that the last of them may stay in an open batch.
func (s *sender) commitStaged() {
	for ch := s.outbox.unstage(); ch != nil; ch = s.outbox.unstage() {
		if ch.batcher != nil {
			s.openBatch(ch.batcher)
			ch.batcher.add(ch.item)
			continue
		}
		s.sendBatch()
		err := ch.fill(ch.encode)
		if err == nil {
			ch.encode = nil
			err = s.sendChange(ch)
		}
		s.reportDropped(ch, err)
	}
}

func (s *sender) openBatch(b *batcher) {
	if s.batch != b {
		s.sendBatch()
		s.batch = b
	}
}

// sendBatch comes before control messages too, such as a departure, and before packets are built.
func (s *sender) sendBatch() {
	if b := s.batch; b != nil {
		s.batch = nil
		b.flush(func(ch *change) { s.reportDropped(ch, s.sendChange(ch)) })
	}
}

func (s *sender) reportDropped(ch *change, err error) {
	if err != nil && s.life.running() && !errors.Is(err, ErrUnknownPeer) {
		s.env.log(slog.LevelWarn, "dropped a staged change", slog.String("name", ch.message.Name), slog.Any("error", err))
	}
}

func (s *sender) sendChange(ch *change) error {
	m := &ch.message
	if err := s.check(m, ch.rules); err != nil {
		return err
	}
	s.outbox.number(ch, s.env.now)
	if s.hosting() { // a new host's changes answer the backlog that it is replaying, so they do not wait behind it
		s.deliver(m, ch.rules)
	} else {
		s.enqueue(m, ch.rules)
	}
	return nil
}

// checkSender reports why this peer may not raise m. If it may, m is marked as this peer's.
func (s *sender) checkSender(m *message, rules Rule) error {
	switch {
	case !s.life.running():
		return s.life.why
	case s.sealed:
		return errHandedOver
	case rules&HostOnly != 0 && !s.gameHosts:
		return fmt.Errorf("%w: event %q", ErrNotHost, m.Name)
	}
	m.From, m.FromHost, m.FromTool = s.roster.self, s.hosting(), s.env.cfg.Tool
	return nil
}

// check is checkSender, and then checks the message itself.
func (s *sender) check(m *message, rules Rule) error {
	if err := s.checkSender(m, rules); err != nil {
		return err
	}
	e := s.env
	if err := e.cfg.Limits.checkSize(m.Channel, len(m.Data)); err != nil {
		return err
	}
	// Only the host knows the tools, and they get answers too.
	if to := m.To.One; m.To.Kind == wire.ToOne && s.roster.get(to) == nil && to != m.From && (m.FromHost || !m.Call.IsAnswer()) {
		return fmt.Errorf("%w: %d", ErrUnknownPeer, to)
	}
	if len(m.To.Many) > 0 && !m.FromHost {
		if len(m.To.Many) > wire.MaxRecipients {
			return fmt.Errorf("%w: an event has at most %d recipients", ErrLimit, wire.MaxRecipients)
		}
		e.head = m.AppendHeader(e.head[:0], true, false)
		if !m.Reliable() && len(e.head)+len(m.Data) > conn.MaxUnreliable {
			return fmt.Errorf("%w: %d bytes for %d recipients do not fit one packet", ErrTooLarge, len(m.Data), len(m.To.Many))
		}
	}
	if m.Channel == wire.Sequenced {
		return s.streams.use(e.now, streamKey{event: m.ID, stream: m.Stream})
	}
	return nil
}

// enqueue sends a reliable message, or puts it behind those that wait for a host.
func (s *sender) enqueue(m *message, rules Rule) {
	if s.outbox.bytesOn(m.lane) > 0 || s.outlet.mustWait(m) {
		s.outbox.add(m)
	} else {
		s.deliver(m, rules)
	}
}

// releaseBacklog sends the waiting messages whose time has come.
func (s *sender) releaseBacklog() {
	for s.life.running() && !s.outbox.held && s.outbox.waiting() > 0 && !s.outlet.mustWait(s.outbox.first()) {
		s.releaseNext()
	}
	if s.life.running() && !s.outbox.held && s.outbox.bytes > s.outbox.bytesOn(0) && !s.outlet.mustWait(&message{lane: 1}) {
		for _, m := range s.outbox.takeOtherLanes() {
			s.release(&m)
		}
	}
}

func (s *sender) releaseNext() {
	if s.life.running() && s.outbox.waiting() > 0 {
		s.sendBatch()
		s.release(s.outbox.take())
	}
}

func (s *sender) release(m *message) {
	m.FromHost = s.hosting()
	s.deliver(m, s.events.find(m.ID, m.Name).rules)
}

// deliver sends a message to the others, to this peer's own game, or both.
func (s *sender) deliver(m *message, rules Rule) {
	self := s.isForSelf(m)
	s.env.observe(m, rules, self)
	if !self || !m.To.Single() {
		s.outlet.send(m, rules)
	}
	switch {
	case !self:
	case m.Call.IsAnswer():
		s.calls.resolve(m)
	default:
		s.mail.pushOwn(m, rules)
	}
}

// queueFullError formats its text only when asked: a bulk sender gets many.
type queueFullError struct {
	peer  PeerID
	limit int
}

func (e *queueFullError) Error() string {
	return fmt.Sprintf("%v: the limit for peer %d is %d bytes", ErrQueueFull, e.peer, e.limit)
}

func (e *queueFullError) Unwrap() error { return ErrQueueFull }
