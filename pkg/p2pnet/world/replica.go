package world

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// replica is the state that every peer has, whatever its role. Its methods change that state and
// queue the game's callbacks. They send nothing: that is for the host or the client that calls them.
type replica struct {
	session  *p2pnet.Session
	log      *slog.Logger
	cfg      Config
	limits   p2pnet.Limits
	interval time.Duration // between two samples
	blank    Object        // what a new object starts as

	self    p2pnet.PeerID
	hosting bool
	now     time.Duration // session time of this frame

	*store
	zones  zones
	scene  scene
	absent absentees
	nextID ObjectID
	seqs   map[p2pnet.PeerID]uint64 // each client's last numbered message that the state holds

	moving     []*Object     // whose final pose has not been sent
	trails     delta.Source  // of the objects that this peer streams
	usualDelay time.Duration // of the copy that moved last

	restless restless // as of the last change of host

	motionVars motionVars
	cues       cues
	farewell   farewell

	schema
	on        listeners
	callbacks *callbacks

	playback *playback // on a host that plays a capture
}

func newReplica(s *p2pnet.Session, cfg Config, blank Object) *replica {
	interval := time.Duration(float64(time.Second) / cfg.Rate)
	r := &replica{
		session: s, log: s.Logger(), cfg: cfg, limits: s.Limits(), interval: interval, blank: blank, self: s.ID(), now: s.Now(),
		store: newStore(cfg.Radius + cfg.Margin), zones: zones{}, nextID: 1, seqs: map[p2pnet.PeerID]uint64{},
		absent:     newAbsentees(),
		motionVars: motionVars{declared: map[string]bool{}},
		usualDelay: time.Duration(cfg.Lag * float64(interval)),
		schema:     newSchema(s.Limits()), callbacks: &callbacks{session: s},
	}
	r.cues = cues{callbacks: r.callbacks, on: &r.on}
	r.root = r.newRoot()
	return r
}

func (r *replica) isPlayer(peer p2pnet.PeerID) bool {
	_, ok := r.session.Peer(peer)
	return ok || peer == r.self && r.hosting
}

func (r *replica) noteSeq(peer p2pnet.PeerID, seq uint64) {
	if seq > r.seqs[peer] && r.isPlayer(peer) {
		r.seqs[peer] = seq
	}
}

// newObject makes the object that rec describes, in the registered Object if there is one.
func (r *replica) newObject(rec *record) *Object {
	o := r.named[rec.Name]
	if o == nil {
		o = new(Object)
	}
	r.cues.finish(o)
	r.cues.finish(r.cues.lingering[rec.ID])
	registered := o.registered
	*o = r.blank
	o.id, o.traits, o.registered, o.size = rec.ID, rec.traits, registered, rec.size()
	p := rec.placement()
	o.latest, o.cuts, o.settled = p.sample, p.cuts, true
	if p.parent != 0 {
		o.link = &link{parentID: p.parent, frame: basis{fixed: p.origin}}
	}
	o.anchor, o.sentTime = o.latest, o.latest.Time
	cells := make([]cell, len(rec.Vars))
	o.cells = make([]*cell, len(cells))
	for i, v := range rec.Vars {
		cells[i] = cell{name: v.Name, access: rec.access(v.Name), Value: value.Of(v.Data)}
		o.cells[i] = &cells[i]
	}
	return o
}

// announceSpawn queues OnSpawn. Until that runs, edits of o are part of the spawn.
func (r *replica) announceSpawn(o *Object) {
	if len(r.on.spawn.list) > 0 {
		o.spawning = true
		r.callbacks.add(func() { o.spawning = false })
		r.on.spawn.fire(r.callbacks, o)
	}
}

// adopt adds an object that this peer did not have.
func (r *replica) adopt(rec *record) *Object {
	o := r.newObject(rec)
	r.insert(o)
	r.nextID = max(r.nextID, rec.ID+1)
	if !r.withhold(o) {
		r.announceSpawn(o)
	}
	return o
}

// discard takes o out of this peer's world.
func (r *replica) discard(o *Object) {
	if o.id != 0 {
		r.remove(o)
	}
	o.gone = true
	clear(o.waitingAt)
	o.trail.Release()
	if !o.withheld {
		r.announceDespawn(o)
	}
}

// setTraits is how an object's traits change on any peer.
func (r *replica) setTraits(o *Object, next traits, pose geom.Pose, velocity geom.Vec3) {
	old, holder := o.traits, o.Holder()
	r.unindex(o)
	o.traits = next
	r.index(o)
	r.journal.noteTraits(o, &old)
	if old.Owner != next.Owner && !o.withheld {
		r.on.owner.fire(r.callbacks, OwnerChange{Object: o, Old: old.Owner, New: next.Owner, Pose: pose, Velocity: velocity})
	}
	r.noteHolder(o, holder)
}

// unconfirmed returns the level objects that the host has not confirmed yet, by name.
func (r *replica) unconfirmed() []*Object {
	var waiting []*Object
	for _, name := range slices.Sorted(maps.Keys(r.named)) {
		if o := r.named[name]; o.id == 0 && !o.gone {
			waiting = append(waiting, o)
		}
	}
	return waiting
}

// setPresence is how membership changes on any peer. It returns the zones that peer has joined or left.
func (r *replica) setPresence(z *zone, peer p2pnet.PeerID, p presence) []*zone {
	r.journal.noteMember(z.Name, peer, p)
	changed := z.setPresence(peer, p)
	for _, z := range changed {
		r.on.zone.fire(r.callbacks, membership{z.Name, peer, z.has(peer)})
	}
	return changed
}
