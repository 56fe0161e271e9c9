package world

import (
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file applies the host's messages on a client.

// receive decodes what the host sent, for followNext.
func (c *client) receive(data []byte) {
	if c.stage < catchingUp || c.ended != nil { // the snapshot that is on its way holds this change
		return
	}
	changes, err := decodeChanges(&c.decoder, data)
	if err != nil {
		c.log.Warn("world: skipped a change from the host", "err", err)
	}
	c.unread = append(c.unread, changes...)
}

func (c *client) followNext() {
	m := c.unread[0]
	c.unread[0], c.unread = nil, c.unread[1:]
	if c.ended != nil {
		return
	}
	if m.Op == opPass && len(m.Data) > 0 {
		c.unread = append(c.expandPass(m), c.unread...)
		return
	}
	c.follow(m)
	if most := 4 * c.limits.Snapshot; c.memory > most || len(c.objects) > maxObjects {
		c.end(fmt.Errorf("%w: the host's world has over %d objects or %d bytes", p2pnet.ErrLimit, maxObjects, most))
		c.log.Error("world: leaving the session", "err", errors.Join(c.ended, c.session.Close()))
	}
}

func (c *client) follow(m *message) {
	switch m.Op {
	case opObject, opTraits:
		c.followObject(m)
	case opReply:
		c.followReply(m)
	case opZone, opUnzone, opMember:
		c.followZone(m)
	case opScene:
		c.followSceneChange(m.Scene)
	case opForget:
		c.followForget(m.Data)
	case opNextID:
		c.nextID = max(c.nextID, m.ID)
	case opWrite:
		if m.Peer != c.session.HostID() {
			c.noteSeq(m.Peer, m.Seq)
		}
	}
	o := c.subject(m)
	if o == nil {
		return
	}
	switch m.Op {
	case opDespawn:
		if !c.keepPutAway(o, m.Data) {
			o.despawned = true
			c.despawned.add(despawn{o.id, max(c.now, o.Latest().Time)})
		}
		if t := &o.traits; t.Ticket != 0 {
			c.spent.add(spawnKey{t.Spawner, t.Ticket})
		}
		c.forget(o)
	case opHide:
		if m.Peer != 0 { // it went out of view by passing to that peer
			next := o.traits
			next.Owner, next.Held = m.Peer, false
			c.setTraits(o, next, o.Latest().Pose, o.Velocity())
		}
		c.forget(o)
	case opWrite, opUnwrite:
		c.followWrite(o, m)
	case opValue:
		c.followValue(o, m)
	case opPass:
		c.followPass(o, m)
	case opPose:
		c.followPose(o, m)
	case opEvent:
		if c.firstHearing(m.Ticket) {
			c.journal.noteEvent(m.Peer, o, m)
			c.dispatchEvent(m.Peer, o, m)
		}
	}
}

func (c *client) forget(o *Object) {
	c.drafts.drop(o)
	delete(c.sentPoses, o)
	c.discard(o)
}

func (c *client) followObject(m *message) {
	r := m.Object
	if m.Op == opObject && r.ID == rootID {
		c.adoptRoot(r)
		return
	}
	s := r.Pose.sample()
	var velocity geom.Vec3
	if m.Velocity != nil {
		velocity = m.Velocity.vec3()
	}
	o, named := c.objects[r.ID], c.named[r.Name]
	if o == nil && m.Op == opObject && (named == nil || named.gone) {
		// A crashed host had granted the same spawn, and told this peer but not its heir.
		if twin := c.tickets[spawnKey{r.Spawner, r.Ticket}]; twin != nil {
			c.forget(twin)
		}
		o = c.adopt(r)
		if m.Peer != 0 && !o.withheld { // it came into view by becoming this peer's
			c.on.owner.fire(c.callbacks, OwnerChange{Object: o, Old: m.Peer, New: r.Owner, Pose: s.Pose, Velocity: velocity})
		}
		return
	}
	if o == nil && m.Op == opObject && named.id == 0 {
		reconciler{replica: c.replica}.confirm(named, r)
		return
	}
	if o == nil || !o.is(r) {
		return
	}
	if m.Op == opObject {
		for _, cell := range o.cells {
			if cell.draft != nil {
				c.drafts.rebase(cell.draft, r, 0, true)
			}
		}
		c.keepClaimedVars(o, r)
		c.adoptVars(o, r)
	}
	if o.claimed() {
		c.followClaimed(o, m)
		return
	}
	wasMover, old := c.moves(o), o.traits
	c.setTraits(o, r.traits, s.Pose, velocity)
	if r.Epoch != old.Epoch {
		c.followEpoch(o, m, &old, wasMover)
	}
}

func (c *client) followWrite(o *Object, m *message) {
	cell := o.cellFor(m.Name)
	if cell == nil {
		return
	}
	cell.access |= m.Access
	if d := cell.draft; d != nil {
		writer := m.Peer
		if m.Op == opUnwrite {
			writer = c.session.HostID()
		}
		if c.drafts.applyHostWrite(d, m, c.self) {
			c.assign(o, cell, d.shown(), writer)
		}
		return
	}
	if s := cell.stream; s != nil && s.own && s.current() && m.Op == opWrite && m.Peer == c.self {
		return // this peer has since set it as a motion variable
	}
	for _, e := range m.Edits {
		e, old, ok := cell.Accepts(e)
		if !ok {
			return
		}
		c.apply(cellChange{o, cell, e, old, m.Peer})
	}
}

// showsResult reports whether this peer's world has the result of a request that the host has granted.
func (c *client) showsResult(asked, reply *message) bool {
	o := c.objects[asked.ID]
	switch asked.Op {
	case opObject:
		return c.objects[reply.ID] != nil
	case opOwner:
		return o == nil || o.traits.Owner == asked.Peer
	case opAvatar:
		return o == nil || o.traits.Avatar
	}
	return o == nil
}

func (c *client) followReply(m *message) {
	r, ok := c.requests.byTicket[m.Ticket]
	// A host that crashed may have told its heir of the result, and not this peer. The snapshot then brings it.
	if !ok || c.stage != live && m.Code == 0 && !c.showsResult(r.message, m) {
		return
	}
	c.requests.take(m.Ticket)
	o := c.objects[m.ID]
	switch {
	case m.Code != 0:
		c.callbacks.finish(r.done, nil, refusal(m.Code, m.Text))
	case r.message.Op == opObject && o == nil:
		c.callbacks.finish(r.done, nil, errGone(m.ID))
	default:
		c.callbacks.finish(r.done, o, nil)
	}
}

// firstHearing reports whether this client has yet to get the event with that number, if it has one.
func (c *client) firstHearing(number uint64) bool {
	if c.heardEarly[number] {
		return false
	}
	if number != 0 && c.stage != live && len(c.heardEarly) < maxObjects {
		c.heardEarly[number] = true
	}
	return true
}

// receiveMotion ignores a malformed sample and those after it. What came before it still counts.
func (c *client) receiveMotion(from p2pnet.PeerID, data []byte, compact bool) {
	if c.stage != live || c.ended != nil || from != c.session.HostID() {
		return
	}
	take := func(arrived streamed) {
		if o, s, ok := c.streamedSample(arrived); ok {
			c.advance(o, s)
		} else if o := c.objects[arrived.id]; o != nil {
			c.preview(o, arrived)
		}
	}
	if compact {
		_ = c.motion.read(data, c.now, take)
	} else {
		_ = readSamples(data, take)
	}
}

func (c *client) receiveReceipt(from p2pnet.PeerID, data []byte) {
	if from == c.session.HostID() {
		_ = c.uplink.takeReceipt(data) // without receipts, samples are only larger
	}
}
