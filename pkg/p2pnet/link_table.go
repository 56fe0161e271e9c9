package p2pnet

import (
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/paths"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// linkTable holds a peer's links, and knows which of them have something to send.
type linkTable struct {
	env     *env
	uplink  *conn.Uplink
	all     []*link
	byID    map[uint32]*link
	dirty   []*link
	meters  trafficMeters
	nextDue time.Time // no link has work before this, unless it is dirty

	undelivered bool // a goodbye was given up with data still ahead of it
}

var errIDTaken = errors.New("two connections drew the same id; try again")

// add makes a link from a finished handshake. terms holds the host's limits, and the other end's wishes.
func (t *linkTable) add(keys handshake.Keys, terms wire.Greeting, to endpoint.Route, toHost bool) (*link, error) {
	if t.byID[keys.LocalID] != nil {
		return nil, errIDTaken
	}
	e := t.env
	l := &link{
		env: e, table: t, id: keys.LocalID, toHost: toHost, features: terms.Features, heard: e.now, progressAt: e.now, due: e.now,
		addrRate: newLimiter(addrChangesPerSecond), statsRate: newLimiter(statsPerSecond), health: newLinkHealth(e), handshakeHash: keys.Hash,
	}
	if !toHost {
		l.events = newEventLimit(e.cfg.Limits.EventRate, e.cfg.Timeout)
	}
	l.paths = paths.New(e.now, to, e.random, func(r endpoint.Route, token paths.Token) {
		l.sendOutOfBand(r, wire.KindChallenge.With(token[:]...))
	})
	largest := max(terms.Message+wire.MaxHeader, wire.MaxControl)
	window := max(terms.PeerQueue, 2*conn.Cost(largest))
	cfg := conn.Config{
		LocalID: keys.LocalID, RemoteID: keys.RemoteID, SendKey: keys.Send, ReceiveKey: keys.Receive, RTT: keys.RTT,
		Window: window, PeerWindow: window, MaxMessage: largest, NoRepeats: e.cfg.NoRepeats || terms.NoRepeats,
		PeerFixedSize: !terms.Features.Has(wire.SmallPackets), Uplink: t.uplink,
	}
	if e.cfg.Trace != nil {
		cfg.Trace = l.tracePacket
	}
	l.conn = conn.New(cfg, e.now)
	t.all, t.byID[l.id] = append(t.all, l), l
	return l, nil
}

func (t *linkTable) remove(l *link) {
	if l.state == linkDead {
		return
	}
	t.undelivered = t.undelivered || l.state == linkClosing && (!l.conn.Delivered(l.goodbye.dataEnd) || l.absence.missedHandover(l))
	l.state = linkDead
	l.closeAccounts()
	delete(t.byID, l.id)
	delete(t.meters, l)
	t.all = slices.DeleteFunc(t.all, func(other *link) bool { return other == l })
}

// poll sends what is due on every link. The next poll comes no later than horizon.
func (t *linkTable) poll(horizon time.Time) {
	// The end of a burst is what overflows a queue, so each loss puts another link there.
	// A loss that all links share is then seen as such.
	first := t.uplink.Losses()
	for i := range t.dirty {
		l := t.dirty[(first+uint(i))%uint(len(t.dirty))]
		l.dirty = false
		t.transmit(l, horizon)
	}
	clear(t.dirty)
	t.dirty = t.dirty[:0]
	if !t.env.now.Before(t.nextDue) {
		t.transmitDue(horizon)
	}
	for id, ok := t.uplink.Next(t.env.now); ok; id, ok = t.uplink.Next(t.env.now) {
		if l := t.byID[id]; l != nil {
			t.transmit(l, horizon)
		}
	}
}

func (t *linkTable) transmitDue(horizon time.Time) {
	t.nextDue = horizon
	for _, l := range t.all {
		if t.env.now.Before(l.due) {
			t.nextDue = earlier(t.nextDue, l.due)
		} else {
			t.transmit(l, horizon)
		}
	}
}

func (t *linkTable) transmit(l *link, horizon time.Time) {
	l.due = horizon
	if l.sending() {
		l.transmit()
		t.nextDue = earlier(t.nextDue, l.due)
	}
}

// deadline is when poll next has work, unless a link is touched first.
func (t *linkTable) deadline() time.Time {
	if at, waiting := t.uplink.Deadline(); waiting {
		return earlier(at, t.nextDue)
	}
	return t.nextDue
}

// wake says that this process was suspended for gap. The silence was ours, so it is not held against the peers.
func (t *linkTable) wake(gap time.Duration) {
	for _, l := range t.all {
		l.conn.Paused(t.env.now)
		l.heard, l.progressAt = l.heard.Add(gap), l.progressAt.Add(gap)
		l.touch()
	}
}

// leftovers returns how many bytes are queued on links that have ended.
func (t *linkTable) leftovers() (bytes int) {
	for _, l := range t.all {
		if !l.open() {
			bytes += l.queued()
		}
	}
	return bytes
}
