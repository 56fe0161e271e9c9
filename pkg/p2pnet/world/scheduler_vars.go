package world

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// This file sends motion variables in the scheduler's rounds, and out of the same tokens as poses.

const (
	firstVarBytes = 8  // what a sample is taken to need until some have been sent
	writeBytes    = 48 // about what one takes as a reliable write, apart from its name
)

// varQueue is the motion variables whose latest sample one recipient has yet to get.
type varQueue struct {
	waiting []varWaiter
	has     map[*varStream]struct{}
	saved   float64 // tokens that are set aside for it, so that poses do not spend them first
	bytes   float64 // what a sample has lately needed
}

type varWaiter struct {
	stream  *varStream
	since   time.Duration
	urgency float64
}

// varScratch is the room in which a message is built.
type varScratch struct {
	samples []*delta.VarSample
	data    []byte
}

func (q *varQueue) offer(s *varStream, now time.Duration) {
	if _, waits := q.has[s]; waits {
		return
	}
	if q.has == nil {
		q.has = map[*varStream]struct{}{}
	}
	q.has[s] = struct{}{}
	q.waiting = append(q.waiting, varWaiter{stream: s, since: now})
}

// compact reports whether the recipient reads the compact encodings, and with them motion variables.
func (r *recipient) compact() bool {
	_, compact := r.writer.(compactWriter)
	return compact
}

// dropStaleVars forgets the variables that were hidden, settled or overwritten while they waited.
func (r *recipient) dropStaleVars() {
	r.vars.waiting = slices.DeleteFunc(r.vars.waiting, func(w varWaiter) bool {
		s := w.stream
		stale := s.settled || s.object.gone || r.peer != 0 && !s.object.seenBy.has(r.slot) || !s.current()
		if stale {
			delete(r.vars.has, s)
		}
		return stale
	})
}

// sendVars comes before the round's poses. When the tokens do not cover both, they go to whichever has waited longer.
func (s *scheduler) sendVars(r *recipient, now time.Duration) {
	q := &r.vars
	r.dropStaleVars()
	each := cmp.Or(q.bytes, firstVarBytes)
	need := withPackets(each * float64(len(q.waiting)))
	poses := withPackets(r.sampleBytes * float64(len(r.waiting)+len(s.common.waiting)))
	r.tokens, q.saved = r.tokens+q.saved, 0
	if len(q.waiting) == 0 || r.tokens < need+poses && r.posesAreOlder() {
		return
	}
	count := len(q.waiting)
	if r.tokens < need {
		if r.tokens < min(r.batch, max(r.rate/4, 2*packetOverhead)) {
			r.tokens, q.saved = 0, r.tokens
			return
		}
		count = max(int(float64(count)*(r.tokens-packetOverhead)/need), 1)
		s.putUrgentVarsFirst(r, now)
	}
	due := q.waiting[:count]
	slices.SortFunc(due, byColumn)
	bytes := s.writeVars(r, due)
	q.bytes = each + (float64(bytes)-float64(count)*each)/float64(count+estimateWeight)
	r.stats.Sent += uint64(count)
	for _, w := range due {
		delete(q.has, w.stream)
	}
	q.waiting = slices.Delete(q.waiting, 0, count)
}

// withPackets adds what the packets take that carry so many bytes.
func withPackets(bytes float64) float64 {
	return bytes + math.Ceil(bytes/p2pnet.MaxUnreliable)*packetOverhead
}

// posesAreOlder reports whether some pose has waited longer than every variable.
func (r *recipient) posesAreOlder() bool {
	oldest := slices.MinFunc(r.vars.waiting, func(a, b varWaiter) int { return cmp.Compare(a.since, b.since) }).since
	return slices.ContainsFunc(r.waiting, func(w waiter) bool { return w.since < oldest && w.object.waitingAt.has(r.slot) })
}

func (s *scheduler) putUrgentVarsFirst(r *recipient, now time.Duration) {
	avatar := s.avatars[r.peer]
	for i := range r.vars.waiting {
		w := &r.vars.waiting[i]
		w.urgency = weightOf(w.stream.object, avatar, s.nearness) * float64(now-w.since+s.interval)
	}
	slices.SortStableFunc(r.vars.waiting, func(a, b varWaiter) int { return cmp.Compare(b.urgency, a.urgency) })
}

func byColumn(a, b varWaiter) int {
	x, y := &a.stream.sample, &b.stream.sample
	if x.Column == y.Column {
		return cmp.Compare(x.ID, y.ID)
	}
	return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Exponent, y.Exponent))
}

// writeVars sends the samples, charges r for them, and returns their size without the packets'.
func (s *scheduler) writeVars(r *recipient, due []varWaiter) (bytes int) {
	charge := func(size, overhead int) {
		bytes += size
		r.tokens -= float64(size + overhead)
		r.stats.Bytes += uint64(size + overhead)
	}
	if !r.compact() {
		for _, w := range due {
			s.sendAsWrite(w.stream, r)
			charge(writeBytes+len(w.stream.cell.name), 0)
		}
		return bytes
	}
	samples := s.varScratch.samples[:0]
	for _, w := range due {
		samples = append(samples, &w.stream.sample)
	}
	for rest := samples; len(rest) > 0; {
		data, count := delta.AppendVars(s.varScratch.data[:0], rest, p2pnet.MaxUnreliable)
		if err := raiseTo(s.session, varsEvent, r.peer, data); err != nil {
			s.session.Logger().Debug("world: motion was not sent", "peer", r.peer, "err", err)
		}
		charge(len(data), packetOverhead)
		rest, s.varScratch.data = rest[count:], data
	}
	clear(samples)
	s.varScratch.samples = samples
	return bytes
}
