package conn

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/congestion"
)

const (
	// mtuPrecision is how close the search comes to the largest size that passes.
	mtuPrecision = 16
	// growInterval is how often a link that fills its reduced packets tries larger ones.
	growInterval = 3 * time.Second

	// A lost size is tested only if nothing as large has arrived this long after the loss.
	minSuspicionTime = 200 * time.Millisecond
	// Sizes under MinPacket almost always pass, so it takes this many losses to suspect
	// one, each within suspicionLifetime of the last.
	smallLosses       = 8
	suspicionLifetime = 5 * time.Second

	// A test fails after this many misses. The more harm a wrong result does, the more it
	// takes. Random loss alone makes a miss less likely than a pass, however heavy it is.
	growMisses   = 1
	searchMisses = 3
	shrinkMisses = 7
	fatalMisses  = 31
	// fatalTime is the least time that a test takes if its failure ends the link.
	fatalTime = 2 * time.Second
)

// mtuFinder keeps packets within the largest size that the path carries.
//
// It assumes MaxPacket, and sends nothing while packets of every size arrive. When a packet
// is lost and none as large arrives after it, it tests that size with probes. Each probe is
// followed at once by a tiny packet. Only a lost probe whose follower arrived is a miss, so an
// outage, which takes both, counts for nothing. If the size fails, the limit drops to
// MinPacket, and a binary search raises it while data flows.
type mtuFinder struct {
	limit    int
	tooLarge int // the smallest size that failed, or more than MaxPacket
	growAt   instant
	filled   bool // the sender has had use for larger packets since the last attempt to grow
	suspect  suspectSize
	test     mtuTest
	err      error
}

// A suspectSize is the largest lost packet that no delivered packet has matched.
type suspectSize struct {
	size      int // 0 if there is none
	delivered int // the largest packet that has arrived since
	losses    int // of packets larger than that
	testAt    instant
}

func (s *suspectSize) worthTesting() bool { return s.size >= MinPacket || s.losses >= smallLosses }

// An mtuTest finds out whether packets of one size pass.
type mtuTest struct {
	size           int // 0 if there is no test
	misses, needed int
	notBefore      instant // the earliest that it may fail

	owed      int // packets to send now: probes and their followers in turn
	retryAt   instant
	retries   int
	lostProbe bool // the previous verdict was on a probe of this test, which was lost
}

func (t *mtuTest) failsAt() instant {
	if t.size == 0 || t.misses < t.needed {
		return never
	}
	return t.notBefore
}

func newMTUFinder() mtuFinder { return mtuFinder{limit: MaxPacket, tooLarge: MaxPacket + 1} }

func (m *mtuFinder) onSent(size int) { m.filled = m.filled || 2*size > m.limit }

// onLost takes a packet that has been given up on.
func (m *mtuFinder) onLost(now instant, size int, resendInterval time.Duration) {
	s := &m.suspect
	if !s.worthTesting() && now > s.testAt+suspicionLifetime {
		*s = suspectSize{}
	}
	if size > m.limit || size <= s.delivered {
		return
	}
	if !s.worthTesting() {
		s.testAt = now + max(minSuspicionTime, resendInterval)
	}
	s.size = max(s.size, size)
	s.losses++
}

func (m *mtuFinder) onDelivered(size int) {
	if size >= m.suspect.size {
		m.suspect = suspectSize{}
	} else {
		m.suspect.delivered = max(m.suspect.delivered, size)
	}
	if m.test.size > 0 && size >= m.test.size {
		m.limit = max(m.limit, m.test.size)
		if m.limit >= m.tooLarge {
			m.tooLarge = MaxPacket + 1
		}
		m.test = mtuTest{}
	}
}

// onVerdict takes every packet in the order of sending, once its fate is known.
func (m *mtuFinder) onVerdict(size int, probe, delivered bool) {
	t := &m.test
	if t.lostProbe && delivered {
		t.misses++
		t.retries = 0
		if t.misses < t.needed {
			t.owed += 4 // two probes for each miss, so that their number doubles every round trip
		}
	}
	t.lostProbe = probe && size == t.size && !delivered
}

