package p2pnet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// The first byte of a message. Without flagEvent it is a controlKind instead.
const (
	flagEvent     = 0x80
	flagCall      = 0x40
	flagStream    = 0x20
	flagName      = 0x10
	flagSequenced = 0x08
	flagTyped     = 0x04
	routeMask     = 0x03
)

// The route bits say where a message goes on the way to the host, and where it came from on the way back.
const (
	routeToHost   = 0
	routeToOthers = 1
	routeToList   = 2

	routeFromHost   = 0
	routeFromPlayer = 1
	routeFromTool   = 2
)

const (
	maxRecipients = mostPlayers + mostTools
	// maxHeader bounds everything in a message but its payload.
	maxHeader = 1 + 4 + 2 + 5*maxRecipients + 1 + MaxName + 3 + binary.MaxVarintLen64
)

var errMalformed = errors.New("malformed message")

type callKind uint8

const (
	callRequest callKind = iota
	callReply
	callFailed
	callUnhandled
)

// callTag ties an answer to its request. Number 0 means that the message is a plain event.
type callTag struct {
	kind   callKind
	number uint64
}

func (t callTag) isRequest() bool { return t.number != 0 && t.kind == callRequest }
func (t callTag) isAnswer() bool  { return t.kind != callRequest }

// message is an event, a call or an answer, on its way in or out.
type message struct {
	name     string // may be empty on an unreliable message that overtook its name
	data     []byte
	to       Target
	change   *Change // nil unless it is one of this peer's changes
	call     callTag
	id       uint32
	from     PeerID
	stream   uint16
	channel  Channel
	typed    bool
	fromHost bool
	fromTool bool
}

func (m *message) clone() message {
	c := *m
	c.to.many = slices.Clone(m.to.many)
	if m.change == nil { // a change owns its payload, and never modifies it
		c.data = bytes.Clone(m.data)
	}
	return c
}

// appendHeader encodes all but the payload. toHost chooses the direction.
func (m *message) appendHeader(b []byte, toHost, named bool) []byte {
	at := len(b)
	b = binary.BigEndian.AppendUint32(append(b, flagEvent), m.id)
	var flags byte
	if toHost {
		b, flags = m.to.appendRoute(b)
	} else if !m.fromHost {
		if b, flags = binary.AppendUvarint(b, uint64(m.from)), routeFromPlayer; m.fromTool {
			flags = routeFromTool
		}
	}
	if m.typed {
		flags |= flagTyped
	}
	if m.channel == UnreliableSequenced {
		if flags |= flagSequenced; m.stream != 0 {
			b, flags = binary.AppendUvarint(b, uint64(m.stream)), flags|flagStream
		}
	}
	if m.call.number != 0 {
		b, flags = binary.AppendUvarint(b, m.call.number<<2|uint64(m.call.kind)), flags|flagCall
	}
	if named {
		b, flags = appendString(b, m.name), flags|flagName
	}
	b[at] |= flags
	return b
}

func (t *Target) appendRoute(b []byte) ([]byte, byte) {
	switch t.kind {
	case targetHost:
		return b, routeToHost
	case targetOne:
		return binary.AppendUvarint(append(b, 1), uint64(t.one)), routeToList
	case targetMany:
		b = binary.AppendUvarint(b, uint64(len(t.many)))
		for _, id := range t.many {
			b = binary.AppendUvarint(b, uint64(id))
		}
		return b, routeToList
	default:
		return b, routeToOthers
	}
}

// parse decodes an event's bytes into m, whose data then points into them. It reuses ids for a list of recipients.
func (m *message) parse(b []byte, toHost, reliable bool, ids []PeerID) error {
	r := reader{b: b}
	flags := r.byte()
	*m = message{id: r.uint32(), typed: flags&flagTyped != 0}
	switch route := flags & routeMask; {
	case route > routeToList:
		return errMalformed
	case toHost:
		m.to = r.target(route, ids)
	case route == routeFromHost:
		m.fromHost = true
	default:
		m.from, m.fromTool = r.peerID(), route == routeFromTool
	}
	switch {
	case reliable && flags&(flagSequenced|flagStream) != 0, !reliable && flags&flagCall != 0:
		return errMalformed
	case flags&flagSequenced != 0:
		m.channel = UnreliableSequenced
	case !reliable:
		m.channel = Unreliable
	}
	if flags&flagStream != 0 {
		m.stream = uint16(r.uvarint(math.MaxUint16))
	}
	if flags&flagCall != 0 {
		tag := r.uvarint(math.MaxUint64)
		if m.call = (callTag{callKind(tag & 3), tag >> 2}); m.call.number == 0 || toHost && !m.to.single() {
			return errMalformed
		}
	}
	if flags&flagName != 0 {
		if m.name = r.string(MaxName); checkName(m.name) != nil || hashName(m.name) != m.id {
			return errMalformed
		}
	}
	m.data = r.b
	return r.err()
}

func (r *reader) target(route byte, ids []PeerID) Target {
	switch route {
	case routeToHost:
		return ToHost
	case routeToOthers:
		return ToOthers
	}
	count := r.uvarint(maxRecipients)
	if count == 1 {
		return Target{kind: targetOne, one: r.peerID()}
	}
	for range count {
		ids = append(ids, r.peerID())
	}
	return Target{kind: targetMany, many: ids}
}

// clip bounds a text that travels, or that another peer chose.
func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxText)], "")
}

// displayName falls back on the id, for a large unreliable message that overtook its name.
func (m *message) displayName(r *registration) string {
	if name := cmp.Or(m.name, r.name); name != "" {
		return name
	}
	return fmt.Sprintf("#%08x", m.id)
}
