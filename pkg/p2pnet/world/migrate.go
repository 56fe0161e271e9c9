package world

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	// An heir cannot know which ids a crashed host gave out last, so it skips idGap of them.
	// The host tells everyone each time another idNotice have gone, hidden objects' included.
	idGap    = 100_000
	idNotice = 1024

	graveyardSize = 1 << 16

	firstHost p2pnet.PeerID = 1
)

// graveyard remembers the objects that were despawned last, so that an older mirror does not bring them back.
type graveyard struct {
	ids  []ObjectID
	next int
}

func (g *graveyard) add(id ObjectID) {
	if len(g.ids) < graveyardSize {
		g.ids = append(g.ids, id)
		return
	}
	g.ids[g.next] = id
	g.next = (g.next + 1) % graveyardSize
}

// catchUp is a player who followed the last host, and does not have this one's snapshot yet. It is sent the changes
// meanwhile all the same, or the session's events would overtake them. The snapshot mends whatever it missed.
type catchUp struct {
	room   int            // bytes of changes that it may still be sent
	primed map[*cell]bool // see prime

	// Events are sent again after the snapshot, for a player that could not use them before.
	events     []*message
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
		c.events, c.eventBytes = append(c.events, event), c.eventBytes+len(event.Data)+p2pnet.MaxName
	}
}

// firstHearing reports whether this client has yet to get the event with that number, if it has one.
func (w *World) firstHearing(number uint64) bool {
	if w.heardEarly[number] {
		return false
	}
	if number != 0 && !w.live && len(w.heardEarly) < maxObjects {
		w.heardEarly[number] = true
	}
	return true
}

// prime sends a whole list ahead of its first edit to the players who are catching up. After a crash their
// copy may differ from this host's, and an edit by index would then hit the wrong item.
func (w *World) prime(o *Object, c *cell, e edit) {
	if e.Op != Replaced {
		w.primeWith(o, c, &c.content)
	}
}

func (w *World) primeWith(o *Object, c *cell, value *content) {
	to := slices.DeleteFunc(w.readers(o, c), func(l *link) bool {
		return l.catchUp == nil || l.catchUp.room <= 0 || l.catchUp.primed[c]
	})
	if len(to) == 0 || value.unset() {
		return
	}
	for _, l := range to {
		l.catchUp.primed[c] = true
	}
	m := w.publication(o, c, w.self, []edit{{Data: value.bytes()}})
	m.Seq = w.seqs[o.traits.Owner]
	w.send(&m, to...)
}

// inheritedWrite is a write that a new host made as a client. Its world has it, and the others have yet to get it.
type inheritedWrite struct {
	object *Object
	cell   *cell
	*write
}

const allWrites = math.MaxUint64

func (w *World) inherits(id ObjectID) bool {
	return slices.ContainsFunc(w.inherited, func(i inheritedWrite) bool { return i.object.id == id })
}

// publishInherited sends the inherited writes up to seq.
func (w *World) publishInherited(seq uint64) {
	rest := w.inherited
	w.inherited = nil
	for ; len(rest) > 0 && rest[0].message.Seq <= seq; rest = rest[1:] {
		if o, c := rest[0].object, rest[0].cell; !o.gone {
			w.send(new(w.publication(o, c, w.self, rest[0].message.Edits)), w.readers(o, c)...)
		}
	}
	if len(rest) > 0 {
		w.inherited = rest
	}
}

// replay acts on a message that this peer sent as a client, and that the session has handed back to it as host.
func (w *World) replay(m *message) {
	w.replaying = true
	defer func() { w.replaying = false }()
	w.publishInherited(m.Seq)
	if r, ok := w.takeRequest(m.Ticket); ok {
		o, err := w.grant(w.self, m)
		w.finish(r.done, o, err)
	}
	switch o := w.objects[m.ID]; {
	case o == nil:
	case m.Op == opEvent:
		w.serveEvent(w.self, o, m)
	case m.Op == opPose && w.moves(o):
		w.broadcast(o, m, nil)
	}
}

func (w *World) onHostChange(host p2pnet.PeerID) {
	w.begin()
	if !w.handedOver { // on every peer, in case the next host crashes before its snapshot is here
		w.nextID = (w.nextID/idGap+2)*idGap + 1
	}
	w.handedOver = false
	clear(w.heardEarly)
	w.resendUnanswered()
	w.hosting, w.live = host == w.self, host == w.self
	if w.hosting {
		w.takeOver()
	}
	w.runCallbacks()
}

// resendUnanswered repeats what the last host may have missed. The session restores their order.
func (w *World) resendUnanswered() {
	for c := range w.drafts {
		for _, sent := range c.draft.sent {
			if sent.change != nil {
				sent.change.Resend()
			}
		}
	}
	for _, r := range w.requests {
		if r.change != nil {
			r.change.Resend()
		}
	}
	for _, o := range w.objects { // a pose gets no answer, and one that did arrive does no harm the second time
		if o.lastSent != nil && w.moves(o) {
			o.lastSent.change.Resend()
		}
	}
}

