package p2pnet

import (
	"errors"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// maxUnpacked is how many bytes of changes may wait for others to be packed with them.
const maxUnpacked = 32 << 10

func (s inside) SetPacker(e Event[[]byte], newPacker func() addon.Packer) {
	s.do(func(c *core) { c.env.packedEvent, c.env.newPacker = e.spec.id, newPacker })
}

// linkPacker is a link's Packer and, on a client, the changes that wait for it.
type linkPacker struct {
	packer   addon.Packer
	header   message
	payloads [][]byte
	bytes    int
}

// packs reports whether m is of the event that is packed on this link.
func (l *link) packs(m *message) bool {
	e := l.env
	if e.newPacker == nil || m.ID != e.packedEvent || m.To.Kind != wire.ToHost || m.lane != 0 || !m.Reliable() || !l.features.Has(wire.Compact) {
		return false
	}
	if l.packing.packer == nil {
		l.packing.packer = e.newPacker()
	}
	return true
}

// sendPacked keeps a change back until anything else is queued on the link, or packets are built.
func (l *link) sendPacked(m *message) {
	p := &l.packing
	p.header, p.payloads, p.bytes = *m, append(p.payloads, m.Data), p.bytes+len(m.Data)
	if p.bytes >= maxUnpacked {
		l.flushPacked()
	}
	l.touch()
}

func (l *link) flushPacked() {
	p := &l.packing
	if len(p.payloads) == 0 {
		return
	}
	m, payloads := p.header, p.payloads
	p.header, p.payloads, p.bytes = message{}, payloads[:0], 0
	m.change = nil // or the link would keep the packer's buffer instead of copying it
	p.packer.Pack(payloads, func(packed []byte) {
		m.Data = packed
		l.sendReliableEvent(l.lane(0), &m)
	})
	clear(payloads)
}

// takePacked queues each change in m for the game. The last one holds the message's share of the window.
func (c *core) takePacked(l *link, m message, size int) error {
	inbox, count := &c.mail.inbox, 0
	err := l.packing.packer.Unpack(m.Data, func(payload []byte) error {
		if count > 0 && !l.events.allow(c.env.now) { // the first was counted as the message
			return c.env.cfg.Limits.eventRateError()
		}
		m.Data = payload
		inbox.push(&m, l, 0)
		l.waiting++
		count++
		return nil
	})
	switch {
	case err != nil:
		return err
	case count == 0:
		return errors.New("a packed message is empty")
	}
	inbox.items[len(inbox.items)-1].cost = conn.Cost(size)
	return nil
}
