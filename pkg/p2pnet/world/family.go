package world

import (
	"iter"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// This file keeps the tree of parents and children, and turns an attached object's samples into places in the world.

// maxDepth is how many ancestors an object may have.
const maxDepth = 8

// link is an object's place in the tree. An object that has never had a parent or a child, nor been grabbed, has none.
type link struct {
	parentID ObjectID
	// frame.parent is nil while this peer lacks that object, or while its own unanswered Attach would close a cycle.
	frame    basis
	children []*Object // by id

	// carriedTime is the latest time that a former parent gave the object's pose in the world. A peer
	// of the first release drops samples that are older than its last.
	carriedTime time.Duration
	leeway      float64 // how much of the mover's next step the rules overlook

	transition
}

// basis is a frame of reference, which is what samples are relative to: a parent, or else a fixed pose. The zero value is the world.
type basis struct {
	parent *Object
	fixed  geom.Pose
}

func (f *basis) latest() geom.Pose {
	if f.parent == nil {
		return f.fixed
	}
	return f.parent.worldPose(f.parent.latest.Pose)
}

func (f *basis) drawn() geom.Pose {
	if f.parent == nil {
		return f.fixed
	}
	return f.parent.Pose()
}

var worldBounds = geom.Box{
	Min: geom.Vec3{X: -maxCoordinate, Y: -maxCoordinate, Z: -maxCoordinate},
	Max: geom.Vec3{X: maxCoordinate, Y: maxCoordinate, Z: maxCoordinate},
}

// compose returns where local is in the world. It stays within what the wire takes, as two far poses together might not.
func compose(origin, local geom.Pose) geom.Pose {
	if origin == (geom.Pose{}) {
		return local
	}
	pose := origin.Mul(local)
	pose.Pos = worldBounds.Clamp(pose.Pos)
	return pose
}

// relative undoes compose.
func relative(origin, pose geom.Pose) geom.Pose {
	if origin == (geom.Pose{}) {
		return pose
	}
	return compose(origin.Inverse(), pose)
}

// worldPose is the one way from a pose as an object's samples have it to a place in the world, by its ancestors'
// latest samples. The grid, zones, interest, the rules and OnMove all go through it.
func (o *Object) worldPose(sampled geom.Pose) geom.Pose {
	if o.link == nil {
		return sampled
	}
	return compose(o.link.frame.latest(), sampled)
}

// worldSample is worldPose for a sample. The result is as new as the newest ancestor's, and at rest only if all are.
func (o *Object) worldSample(s Sample) Sample {
	if o.link == nil {
		return s
	}
	s.Pose = o.worldPose(s.Pose)
	for p := range o.ancestors() {
		s.Time, s.Rest = max(s.Time, p.latest.Time), s.Rest && p.latest.Rest
	}
	return s
}

// worldVelocity adds the ancestors' velocities to o's own. It leaves out their spin.
func (o *Object) worldVelocity() geom.Vec3 {
	if p := o.Parent(); p != nil {
		return p.worldVelocity().Add(o.link.frame.latest().Rot.Rotate(o.velocity))
	}
	return o.velocity
}

// ownVelocity undoes worldVelocity.
func (o *Object) ownVelocity(inWorld geom.Vec3) geom.Vec3 {
	if p := o.Parent(); p != nil {
		return o.link.frame.latest().Rot.Inverse().Rotate(inWorld.Sub(p.worldVelocity()))
	}
	return inWorld
}

func (o *Object) linked() *link {
	if o.link == nil {
		o.link = new(link)
	}
	return o.link
}

func (o *Object) parentID() ObjectID {
	if o.link == nil {
		return 0
	}
	return o.link.parentID
}

func (o *Object) children() []*Object {
	if o.link == nil {
		return nil
	}
	return o.link.children
}

// ancestors yields o's parent first.
func (o *Object) ancestors() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for p := o.Parent(); p != nil && yield(p); {
			p = p.Parent()
		}
	}
}

// eachDescendant visits parents before their children. visit may detach objects.
func (o *Object) eachDescendant(visit func(*Object)) {
	for _, child := range o.children() {
		visit(child)
		child.eachDescendant(visit)
	}
}

// depth returns how many ancestors o has.
func (o *Object) depth() (levels int) {
	for range o.ancestors() {
		levels++
	}
	return levels
}

// height returns how many levels of children there are below o.
func (o *Object) height() (levels int) {
	for _, child := range o.children() {
		levels = max(levels, 1+child.height())
	}
	return levels
}

// bind finds o's parent, or leaves o where it is until it can.
func (s *store) bind(o *Object) {
	l := o.link
	if l == nil || l.parentID == 0 {
		return
	}
	p := s.objects[l.parentID]
	if p == nil || checkParent(o, p) != nil {
		l.frame.parent = nil
		s.orphans.add(l.parentID, o)
		return
	}
	s.orphans.remove(l.parentID, o)
	l.frame.parent = p
	siblings := p.linked().children
	at, _ := slices.BinarySearchFunc(siblings, o, byID)
	if at < len(siblings) {
		siblings = slices.Clip(siblings) // so that Insert copies the list, which somebody may be walking
	}
	p.link.children = slices.Insert(siblings, at, o)
}

// unbind takes o off its parent's list. It keeps its frame, so that its pose can still be read.
func (s *store) unbind(o *Object) {
	s.orphans.remove(o.link.parentID, o)
	if p := o.Parent(); p != nil {
		siblings := p.children()
		if at, found := slices.BinarySearchFunc(siblings, o, byID); found && at == 0 {
			p.link.children = siblings[1:]
		} else if found {
			p.link.children = slices.Concat(siblings[:at], siblings[at+1:])
		}
	}
}

// bindOrphans binds the objects that have been waiting for that parent.
func (s *store) bindOrphans(parent ObjectID) {
	if len(s.orphans) == 0 {
		return
	}
	for _, o := range inOrder(s.orphans[parent]) {
		s.bind(o)
		s.grid.relocate(o)
		o.eachDescendant(s.grid.relocate)
	}
}

// leaveFamily unbinds an object that is being removed. Its children stay where they are drawn.
func (s *store) leaveFamily(o *Object) {
	if o.link == nil {
		return
	}
	s.unbind(o)
	for _, child := range o.link.children {
		child.link.frame = basis{fixed: o.Pose()}
		s.orphans.add(o.id, child)
	}
	o.link.children = nil
}

// setParent is how an object's parent changes on any peer. The caller then gives it a sample in the new frame.
func (r *replica) setParent(o *Object, p placement) {
	l := o.linked()
	o.noteCarriedTime()
	o.eachDescendant((*Object).noteCarriedTime)
	if l.parentID == p.parent {
		return
	}
	r.unbind(o)
	l.parentID, l.frame, o.wake = p.parent, basis{fixed: p.origin}, nil
	r.bind(o)
	for id := range r.orphans { // a cycle may have been opened
		if r.objects[id] != nil {
			r.bindOrphans(id)
		}
	}
	r.journal.noteParent(o)
	r.on.parent.fire(r.callbacks, o)
}

func (o *Object) noteCarriedTime() {
	if o.Parent() != nil {
		o.link.carriedTime = max(o.link.carriedTime, o.worldSample(o.latest).Time)
	}
}

// carry does for o's descendants what follows from o's having moved.
func (r *replica) carry(o *Object) {
	o.eachDescendant(func(d *Object) {
		r.grid.relocate(d)
		if len(r.on.move.list) > 0 {
			s := d.worldSample(d.latest)
			s.Cut = o.latest.Cut
			r.on.move.fire(r.callbacks, objectSample{d, s})
		}
	})
}
