package transfer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// An outgoing transfer follows the receiver's statuses, and tells its pump how far to go.
type outgoing struct {
	*Transfer
	alive   context.Context
	session *p2pnet.Session
	id      uint64
	source  *source

	offered  bool
	reminder reminder
	pump     *pump // nil until the receiver is ready
	round    uint32
	limit    int64
	window   window
}

func newOutgoing(alive context.Context, s *p2pnet.Session, to p2pnet.PeerID, name string, from *source) *outgoing {
	o := &outgoing{Transfer: &Transfer{peer: to, name: name, size: -1}, alive: alive, session: s, id: draw(), source: from}
	o.cancel = func() { o.abort(ErrCancelled) }
	return o
}

func (o *outgoing) key() key { return key{o.peer, o.id} }

// prepare reports whether the content has been read, so that it can be offered.
func (o *outgoing) prepare() bool {
	if !closed(o.source.ready) || o.alive.Err() != nil {
		return false
	}
	if o.source.err != nil {
		o.abort(o.source.err)
		return false
	}
	o.size, o.sum = o.source.size, o.source.sum
	return true
}

// remindNow is for when messages may have been lost. The path may be another one too, so the window starts anew.
func (o *outgoing) remindNow() { o.reminder, o.window = reminder{}, window{} }

func (o *outgoing) update(now time.Time) {
	remind := o.reminder.take(now)
	if remind {
		o.offer()
	}
	if o.pump == nil || o.done {
		return
	}
	// The end of the session closes the content, which is no failure of the reader's.
	if err := o.pump.allow(o.window.advance(now, o.bytes, o.limit), remind); err != nil && o.alive.Err() == nil {
		o.abort(err)
	}
}

// offer may be repeated: a receiver that knows the transfer only repeats its status.
func (o *outgoing) offer() {
	answered := func(_ struct{}, err error) {
		_, rejected := errors.AsType[*p2pnet.RemoteError](err)
		switch {
		case errors.Is(err, p2pnet.ErrNoHandler):
			o.finish(ErrUnsupported)
		case rejected, errors.Is(err, p2pnet.ErrTooLarge):
			o.finish(err)
		}
	}
	// Any other error passes or ends the transfer in another way, and until then the reminder tries again.
	err := offerCall.Go(o.session, o.peer, offer{o.id, o.name, o.size, o.sum[:]}, 2*lastReminder, answered)
	answered(struct{}{}, err)
}

func (o *outgoing) onStatus(now time.Time, st status) {
	if o.done || !o.offered {
		return
	}
	if st.Skipped < 0 || st.Skipped > st.Received || st.Received > o.size || st.Limit < 0 {
		o.abort(fmt.Errorf("the receiver claims to have %d of %d bytes", st.Received, o.size))
		return
	}
	o.reminder.heard(now)
	switch {
	case st.Outcome == succeeded:
		o.skipped = st.Skipped
		o.finish(nil)
	case st.Outcome != running:
		o.finish(st.Outcome.explain("receiver", st.Reason))
	case st.Round != 0:
		o.follow(st)
	}
}

func (o *outgoing) follow(st status) {
	if o.pump == nil {
		o.pump = startPump(o.alive, o.session, o.key(), o.source)
	}
	if st.Round != o.round || st.Received != o.bytes {
		o.advance(st.Received, st.Skipped)
	}
	if st.Round != o.round {
		o.round, o.window = st.Round, window{}
		o.pump.rewind(st.Round, st.Received)
	}
	o.limit = min(st.Limit, o.size)
}

// abort ends the transfer from this side.
func (o *outgoing) abort(err error) {
	o.finish(err)
	if o.offered {
		how, reason := describe(err)
		_ = stopEvent.RaiseToPeer(o.session, o.peer, stop{o.id, how, reason}) // If this fails, the receiver's reminder finds out.
	}
}

func (o *outgoing) release() {
	if o.pump != nil {
		o.pump.stop()
	}
	o.source.leave()
}
