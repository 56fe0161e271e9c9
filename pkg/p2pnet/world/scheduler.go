package world

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	minPriority, maxPriority = 1.0 / 16, 16.0
	halfWeightDistance       = 10 // metres from the recipient's avatar
	minNearness              = 1.0 / 8

	roundsPerInterval = 3 // the host forwards this often between two samples, so that few replace one another
	maxExtraRounds    = 4
	packetOverhead    = 44   // what the session adds to a message
	timeBytes         = 6    // the most that a sample's time usually adds
	minBatchBytes     = 600  // bytes that a constrained link saves up, so that headers do not eat its budget
	linkShare         = 0.75 // of what the link can take; the rest is left to events
	burst             = 100 * time.Millisecond
	motionStreams     = 64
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
		all = append(all, r.report())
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
	round       uint64
	lastRound   time.Duration
	lastDue     int64 // which of the regular rounds ran last
	extraRounds int   // since the last regular one
	batch       batch
}

// recipient is one peer's part of the scheduler.
type recipient struct {
	peer    p2pnet.PeerID // 0 for the host
	slot    int           // its bit in each object's sets
	waiting []waiter
	rate    float64 // bytes a second
	ratedAt time.Duration
	tokens  float64 // bytes that it may send now
	want    float64 // tokens that it could use in this round
	stats   Stats
}

type waiter struct {
	object  *Object
	since   time.Duration
	urgency float64
}

func (r *recipient) offer(o *Object, now time.Duration) {
	if o.waitingAt.has(r.slot) {
		r.stats.Replaced++
		return
	}
	o.waitingAt.add(r.slot)
	r.waiting = append(r.waiting, waiter{object: o, since: now})
}

// dropStale forgets the objects that were hidden or settled while they waited, and any that is listed twice
// because it moved again after that. It returns the size of the rest.
func (r *recipient) dropStale() (bytes int) {
	kept := r.waiting[:0]
	for _, waiter := range r.waiting {
		if o := waiter.object; o.waitingAt.has(r.slot) {
			o.waitingAt.remove(r.slot)
			kept = append(kept, waiter)
			bytes += len(o.packed) + 1
		}
	}
	clear(r.waiting[len(kept):])
	r.waiting = kept
	for _, waiter := range kept {
		waiter.object.waitingAt.add(r.slot)
	}
	return bytes
}

func (r *recipient) report() Stats {
	r.dropStale()
	s := r.stats
	s.Peer, s.Waiting, s.Budget = r.peer, len(r.waiting), int(r.rate)
	return s
}

func (s *scheduler) add(r *recipient) { s.recipients = append(s.recipients, r) }

func (s *scheduler) remove(r *recipient) {
	s.recipients = slices.DeleteFunc(s.recipients, func(other *recipient) bool { return other == r })
}

// runIfDue runs one of the host's regular rounds.
func (s *scheduler) runIfDue(now time.Duration) {
	if due := int64(now * roundsPerInterval / s.interval); due != s.lastDue {
		s.lastDue, s.extraRounds = due, 0
		s.runRound(now)
	}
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
	s.refill(now)
	s.lastRound = now
	for _, r := range s.recipients {
		if len(r.waiting) > 0 {
			s.sendMotion(r, now)
		}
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
			r.rate, r.ratedAt = s.rateFor(r), now
		}
		depth := min(r.rate, fairRate)*burst.Seconds() + minBatchBytes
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

func (s *scheduler) rateFor(r *recipient) float64 {
	rate := linkShare * float64(s.session.SendBudget(cmp.Or(r.peer, s.session.HostID())))
	for _, budget := range [...]int{s.budget, s.sessionBudget} {
		if budget > 0 {
			rate = min(rate, float64(budget))
		}
	}
	return rate
}

func (s *scheduler) sendMotion(r *recipient, now time.Duration) {
	bytes := r.dropStale()
	bytes += (1 + bytes/p2pnet.MaxUnreliable) * (packetOverhead + timeBytes)
	if float64(bytes) > r.tokens {
		if r.tokens < min(minBatchBytes, max(r.rate/4, 2*packetOverhead)) {
			return
		}
		s.sortByUrgency(r, now)
	}
	b, stream, sent := &s.batch, 0, 0
	b.reset()
	for _, waiter := range r.waiting {
		o := waiter.object
		if len(b.data)+len(o.packed)+2*timeBytes > p2pnet.MaxUnreliable {
			s.sendBatch(r, stream)
			stream++
		}
		if float64(packetOverhead+len(b.data)+len(o.packed)) > r.tokens {
			break
		}
		b.add(o.packed, o.packedMillis)
		o.waitingAt.remove(r.slot)
		sent++
	}
	s.sendBatch(r, stream)
	r.stats.Sent += uint64(sent)
	r.waiting = slices.Delete(r.waiting, 0, sent)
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

// sendBatch gives each message of a round its own stream, so that one does not make another stale.
func (s *scheduler) sendBatch(r *recipient, stream int) {
	if len(s.batch.data) == 0 {
		return
	}
	cost := len(s.batch.data) + packetOverhead
	r.tokens -= float64(cost)
	r.stats.Bytes += uint64(cost)
	to := p2pnet.ToHost
	if r.peer != 0 {
		to = p2pnet.To(r.peer)
	}
	if err := motionEvent.Stream(uint16(stream%motionStreams)).Raise(s.session, to, s.batch.data); err != nil {
		s.session.Logger().Debug("world: motion was not sent", "peer", r.peer, "err", err)
	}
	s.batch.reset()
}
