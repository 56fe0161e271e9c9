package world

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

const (
	// An heir cannot know which ids a crashed host gave out last, so it skips idGap of them.
	// The host tells everyone each time another idNotice have gone, hidden objects' included.
	idGap    = 100_000
	idNotice = 1024

	maxDespawned = 1 << 16
)

// recent remembers the last maxDespawned things that it was given.
type recent[T any] struct {
	items []T
	next  int
}

func (r *recent[T]) add(item T) {
	if len(r.items) < maxDespawned {
		r.items = append(r.items, item)
		return
	}
	r.items[r.next] = item
	r.next = (r.next + 1) % maxDespawned
}

// despawn is the end of an object, and the session time at which this peer heard of it.
type despawn struct {
	id ObjectID
	at time.Duration
}

// ended reports whether r, which may be nil, is from before the despawn. A later one is of an object that Restore has brought back.
func (d despawn) ended(r *record) bool { return r != nil && r.Pose.sample().Time <= d.at+maxAhead }

// stage is how far a client is from having its host's world.
type stage uint8

const (
	joining    stage = iota // it has had no snapshot
	merging                 // its world is that of a side that has yielded, and the other side's has not come
	catchingUp              // it has the last host's world, and follows the new one's changes until that sends a snapshot
	live
)

// client is the state of a peer that follows a host: what it has asked or written, and not had answered.
type client struct {
	*replica
	stage stage
	ended error // why nothing can be asked any more

	drafts    drafts
	backlog   backlog
	requests  requests
	scheduler scheduler
	uplink    recipient
	motion    *compactReader // from the first snapshot on
	lastPoses *lastPoses

	releasedHost bool // the host runs the first release
	saidLoaded   bool // it has told this host that it has loaded the scene

	decoder delta.ChangeDecoder
	unread  []*message // the rest of the batch that is being followed

	// For a change of host:
	despawned  recent[despawn]  // so that an older mirror does not bring them back
	spent      recent[spawnKey] // the spawns that made those, so that a repeated one is not granted again
	sentPoses  map[*Object]sentPose
	heardEarly map[uint64]bool // the events that came ahead of the snapshot, which the host will repeat
	handedOver bool            // this peer is about to become host, and has all of the old one's state
}

// sentPose is the last pose that a client sent reliably, which it repeats to a new host.
type sentPose struct {
	lastPose
	change system.Change
}

func newClient(r *replica, poses *lastPoses, stage stage) *client {
	c := &client{
		replica: r, stage: stage, lastPoses: poses, heardEarly: map[uint64]bool{}, sentPoses: map[*Object]sentPose{},
		drafts:    drafts{session: r.session, staging: newStaging(r.objectLimit), all: map[*draft]struct{}{}},
		requests:  newRequests(r.now, r.limits.Snapshot),
		scheduler: scheduler{session: r.session, interval: r.interval, trails: &r.trails},
	}
	c.scheduler.add(&c.uplink)
	c.backlog = backlog{replica: r, send: c.sendHeld}
	c.meetHost()
	return c
}

func (c *client) usable() error {
	if c.ended == nil && c.drafts.bytes > 2*c.limits.PeerQueue {
		return fmt.Errorf("%w: the host is not taking the world's changes", p2pnet.ErrQueueFull)
	}
	return c.ended
}

func (c *client) write(ch cellChange, asked edit) {
	if asked.Keyed() && c.releasedHost {
		c.writeWholeMap(ch)
		return
	}
	d := c.drafts.open(ch.object, ch.cell)
	c.apply(ch)
	if !c.holdsWrite(d, asked) && !c.drafts.send(d, asked, ch.old) {
		c.assign(d.object, d.cell, d.shown(), c.session.HostID())
	}
}

func (c *client) ask(m *message, done func(*Object, error)) (*Object, error) {
	if err := c.checkHostKnows(m); err != nil {
		return nil, err
	}
	if m.Op == opObject && c.stage != joining { // see checkSceneOf
		m.Term, m.Peer = c.scene.Number+1, c.scene.Maker
	}
	c.backlog.flushFor(m)
	m.Seq = c.drafts.nextSeq()
	return nil, c.requests.send(c.session, m, done)
}

func (c *client) raise(o *Object, event *message) error {
	c.backlog.flushFor(event)
	_, err := sendToHost(c.session, event)
	if err == nil && !event.To.includes(c.self, c.self, o.traits.Owner, c.session.HostID()) { // or it is noted when it comes back
		c.journal.noteEvent(c.self, o, event)
	}
	return err
}

func (c *client) moved(o *Object) { c.lastPoses.keep(o) }

