package p2pnet

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	snapshotChunk = 32 << 10
	// At most snapshotsInFlight are sent at once. One that fits a single chunk does not count.
	snapshotsInFlight = 2
)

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

func (s *snapshotServer) busy() bool {
	return s.roster.count(func(m *member) bool { return m.snapshotLeft() > 0 }) >= snapshotsInFlight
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
func (s *snapshotServer) begin(m *member) *link {
	m.wantsSync, m.synced, m.holding = false, true, true
	return m.link
}

// complete sends what the providers saved, unless the member has reconnected since begin returned l.
func (s *snapshotServer) complete(m *member, l *link, data []byte) error {
	if m.link != l || !l.open() {
		return nil
	}
	defer m.sendHeld()
	if limit := s.env.cfg.Limits.Snapshot; len(data) > limit {
		return s.refuse(m, wire.SyncRefusal{TooLarge: true, Message: fmt.Sprintf("the snapshot has %d bytes, and the host's limit is %d", len(data), limit)})
	}
	m.sendSnapshot(FromHost, data)
	return nil
}

func (m *member) sendSnapshot(purpose Source, data []byte) {
	l, n := m.link, m.link.lane(0)
	l.sendControl(wire.Control(wire.KindSnapshot, wire.SnapshotHeader{For: uint8(purpose), Size: len(data)}))
	for chunk := range slices.Chunk(data, snapshotChunk) {
		n.charge(nil, l.sendOn(n, wire.KindSnapshotData.With(), chunk))
	}
	if len(data) > snapshotChunk {
		m.snapshotEnd = n.Written()
	}
}

// mirror keeps the heir supplied with a recent copy of the hidden state, in case the host crashes.
type mirror struct {
	env    *env
	roster *roster
	to     *link
	sentAt time.Time
	end    uint64 // of the last copy, in to's stream
}

// due returns the heir, if it has acknowledged its last copy and that is older than every.
func (r *mirror) due(every time.Duration) *member {
	heir := r.roster.heir(isReachable)
	if heir != nil && heir.link == r.to && (r.env.now.Sub(r.sentAt) < every || r.to.lane(0).Acked() < r.end) {
		return nil
	}
	return heir
}

func (r *mirror) send(heir *member, state []byte) {
	if heir.link == nil {
		return
	}
	if r.to != heir.link && r.to.open() { // the former heir's copy would only grow older, so an empty one replaces it
		r.to.member.sendSnapshot(FromMirror, new(Snapshot).appendSections(nil))
	}
	if len(state) <= r.env.cfg.Limits.Snapshot {
		heir.sendSnapshot(FromMirror, state)
	} else {
		r.env.log(slog.LevelWarn, "the state is too large to mirror", slog.Int("bytes", len(state)))
	}
	r.sentAt, r.to, r.end = r.env.now, heir.link, heir.link.lane(0).Written()
}
