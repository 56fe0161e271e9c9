package world

import (
	"cmp"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// takeover makes the view that this peer had as a client the truth, and settles what it had asked of the last host.
type takeover struct {
	*host
	requests requests              // that no host has answered
	claims   map[*Object]placement // where it had moved the objects whose Grab is unanswered
	spent    map[spawnKey]bool     // spawns that an earlier host granted, and whose objects are gone again
}

func (t *takeover) begin(last p2pnet.PeerID, drafts []*draft, unanswered requests, spent []spawnKey) {
	for _, p := range t.session.Peers() {
		if p.ID != t.self && p.ID != last {
			early := &catchUp{room: t.limits.PeerQueue / 2, sentWhole: map[*cell]bool{}}
			t.interest.add(&viewer{recipient: recipient{peer: p.ID}, addressee: newAddressee(t.session, p.ID), catchUp: early, answered: map[uint64]bool{}})
		}
	}
	var writes []inheritedWrite
	for _, d := range drafts {
		if d.sent[0].message.Edits[0].Op != value.Replace {
			t.sendListFirst(d.object, d.cell, &d.confirmed)
		}
		for _, sent := range d.sent {
			writes = append(writes, inheritedWrite{draft: d, message: &sent.message})
		}
	}
	slices.SortFunc(writes, func(a, b inheritedWrite) int { return cmp.Compare(a.message.Seq, b.message.Seq) })
	t.inherited = inheritance{lastHost: last, writes: writes}
	t.requests, t.spent, t.claims = unanswered, map[spawnKey]bool{}, map[*Object]placement{}
	// What is announced here is no act of the game's, so it must not push the writes ahead of the events between them.
	defer t.inherited.keepTurns()()
	for _, key := range spent {
		t.spent[key] = true
	}
	for _, o := range t.sorted() {
		o.inherited = true
		t.suspendClaim(o)
		clear(o.waitingAt)
		if t.moves(o) {
			o.buffer = nil
		}
		if !o.latest.Rest {
			t.unsettle(o)
		}
	}
	t.resumeScene()
	for _, o := range t.unconfirmed() { // it never had a snapshot, so its own level is all that there is
		r := o.record(true)
		r.Owner = t.self
		if t.zones[r.Zone] == nil {
			r.Zone = ""
		}
		t.create(&r)
	}
	t.finishDepartures()
	t.keeper.bringAllBack()
}

// resumeScene carries on from the last host. What that had not finished loading is begun again,
// since only its game knew what was still to be made. So is a scene whose objects never reached this peer.
func (t *takeover) resumeScene() {
	s := &t.scene
	switch {
	case s.coming != nil || !s.built() || s.partial:
		next := cmp.Or(s.coming, &s.sceneRecord)
		s.Number = next.Number
		t.startScene(next.Name, next.Timeout)
	case s.Number != 0:
		for _, o := range t.unconfirmed() {
			t.discard(o)
		}
		t.needCurrentHeir()
		t.barrier.publishScene()
	}
}

// finishDepartures deals with players whom the old host had dropped, without telling this peer of all that followed from it.
func (t *takeover) finishDepartures() {
	var known []p2pnet.PeerID
	for _, o := range t.objects {
		known = append(known, o.traits.Owner)
	}
	for _, z := range t.zones {
		known = slices.AppendSeq(known, maps.Keys(z.peers))
	}
	slices.Sort(known)
	for _, peer := range slices.Compact(known) {
		if !t.isPlayer(peer) {
			t.dropPeer(peer)
		} else if t.avatars[peer] != nil {
			t.followAvatar(peer)
		}
	}
	for _, o := range t.sorted() {
		if !o.gone {
			t.publishTraits(o, o.traits, "")
		}
	}
}

// replay acts on a message that this peer sent as a client, and that the session has handed back to it as host.
func (t *takeover) replay(m *message) {
	defer t.inherited.keepTurns()()
	t.publishInherited(m.Seq)
	r, ok := t.requests.take(m.Ticket)
	if ok {
		o, err := t.arbiterOf(t.self, m).grant(m)
		t.callbacks.finish(r.done, o, err)
		t.resumeClaim(o)
	}
	switch o := t.subject(m); {
	case o == nil:
	case m.Op == opEvent:
		t.serveEvent(t.self, o, m)
	case m.Op == opPose && t.moves(o):
		t.send(m, t.interest.viewersWhere(o, nil)...)
	}
}

// suspendClaim undoes a new host's own claim to o, whose Grab is judged like any other.
func (t *takeover) suspendClaim(o *Object) {
	if o.claimed() {
		t.claims[o] = o.placement()
		t.dropClaim(o)
	}
}

// resumeClaim repeats the last move of a suspended claim, once its Grab and any Attach have been granted.
func (t *takeover) resumeClaim(o *Object) {
	if p, ok := t.claims[o]; ok && !o.gone && t.moves(o) && p.cuts == o.cuts && p.parent == o.parentID() {
		delete(t.claims, o)
		o.world.step(o, p.sample.Time, p.sample.Pose)
	}
}
