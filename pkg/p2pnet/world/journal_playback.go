package world

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// firstViewerID keeps what the viewers of a replay spawn apart from the recorded objects.
const firstViewerID = 1 << 40

// playback makes a host follow a journal, and passes each change on to the viewers, who see hidden state too. The journal
// holds all that followed from each change, so the host decides nothing about recorded objects, peers or scenes.
type playback struct {
	*host
	world    *World
	reader   *journalReader
	lastPeer p2pnet.PeerID
	retime   func(time.Duration) time.Duration
}

func (w *model) Play(world any, lastPeer uint32, retime func(time.Duration) time.Duration) (tap.Player, error) {
	data, err := w.Section()
	if err != nil {
		return nil, err
	}
	s, err := decodeSection(data)
	if err != nil {
		return nil, err
	}
	target, _ := world.(*World)
	r := target.replica
	r.self = r.session.ID()
	r.root.traits.Owner = r.self
	r.cfg.Radius, r.cfg.Rules = 0, nil
	r.cfg.ApproveOwner = func(o *Object, _, _ p2pnet.PeerID) error {
		if o.recorded {
			return fmt.Errorf("object %d is part of a replay", o.id)
		}
		return nil
	}
	target.becomeHost()
	p := &playback{host: target.host, world: target, reader: w.reader, lastPeer: p2pnet.PeerID(lastPeer), retime: retime}
	p.playback = p
	target.handle(func() {
		if s.Scene != nil {
			p.followScene(s.Scene)
		}
		for i := range s.Objects {
			p.retimeRecord(&s.Objects[i])
		}
		p.adoptRoot(s.Root)
		reconciler{replica: p.replica}.reconcile(s)
		for _, o := range p.objects {
			o.recorded = true
		}
		p.nextID = max(p.nextID, firstViewerID)
	})
	return p, nil
}

// recordedPeer reports whether the journal, and not the host, says what becomes of that peer's objects.
func (p *playback) recordedPeer(id p2pnet.PeerID) bool { return p != nil && id <= p.lastPeer }

func (p *playback) Restart() { p.reader = newJournalReader() }

func (p *playback) Apply(piece tap.Piece) (err error) {
	if piece.Motion {
		p.world.handle(func() {
			err = p.reader.read(piece, nil, func(id uint64, s delta.Sample) {
				if o := p.objects[ObjectID(id)]; o != nil && o.recorded {
					p.move(o, streamedOf(id, s).Sample, s.Rest)
				}
			})
		})
		return err
	}
	err = p.reader.read(piece, func(m *message) { p.world.handle(func() { p.follow(m) }) }, nil)
	if err == nil && (len(p.objects) > maxObjects || p.memory > maxModel) {
		return errModelTooLarge
	}
	return err
}

func (p *playback) Finish() {
	p.world.handle(func() {
		for _, o := range p.sorted() {
			if o.recorded && !o.latest.Rest {
				p.rest(o)
				p.sendExact(o)
			}
		}
	})
}

func (p *playback) timeOf(recorded time.Duration) time.Duration {
	return max(0, min(p.retime(recorded), p.latestTime())).Truncate(time.Millisecond)
}

func (p *playback) retimePose(pose *exactPose) {
	pose.Millis = p.timeOf(time.Duration(pose.Millis) * time.Millisecond).Milliseconds()
}

func (p *playback) retimeRecord(r *record) {
	p.retimePose(&r.Pose)
	if r.Attached != nil {
		p.retimePose(&r.Attached.Local)
	}
}

func (p *playback) follow(m *message) {
	switch m.Op {
	case opScene:
		p.followScene(m.Scene)
		p.barrier.publishScene()
	case opZone, opUnzone, opMember:
		p.followZone(m)
		p.announce(m)
	case opObject:
		p.spawn(m.Object)
	case opTraits:
		m.ID = m.Object.ID
	}
	o := p.subject(m)
	if o == nil || !o.recorded && o != p.root {
		return
	}
	switch m.Op {
	case opDespawn:
		p.withdraw(o)
	case opTraits:
		p.followTraits(o, m.Object.traits)
	case opPose:
		p.followPose(o, m)
	case opWrite:
		p.followWrite(o, m)
	case opValue:
		p.followValue(o, m)
	case opEvent:
		p.followEvent(o, m)
	}
}

