package conn

import (
	"cmp"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

// laneSet holds a link's lanes, and shares the link between those that have a backlog.
// A lane is made on its first use, since most links only ever have the first.
type laneSet struct {
	byNumber [Lanes]*Lane
	used     []*Lane // by number
	mask     uint8   // a bit for each of used
	turn     uint64  // of the lane that sent last

	window, peerWindow, maxMessage int
	noRepeats                      bool
}

func newLaneSet(cfg *Config) laneSet {
	s := laneSet{window: cfg.Window, peerWindow: cfg.PeerWindow, maxMessage: cfg.MaxMessage, noRepeats: cfg.NoRepeats}
	s.get(0)
	return s
}

func (s *laneSet) first() *Lane { return s.byNumber[0] }

func (s *laneSet) get(number uint8) *Lane {
	if s.byNumber[number] == nil {
		l := &Lane{number: number, out: stream.NewSender(0, s.peerWindow, s.noRepeats), in: stream.NewReceiver(0, s.window, s.maxMessage)}
		s.byNumber[number], s.used, s.mask = l, append(s.used, l), s.mask|1<<number
		slices.SortFunc(s.used, func(a, b *Lane) int { return cmp.Compare(a.number, b.number) })
	}
	return s.byNumber[number]
}

func (s *laneSet) find(match func(*Lane) bool) *Lane {
	for _, l := range s.used {
		if match(l) {
			return l
		}
	}
	return nil
}

// limitDue returns a lane whose limit the peer should be told, or nil.
func (s *laneSet) limitDue() *Lane { return s.find(func(l *Lane) bool { return l.in.LimitDue() }) }

// gaps returns a bit for each lane on which some bytes wait for earlier ones.
func (s *laneSet) gaps() (mask uint8) {
	for _, l := range s.used {
		if l.in.HasGap() {
			mask |= 1 << l.number
		}
	}
	return mask
}

// nextBacklog returns the lane whose turn it is, of those that have a backlog to send, or nil.
func (s *laneSet) nextBacklog() (next *Lane) {
	for _, l := range s.used {
		if !l.light() && l.out.Pending() && (next == nil || max(l.turn, s.turn) < max(next.turn, s.turn)) {
			next = l
		}
	}
	return next
}

// charge puts a lane's next turn off by the bytes that it has sent. They count double for each lane ahead of it,
// so it gets half the share of the lane before, and the bulk lane gets next to none. An idle lane saves up no turns.
func (s *laneSet) charge(l *Lane, bytes int) {
	const bulkShift = 12
	shift := l.number
	if l.number == BulkLane {
		shift = bulkShift
	}
	s.turn = max(s.turn, l.turn)
	l.turn = s.turn + uint64(bytes)<<shift
}

// suspendRepeats stops repeats on a congested link. Events keep theirs if the congestion is another lane's doing.
func (s *laneSet) suspendRepeats(now instant) {
	backlog := s.find(func(l *Lane) bool { return !l.out.Light() }) != nil
	for _, l := range s.used {
		if !backlog || !l.light() {
			l.out.SuspendRepeats(now)
		}
	}
}

// offsets returns one offset for each lane, and 0 for those not in use.
func (s *laneSet) offsets(of func(*Lane) uint64) (all Offsets) {
	for _, l := range s.used {
		all[l.number] = of(l)
	}
	return all
}
