// Package world keeps a set of objects the same on every peer of a session: their existence, owner,
// variables and motion. The host decides; clients ask, and see what the host lets them see.
//
// Every peer calls New before its first Update, and then declares the same variables, lists, events and
// level objects. A peer that joins late, resumes or outlives a host gets the world as it is now, with one
// callback for each difference from what it had.
//
// A World and its objects belong to the goroutine that calls the session's Update. Callbacks run inside
// Update, in order, for a peer's own changes as for the others'.
//
// Spawn, Despawn, Take, Give and MakeAvatar take a function, done, which may be nil. Unless the call itself
// returns an error, done runs exactly once, with the host's answer, even if the host changes or the
// session ends in the meantime.
package world

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// World is one peer's view of the shared objects. The host's view is complete.
type World struct {
	session    *p2pnet.Session
	cfg        Config
	self       p2pnet.PeerID
	hosting    bool
	live       bool  // hosting, or following the present host's changes
	loaded     bool  // it has had a snapshot
	ended      error // why nothing can be asked any more
	handedOver bool  // this peer is about to become host, and has all of the old one's state
	interval   time.Duration
	limits     p2pnet.Limits

	now        time.Duration // session time of this frame
	lastUpdate time.Duration
	usualDelay time.Duration // of the copy that moved last

	store
	nextID ObjectID
	buried graveyard
	zones  map[string]*zone
	vars   map[string]*varDecl
	events map[string]*eventDecl

	staging         staging
	drafts          map[*cell]struct{}
	unansweredBytes int
	lastSeq         uint64
	seqs            map[p2pnet.PeerID]uint64
	inherited       []inheritedWrite
	replaying       bool
	merging         bool // this peer's side of a split has yielded, and the other side's snapshot has not come
	heardEarly      map[uint64]bool
	eventCount      uint64
	leftovers       leftovers
	lastPoses       lastPoses
	closing         atomic.Bool

	moving []*Object // whose final pose has not been sent

	uplink     link    // a client's way to the host
	viewers    []*link // the host's ways to its clients, by slot; nil where one has left
	recipients []p2pnet.PeerID
	scheduler
	lastSurvey time.Duration
	slackLeft  time.Duration                   // of the move being judged
	spawnDebt  map[p2pnet.PeerID]time.Duration // when each client's spawns so far are paid for

	requests     map[uint64]request
	requestBytes int
	nextTicket   uint64

	callbacks callbacks
	spawned   hooks[*Object]
	despawned hooks[*Object]
	reowned   hooks[OwnerChange]
	written   hooks[*varChange]
	moved     hooks[objectSample]
	corrected hooks[correction]
	rezoned   hooks[membership]
}

// New gives a session its world. On a client it must come before the snapshot is asked for,
// which is at the first Update unless the session has ManualSync.
func New(s *p2pnet.Session, cfg Config) (*World, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	if !s.IsHost() && s.Synced() {
		return nil, fmt.Errorf("%w: the world must be made before the session takes its snapshot", p2pnet.ErrBadConfig)
	}
	w := &World{
		session: s, cfg: cfg, self: s.ID(), hosting: s.IsHost(), live: s.IsHost(), limits: s.Limits(),
		interval:  time.Duration(float64(time.Second) / cfg.Rate),
		now:       s.Now(),
		store:     newStore(cfg.Radius + cfg.Margin),
		nextID:    1,
		zones:     map[string]*zone{},
		vars:      map[string]*varDecl{},
		events:    map[string]*eventDecl{},
		spawnDebt: map[p2pnet.PeerID]time.Duration{},
		requests:  map[uint64]request{},
		// A restarted process keeps its peer id, and must not match its earlier self's spawns.
		nextTicket: uint64(max(s.Now(), 0).Microseconds()),
		drafts:     map[*cell]struct{}{}, seqs: map[p2pnet.PeerID]uint64{}, heardEarly: map[uint64]bool{}, leftovers: leftovers{},
		callbacks: callbacks{session: s},
	}
	w.staging = newStaging(s, requestEvent, w.objectLimit())
	if w.hosting {
		w.staging.event, w.loaded = changeEvent, true
	}
	w.openLedgers()
	w.usualDelay = time.Duration(cfg.Lag * float64(w.interval))
	if err := s.Provide(Section, p2pnet.Provider{Save: w.save, Load: w.load, Mirror: cfg.Mirror}); err != nil {
		return nil, err
	}
	err = errors.Join(changeEvent.On(s, w.onChange), requestEvent.On(s, w.onRequest), motionEvent.On(s, w.onMotion))
	if err != nil {
		return nil, err
	}
	s.OnUpdate(w.update)
	s.OnSync(w.onSync)
	s.OnHostChange(w.onHostChange)
	s.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) { w.onLeave(p.ID) })
	s.OnRestart(w.onRestart)
	s.OnClose(w.onClose)
	s.OnMerge(w.onMerge)
	s.OnToolLeave(w.onLeave)
	s.OnDisconnect(func(why p2pnet.DisconnectError) { w.end(fmt.Errorf("%w: %w", p2pnet.ErrClosed, &why)) })
	return w, nil
}

