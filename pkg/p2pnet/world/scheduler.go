package world

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

const (
	minPriority, maxPriority = 1.0 / 16, 16.0
	halfWeightDistance       = 10 // metres from the recipient's avatar
	minNearness              = 1.0 / 8

	roundsPerInterval = 3 // the host forwards this often between two samples, so that few replace one another
	maxExtraRounds    = 4
	packetOverhead    = 44   // what the session adds to a message
	estimateWeight    = 8    // how many samples the estimate of their size counts for, beside new ones
	firstSampleBytes  = 16   // what a sample is taken to need until some have been sent
	linkShare         = 0.75 // of what the link can take; the rest is left to events
	burst             = 100 * time.Millisecond
	overdraft         = 1.1 // how far a round may exceed its tokens when samples turn out larger than expected

	// A recipient that is short of tokens saves up this many bytes, so that headers do not eat its budget. Where the link
	// is the limit it saves less, because congestion control takes the delay of large packets on a slow link for jitter.
	budgetBatchBytes, linkBatchBytes = 600, 200
)

// Stats counts the motion that this peer sends to one recipient.
type Stats struct {
	Peer     p2pnet.PeerID
	Visible  int    // objects that the recipient has
	Waiting  int    // samples that the budget is holding back
	Budget   int    // bytes a second that motion may take now
	Sent     uint64 // samples
	Replaced uint64 // samples that a newer one replaced before they were sent
	Refused  uint64 // the recipient's own moves that a Rule refused
	Bytes    uint64 // sent, packet headers included
}

// Stats returns the motion scheduler's counters, sorted by peer: on the host for each client, on a client
// for the host.
func (w *World) Stats() []Stats {
	if c := w.client; c != nil {
		s := c.uplink.report()
		s.Peer, s.Visible = c.session.HostID(), len(c.objects)
		return []Stats{s}
	}
	var all []Stats
	for _, r := range w.host.scheduler.recipients {
		s := r.report()
		s.Waiting += w.host.scheduler.common.countFor(r)
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b Stats) int { return cmp.Compare(a.Peer, b.Peer) })
	return all
}

// scheduler shares out the bandwidth for motion. A recipient's queue holds objects and not samples,
// so what leaves is always the newest.
type scheduler struct {
	session  *p2pnet.Session
	interval time.Duration

	// Only the host has these.
	budget, sessionBudget int
	avatars               map[p2pnet.PeerID]*Object

	recipients  []*recipient
	common      commonQueue
	round       uint64
	lastRound   time.Duration
	lastDue     int64 // which of the regular rounds ran last
	extraRounds int   // since the last regular one

	// The compact encoding names a sample by a count of the rounds that had new samples.
	sampleRound uint32
	hasNew      bool
}

// recipient is one peer's part of the scheduler.
type recipient struct {
	peer    p2pnet.PeerID // 0 for the host
	slot    int           // its bit in each object's sets
	waiting []waiter
	rate    float64 // bytes a second
	ratedAt time.Duration
	batch   float64 // bytes that it saves up
	tokens  float64 // bytes that it may send now
	want    float64 // tokens that it could use in this round
	stats   Stats

	writer      sampleWriter
	messages    int     // in this round
	sampleBytes float64 // what a sample has lately needed
}

// sampleWriter is an encoding of motion.
type sampleWriter interface {
	// write makes a message of at most limit bytes from the first count objects, which are sorted by id.
	write(round uint32, due []waiter, limit int) (data []byte, count int)
	// event returns what carries the nth message of a round.
	event(nth int) p2pnet.Event[[]byte]
}

type waiter struct {
	object  *Object
	id      ObjectID
	since   time.Duration
	urgency float64
}

func (r *recipient) offer(o *Object, now time.Duration) {
	if o.waitingAt.has(r.slot) {
		r.stats.Replaced++
		return
	}
	o.waitingAt.add(r.slot)
	r.waiting = append(r.waiting, waiter{object: o, id: o.id, since: now})
}

