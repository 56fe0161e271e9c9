package p2pnet

import (
	"errors"
	"fmt"
	"hash/crc32"

	"golang.org/x/time/rate"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/patch"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// maxHashesQueued bounds what a host can make a client queue by asking what it has.
const maxHashesQueued = 1 << 20

var errUnaskedSnapshot = errors.New("a snapshot that was not asked for")

// snapshotReceiver takes the states that one connection brings: this peer's snapshot, and an heir's mirrors and handover.
type snapshotReceiver struct {
	env  *env
	mail *mailbox

	served     bool // it has had its one snapshot
	got, total int  // of that
	incoming   [LaneBulk + 1]*incomingSnapshot
	compared   [FromMirror + 1]*comparedBase // by purpose, from the host's first question until its header
	mirror     []byte                        // the last one, which is the base of the next
	rebuilds   *rate.Limiter                 // in bytes, since a few bytes can stand for a whole state

	inherited     *Snapshot // a mirror or a handover, for if this peer takes over
	inheritedFrom Source
}

func newSnapshotReceiver(e *env, mail *mailbox) *snapshotReceiver {
	return &snapshotReceiver{env: e, mail: mail, rebuilds: rate.NewLimiter(mostSnapshot, mostSnapshot)}
}

type incomingSnapshot struct {
	wire.SnapshotHeader
	left    int            // blocks, or bytes if it has no blocks
	builder *patch.Builder // nil if it is too large to keep
}

// comparedBase is what this peer has of a state that the host is about to send.
type comparedBase struct {
	wire.Comparison
	link *link
	lane Lane
	// Update sets these.
	data    []byte
	summary *patch.Summary
}

// expects reports whether the host may send a state for that purpose on that lane.
func (r *snapshotReceiver) expects(purpose Source, lane Lane) bool {
	return purpose == FromMirror || lane == 0 && (purpose == FromHandover || purpose == FromHost && !r.served)
}

// onCompare leaves the host's first question to Update, which by then has handled all that came before it.
func (r *snapshotReceiver) onCompare(l *link, body []byte, lane Lane) error {
	about, question, err := wire.ParseComparison(body)
	switch {
	case err != nil:
		return err
	case !r.expects(Source(about.For), lane):
		return errUnaskedSnapshot
	case len(question) == 0:
		base := &comparedBase{Comparison: about, link: l, lane: lane}
		r.compared[about.For] = base
		r.mail.notify(&notice{kind: noticeCompare, base: base})
		return nil
	}
	base := r.compared[about.For]
	if base == nil || base.summary == nil || base.Comparison != about {
		return wire.ErrMalformed
	}
	parts, err := base.summary.Answer(question)
	base.answer(parts)
	return err
}

// awaits reports whether the host still waits to hear about base.
func (r *snapshotReceiver) awaits(base *comparedBase) bool { return r.compared[base.For] == base }

func (b *comparedBase) answer(parts [][]byte) {
	n := b.link.lane(b.lane)
	if !b.link.open() || n.flow.Charged() > maxHashesQueued {
		return
	}
	for _, part := range parts {
		n.charge(nil, b.link.sendOn(n, b.Head(wire.KindHashes), part))
	}
}

func (r *snapshotReceiver) onHeader(h *wire.SnapshotHeader, lane Lane) error {
	purpose := Source(h.For)
	switch {
	case r.incoming[lane] != nil || h.Size < 1 || h.Size > mostSnapshot || h.Blocks < 0 || h.Blocks > h.Size || lane != 0 && lane != LaneBulk:
		return wire.ErrMalformed
	case !r.expects(purpose, lane):
		return errUnaskedSnapshot
	case purpose == FromHost:
		r.served, r.got, r.total = true, 0, h.Size
	}
	in := &incomingSnapshot{SnapshotHeader: *h, left: h.Size}
	if h.Blocks > 0 {
		in.left = h.Blocks
	}
	base := r.takeBase(purpose)
	if h.Size <= r.env.cfg.Limits.Snapshot {
		in.builder = patch.NewBuilder(base, h.Size)
		if h.Blocks > 0 && purpose != FromHost && !r.rebuilds.AllowN(r.env.now, h.Size) {
			return errors.New("too many mirrors")
		}
	}
	r.incoming[lane] = in
	return nil
}

func (r *snapshotReceiver) takeBase(purpose Source) []byte {
	compared := r.compared[purpose]
	r.compared[purpose] = nil
	switch {
	case compared != nil:
		return compared.data
	case purpose == FromMirror:
		return r.mirror
	}
	return nil
}

func (r *snapshotReceiver) onData(chunk []byte, lane Lane) error {
	in := r.incoming[lane]
	if in == nil {
		return wire.ErrMalformed
	}
	if err := in.add(chunk); err != nil {
		return err
	}
	if Source(in.For) == FromHost {
		r.got = in.progress()
	}
	if in.left > 0 {
		return nil
	}
	r.incoming[lane] = nil
	return r.complete(in)
}

func (in *incomingSnapshot) add(chunk []byte) error {
	if in.Blocks > 0 {
		in.left--
	} else {
		in.left -= len(chunk)
	}
	switch {
	case in.left < 0:
		return wire.ErrMalformed
	case in.builder == nil:
		return nil
	case in.Blocks > 0:
		return in.builder.Add(chunk)
	}
	return in.builder.Append(chunk)
}

// progress returns how many of the state's bytes have been dealt with.
func (in *incomingSnapshot) progress() int {
	switch {
	case in.builder != nil:
		return len(in.builder.Bytes())
	case in.Blocks > 0:
		return in.Size - in.Size/in.Blocks*in.left
	}
	return in.Size - in.left
}

func (r *snapshotReceiver) complete(in *incomingSnapshot) error {
	purpose := Source(in.For)
	if in.builder == nil {
		if purpose == FromHost {
			err := fmt.Errorf("%w: the snapshot has %d bytes, and this peer's limit is %d", ErrTooLarge, in.Size, r.env.cfg.Limits.Snapshot)
			r.mail.notify(&notice{kind: noticeSynced, err: err})
		}
		return nil
	}
	data := in.builder.Bytes()
	if len(data) != in.Size || in.Blocks > 0 && crc32.ChecksumIEEE(data) != in.Checksum {
		return fmt.Errorf("%w: it does not match its checksum", ErrBadSnapshot)
	}
	snapshot, err := parseSections(data)
	if err == nil {
		err = snapshot.joinColumns(in.Columns)
	}
	if err != nil {
		return err
	}
	if purpose == FromMirror {
		r.mirror = data
	}
	switch {
	case purpose == FromHost:
		r.mail.notify(&notice{kind: noticeSynced, snapshot: snapshot})
	case purpose == FromHandover || r.inheritedFrom != FromHandover: // on its own lane, a mirror can arrive after the newer handover
		r.inherited, r.inheritedFrom = snapshot, purpose
	}
	return nil
}
