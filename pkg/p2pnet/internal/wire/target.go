package wire

import (
	"encoding/binary"
	"math"
	"slices"
)

// ID is the type of a peer's id. It is a parameter, so that the public API can define that type.
type ID interface{ ~uint32 }

// TargetKind is a way to choose an event's recipients.
type TargetKind uint8

// The kinds of target.
const (
	ToHost TargetKind = iota
	ToOthers
	ToAll
	ToOne
	ToMany
)

// MaxRecipients bounds a list of recipients: the most players, and as many tools.
const MaxRecipients = 2 * MaxPlayers

// Target is who gets an event.
type Target[P ID] struct {
	Kind TargetKind
	One  P
	Many []P
}

// Includes reports whether id is a recipient of what sender raised.
func (t *Target[P]) Includes(id, sender, host P) bool {
	switch t.Kind {
	case ToHost:
		return id == host
	case ToOthers:
		return id != sender
	case ToOne:
		return id == t.One
	case ToMany:
		return slices.Contains(t.Many, id)
	default:
		return true
	}
}

// Single reports whether the target can only ever be one peer.
func (t *Target[P]) Single() bool { return t.Kind == ToHost || t.Kind == ToOne }

func (t *Target[P]) appendRoute(b []byte) ([]byte, byte) {
	switch t.Kind {
	case ToHost:
		return b, routeToHost
	case ToOne:
		return binary.AppendUvarint(append(b, 1), uint64(t.One)), routeToList
	case ToMany:
		b = binary.AppendUvarint(b, uint64(len(t.Many)))
		for _, id := range t.Many {
			b = binary.AppendUvarint(b, uint64(id))
		}
		return b, routeToList
	default:
		return b, routeToOthers
	}
}

func readTarget[P ID](r *Reader, route byte, ids []P) Target[P] {
	switch route {
	case routeToHost:
		return Target[P]{Kind: ToHost}
	case routeToOthers:
		return Target[P]{Kind: ToOthers}
	}
	count := r.Uvarint(MaxRecipients)
	if count == 1 {
		return Target[P]{Kind: ToOne, One: P(r.Uvarint(math.MaxUint32))}
	}
	for range count {
		ids = append(ids, P(r.Uvarint(math.MaxUint32)))
	}
	return Target[P]{Kind: ToMany, Many: ids}
}