// dropStale forgets the objects that were hidden or settled while they waited, and any that is listed twice
// because it moved again after that. It leaves the rest sorted by id.
func (r *recipient) dropStale() {
	kept, sorted := 0, true
	for i := range r.waiting {
		if !r.waiting[i].object.waitingAt.has(r.slot) {
			continue
		}
		if kept != i {
			r.waiting[kept] = r.waiting[i]
		}
		sorted = sorted && (kept == 0 || r.waiting[kept-1].id < r.waiting[kept].id)
		kept++
	}
	r.waiting = slices.Delete(r.waiting, kept, len(r.waiting))
	if !sorted {
		slices.SortFunc(r.waiting, byIDThenAge)
		r.waiting = slices.CompactFunc(r.waiting, func(a, b waiter) bool { return a.id == b.id })
	}
}

func byIDThenAge(a, b waiter) int {
	if a.id != b.id {
		return cmp.Compare(a.id, b.id)
	}
	return cmp.Compare(a.since, b.since)
}

// affordable returns about how many samples the recipient's tokens pay for.
func (r *recipient) affordable() int {
	packets := math.Ceil(r.tokens / (p2pnet.MaxUnreliable + packetOverhead))
	return int((r.tokens - max(packets, 1)*packetOverhead) / r.sampleBytes)
}

func (r *recipient) markSent(sent []waiter) {
	for _, waiter := range sent {
		waiter.object.waitingAt.remove(r.slot)
	}
}

// takeReceipt learns which samples the recipient has.
func (r *recipient) takeReceipt(data []byte) error {
	if w, ok := r.writer.(compactWriter); ok {
		return w.Acknowledge(data)
	}
	return nil
}

func (r *recipient) report() Stats {
	r.dropStale()
	s := r.stats
	s.Peer, s.Waiting, s.Budget = r.peer, len(r.waiting), int(r.rate)
	return s
}

func (s *scheduler) add(r *recipient) {
	s.recipients = append(s.recipients, r)
	s.common.everyone.add(r.slot)
	s.startAfresh(r)
}

// startAfresh takes r to have no samples, and chooses the encoding that it reads.
func (s *scheduler) startAfresh(r *recipient) {
	r.writer, r.sampleBytes = new(releasedWriter), firstSampleBytes
	if s.session.Revision(cmp.Or(r.peer, s.session.HostID())) >= 2 {
		r.writer = compactWriter{delta.NewEncoder(r.slot)}
	}
}

// pack readies o's latest sample for the next round, in both encodings.
func (s *scheduler) pack(o *Object) {
	o.fresh, o.sentTime, o.round = false, o.latest.Time, s.round
	sample := streamed{o.id, o.tag(), o.latest}.rounded()
	o.packed, o.packedMillis = appendSample(o.packed[:0], o.id, sample), sample.Millis
	if !s.hasNew {
		s.hasNew = true
		s.sampleRound++
	}
	o.trail.Add(s.sampleRound, sample)
}

func (s *scheduler) remove(r *recipient) {
	s.common.everyone.remove(r.slot)
	s.recipients = slices.DeleteFunc(s.recipients, func(other *recipient) bool { return other == r })
}

// runIfDue runs one of the host's regular rounds, and reports whether one was due.
func (s *scheduler) runIfDue(now time.Duration) bool {
	due := int64(now * roundsPerInterval / s.interval)
	if due == s.lastDue {
		return false
	}
	s.lastDue, s.extraRounds = due, 0
	s.runRound(now)
	return true
}

// flushBefore sends what is waiting if o's new sample would otherwise replace one that has not had its chance,
// as happens when samples arrive in a bunch or the host's frame is long.
func (s *scheduler) flushBefore(o *Object, now time.Duration) {
	if o.round == s.round && o.latest.Time-o.sentTime >= s.interval/2 && s.extraRounds < maxExtraRounds && !o.waitingAt.empty() {
		s.extraRounds++
		s.runRound(now)
	}
}

func (s *scheduler) runRound(now time.Duration) {
	s.round++
	s.hasNew = false
	s.refill(now)
	s.lastRound = now
	s.common.drain(s.recipients, s.send)
	for _, r := range s.recipients {
		if len(r.waiting) > 0 {
			s.sendMotion(r, now)
		}
		r.messages = 0
	}
}

