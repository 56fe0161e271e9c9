package p2pnet

import (
	"iter"
	"math"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/flow"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// linkLane is one lane of a link, and what the session keeps for it.
type linkLane struct {
	*conn.Lane
	number Lane
	flow   *flow.Account
	// Each lane has its own names, since a message may overtake another lane's. Unreliable events use the first lane's.
	sentNames  wire.NameTable[sentName]
	heardNames wire.NameTable[string]

	// A fence is a control message that stops the receiver reading one lane until it has read others up to given
	// offsets. Fences keep the few orders that must hold between lanes, such as a player's last words before its departure.
	fenced  conn.Offsets // the highest that fences sent on this lane have named
	awaits  conn.Offsets // what the last fence received on this lane named
	atFence bool         // that fence has yet to be passed
}

// charge books the last cost bytes that were queued as sender's.
func (n *linkLane) charge(sender *flow.Account, cost int) { n.flow.Charge(sender, cost, n.Written()) }

// lane returns a lane of the link, or the first if the peer has no others.
func (l *link) lane(number Lane) *linkLane {
	if !l.features.Has(wire.Lanes) {
		number = 0
	}
	if l.lanes[number] == nil {
		n := &linkLane{Lane: l.conn.Lane(uint8(number)), number: number}
		n.flow = flow.NewAccount(func(bytes int) { l.openWindow(n, bytes) })
		l.lanes[number] = n
	}
	return l.lanes[number]
}

// usedLanes yields the lanes that either end has used.
func (l *link) usedLanes() iter.Seq[*linkLane] {
	return func(yield func(*linkLane) bool) {
		for number, mask := Lane(0), l.conn.LanesInUse(); mask != 0; number, mask = number+1, mask>>1 {
			if mask&1 != 0 && !yield(l.lane(number)) {
				return
			}
		}
	}
}

// ownQueue returns how much of a lane's queue this peer raised itself. Asking does not put the lane to use.
func (l *link) ownQueue(number Lane) int {
	if l.lanes[number] == nil && l.features.Has(wire.Lanes) {
		return 0
	}
	n := l.lane(number)
	return max(0, n.Queued()-n.flow.Charged())
}

// mostOwedTo returns the most of one of sender's windows that waits for this link to acknowledge it.
func (l *link) mostOwedTo(sender *link) (most int) {
	for from := range sender.usedLanes() {
		for to := range l.usedLanes() {
			most = max(most, to.flow.UnackedOf(from.flow))
		}
	}
	return most
}

// closeAccounts settles the debts of a link that will acknowledge no more.
func (l *link) closeAccounts() {
	for n := range l.usedLanes() {
		n.flow.Close()
	}
}

// fence makes what is sent on n from now on wait for the other lanes, up to the given offsets.
func (l *link) fence(n *linkLane, ends conn.Offsets) {
	var pairs []uint64
	for number, end := range ends {
		if Lane(number) != n.number && end > n.fenced[number] {
			n.fenced[number], pairs = end, append(pairs, uint64(number), end)
		}
	}
	if pairs != nil {
		l.sendOn(n, wire.AppendNumbers(nil, wire.KindFence, pairs...), nil)
	}
}

// sendAfterAll queues a control message that follows everything queued so far, on any lane.
func (l *link) sendAfterAll(msg []byte) {
	l.fence(l.lane(0), l.conn.Ends())
	l.sendControl(msg)
}

func (n *linkLane) onFence(body []byte) error {
	n.atFence = true
	r := wire.Reader{Rest: body}
	for len(r.Rest) > 0 && r.Err() == nil {
		number := r.Uvarint(uint64(LaneBulk))
		n.awaits[number] = r.Uvarint(math.MaxUint64)
	}
	return r.Err()
}

// blocked reports whether n has come to a fence that other lanes have yet to pass.
func (l *link) blocked(n *linkLane) bool {
	for number, end := range n.awaits {
		if end > 0 && l.conn.Lane(uint8(number)).Taken() < end {
			return true
		}
	}
	n.awaits, n.atFence = conn.Offsets{}, false
	return false
}

// laneOrder is what a host remembers of one link, to keep each player's messages between its arrival and its departure.
type laneOrder struct {
	welcomeEnd uint64
	players    map[PeerID]*playerOffsets
}

type playerOffsets struct {
	arrival uint64       // on the first lane, after the news of its arrival
	last    conn.Offsets // on the others, after its last message
}

func (o *laneOrder) of(id PeerID) *playerOffsets {
	if o.players == nil {
		o.players = map[PeerID]*playerOffsets{}
	}
	if o.players[id] == nil {
		o.players[id] = &playerOffsets{}
	}
	return o.players[id]
}

// sendWelcome queues a host's first message, which nothing may overtake.
func (l *link) sendWelcome(msg []byte) {
	l.sendControl(msg)
	l.order.welcomeEnd = l.lane(0).Written()
}

// sendArrival queues the news that a player has joined or restarted, after the messages of its former process and before the new one's.
func (l *link) sendArrival(id PeerID, msg []byte) {
	l.sendDeparture(id, msg)
	if l.features.Has(wire.Lanes) {
		l.order.of(id).arrival = l.lane(0).Written()
	}
}

// sendDeparture queues the news that a player has left, after its messages.
func (l *link) sendDeparture(id PeerID, msg []byte) {
	if known := l.order.players[id]; known != nil {
		l.fence(l.lane(0), known.last)
		delete(l.order.players, id)
	}
	l.sendControl(msg)
}

// keepOrder comes before the host sends m on a lane other than the first. It returns where to note the message's end, or nil.
func (l *link) keepOrder(n *linkLane, m *message) (last *uint64) {
	after := l.order.welcomeEnd
	if !m.FromHost && !m.FromTool {
		sender := l.order.of(m.From)
		after, last = max(after, sender.arrival), &sender.last[n.number]
	}
	l.fence(n, conn.Offsets{after})
	return last
}