// onMerge forgets all that this peer meant to tell its side of a split. The other side's snapshot follows.
func (w *World) onMerge() {
	w.begin()
	for l := range w.allViewers() {
		w.dropViewer(l.peer)
	}
	for _, o := range w.objects {
		o.settled, o.lastSent = true, nil
		clear(o.waitingAt)
		for _, c := range o.cells {
			c.paid = 0
			w.dropDraft(c)
		}
	}
	w.lastPoses.take()
	clear(w.leftovers)
	w.self, w.hosting, w.live, w.merging = w.session.ID(), false, false, true
	w.inherited, w.buried, w.staging = nil, graveyard{}, newStaging(w.session, requestEvent, w.objectLimit())
	w.failRequests(fmt.Errorf("%w: this side of a split session yielded to the other", p2pnet.ErrNotDelivered))
	w.runCallbacks()
}

func (w *World) onRestart(p p2pnet.Peer) {
	if !w.hosting {
		return
	}
	w.dropViewer(p.ID)
	if o := w.avatars[p.ID]; o != nil {
		w.leftovers[p.ID] = &leftover{avatar: o}
	}
}

// takeOver makes this peer's view the truth.
func (w *World) takeOver() {
	w.uplink, w.ended, w.merging, w.loaded = link{}, nil, false, true
	w.staging = newStaging(w.session, changeEvent, w.objectLimit())
	w.lastPoses.take()
	for _, p := range w.session.Peers() {
		if p.ID != w.self {
			w.startViewer(&link{peer: p.ID, catchUp: &catchUp{room: w.limits.PeerQueue / 2, primed: map[*cell]bool{}}})
		}
	}
	var inherited []inheritedWrite
	for c := range w.drafts {
		for _, sent := range c.draft.sent {
			inherited = append(inherited, inheritedWrite{c.draft.object, c, sent})
		}
	}
	slices.SortFunc(inherited, func(a, b inheritedWrite) int { return cmp.Compare(a.message.Seq, b.message.Seq) })
	for _, i := range inherited {
		if d := i.cell.draft; d != nil && i.message.Edits[0].Op != Replaced {
			w.primeWith(i.object, i.cell, &d.confirmed)
		}
		w.dropDraft(i.cell)
	}
	w.inherited = inherited
	for _, o := range w.sorted() {
		clear(o.waitingAt)
		if w.moves(o) {
			o.buffer = nil
		}
		if !o.latest.Rest {
			w.unsettle(o)
		}
	}
	w.openLedgers()
	for _, o := range w.unconfirmed() { // it never had a snapshot, so its own level is all that there is
		r := o.record(true)
		r.Owner = w.self
		if w.zones[r.Zone] == nil {
			r.Zone = ""
		}
		w.create(&r)
	}

	// The old host may not have got round to some departures, or to telling of what they caused.
	var known []p2pnet.PeerID
	for _, o := range w.objects {
		known = append(known, o.traits.Owner)
	}
	for _, z := range w.zones {
		known = slices.AppendSeq(known, maps.Keys(z.peers))
	}
	slices.Sort(known)
	for _, peer := range slices.Compact(known) {
		if !w.isPlayer(peer) {
			w.dropPeer(peer)
		} else if w.avatars[peer] != nil {
			w.followAvatar(peer)
		}
	}
	for _, o := range w.sorted() {
		if !o.gone {
			w.publishTraits(o, o.traits, "")
		}
	}
}

// recoverHidden adds, from the crashed host's last mirror, what this peer was not allowed to see.
// What it did see is newer than the mirror, and stays.
func (w *World) recoverHidden(s *section) {
	buried := make(map[ObjectID]bool, len(w.buried.ids))
	for _, id := range w.buried.ids {
		buried[id] = true
	}
	if !w.loaded {
		w.adoptSeqs(s)
		w.reconcile(s)
		return
	}
	for i := range s.Objects {
		r := &s.Objects[i]
		o, named := w.objects[r.ID], w.named[r.Name]
		switch {
		case o != nil:
			w.recoverPrivate(o, r)
		case buried[r.ID], r.Zone != "" && w.zones[r.Zone] == nil, named != nil && !named.gone:
		default:
			r.Avatar = r.Avatar && w.avatars[r.Owner] == nil
			w.adopt(r)
		}
	}
	w.nextID = max(w.nextID, s.Next)
}

func (w *World) recoverPrivate(o *Object, r *record) {
	for _, v := range r.Vars {
		if r.access(v.name)&OwnerReads == 0 {
			continue
		}
		if c := o.cellFor(v.name); c != nil && c.unset() {
			c.access = r.access(v.name)
			w.assign(o, c, v.value, w.self)
		}
	}
}
