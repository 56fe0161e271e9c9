package tap

import (
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// Piece is a part of a world's journal: some changes, or some samples of motion.
type Piece struct {
	Motion bool
	Data   []byte
	Time   time.Duration
	After  uint64 // how many of the session's own entries came before it
}

// Journal notes what happens in a world. It belongs to the game's goroutine.
type Journal interface {
	// Take returns what is new, which is valid until the world next changes.
	// With last, that includes the exact state of all that is still moving.
	Take(last bool) []Piece
	// PackMotion turns each piece of motion that Take returned, in order, into those that a [Model] reads.
	// It may run later and on another goroutine, but not during Restart.
	PackMotion(noted []byte, emit func([]byte))
	// Restart comes right after Take, once all motion is packed. The pieces that follow it can be read without those before.
	Restart()
	Stop()
}

// ChangeOp is a kind of [Change].
type ChangeOp string

// The kinds of change.
const (
	Spawn       ChangeOp = "spawn"
	Despawn     ChangeOp = "despawn"
	Traits      ChangeOp = "traits"
	Write       ChangeOp = "write"
	ObjectEvent ChangeOp = "event"
	Pose        ChangeOp = "pose"
	Zone        ChangeOp = "zone"
	Scene       ChangeOp = "scene"
)

// Change describes one of a journal's changes.
type Change struct {
	Op       ChangeOp
	ID       uint64
	Kind     string // of the object
	Name     string // of the variable, event, zone or scene
	Peer     uint32 // the writer or sender, and otherwise the owner or the zone's member
	Data     []byte // in CBOR, the variable's whole value or the event's payload
	Size     int    // about how many bytes it takes on a link
	Streamed bool   // it is a motion variable's

	// The rest is only for a Watcher that asks for Values.
	Before, After any  // the object as a world.State; only a Spawn has variables, and it has no Before
	Teleported    bool // of a Pose
	Began, Ended  bool // a zone, the Peer's stay in it, or the loading of a scene
	Late          []uint32
}

// Place is where an object is in the world.
type Place struct {
	ID         uint64
	Kind, Name string
	Owner      uint32
	Avatar     bool
	Pose       geom.Pose
}

// Watcher is told what a [Model] applies. Either function may be nil.
type Watcher struct {
	Change func(Change)
	Values bool // Change needs the Data of writes, which takes time for a long list
	Sample func(id uint64, kind string, owner uint32)
}

// Model follows a journal without a session.
type Model interface {
	// Load starts from a world's section of a snapshot, which was saved at a Restart.
	Load(section []byte) error
	Apply(p Piece, w Watcher) error
	// NotePeer says that a player is in the roster, or has left it, which tells whose a Persistent object is and whether
	// it was put away. After Load, all of the roster must be noted again.
	NotePeer(id uint32, key [32]byte, present bool)
	Section() ([]byte, error)
	Places() []Place
	// Play makes a host's *world.World follow the journal from here, in place of the model. Peers up to lastPeer are recorded
	// ones, and retime turns a recorded time into the session's. It must be called inside Update.
	Play(world any, lastPeer uint32, retime func(time.Duration) time.Duration) (Player, error)
}

// Player makes a host's world follow a journal. Its methods must be called inside Update.
type Player interface {
	Apply(p Piece) error
	Restart()
	// Finish stops all that is still moving.
	Finish()
}

var (
	// Record starts the journal of a *world.World. entries counts what the session has recorded besides.
	Record func(world any, entries *atomic.Uint64) Journal
	// NewModel returns an empty world.
	NewModel func() Model
)
