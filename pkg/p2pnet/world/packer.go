package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// outgoing is one of the host's messages, waiting in the session's queue. Neither it nor its list is modified there.
type outgoing struct {
	message *message
	to      []*addressee
}

// addressee is a viewer as the packer knows it. It starts afresh with each snapshot, since a client
// skips the messages before that, and the forms in them.
type addressee struct {
	peer    p2pnet.PeerID
	compact bool // it reads batches

	// Only the packer uses these.
	known delta.KnownForms
	view  int
}

// compactRevision is the first revision whose peers read batches.
const compactRevision = 2

func newAddressee(s *p2pnet.Session, peer p2pnet.PeerID) *addressee {
	return &addressee{peer: peer, compact: system.Revision(s, peer) >= compactRevision}
}

// packer encodes the host's messages: once for all the clients that get the same ones in a batch,
// and one by one for those of the first release. It runs under the session's lock.
type packer struct {
	host    p2pnet.PeerID
	encoder *delta.ChangeEncoder
	views   []view // the first is the empty one
	waiting []*addressee

	// Scratch.
	peers   []p2pnet.PeerID
	known   []*delta.KnownForms
	indexes []int
	batch   []byte
}

// view is a selection of the encoder's changes: those of another view, and then a range.
type view struct {
	parent     int
	start, end int
	child      int // the newest view that extends it
	members    []*addressee
}

func newPacker(host p2pnet.PeerID, limit int) *packer {
	return &packer{host: host, encoder: delta.NewChangeEncoder(limit), views: make([]view, 1)}
}

// pack sends the messages of one of the session's batches.
func (p *packer) pack(all []outgoing, send func(p2pnet.Target, []byte)) {
	var run []*addressee // who gets the changes from start up to end
	start, end := 0, 0
	flush := func() {
		p.extendViews(run, start, end)
		p.sendViews(send)
		start, end = 0, 0
	}
	var last []*addressee
	compact := 0 // how many of last read batches
	for _, out := range all {
		if !sameList(out.to, last) {
			last, compact = out.to, countCompact(out.to)
		}
		m, batched := out.message, compact > 0
		if batched && !(m.hasCompactForm() && p.encoder.Describe(func(f *delta.Fields) { m.fields(f, p.host) })) {
			batched = false
			flush()
		}
		if !batched || compact < len(out.to) {
			p.sendAlone(out, batched, send)
		}
		if !batched {
			continue
		}
		if p.encoder.Full() {
			flush()
		}
		if !sameList(out.to, run) {
			p.extendViews(run, start, end)
			run, start = out.to, end
		}
		end = p.encoder.Add() + 1
	}
	flush()
}

// sameList compares two lists by their memory, which the host's messages share while their addressees stay the same.
func sameList(a, b []*addressee) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func countCompact(to []*addressee) (n int) {
	for _, a := range to {
		if a.compact {
			n++
		}
	}
	return n
}

// sendAlone sends a message in the encoding that every release reads, to those who do not get it in a batch.
func (p *packer) sendAlone(out outgoing, batched bool, send func(p2pnet.Target, []byte)) {
	sendTo := func(m *message, compact, released bool) {
		p.peers = p.peers[:0]
		for _, a := range out.to {
			if a.compact && compact || !a.compact && released {
				p.peers = append(p.peers, a.peer)
			}
		}
		if len(p.peers) == 0 {
			return
		}
		if data := m.encode(); data != nil {
			send(p2pnet.To(p.peers...), data)
		}
	}
	sendTo(out.message, !batched, out.message.whole == nil)
	if out.message.whole != nil {
		replacement := *out.message
		replacement.Edits = []edit{{Data: replacement.whole}}
		sendTo(&replacement, false, true)
	}
}

// extendViews adds a range of changes to the view of each addressee. Those who shared a view go on sharing one.
func (p *packer) extendViews(to []*addressee, start, end int) {
	if start == end {
		return
	}
	firstNew := len(p.views)
	for _, a := range to {
		if !a.compact {
			continue
		}
		if a.view == 0 {
			p.waiting = append(p.waiting, a)
		}
		if p.views[a.view].child < firstNew {
			p.views[a.view].child = len(p.views)
			p.views = append(p.views, view{parent: a.view, start: start, end: end})
		}
		a.view = p.views[a.view].child
	}
}

// sendViews sends one batch for each view that somebody has, and starts afresh.
func (p *packer) sendViews(send func(p2pnet.Target, []byte)) {
	for _, a := range p.waiting {
		p.views[a.view].members = append(p.views[a.view].members, a)
	}
	for _, a := range p.waiting {
		if a.view != 0 {
			p.sendView(a.view, send)
		}
	}
	clear(p.views)
	clear(p.waiting)
	p.views, p.waiting = p.views[:1], p.waiting[:0]
	p.encoder.Reset()
}

func (p *packer) sendView(number int, send func(p2pnet.Target, []byte)) {
	p.peers, p.known, p.indexes = p.peers[:0], p.known[:0], p.indexes[:0]
	for _, a := range p.views[number].members {
		p.peers, p.known, a.view = append(p.peers, a.peer), append(p.known, &a.known), 0
	}
	for ; number != 0; number = p.views[number].parent {
		for i := p.views[number].end - 1; i >= p.views[number].start; i-- {
			p.indexes = append(p.indexes, i)
		}
	}
	slices.Reverse(p.indexes)
	p.batch = p.encoder.AppendBatch(p.batch[:0], p.indexes, p.known)
	send(p2pnet.To(p.peers...), p.batch)
}
