package wire

import (
	"encoding/binary"
	"math"
)

// The first byte of a message. Without flagEvent it is a Kind instead.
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

// MaxHeader bounds everything in an event but its payload.
const MaxHeader = 1 + 4 + 2 + 5*MaxRecipients + 1 + MaxName + 3 + binary.MaxVarintLen64

// IsEvent tells an event from a control message.
func IsEvent(msg []byte) bool { return msg[0]&flagEvent != 0 }

// Channel is how an event travels.
type Channel uint8

// The channels.
const (
	Reliable Channel = iota
	Unreliable
	Sequenced
)

// CallKind is an event's part in a call.
type CallKind uint8

// The parts of a call.
const (
	CallRequest CallKind = iota
	CallReply
	CallFailed
	CallUnhandled
)

// CallTag ties an answer to its request. Number 0 means that the event is no part of a call.
type CallTag struct {
	Kind   CallKind
	Number uint64
}

// IsRequest reports whether the event asks for an answer.
func (t CallTag) IsRequest() bool { return t.Number != 0 && t.Kind == CallRequest }

// IsAnswer reports whether the event is a reply or a refusal.
func (t CallTag) IsAnswer() bool { return t.Kind != CallRequest }

// Event is an event, a call or an answer, on its way in or out.
type Event[P ID] struct {
	Name     string // may be empty on an unreliable event that overtook its name
	Data     []byte
	To       Target[P]
	Call     CallTag
	ID       uint32
	From     P
	Stream   uint16
	Channel  Channel
	Typed    bool
	FromHost bool
	FromTool bool
}

// Reliable reports whether the event is on the reliable channel.
func (e *Event[P]) Reliable() bool { return e.Channel == Reliable }

// AppendHeader encodes all but the payload. toHost chooses the direction.
func (e *Event[P]) AppendHeader(b []byte, toHost, named bool) []byte {
	at := len(b)
	b = binary.BigEndian.AppendUint32(append(b, flagEvent), e.ID)
	var flags byte
	switch {
	case toHost:
		b, flags = e.To.appendRoute(b)
	case e.FromHost:
	case e.FromTool:
		b, flags = binary.AppendUvarint(b, uint64(e.From)), routeFromTool
	default:
		b, flags = binary.AppendUvarint(b, uint64(e.From)), routeFromPlayer
	}
	if e.Typed {
		flags |= flagTyped
	}
	if e.Channel == Sequenced {
		flags |= flagSequenced
		if e.Stream != 0 {
			b, flags = binary.AppendUvarint(b, uint64(e.Stream)), flags|flagStream
		}
	}
	if e.Call.Number != 0 {
		b, flags = binary.AppendUvarint(b, e.Call.Number<<2|uint64(e.Call.Kind)), flags|flagCall
	}
	if named {
		b, flags = AppendBytes(b, e.Name), flags|flagName
	}
	b[at] |= flags
	return b
}

// Parse decodes an event's bytes into e, whose Data then points into them. It reuses ids for a list of recipients.
func (e *Event[P]) Parse(b []byte, toHost, reliable bool, ids []P) error {
	r := Reader{Rest: b}
	flags := r.Byte()
	*e = Event[P]{ID: r.Uint32(), Typed: flags&flagTyped != 0}
	switch route := flags & routeMask; {
	case route > routeToList:
		return ErrMalformed
	case toHost:
		e.To = readTarget(&r, route, ids)
	case route == routeFromHost:
		e.FromHost = true
	default:
		e.From, e.FromTool = P(r.Uvarint(math.MaxUint32)), route == routeFromTool
	}
	switch {
	case reliable && flags&(flagSequenced|flagStream) != 0, !reliable && flags&flagCall != 0:
		return ErrMalformed
	case flags&flagSequenced != 0:
		e.Channel = Sequenced
	case !reliable:
		e.Channel = Unreliable
	}
	if flags&flagStream != 0 {
		e.Stream = uint16(r.Uvarint(math.MaxUint16))
	}
	if flags&flagCall != 0 {
		tag := r.Number()
		e.Call = CallTag{CallKind(tag & 3), tag >> 2}
		if e.Call.Number == 0 || toHost && !e.To.Single() {
			return ErrMalformed
		}
	}
	if flags&flagName != 0 {
		e.Name = string(r.Bytes(MaxName))
		if !ValidName(e.Name) || Hash(e.Name) != e.ID {
			return ErrMalformed
		}
	}
	e.Data = r.Rest
	return r.Err()
}
