package p2pnet

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// linger is how long a goodbye waits without progress, round trips aside.
	linger = 3 * time.Second
	// abruptLinger is how long a goodbye that skips the queue is repeated.
	abruptLinger = time.Second
	// lastCopies is how often a packet is sent when there will be no second chance.
	lastCopies = 4
)

// goodbye is how a link ends.
type goodbye struct {
	message   []byte        // bye, or one that names the next host
	dataEnd   conn.Offsets  // where the data before it ends
	linger    time.Duration // how long it waits without progress
	essential bool          // it is repeated even after the session has ended here
	endsAt    time.Time     // zero if it lasts for as long as it makes progress
}

func bye(why DisconnectError) []byte {
	return wire.Control(wire.KindBye, wire.Farewell{Reason: string(why.Reason), Message: why.Message})
}

func reasonOf(f *wire.Farewell) DisconnectError {
	why := DisconnectError{Reason(clip(f.Reason)), clip(f.Message)}
	if why.Reason == ReasonPanic { // only this peer's own library may say so
		why.Reason = ReasonEnded
	}
	return why
}

func (l *link) sayingGoodbye() bool { return l.state == linkClosing || l.state == linkRepeating }

// sayGoodbye waits for the queue to drain only where the peer can be expected to take it.
func (l *link) sayGoodbye(why DisconnectError) {
	cfg := &l.env.cfg
	switch why.Reason {
	case ReasonTooSlow:
		lasting := abruptLinger
		if l.member != nil && l.member.Away && l.queued() <= 2*cfg.Limits.PeerQueue {
			lasting = max(lasting, cfg.Timeout-l.silence()) // so that it learns why, should it come back in time
		}
		l.cut(bye(why), lasting)
	case ReasonTimeout, ReasonReplaced, ReasonProtocol:
		l.cut(bye(why), abruptLinger)
	case ReasonKicked: // it does not get to keep its queue in our memory by reading slowly
		l.close(bye(why))
		l.goodbye.endsAt = l.env.now.Add(cfg.Timeout)
	default:
		l.close(bye(why))
	}
}

// close sends last after everything that is queued.
func (l *link) close(last []byte) {
	l.flushPacked()
	l.state, l.progressAt = linkClosing, l.env.now
	l.goodbye = goodbye{message: last, dataEnd: l.conn.Ends(), linger: linger}
	l.closeAccounts()
	l.sendAfterAll(last)
}

// cut abandons what is queued, and repeats last for a while.
func (l *link) cut(last []byte, lasting time.Duration) {
	l.state, l.goodbye = linkRepeating, goodbye{message: last, endsAt: l.env.now.Add(lasting)}
	l.closeAccounts()
	l.sendOutOfBand(l.paths.Current.Route, last)
}

// depose tells a host, for a while, that this peer follows the host of another epoch.
func (l *link) depose(by wire.Epoch, lasting time.Duration) {
	l.cut(wire.Control(wire.KindDeposed, wire.HostChange{Epoch: by}), lasting)
}

func (l *link) deposing() bool {
	return l.state == linkRepeating && wire.Kind(l.goodbye.message[0]) == wire.KindDeposed
}

// drain answers the peer's goodbye.
func (l *link) drain() {
	l.sendLast(l.byeSeen())
	if l.sayingGoodbye() {
		l.table.remove(l)
		return
	}
	l.state, l.goodbye = linkDraining, goodbye{endsAt: l.env.now.Add(linger + l.slack())}
	l.closeAccounts()
}

// abandon gives up a goodbye, after one last try.
func (l *link) abandon() {
	l.sendLast(l.goodbye.message)
	l.table.remove(l)
}

func (l *link) sendLast(msg []byte) {
	for range lastCopies {
		l.sendOutOfBand(l.paths.Current.Route, msg)
	}
}

func (l *link) tickGoodbye() {
	g := &l.goodbye
	expired := !g.endsAt.IsZero() && l.env.now.After(g.endsAt)
	switch {
	case l.state == linkClosing:
		if expired || l.stalled(g.linger) || l.silence() > g.linger+l.slack() {
			l.abandon()
		}
	case expired:
		l.table.remove(l)
	case l.state == linkRepeating:
		l.sendOutOfBand(l.paths.Current.Route, g.message)
	}
}
