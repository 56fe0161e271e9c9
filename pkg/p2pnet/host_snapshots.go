package p2pnet

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// At most snapshotsInFlight are sent at once. One that fits a single chunk does not count.
const snapshotsInFlight = 2

// snapshotServer gives each connection one snapshot, a few at a time. Update saves the
// providers between begin and complete, so the snapshot is one point in the host's order of events.
type snapshotServer struct {
	env    *env
	roster *roster
	asked  bool // some member may be waiting; this spares each Update the search
}

func awaitsSnapshot(m *member) bool { return m.wantsSync && m.link != nil }

// want notes a request that came by l.
func (s *snapshotServer) want(m *member, l *link) {
	if m.link == l && !m.synced {
		m.wantsSync, s.asked = true, true
	}
}

// busy bounds the memory that snapshots take. Those that are being compared use little of the uplink, so only their size counts.
func (s *snapshotServer) busy() bool {
	inFlight, compared := 0, 0
	for _, m := range s.roster.members {
		if p := m.comparison(); p != nil {
			compared += len(p.state.data)
		} else if m.snapshotLeft() > 0 || m.awaitsProvider() {
			inFlight++
		}
	}
	return inFlight >= snapshotsInFlight || compared >= s.env.cfg.Limits.Snapshot
}

// queueing reports whether a member waits for another's snapshot to finish.
func (s *snapshotServer) queueing() bool {
	return s.asked && s.roster.find(awaitsSnapshot) != nil && s.busy()
}

// next returns a member whose snapshot can be served now, or nil.
func (s *snapshotServer) next() *member {
	if !s.asked {
		return nil
	}
	m := s.roster.find(awaitsSnapshot)
	s.asked = m != nil
	if m == nil || s.busy() {
		return nil
	}
	return m
}

// refuse fails only if the member keeps asking and takes no answers.
func (s *snapshotServer) refuse(m *member, refusal wire.SyncRefusal) error {
	m.wantsSync, m.synced = false, false
	if m.link == nil {
		return nil
	}
	return m.link.sendReply(wire.Control(wire.KindSyncRefused, refusal), nil)
}

// begin fixes the snapshot's point in the order: what is raised from here on is held, and follows it.
func (s *snapshotServer) begin(m *member) *parcel {
	m.wantsSync, m.synced, m.holding = false, true, true
	return newParcel(m.link, FromHost, m.holdsState)
}

// postpone notes that p will be completed in a later Update.
func (s *snapshotServer) postpone(m *member, p *parcel) { m.postponed = p }

// complete sends what the providers saved, unless the member has reconnected since begin returned p.
// If size is over the limit, p has not been prepared.
func (s *snapshotServer) complete(m *member, p *parcel, size int) error {
	if m.postponed == p {
		m.postponed = nil
	}
	if m.link != p.link || !p.link.open() || p.abandoned {
		return nil
	}
	if limit := s.env.cfg.Limits.Snapshot; size > limit {
		defer m.sendHeld()
		return s.refuse(m, wire.SyncRefusal{TooLarge: true, Message: fmt.Sprintf("the snapshot has %d bytes, and the host's limit is %d", size, limit)})
	}
	p.send()
	return nil
}

// endComparisons is member.endComparison for all.
func (r *roster) endComparisons() {
	for _, m := range r.members {
		m.endComparison()
	}
}
