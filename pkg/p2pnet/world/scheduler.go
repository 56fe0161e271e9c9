package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

const (
	roundsPerInterval = 3 // the host forwards this often between two samples, so that few replace one another
	maxExtraRounds    = 4
)

// scheduler shares out the bandwidth for motion. A recipient's queue holds objects and not samples,
// so what leaves is always the newest.
type scheduler struct {
	session  *p2pnet.Session
	interval time.Duration
	trails   *delta.Source

	// Only the host has these.
	budget, sessionBudget int
	avatars               map[p2pnet.PeerID]*Object
	nearness              float64
	sendAsWrite           func(*varStream, *recipient) // to a peer of the first release

	recipients  []*recipient
	common      commonQueue
	round       uint64
	lastRound   time.Duration
	lastDue     int64 // which of the regular rounds ran last
	extraRounds int   // since the last regular one

	// Scratch.
	due        dueSamples
	scratch    queueScratch
	varScratch varScratch
}

func (s *scheduler) add(r *recipient) {
	s.recipients = append(s.recipients, r)
	s.common.everyone.add(r.slot)
	s.startAfresh(r)
}

// startAfresh takes r to have no samples, and chooses the encoding that it reads.
func (s *scheduler) startAfresh(r *recipient) {
	r.vars = varQueue{}
	r.writer, r.sampleBytes = new(releasedWriter), firstSampleBytes
	if system.Revision(s.session, cmp.Or(r.peer, s.session.HostID())) >= compactRevision {
		r.writer = compactWriter{delta.NewEncoder(uint16(s.session.Now().Microseconds()))}
	}
}

// pack readies o's latest sample for the next round, in both encodings.
func (s *scheduler) pack(o *Object) delta.Sample {
	o.fresh, o.sentTime, o.round = false, o.latest.Time, s.round
	sample := streamed{o.id, o.tag(), o.latest}.rounded()
	o.packed, o.packedMillis = appendSample(o.packed[:0], o.id, sample), sample.Millis
	s.trails.Add(&o.trail, sample)
	return sample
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
	s.refill(now)
	s.lastRound = now
	for _, r := range s.recipients {
		if len(r.vars.waiting) > 0 {
			s.sendVars(r, now)
		}
	}
	s.due.set(s.trails, s.common.waiting)
	s.common.drain(s.recipients, s.sendDue)
	for _, r := range s.recipients {
		if len(r.waiting) > 0 {
			s.sendMotion(r, now)
		}
		r.messages = 0
	}
}

func (s *scheduler) sendMotion(r *recipient, now time.Duration) {
	saving := r.tokens < min(r.batch, max(r.rate/4, 2*packetOverhead))
	if saving && r.affordable() < len(r.waiting) && len(r.waiting) < 2*r.tidied {
		return // a queue that is not sent from is tidied only as often as keeps it bounded
	}
	r.dropStale(&s.scratch)
	r.tidied = len(r.waiting)
	first := 0
	if most := r.affordable(); most < len(r.waiting) {
		if saving || len(r.waiting) == 0 {
			return
		}
		first = len(r.waiting) - max(most, 1)
		r.putUrgentLast(len(r.waiting)-first, s.avatars[r.peer], s.nearness, now, s.interval, &s.scratch)
	}
	due := r.waiting[first:]
	s.due.set(s.trails, due)
	sent := s.sendDue(r)
	r.markSent(due[:sent])
	r.waiting = slices.Delete(r.waiting, first, first+sent)
}

// sendDue sends as many of the due samples as r's tokens allow, and charges it what they really took.
func (s *scheduler) sendDue(r *recipient) (sent int) {
	bytes, room := 0, int(r.tokens*overdraft)
	for sent < len(s.due.waiters) {
		data, count := r.writer.write(&s.due, sent, min(room-packetOverhead, p2pnet.MaxUnreliable))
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

// raiseTo raises an event to a client or, for peer 0, to the host.
func raiseTo(s *p2pnet.Session, event p2pnet.Event[[]byte], peer p2pnet.PeerID, data []byte) error {
	if peer == 0 {
		return event.RaiseToHost(s, data)
	}
	return event.RaiseToPeer(s, peer, data)
}
