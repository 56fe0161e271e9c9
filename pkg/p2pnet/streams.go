package p2pnet

import (
	"fmt"
	"maps"
	"time"
)

// A sender may use maxStreams sequenced streams at a time. A receiver forgets a quiet stream
// sooner than its sender does, so that delay on the way cannot put an honest sender over the limit.
const (
	maxStreams         = 1024
	sentStreamLife     = 5 * time.Second
	receivedStreamLife = 2 * time.Second
)

type streamKey struct {
	from   PeerID
	event  uint32
	stream uint16
}

// sentStreams keeps a sender within the limit on streams.
type sentStreams struct {
	usedAt map[streamKey]time.Time
	// permanent is set for a host of the first release, which counts every stream that it has ever seen.
	permanent bool
}

func (s *sentStreams) use(now time.Time, key streamKey) error {
	if _, known := s.usedAt[key]; !known && len(s.usedAt) >= maxStreams {
		if s.permanent {
			return fmt.Errorf("%w: this host takes at most %d sequenced streams from a sender", ErrLimit, maxStreams)
		}
		maps.DeleteFunc(s.usedAt, func(_ streamKey, at time.Time) bool { return now.Sub(at) > sentStreamLife })
		if len(s.usedAt) >= maxStreams {
			return fmt.Errorf("%w: a sender uses at most %d sequenced streams within %v", ErrLimit, maxStreams, sentStreamLife)
		}
	}
	if s.usedAt == nil {
		s.usedAt = map[streamKey]time.Time{}
	}
	s.usedAt[key] = now
	return nil
}

// receivedStreams orders each stream by packet number. Every hop sends in order and drops
// what is stale, so "latest wins" holds from the sender to the last receiver.
type receivedStreams struct {
	latest map[streamKey]streamMark
	// floor is the highest packet number of any forgotten stream. An unknown stream may be
	// one of those, so below the floor it counts as stale.
	floor uint64
}

type streamMark struct {
	packet uint64
	at     time.Time
}

// advance reports whether a message in the given packet is its stream's newest so far.
func (r *receivedStreams) advance(now time.Time, key streamKey, packet uint64) bool {
	mark, known := r.latest[key]
	if !known {
		mark.packet = r.floor
	}
	if packet < mark.packet {
		return false
	}
	if r.latest == nil {
		r.latest = map[streamKey]streamMark{}
	}
	r.latest[key] = streamMark{packet, now}
	return true
}

// trim forgets quiet streams if there are more than limit. If that is not
// enough it forgets them all, and reports false.
func (r *receivedStreams) trim(now time.Time, limit int) bool {
	if len(r.latest) <= limit {
		return true
	}
	r.forgetUpTo(now.Add(-receivedStreamLife))
	if len(r.latest) <= limit {
		return true
	}
	r.forgetUpTo(now)
	return false
}

func (r *receivedStreams) forgetUpTo(t time.Time) {
	for key, mark := range r.latest {
		if !mark.at.After(t) {
			r.floor = max(r.floor, mark.packet)
			delete(r.latest, key)
		}
	}
}

// advanceStream notes a sequenced message in the packet with that number, and reports whether it is its stream's newest.
func (l *link) advanceStream(key streamKey, number uint64) (bool, error) {
	e := l.env
	fresh := l.streams.advance(e.now, key, number)
	if l.toHost { // it carries every sender's streams
		l.streams.trim(e.now, maxStreams*(e.rules.Players+e.cfg.Limits.Tools))
	} else if !l.streams.trim(e.now, maxStreams+1) { // probes have a stream too
		return false, fmt.Errorf("more than %d sequenced streams", maxStreams)
	}
	return fresh, nil
}
