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
	worthSending      = 600  // bytes that a constrained link saves up, so that headers do not eat its budget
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
	var all []Stats
	for l := range w.links() {
		if l.catchUp != nil {
			continue
		}
		l.dropStale()
		s := l.stats
		s.Peer, s.Waiting, s.Budget = l.peer, len(l.waiting), int(l.rate)
		if !w.hosting {
			s.Peer, s.Visible = w.session.HostID(), len(w.objects)
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b Stats) int { return cmp.Compare(a.Peer, b.Peer) })
	return all
}

// scheduler shares out the bandwidth for motion. A link's queue holds objects and not samples,
// so what leaves is always the newest.
type scheduler struct {
	round       uint64
	lastRound   time.Duration
	lastDue     int64 // which of the regular rounds ran last
	extraRounds int   // since the last regular one
	batch       batch
	sharing     []*link
}

// lane is one link's part of the scheduler.
type lane struct {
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

func (l *link) offer(o *Object, now time.Duration) {
	if o.waitingAt.has(l.slot) {
		l.stats.Replaced++
		return
	}
	o.waitingAt.add(l.slot)
	l.waiting = append(l.waiting, waiter{object: o, since: now})
}

// dropStale forgets the objects that were hidden or settled while they waited, and any that is listed twice
// because it moved again after that. It returns the size of the rest.
func (l *link) dropStale() (bytes int) {
	kept := l.waiting[:0]
	for _, waiter := range l.waiting {
		if o := waiter.object; o.waitingAt.has(l.slot) {
			o.waitingAt.remove(l.slot)
			kept = append(kept, waiter)
			bytes += len(o.packed) + 1
		}
	}
	clear(l.waiting[len(kept):])
	l.waiting = kept
	for _, waiter := range kept {
		waiter.object.waitingAt.add(l.slot)
	}
	return bytes
}

func (w *World) scheduleMotion() {
	due := int64(w.now * roundsPerInterval / w.interval)
	if w.hosting && due == w.lastDue {
		return
	}
	w.lastDue, w.extraRounds = due, 0
	w.runRound()
}

// makeWay sends what is waiting if o's new sample would otherwise replace one that has not had its chance,
// as happens when samples arrive in a bunch or the host's frame is long.
func (w *World) makeWay(o *Object) {
	if o.round == w.round && o.latest.Time-o.sentTime >= w.interval/2 && w.extraRounds < maxExtraRounds && !o.waitingAt.empty() {
		w.extraRounds++
		w.runRound()
	}
}

func (w *World) runRound() {
	w.round++
	w.refill((w.now - w.lastRound).Seconds())
	w.lastRound = w.now
	for l := range w.links() {
		if len(l.waiting) > 0 {
			w.sendMotion(l)
		}
	}
}

// refill gives each link its tokens. When the session's budget is short, none gets more than an equal
// share of what the more modest ones leave.
func (w *World) refill(seconds float64) {
	w.sharing = slices.AppendSeq(w.sharing[:0], w.links())
	pool, fairRate := math.Inf(1), math.Inf(1)
	if w.hosting && w.cfg.SessionBudget > 0 {
		pool, fairRate = float64(w.cfg.SessionBudget)*seconds, float64(w.cfg.SessionBudget)/float64(len(w.sharing))
	}
	for _, l := range w.sharing {
		if l.rate == 0 || w.now-l.ratedAt >= burst {
			l.rate, l.ratedAt = w.rateFor(l), w.now
		}
		depth := min(l.rate, fairRate)*burst.Seconds() + worthSending
		l.want = min(l.rate*seconds, depth-l.tokens)
	}
	if !math.IsInf(pool, 1) {
		slices.SortFunc(w.sharing, func(a, b *link) int { return cmp.Compare(a.want, b.want) })
	}
	for i, l := range w.sharing {
		given := min(l.want, pool/float64(len(w.sharing)-i))
		l.tokens += given
		pool -= max(given, 0)
	}
}

func (w *World) rateFor(l *link) float64 {
	if !w.hosting {
		return linkShare * float64(w.session.SendBudget(w.session.HostID()))
	}
	rate := linkShare * float64(w.session.SendBudget(l.peer))
	for _, budget := range [...]int{w.cfg.Budget, w.cfg.SessionBudget} {
		if budget > 0 {
			rate = min(rate, float64(budget))
		}
	}
	return rate
}

func (w *World) sendMotion(l *link) {
	bytes := l.dropStale()
	if bytes += (1 + bytes/p2pnet.MaxUnreliable) * (packetOverhead + timeBytes); float64(bytes) > l.tokens {
		if l.tokens < min(worthSending, max(l.rate/4, 2*packetOverhead)) {
			return
		}
		w.sortByUrgency(l)
	}
	b, stream, sent := &w.batch, 0, 0
	b.reset()
	for _, waiter := range l.waiting {
		o := waiter.object
		if len(b.data)+len(o.packed)+2*timeBytes > p2pnet.MaxUnreliable {
			w.sendBatch(l, stream)
			stream++
		}
		if float64(packetOverhead+len(b.data)+len(o.packed)) > l.tokens {
			break
		}
		b.add(o.packed, o.packedMillis)
		o.waitingAt.remove(l.slot)
		sent++
	}
	w.sendBatch(l, stream)
	l.stats.Sent += uint64(sent)
	l.waiting = slices.Delete(l.waiting, 0, sent)
}

// sortByUrgency puts first what is important, near, or has waited long. Weights are bounded and waiting is not,
// so every object's turn comes.
func (w *World) sortByUrgency(l *link) {
	avatar := w.avatars[l.peer]
	for i := range l.waiting {
		o := l.waiting[i].object
		weight := cmp.Or(o.traits.Priority, 1)
		if avatar != nil {
			weight *= max(minNearness, 1/(1+avatar.latest.Pose.Pos.Dist(o.latest.Pose.Pos)/halfWeightDistance))
		}
		l.waiting[i].urgency = weight * float64(w.now-l.waiting[i].since+w.interval)
	}
	slices.SortFunc(l.waiting, func(a, b waiter) int { return cmp.Compare(b.urgency, a.urgency) })
}

// sendBatch gives each message of a round its own stream, so that one does not make another stale.
func (w *World) sendBatch(l *link, stream int) {
	if len(w.batch.data) == 0 {
		return
	}
	cost := len(w.batch.data) + packetOverhead
	l.tokens -= float64(cost)
	l.stats.Bytes += uint64(cost)
	if err := motionEvent.Stream(uint16(stream%motionStreams)).Raise(w.session, l.target(), w.batch.data); err != nil {
		w.session.Logger().Debug("world: motion was not sent", "peer", l.peer, "err", err)
	}
	w.batch.reset()
}
