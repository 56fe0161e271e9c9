package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// inheritance is what a new host wrote as a client, and no host has answered. The session hands those messages
// back to it in their order. Its world shows the writes already, so they only have to be passed on.
type inheritance struct {
	lastHost p2pnet.PeerID    // until the game is told that it has left
	writes   []inheritedWrite // oldest first
	inTurn   bool             // see keepTurns
}

type inheritedWrite struct {
	*draft
	message *message
	shownTo []*viewer // those who were sent the whole object, with this write in it
}

// keepTurns makes each write wait for its turn among the messages that are handed back, whatever else is sent until the
// returned func is called. At other times a message is a later act of the game's, which all of the writes must precede.
func (in *inheritance) keepTurns() (done func()) {
	before := in.inTurn
	in.inTurn = true
	return func() { in.inTurn = before }
}

// sendInheritedBefore sends the writes that m must not overtake.
func (f *feed) sendInheritedBefore(m *message, to []*viewer) {
	in := &f.inherited
	if !in.inTurn {
		f.publishInherited(allSeqs)
		return
	}
	for i := range in.writes {
		if w := &in.writes[i]; m.Op == opObject && m.Object.ID == w.object.id {
			w.shownTo = append(w.shownTo, to...)
		}
	}
}

// publishInherited sends the inherited writes up to seq.
func (f *feed) publishInherited(seq uint64) {
	rest := f.inherited.writes
	f.inherited.writes = nil // or send would come back here
	for ; len(rest) > 0 && rest[0].message.Seq <= seq; rest = rest[1:] {
		if w := rest[0]; !w.object.gone {
			to := slices.DeleteFunc(f.readers(w.object, w.cell), func(v *viewer) bool { return slices.Contains(w.shownTo, v) })
			f.send(new(f.writeMessage(w.object, w.cell, f.self, w.message.Edits)), to...)
		}
	}
	if len(rest) > 0 {
		f.inherited.writes = rest
	}
}
