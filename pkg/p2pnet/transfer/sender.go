package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxOffered is how many transfers are offered to one peer at a time. Further ones wait their turn.
const maxOffered = 8

// The sender holds the transfers that leave this peer.
type sender struct {
	alive   context.Context
	session *p2pnet.Session
	list    []*outgoing // oldest first
	byKey   map[key]*outgoing
	offered map[p2pnet.PeerID]int
}

func newSender(alive context.Context, s *p2pnet.Session) *sender {
	return &sender{alive: alive, session: s, byKey: map[key]*outgoing{}, offered: map[p2pnet.PeerID]int{}}
}

func (d *sender) listen() error {
	s := d.session
	remind := func(p p2pnet.Peer) { d.each(p.ID, (*outgoing).remindNow) }
	s.OnBack(remind)
	s.OnRestart(remind)
	s.OnHostChange(func(p2pnet.PeerID) {
		for _, o := range d.list {
			o.remindNow()
		}
	})
	s.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) {
		d.each(p.ID, func(o *outgoing) { o.finish(departed(p.ID)) })
	})
	return statusEvent.On(s, func(from p2pnet.PeerID, st status) {
		if o := d.byKey[key{from, st.ID}]; o != nil {
			o.onStatus(time.Now(), st)
		} else if st.Outcome == running {
			_ = stopEvent.RaiseToPeer(s, from, stop{ID: st.ID, Outcome: forgotten}) // The receiver asks again if this fails.
		}
	})
}

func (d *sender) each(peer p2pnet.PeerID, f func(*outgoing)) {
	for _, o := range d.list {
		if o.peer == peer {
			f(o)
		}
	}
}

func (d *sender) send(name string, content io.Reader, to []p2pnet.PeerID) ([]*Transfer, error) {
	if err := d.check(name, content, to); err != nil {
		closeContent(content)
		return nil, err
	}
	from := newSource(d.alive, content, len(to))
	transfers := make([]*Transfer, len(to))
	for i, peer := range to {
		o := newOutgoing(d.alive, d.session, peer, name, from)
		d.list, d.byKey[o.key()], transfers[i] = append(d.list, o), o, o.Transfer
	}
	return transfers, nil
}

func (d *sender) check(name string, content io.Reader, to []p2pnet.PeerID) error {
	switch {
	case d.session.Err() != nil:
		return d.session.Err()
	case d.session.IsTool():
		return fmt.Errorf("%w: a tool cannot send transfers", p2pnet.ErrBadConfig)
	case content == nil:
		return fmt.Errorf("%w: the content is nil", p2pnet.ErrBadConfig)
	case len(to) == 0:
		return fmt.Errorf("%w: there is nobody to send to", p2pnet.ErrUnknownPeer)
	}
	for i, id := range to {
		switch _, found := d.session.Peer(id); {
		case !found:
			return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, id)
		case id == d.session.ID():
			return errors.New("a peer cannot send a transfer to itself")
		case slices.Contains(to[:i], id):
			return fmt.Errorf("peer %d is listed twice", id)
		}
	}
	return checkName(name)
}

func (d *sender) update(now time.Time) {
	for _, o := range d.list {
		if !o.done && !o.offered && o.prepare() && d.offered[o.peer] < maxOffered {
			o.offered = true
			d.offered[o.peer]++
		}
		if !o.done && o.offered {
			o.update(now)
		}
	}
	d.list = slices.DeleteFunc(d.list, func(o *outgoing) bool {
		if o.done {
			d.forget(o)
		}
		return o.done
	})
}

func (d *sender) forget(o *outgoing) {
	o.release()
	delete(d.byKey, o.key())
	if o.offered {
		d.offered[o.peer]--
	}
	if d.offered[o.peer] == 0 {
		delete(d.offered, o.peer)
	}
}