// onPathChanged keeps the limit, since the narrow hop may be on both paths, but tries MaxPacket at once.
func (m *mtuFinder) onPathChanged() {
	*m = mtuFinder{limit: m.limit, tooLarge: MaxPacket + 1, err: m.err}
}

// require tests a size that the link cannot do without.
func (m *mtuFinder) require(now instant, size int) {
	if m.test.needed < fatalMisses {
		m.test = mtuTest{size: size, needed: fatalMisses, notBefore: now + fatalTime}
	}
}

// advance ends a test that has failed, and starts the next. It reports whether the limit fell.
func (m *mtuFinder) advance(now instant) (fell bool) {
	if m.test.failsAt() <= now {
		fell = m.fail(now)
	}
	switch {
	case m.suspectAt() <= now && m.suspect.size <= MinPacket:
		m.require(now, m.suspect.size)
	case m.suspectAt() <= now:
		m.test = mtuTest{size: m.suspect.size, needed: shrinkMisses}
	case m.searchAt() > now:
	case m.tooLarge > MaxPacket:
		m.test = mtuTest{size: MaxPacket, needed: searchMisses}
	case m.tooLarge-m.limit > mtuPrecision:
		m.test = mtuTest{size: (m.limit + m.tooLarge) / 2, needed: searchMisses}
	default:
		m.test = mtuTest{size: min(m.limit+mtuPrecision, MaxPacket), needed: growMisses}
		m.filled = false
	}
	return fell
}

func (m *mtuFinder) fail(now instant) (fell bool) {
	test := m.test
	m.test, m.tooLarge, m.growAt = mtuTest{}, test.size, now+growInterval
	switch {
	case test.needed == shrinkMisses:
		m.limit, m.suspect = MinPacket, suspectSize{}
		return true
	case test.needed == fatalMisses && test.size <= MinPacket:
		m.err = fmt.Errorf("the path drops packets of %d bytes, and must carry %d", test.size, MinPacket)
	case test.needed == fatalMisses:
		m.err = fmt.Errorf("the path drops packets of %d bytes, and one peer's release cannot use smaller ones", test.size)
	}
	return false
}

// suspectAt returns when the suspect size is to be tested. That interrupts a search.
func (m *mtuFinder) suspectAt() instant {
	if !m.suspect.worthTesting() || m.test.needed >= shrinkMisses || m.err != nil {
		return never
	}
	return m.suspect.testAt
}

// searchAt returns when a size above the limit is to be tested.
func (m *mtuFinder) searchAt() instant {
	switch {
	case m.limit == MaxPacket || m.test.size > 0 || m.err != nil:
		return never
	case m.tooLarge > MaxPacket || m.tooLarge-m.limit > mtuPrecision:
		return longAgo
	case m.filled:
		return m.growAt
	}
	return never
}

// deadline returns when advance or nextProbe has work.
func (m *mtuFinder) deadline() instant {
	at := min(m.suspectAt(), m.searchAt(), m.test.failsAt())
	switch {
	case m.test.owed > 0:
		return longAgo
	case m.test.size > 0:
		return min(at, m.test.retryAt)
	}
	return at
}

// nextProbe returns the size of the packet that the test needs now, or 0.
func (m *mtuFinder) nextProbe(now instant, rtt *congestion.RTT) int {
	t := &m.test
	if t.size > 0 && t.owed == 0 && t.retryAt <= now {
		t.owed, t.retries = 2, min(t.retries+1, congestion.MaxBackoff)
	}
	if t.owed == 0 {
		return 0
	}
	t.owed--
	t.retryAt = now + rtt.ResendInterval(t.retries)
	if t.owed%2 == 0 {
		return headerSize + 1 + tagSize
	}
	return t.size
}
