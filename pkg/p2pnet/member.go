package p2pnet

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// member is a peer as the core knows it, which may be ahead of what the game has been told.
type member struct {
	Peer
	hasIP      bool           // it can dial and be dialled by UDP
	at         endpoint.Place // where to reach it should it become host
	standing   election.Standing
	strandedAt PeerID // while it is stranded, the host whom it could still reach
	tool       bool
	recorded   bool          // it is a peer of the capture that this host plays
	features   wire.Features // as its host last said, so that an heir knows them before it connects
	gone       bool          // its departure waits behind its messages
	link       *link         // a client has one only to the host

	guest
}

// guest is what only the host keeps for a member. It starts afresh when this peer begins or stops hosting.
type guest struct {
	since    time.Time // when it was last known to be there, if it has no link
	private  bool
	payload  string // what it showed on joining
	reported wire.AddrList

	// Reliable messages are held while the member's snapshot is saved and compared, or until it has come over from the last host.
	holding   bool
	held      []message
	heldBytes int
	missed    []departure // senders of held messages who have left since

	wantsSync   bool
	holdsState  bool // it says that it may have some of the snapshot
	synced      bool
	postponed   *parcel // its snapshot, while that waits for a provider's SaveLater
	snapshotEnd uint64  // where a large snapshot ends in its link's stream

	paused    bool       // it has sent its last message before a handover
	deposedBy wire.Epoch // it says that it follows this other host
	mark      uint64     // see router.audience
}

type departure struct {
	Peer
	why DisconnectError
}

func memberOf(e wire.Entry) *member {
	return &member{Peer: Peer{PeerID(e.ID), e.Name, e.Key, e.Away, e.Dedicated}}
}

// adopt takes what host says of the member's part in a change of host.
func (m *member) adopt(e *wire.Entry, host PeerID) {
	m.at, m.features = endpoint.Place{Addrs: e.Addrs, Endpoints: e.Endpoints}, e.Features
	m.hasIP = (e.CanHost || e.PassedOver) && !e.NoIP
	switch {
	case e.Stranded:
		m.setStanding(election.Stranded, host)
	case e.Reserve:
		m.setStanding(election.Reserve, host)
	case e.PassedOver:
		m.setStanding(election.Unfit, host)
	default:
		m.setStanding(election.Heir, host)
	}
}

func (m *member) entry() wire.Entry {
	heir := m.standing == election.Heir
	return wire.Entry{
		ID: uint32(m.ID), Name: m.Name, Key: m.Key, Away: m.Away, Dedicated: m.Dedicated, Features: m.features,
		Addrs: m.at.Addrs, Endpoints: m.at.Endpoints, NoIP: m.canHost() && !m.hasIP,
		CanHost: m.canHost() && heir, PassedOver: m.canHost() && !heir,
		Reserve: m.standing == election.Reserve, Stranded: m.standing == election.Stranded,
	}
}

// canHost reports whether the member has a transport that leads to more than its present host.
func (m *member) canHost() bool { return m.hasIP || len(m.at.Endpoints) > 0 }

// canDial reports whether the member has a network in common with another, on which that one can be found.
func (m *member) canDial(other *member) bool {
	shared := func(theirs wire.Endpoint) bool {
		return theirs.Address != "" && slices.ContainsFunc(m.at.Endpoints, func(e wire.Endpoint) bool { return e.Network == theirs.Network })
	}
	return m.hasIP && other.hasIP || slices.ContainsFunc(other.at.Endpoints, shared)
}

func (m *member) setStanding(standing election.Standing, host PeerID) {
	m.standing = standing
	if standing == election.Stranded {
		m.strandedAt = cmp.Or(m.strandedAt, host)
	} else {
		m.strandedAt = 0
	}
}

func (d *departure) message() []byte {
	return wire.Control(wire.KindLeft, wire.Farewell{Reason: string(d.why.Reason), Message: d.why.Message, Peer: uint32(d.ID)})
}

// A dedicated host is listed in the roster, but takes no player's slot. A tool does neither.
func takesSlot(m *member) bool   { return !m.tool && !m.Dedicated }
func isTool(m *member) bool      { return m.tool }
func isListed(m *member) bool    { return !m.tool }
func hasVote(m *member) bool     { return !m.tool && m.standing != election.Stranded }
func isReachable(m *member) bool { return m.link != nil && !m.Away && !m.tool }

// lastHeard is when the host last knew the member to be there.
func (m *member) lastHeard() time.Time {
	if m.link != nil {
		return m.link.heard
	}
	return m.since
}

// fitness ranks heirs: one whom the others can dial is better, and then one whose game is running.
func (m *member) fitness() int {
	switch {
	case !m.at.Known():
		return 0
	case !m.synced:
		return 1
	}
	return 2
}

func (m *member) hold(msg *message) {
	m.held = append(m.held, msg.clone())
	m.heldBytes += len(msg.Data) + itemSize
	if m.link != nil && m.heldBytes > m.link.env.cfg.Limits.PeerQueue/4 { // held messages slow no sender down
		m.endComparison()
	}
}

func hasHeld(m *member) bool { return len(m.held) > 0 }

func (m *member) awaitsProvider() bool {
	return m.postponed != nil && m.postponed.link == m.link && m.link.open()
}

// comparison returns the member's snapshot while that waits for it to say what it has, and otherwise nil.
func (m *member) comparison() *parcel {
	if !m.link.open() {
		return nil
	}
	return m.link.comparing[FromHost]
}

// endComparison sends such a snapshot now, and what is held behind it. It comes before any news that must not overtake those.
// One that a provider has yet to finish cannot be sent, so the member is told to ask again.
func (m *member) endComparison() {
	if m.awaitsProvider() {
		m.postponed.abandoned = true
		m.postponed, m.synced = nil, false
		m.link.sendOn(m.link.lane(0), wire.Control(wire.KindSyncRefused, wire.SyncRefusal{Message: "a provider took too long to save"}), nil)
		m.sendHeld()
	}
	if p := m.comparison(); p != nil {
		p.finish()
	}
}

// sendHeld sends what was held.
func (m *member) sendHeld() {
	if m.link == nil {
		return
	}
	m.endComparison()
	for i := range m.held {
		m.link.send(&m.held[i], 0)
	}
	m.holding, m.held, m.heldBytes = false, nil, 0
}

// ownQueue is what this peer's own raises have waiting for the member on a lane.
func (m *member) ownQueue(lane Lane) int {
	if m.link == nil {
		return m.heldBytes
	}
	return m.heldBytes + m.link.ownQueue(lane)
}

// longestQueue is the largest ownQueue of any lane.
func (m *member) longestQueue() (most int) {
	for lane := range LaneBulk + 1 {
		most = max(most, m.ownQueue(lane))
	}
	return most
}

// snapshotLeft returns how much of a large snapshot the member has yet to acknowledge.
func (m *member) snapshotLeft() int {
	if m.link == nil {
		return 0
	}
	return int(m.snapshotEnd - min(m.snapshotEnd, m.link.lane(0).Acked()))
}