// refill gives each recipient its tokens. When the session's budget is short, none gets more than an equal
// share of what is left by those that need less.
func (s *scheduler) refill(now time.Duration) {
	seconds := (now - s.lastRound).Seconds()
	pool, fairRate := math.Inf(1), math.Inf(1)
	if s.sessionBudget > 0 {
		pool, fairRate = float64(s.sessionBudget)*seconds, float64(s.sessionBudget)/float64(len(s.recipients))
	}
	for _, r := range s.recipients {
		if r.rate == 0 || now-r.ratedAt >= burst {
			r.rate, r.batch = s.rateFor(r)
			r.ratedAt = now
		}
		depth := min(r.rate, fairRate)*burst.Seconds() + r.batch
		r.want = min(r.rate*seconds, depth-r.tokens)
	}
	if !math.IsInf(pool, 1) {
		slices.SortFunc(s.recipients, func(a, b *recipient) int { return cmp.Compare(a.want, b.want) })
	}
	for i, r := range s.recipients {
		given := min(r.want, pool/float64(len(s.recipients)-i))
		r.tokens += given
		pool -= max(given, 0)
	}
}

func (s *scheduler) rateFor(r *recipient) (rate, batch float64) {
	rate, batch = linkShare*float64(s.session.SendBudget(cmp.Or(r.peer, s.session.HostID()))), linkBatchBytes
	for _, budget := range [...]int{s.budget, s.sessionBudget} {
		if budget > 0 && float64(budget) <= rate {
			rate, batch = float64(budget), budgetBatchBytes
		}
	}
	return rate, batch
}

func (s *scheduler) sendMotion(r *recipient, now time.Duration) {
	r.dropStale()
	due := r.waiting
	if most := r.affordable(); most < len(due) {
		if r.tokens < min(r.batch, max(r.rate/4, 2*packetOverhead)) {
			return
		}
		s.sortByUrgency(r, now)
		due = due[:max(most, 1)]
		slices.SortFunc(due, byIDThenAge)
	}
	sent := s.send(r, due)
	r.markSent(due[:sent])
	r.waiting = slices.Delete(r.waiting, 0, sent)
}

// send sends as many of the objects' samples as r's tokens allow, and charges it what they really took.
func (s *scheduler) send(r *recipient, due []waiter) (sent int) {
	bytes, room := 0, int(r.tokens*overdraft)
	for sent < len(due) {
		data, count := r.writer.write(s.sampleRound, due[sent:], min(room-packetOverhead, p2pnet.MaxUnreliable))
		if count == 0 {
			break
		}
		if err := raiseTo(s.session, r.writer.event(r.messages), r.peer, data); err != nil {
			s.session.Logger().Debug("world: motion was not sent", "peer", r.peer, "err", err)
		}
		cost := len(data) + packetOverhead
		r.messages++
		r.tokens -= float64(cost)
		r.stats.Bytes += uint64(cost)
		sent, bytes, room = sent+count, bytes+len(data), room-cost
	}
	if sent > 0 {
		r.sampleBytes += (float64(bytes) - float64(sent)*r.sampleBytes) / float64(sent+estimateWeight)
	}
	r.stats.Sent += uint64(sent)
	return sent
}

// sortByUrgency puts first what is important, near, or has waited long. Weights are bounded and waiting is not,
// so every object's turn comes.
func (s *scheduler) sortByUrgency(r *recipient, now time.Duration) {
	avatar := s.avatars[r.peer]
	for i := range r.waiting {
		o := r.waiting[i].object
		weight := cmp.Or(o.traits.Priority, 1)
		if avatar != nil {
			weight *= max(minNearness, 1/(1+avatar.position().Dist(o.position())/halfWeightDistance))
		}
		r.waiting[i].urgency = weight * float64(now-r.waiting[i].since+s.interval)
	}
	slices.SortFunc(r.waiting, func(a, b waiter) int { return cmp.Compare(b.urgency, a.urgency) })
}

// raiseTo raises an event to a client or, for peer 0, to the host.
func raiseTo(s *p2pnet.Session, event p2pnet.Event[[]byte], peer p2pnet.PeerID, data []byte) error {
	if peer == 0 {
		return event.RaiseToHost(s, data)
	}
	return event.RaiseToPeer(s, peer, data)
}
