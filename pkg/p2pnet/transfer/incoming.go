package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// An incoming transfer passes chunks to its writer, and keeps the sender told of how far it may go.
type incoming struct {
	*Transfer
	alive   context.Context
	session *p2pnet.Session
	id      uint64
	offerer *offerer

	writer   *writer // nil until the game has accepted
	retried  bool
	aborted  bool
	round    uint32 // 0 until the writer is ready
	written  int64
	limit    int64
	told     status
	reminder reminder
}

func newIncoming(alive context.Context, s *p2pnet.Session, from p2pnet.PeerID, o offer, peer *offerer) *incoming {
	t := &Transfer{peer: from, incoming: true, name: o.Name, size: o.Size, sum: [sha256.Size]byte(o.Sum)}
	in := &incoming{Transfer: t, alive: alive, session: s, id: o.ID, offerer: peer}
	in.cancel = func() { in.abort(ErrCancelled) }
	return in
}

func (in *incoming) key() key { return key{in.peer, in.id} }

func (in *incoming) undecided() bool { return !in.done && in.writer == nil }

func (in *incoming) accept(to destination) {
	in.writer = startWriter(in.alive, to, in.size, in.sum)
	in.round, in.written, in.limit = 0, 0, 0
}

// abort ends the transfer, once the writer has let go of the game's io.Writer or the file.
func (in *incoming) abort(why error) {
	in.aborted = true
	if in.writer == nil {
		in.finish(why)
	} else {
		in.writer.stop(why)
	}
}

// credit returns the bytes that are in memory here, or that the sender may still send.
func (in *incoming) credit() int64 { return max(0, in.limit-in.written) }

func (in *incoming) onChunk(header chunkHeader, data []byte) {
	if in.aborted || in.round == 0 || header.round != in.round {
		return
	}
	in.reminder.heard(time.Now())
	switch {
	case header.offset != in.bytes: // A host has crashed with the chunks in between.
		in.round = max(in.round+1, 1)
	case int64(len(data)) > in.limit-in.bytes:
		in.abort(errors.New("the sender sent more than it was allowed to"))
	case len(data) > 0:
		in.writer.add(data)
		in.advance(in.bytes+int64(len(data)), in.skipped)
	}
}

// update takes the most credit that this transfer may have.
func (in *incoming) update(now time.Time, share, chunk int64) {
	if in.writer != nil && !in.done {
		in.followWriter()
	}
	if in.done || in.aborted {
		return
	}
	if in.round != 0 && share >= chunk {
		in.limit = max(in.limit, in.written+min(share, in.size-in.written))
	}
	// A higher limit alone is worth a message only when the sender is about to run out.
	runsOut := in.told.Limit-in.bytes < max(share/2, chunk)
	news := in.round != in.told.Round || in.bytes != in.told.Received || in.limit != in.told.Limit && runsOut
	if st := in.status(); (in.reminder.take(now) || news) && statusEvent.RaiseToPeer(in.session, in.peer, st) == nil {
		in.told = st
	}
}

func (in *incoming) followWriter() {
	w := in.writer.state()
	switch {
	case w.ended && errors.Is(w.err, ErrDamaged) && w.skipped > 0 && !in.retried && !in.aborted:
		// The part from an earlier transfer may be to blame, as after a power cut. It is gone now.
		in.retried = true
		in.accept(in.writer.to)
	case w.ended:
		in.skipped, in.path = w.skipped, w.path
		in.finish(w.err)
	case w.ready && in.round == 0:
		in.round = max(uint32(draw()), 1)
		in.written, in.limit = w.skipped, w.skipped
		in.advance(w.skipped, w.skipped)
	case w.ready:
		in.written = w.written
	}
}

func (in *incoming) status() status {
	st := status{ID: in.id, Round: in.round, Received: in.bytes, Limit: in.limit, Skipped: in.skipped}
	if in.done {
		st.Outcome, st.Reason = describe(in.err)
		st.Skipped = min(st.Skipped, st.Received)
	}
	return st
}
