package conn

import "github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"

const (
	// Lanes is how many reliable streams a link has in each direction.
	Lanes = 8
	// BulkLane is the lane that gets what the others leave.
	BulkLane = Lanes - 1
)

// A Lane is a stream of reliable messages in each direction. Loss or a backlog on one lane holds up no other.
type Lane struct {
	number uint8
	out    stream.Sender
	in     stream.Receiver
	turn   uint64 // when it is next, among lanes with a backlog; see laneSet.charge
}

// Cost returns how much of the window a reliable message of that size takes.
func Cost(size int) int { return stream.Cost(size) }

// Send queues head and body as one message. It copies them, and never refuses: the caller bounds Queued.
func (l *Lane) Send(head, body []byte) { l.out.Write(head, body) }

// SendShared is Send for a body that the caller never changes, so that connections that are behind can share it.
func (l *Lane) SendShared(head, body []byte) { l.out.WriteShared(head, body) }

// Next returns the next whole message, which is valid until the next call on the connection, and how
// often its bytes were resent after a loss. Call it until ok is false, which also frees the buffers.
func (l *Lane) Next() (msg []byte, resends int, ok bool) { return l.in.Next() }

// Release opens the peer's window by the Cost of messages that were consumed.
func (l *Lane) Release(cost int) { l.in.Release(cost) }

// Written returns the Cost of all messages queued so far.
func (l *Lane) Written() uint64 { return l.out.Written() }

// Acked returns how much of Written the peer has acknowledged without a gap.
func (l *Lane) Acked() uint64 { return l.out.Acked() }

// Queued returns how much of Written the peer has yet to acknowledge.
func (l *Lane) Queued() int { return int(l.Written() - l.Acked()) }

// Unsent returns how much of Written has never been sent.
func (l *Lane) Unsent() int { return int(l.Written() - l.out.Sent()) }

// Taken returns the Cost of all messages that Next has returned.
func (l *Lane) Taken() uint64 { return l.in.Taken() }

// light reports whether the lane carries a game's events, which are few and urgent, rather than a backlog.
func (l *Lane) light() bool { return l.number != BulkLane && l.out.Light() }

// Lane returns the lane with that number, which is below Lanes.
func (c *Conn) Lane(number uint8) *Lane { return c.lanes.get(number) }

// LanesInUse returns a bit for each lane that either end has used.
func (c *Conn) LanesInUse() uint8 { return c.lanes.mask }

// Offsets is a place in each lane's stream.
type Offsets [Lanes]uint64

// Ends returns Written for each lane.
func (c *Conn) Ends() Offsets { return c.lanes.offsets((*Lane).Written) }

// Delivered reports whether every lane is acknowledged that far.
func (c *Conn) Delivered(ends Offsets) bool {
	for _, l := range c.lanes.used {
		if l.Acked() < ends[l.number] {
			return false
		}
	}
	return true
}

// Totals are sums over all lanes, in bytes.
type Totals struct {
	Written, Acked uint64
	Received       uint64 // without a gap
	Shared         int    // queued, and still in the memory that SendShared was given
}

// Queued returns how much of Written the peer has yet to acknowledge.
func (t Totals) Queued() int { return int(t.Written - t.Acked) }

// Totals adds up the lanes.
func (c *Conn) Totals() (t Totals) {
	for _, l := range c.lanes.used {
		t.Written += l.Written()
		t.Acked += l.Acked()
		t.Received += l.in.Arrived()
		t.Shared += l.out.Shared()
	}
	return t
}

// WindowFull reports whether the peer must wait for a Release before it can send more on some lane.
func (c *Conn) WindowFull() bool {
	return c.lanes.find(func(l *Lane) bool { return l.in.Arrived() >= l.in.Limit() }) != nil
}
