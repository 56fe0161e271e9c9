package world

import (
	"cmp"
	"maps"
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

// inheritance is what a new host did as a client, and no host has answered. The session hands those messages
// back to it in their order. Its world shows the writes already, so they only have to be passed on.
type inheritance struct {
	lastHost p2pnet.PeerID    // until the game is told that it has left
	writes   []inheritedWrite // oldest first
	requests requests
	inTurn   bool                  // see keepTurns
	claims   map[*Object]placement // where it had moved the objects whose Grab is unanswered
	spent    map[spawnKey]bool     // spawns that an earlier host granted, and whose objects are gone again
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

// takeOver makes the view that this peer had as a client the truth.
func (h *host) takeOver(last p2pnet.PeerID, drafts []*draft, unanswered requests, spent []spawnKey) {
	for _, p := range h.session.Peers() {
		if p.ID != h.self && p.ID != last {
			early := &catchUp{room: h.limits.PeerQueue / 2, sentWhole: map[*cell]bool{}}
			h.interest.add(&viewer{recipient: recipient{peer: p.ID}, addressee: newAddressee(h.session, p.ID), catchUp: early, answered: map[uint64]bool{}})
		}
	}
	var writes []inheritedWrite
	for _, d := range drafts {
		if d.sent[0].message.Edits[0].Op != value.Replace {
			h.sendListFirst(d.object, d.cell, &d.confirmed)
		}
		for _, sent := range d.sent {
			writes = append(writes, inheritedWrite{draft: d, message: &sent.message})
		}
	}
	slices.SortFunc(writes, func(a, b inheritedWrite) int { return cmp.Compare(a.message.Seq, b.message.Seq) })
	h.inherited = inheritance{lastHost: last, writes: writes, requests: unanswered, spent: map[spawnKey]bool{}, claims: map[*Object]placement{}}
	// What is announced here is no act of the game's, so it must not push the writes ahead of the events between them.
	defer h.inherited.keepTurns()()
	for _, key := range spent {
		h.inherited.spent[key] = true
	}
	for _, o := range h.sorted() {
		o.inherited = true
		h.suspendClaim(o)
		clear(o.waitingAt)
		if h.moves(o) {
			o.buffer = nil
		}
		if !o.latest.Rest {
			h.unsettle(o)
		}
	}
	h.takeOverScene()
	for _, o := range h.unconfirmed() { // it never had a snapshot, so its own level is all that there is
		r := o.record(true)
		r.Owner = h.self
		if h.zones[r.Zone] == nil {
			r.Zone = ""
		}
		h.create(&r)
	}
	h.finishDepartures()
	h.bringAllBack()
}

// finishDepartures deals with players whom the old host had dropped, without telling this peer of all that followed from it.
func (h *host) finishDepartures() {
	var known []p2pnet.PeerID
	for _, o := range h.objects {
		known = append(known, o.traits.Owner)
	}
	for _, z := range h.zones {
		known = slices.AppendSeq(known, maps.Keys(z.peers))
	}
	slices.Sort(known)
	for _, peer := range slices.Compact(known) {
		if !h.isPlayer(peer) {
			h.dropPeer(peer)
		} else if h.avatars[peer] != nil {
			h.followAvatar(peer)
		}
	}
	for _, o := range h.sorted() {
		if !o.gone {
			h.publishTraits(o, o.traits, "")
		}
	}
}

// replay acts on a message that this peer sent as a client, and that the session has handed back to it as host.
func (h *host) replay(m *message) {
	defer h.inherited.keepTurns()()
	h.publishInherited(m.Seq)
	r, ok := h.inherited.requests.take(m.Ticket)
	if ok {
		o, err := h.grant(h.self, m)
		h.callbacks.finish(r.done, o, err)
		h.resumeClaim(o)
	}
	switch o := h.subject(m); {
	case o == nil:
	case m.Op == opEvent:
		h.serveEvent(h.self, o, m)
	case m.Op == opPose && h.moves(o):
		h.send(m, h.interest.viewersWhere(o, nil)...)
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
