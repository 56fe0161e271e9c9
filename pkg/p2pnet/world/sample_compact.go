package world

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// This file joins the compact encoding of motion to the session. Its messages need no order: a late one
// still brings baselines, and the replica drops the samples that are stale.
var (
	deltaEvent   = p2pnet.NewEvent[[]byte]("p2pnet.world.delta", p2pnet.Unreliable, p2pnet.LowPriority)
	receiptEvent = p2pnet.NewEvent[[]byte](wire.ReceiptEvent, p2pnet.Unreliable)
)

const (
	// A receipt for fewer samples than this costs more than fresher baselines save, so it waits for receiptDelay.
	receiptSamples = 16
	receiptDelay   = 100 * time.Millisecond

	// How many objects' baselines are kept for one sender.
	maxFromClient = 2048
	maxFromHost   = 1 << 16
)

// compactWriter is the sampleWriter for a peer that reads the compact encodings.
type compactWriter struct{ *delta.Encoder }

func (w compactWriter) write(due *dueSamples, from, limit int) (data []byte, count int) {
	for _, waiter := range due.waiters[due.compact.Len():] {
		due.compact.Add(uint64(waiter.id), &waiter.object.trail)
	}
	return w.Write(&due.compact, from, limit)
}

func (compactWriter) event(int) p2pnet.Event[[]byte] { return deltaEvent }

// compactReader reads one peer's compact motion, and sends it receipts.
type compactReader struct {
	session  *p2pnet.Session
	from     p2pnet.PeerID // 0 for the host
	decoder  *delta.Decoder
	lastSent time.Duration
	receipt  []byte // scratch
}

func newCompactReader(s *p2pnet.Session, from p2pnet.PeerID, maxObjects int) *compactReader {
	return &compactReader{session: s, from: from, decoder: delta.NewDecoder(maxObjects)}
}

// read calls visit for each sample of a message, up to the first that is malformed.
func (r *compactReader) read(data []byte, now time.Duration, visit func(streamed)) error {
	err := r.decoder.Read(data, func(id uint64, s delta.Sample) { visit(streamedOf(id, s)) })
	if _, urgent := r.decoder.Unacknowledged(); urgent {
		r.sendReceipt(now)
	}
	return err
}

// update sends a receipt if one is due.
func (r *compactReader) update(now time.Duration) {
	samples, _ := r.decoder.Unacknowledged()
	if samples >= receiptSamples || samples > 0 && now-r.lastSent >= receiptDelay {
		r.sendReceipt(now)
	}
}

func (r *compactReader) sendReceipt(now time.Duration) {
	r.receipt, r.lastSent = r.decoder.AppendAck(r.receipt[:0]), now
	if err := raiseTo(r.session, receiptEvent, r.from, r.receipt); err != nil {
		r.session.Logger().Debug("world: a receipt for motion was not sent", "peer", r.from, "err", err)
	}
}
