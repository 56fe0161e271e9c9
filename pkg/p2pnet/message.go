package p2pnet

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// message is an event, a call or an answer, on its way in or out.
type message struct {
	wire.Event[PeerID]
	change *change // set if it was committed or staged
	lane   Lane
}

func (spec *eventSpec) message(to Target, data []byte, typed bool) (m message) {
	spec.fill(&m, &to, data, typed)
	return m
}

// fill is message in place. Copying a message that has just been built takes a tenth of the time of a Raise.
func (spec *eventSpec) fill(m *message, to *Target, data []byte, typed bool) {
	m.ID, m.Name, m.Channel, m.Stream, m.lane = spec.id, spec.name, wire.Channel(spec.channel), spec.stream, spec.lane
	m.To.Kind, m.To.One, m.To.Many = to.target.Kind, to.target.One, to.target.Many
	m.Data, m.Typed = data, typed
}

func (m *message) clone() message {
	c := *m
	c.Data, c.To.Many = bytes.Clone(m.Data), slices.Clone(m.To.Many)
	return c
}

func (m *message) permitted(rules Rule) bool { return rules&HostOnly == 0 || m.FromHost }

// displayName falls back on the id, for a large unreliable message that overtook its name.
func (m *message) displayName(r *registration) string {
	if name := cmp.Or(m.Name, r.name); name != "" {
		return name
	}
	return fmt.Sprintf("#%08x", m.ID)
}

func (l *Limits) checkSize(channel wire.Channel, size int) error {
	limit := l.Message
	if channel != wire.Reliable {
		limit = MaxUnreliable
	}
	if size > limit {
		return fmt.Errorf("%w: a payload of %d bytes is over the %v channel's limit of %d", ErrTooLarge, size, Channel(channel), limit)
	}
	return nil
}

// clip bounds a text that travels, or that another peer chose.
func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxText)], "")
}
