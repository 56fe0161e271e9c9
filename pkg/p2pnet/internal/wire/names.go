package wire

import (
	"hash/fnv"
	"unicode/utf8"
)

const (
	// MaxName is the most bytes in a name.
	MaxName = 128
	// MaxNames is how many names one end of a link remembers.
	MaxNames = 4096
)

// Hash returns the id that stands for a name.
func Hash(name string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(name))
	return h.Sum32()
}

// ValidLabel reports whether text can name a player or a game. It may be empty.
func ValidLabel(text string) bool { return len(text) <= MaxName && utf8.ValidString(text) }

// ValidName reports whether text can name an event or a provider.
func ValidName(text string) bool { return text != "" && ValidLabel(text) }

// NameTable maps event ids to what a link knows of their names. It
// caches its last answer, since events tend to come in runs of one name.
type NameTable[V any] struct {
	byID    map[uint32]V
	lastID  uint32
	last    V
	hasLast bool
}

// Get looks an id up.
func (t *NameTable[V]) Get(id uint32) (V, bool) {
	if !t.hasLast || t.lastID != id {
		t.lastID = id
		t.last, t.hasLast = t.byID[id]
	}
	return t.last, t.hasLast
}

// Fits reports whether Set would keep id. Both ends of a link fill their tables in step.
func (t *NameTable[V]) Fits(id uint32) bool {
	_, known := t.Get(id)
	return known || len(t.byID) < MaxNames
}

// Set stores v, unless the table is full.
func (t *NameTable[V]) Set(id uint32, v V) {
	if t.byID == nil {
		t.byID = map[uint32]V{}
	}
	if t.Fits(id) {
		t.byID[id], t.hasLast = v, false
	}
}