func (c *client) stream(o *Object) {
	sample := c.scheduler.pack(o)
	c.journal.noteStream(o, sample)
	c.uplink.offer(o, c.now)
}

func (c *client) sendExact(o *Object) {
	c.lastPoses.forget(o)
	change, _ := sendToHost(c.session, o.exactMessage()) // a host that takes nothing settles the object by itself
	// When the same pose is sent again to say that it is at rest, the first copy has its place in the order.
	pose := o.lastPose()
	pose.sample.Rest, pose.sample.Cut, pose.origin = false, false, geom.Pose{}
	if change != nil && c.sentPoses[o].lastPose != pose {
		c.sentPoses[o] = sentPose{pose, change}
	}
}

func (c *client) update(sampleMotion func()) {
	if c.stage == live && c.ended == nil {
		c.advanceScene()
		c.backlog.update(c.uplink.compact())
		sampleMotion()
		c.scheduler.runRound(c.now)
		c.motion.update(c.now)
	}
	c.drafts.staging.reset()
}

// end fails what is waiting for the host, and whatever is asked from now on.
func (c *client) end(why error) {
	c.ended = why
	c.backlog.drop()
	c.drafts.takeAll()
	c.requests.fail(c.callbacks, why)
}

// hostChanged repeats what the last host may have missed.
func (c *client) hostChanged() {
	if !c.handedOver { // on every peer, in case the next host crashes before its snapshot is here
		c.nextID = (c.nextID/idGap+2)*idGap + 1
	}
	c.stage, c.handedOver = min(c.stage, catchingUp), false
	c.root.traits.Owner = c.session.HostID()
	c.decoder = delta.ChangeDecoder{}
	clear(c.heardEarly)
	c.meetHost()
	c.drafts.resend()
	c.backlog.flush()
	c.finishSeenSpawns()
	c.requests.resend(allSeqs)
	maps.DeleteFunc(c.sentPoses, func(o *Object, _ sentPose) bool { return o.gone || !c.moves(o) })
	for _, sent := range c.sentPoses { // a pose gets no answer, and one that did arrive does no harm the second time
		sent.change.Resend()
	}
}

// finishSeenSpawns ends the spawns whose objects came without their replies. If the new host lacks
// such an object, a repeated spawn would make another, which the game's despawn of the first would miss.
func (c *client) finishSeenSpawns() {
	for _, ticket := range slices.Sorted(maps.Keys(c.requests.byTicket)) {
		if o := c.tickets[spawnKey{c.self, ticket}]; o != nil {
			r, _ := c.requests.take(ticket)
			c.callbacks.finish(r.done, o, nil)
		}
	}
}

// load replaces the world with a section's, and keeps this peer's unanswered writes on top.
func (c *client) load(s *section, numbered bool) {
	c.followScene(s.Scene)
	c.scene.partial = false
	c.absent.replace(s.Absent)
	maps.Copy(c.absent.keys, s.Keys)
	c.rebaseVars(s)
	clear(c.seqs)
	maps.Copy(c.seqs, s.Seqs)
	c.drafts.lastSeq = max(c.drafts.lastSeq, s.Seqs[c.self]) // a restarted process carries on from its earlier self
	for _, d := range c.drafts.sorted() {
		c.drafts.rebase(d, s.record(d.object.id), s.Seqs[c.self], numbered)
	}
	if !c.releasedHost { // under the first release the root stays as it was, for a later heir
		c.adoptRoot(s.Root)
	}
	reconciler{c.replica, c.stage == merging}.reconcile(s)
}

func (c *client) loadSnapshot(s *section) {
	seq, numbered := s.Seqs[c.self]
	c.meetHost()
	c.load(s, numbered)
	if c.stage != live { // the host is a new one
		c.scheduler.startAfresh(&c.uplink)
		c.motion = newCompactReader(c.session, 0, maxFromHost)
	}
	c.nextID, c.stage, c.ended = s.Next, live, nil
	if !numbered {
		seq = allSeqs
	}
	c.requests.resend(seq) // the host may have put these off until this peer had its snapshot
}

func (c *client) loadHandover(s *section) {
	c.load(s, true) // a host that leaves has answered every write that it got, numbered or not
	c.nextID, c.handedOver = s.Next, true
}

func (c *client) loadMirror(s *section) {
	if c.stage == joining {
		c.load(s, true)
		return
	}
	c.dropOtherScene(s)
	c.recoverAbsentees(s)
	if s.Root != nil {
		c.fillUnset(c.root, s.Root, OwnerReads, c.self)
	}
	c.recoverHidden(s, c.despawned.items)
	for peer, seq := range s.Seqs { // the mirror holds hidden writes, which must not be applied again when they are repeated
		c.noteSeq(peer, seq)
	}
}
