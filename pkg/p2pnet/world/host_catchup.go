package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// catchUp is a player who followed the last host, and does not have this one's snapshot yet. It is sent the changes
// meanwhile all the same, or the session's events would overtake them. The snapshot mends whatever it missed.
type catchUp struct {
	room      int            // bytes of changes that it may still be sent
	sentWhole map[*cell]bool // see sendListFirst

	// Events and replies are sent again after the snapshot, for a player that could not use them before.
	repeats    []*message
	eventBytes int
}

// queuedMessage is more than the session's queue adds to each message.
const queuedMessage = 256

func (c *catchUp) admits(size int) bool {
	c.room -= size + queuedMessage
	return c.room > 0
}

func (c *catchUp) keep(event *message, limit int) {
	if c.eventBytes < limit {
		c.repeats, c.eventBytes = append(c.repeats, event), c.eventBytes+len(event.Data)+p2pnet.MaxName
	}
}

// sendListFirst sends a whole list, ahead of its first edit, to the players who are catching up. After a crash
// their copy may differ from this host's, and an edit by index would then hit the wrong item.
func (f *feed) sendListFirst(o *Object, c *cell, list *value.Value) {
	to := slices.DeleteFunc(f.readers(o, c), func(v *viewer) bool {
		return v.catchUp == nil || v.catchUp.room <= 0 || v.catchUp.sentWhole[c]
	})
	for _, v := range to {
		v.catchUp.sentWhole[c] = true
	}
	if len(to) > 0 && !list.Unset() {
		m := f.writeMessage(o, c, f.self, []edit{{Data: list.Bytes()}})
		m.Seq = f.seqs[o.traits.Owner]
		f.send(&m, to...)
	}
}