// Session returns the session that the world belongs to.
func (w *World) Session() *p2pnet.Session { return w.session }

// Object returns the object with that id, or nil if this peer has none.
func (w *World) Object(id ObjectID) *Object { return w.objects[id] }

// Objects returns the objects that this peer has, sorted by id.
func (w *World) Objects() []*Object { return slices.Clone(w.sorted()) }

// Avatar returns a peer's avatar, or nil if it has none or it is hidden from this peer.
func (w *World) Avatar(peer p2pnet.PeerID) *Object { return w.avatars[peer] }

// Flush sends the pose of each object that this peer is moving at once, and reliably,
// so that whatever this peer raises next arrives after it.
func (w *World) Flush() {
	if w.merging || w.ended != nil {
		return
	}
	for _, o := range w.moving {
		if o.Exists() && !o.settled && w.moves(o) {
			w.settle(o)
		}
	}
}

func (w *World) update() {
	w.begin()
	w.runCallbacks()
	if w.live {
		w.begin()
		w.publishInherited(allWrites)
		w.surveyInterest()
		w.sampleMotion()
		w.scheduleMotion()
		w.runCallbacks()
	}
	if w.closing.Load() {
		w.Flush()
	}
	w.staging.reset()
	w.lastUpdate = w.now
}

func (w *World) onLeave(peer p2pnet.PeerID) {
	delete(w.seqs, peer)
	if w.hosting && w.ended == nil {
		w.begin()
		w.dropPeer(peer)
		w.runCallbacks()
	}
}

// dropPeer disposes of everything that a departed peer had.
func (w *World) dropPeer(peer p2pnet.PeerID) {
	w.dropViewer(peer)
	delete(w.spawnDebt, peer)
	delete(w.leftovers, peer)
	for _, o := range w.ownedBy(peer) {
		if o.traits.Avatar || o.traits.Temporary {
			w.despawn(o)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.zones)) {
		w.setPresence(w.zones[name], peer, 0)
	}
	for _, o := range w.ownedBy(peer) {
		w.alter(o, func(t *traits) { t.Owner = w.self })
	}
	w.closeAccounts(peer)
}

func (w *World) isPlayer(peer p2pnet.PeerID) bool {
	_, ok := w.session.Peer(peer)
	return ok || peer == w.self && w.hosting
}

// usable reports why this peer can send nothing more, if that is so.
func (w *World) usable() error {
	if w.ended == nil && w.unansweredBytes > 2*w.limits.PeerQueue {
		return fmt.Errorf("%w: the host is not taking the world's changes", p2pnet.ErrQueueFull)
	}
	return w.ended
}

func (w *World) hostOnly() error {
	if !w.hosting {
		return p2pnet.ErrNotHost
	}
	return w.ended
}