func (p *playback) followScene(next *sceneRecord) {
	if next.sceneID != p.scene.sceneID {
		p.enterScene(*next, p.withdraw)
	}
	p.scene.sceneRecord = *next
}

func (p *playback) spawn(r *record) {
	if r.ID == rootID || p.objects[r.ID] != nil || p.named[r.Name].Exists() {
		return
	}
	p.retimeRecord(r)
	o := p.adopt(r)
	o.recorded = true
	p.views.review(o)
}

// withdraw is a despawn with nothing that follows from it.
func (p *playback) withdraw(o *Object) {
	if !o.recorded {
		p.despawn(o)
		return
	}
	o.despawned = true
	p.send(&message{Op: opDespawn, ID: o.id}, p.interest.viewersWhere(o, nil)...)
	for v := range p.interest.viewersOf(o) {
		v.unsee(o)
	}
	p.discard(o)
}

// followTraits keeps the epoch, since the journal has the pose that a new one began with.
func (p *playback) followTraits(o *Object, next traits) {
	next.Kind, next.Name, next.Epoch = o.traits.Kind, o.traits.Name, o.traits.Epoch
	next.Spawner, next.Ticket = o.traits.Spawner, o.traits.Ticket
	velocity := o.worldVelocity()
	p.setTraits(o, next, o.Latest().Pose, velocity)
	p.send(&message{Op: opTraits, Object: new(o.bareRecord()), Velocity: new(vectorOf(velocity))}, p.interest.viewersWhere(o, nil)...)
}

func (p *playback) followPose(o *Object, m *message) {
	to := m.placement()
	if to.parent == o.parentID() {
		to.sample.Cut = m.Cuts != 0
		o.cuts += min(m.Cuts, 1)
		p.move(o, to.sample, true)
		return
	}
	to.cuts, to.sample.Time = o.cuts+1, o.timeAfterLatest(p.timeOf(to.sample.Time))
	p.reparent(o, to)
	p.sendExact(o)
}

func (p *playback) move(o *Object, s Sample, exact bool) {
	s.Time = max(p.timeOf(s.Time), o.latest.Time)
	if !exact {
		p.scheduler.flushBefore(o, p.now)
	}
	p.advance(o, s)
	if exact {
		p.sendExact(o)
	} else {
		p.stream(o)
	}
}

func (p *playback) followWrite(o *Object, m *message) {
	c := o.cellFor(m.Name)
	if c == nil {
		return
	}
	c.access |= m.Access
	for _, e := range m.Edits {
		e, old, ok := c.Accepts(e)
		if !ok {
			return
		}
		p.apply(cellChange{o, c, e, old, m.Peer})
		p.send(new(p.writeMessage(o, c, m.Peer, []edit{e})), p.readers(o, c)...)
	}
}

func (p *playback) followValue(o *Object, m *message) {
	c := o.cellFor(m.Name)
	if c == nil {
		return
	}
	c.access |= m.Access
	p.retimePose(m.Pose)
	s := o.streamOf(c)
	p.takeExact(s, m, m.Peer)
	p.assign(o, c, m.Data, m.Peer)
	p.varRelay.sendValue(s, m.Peer)
}

func (p *playback) followEvent(o *Object, m *message) {
	if m.Pose != nil {
		p.retimePose(m.Pose)
	}
	if m.To.includes(p.self, m.Peer, o.traits.Owner, p.self) {
		p.dispatchEvent(m.Peer, o, m)
	}
	if m.To == ToAll || m.To == ToOthers {
		p.send(&message{Op: opEvent, ID: o.id, Name: m.Name, Peer: m.Peer, Data: m.Data, Pose: m.Pose}, p.interest.viewersWhere(o, nil)...)
	}
}
