package p2pnet_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Every payload starts with its node's number and its own, and they determine the rest.
var (
	noteEvent   = p2pnet.NewEvent[[]byte]("note")   // changes no state
	tallyEvent  = p2pnet.NewEvent[[]byte]("tally")  // changes everyone's
	secretEvent = p2pnet.NewEvent[[]byte]("secret") // changes what only the host knows
	pulseEvent  = p2pnet.NewEvent[[]byte]("pulse", p2pnet.UnreliableSequenced)
)

type noteID struct{ node, number uint32 }

func idOf(data []byte) noteID {
	return noteID{binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])}
}

func (id noteID) payload(size int) []byte {
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, id.node), id.number)
	return append(head, bytes.Repeat([]byte{byte(id.node + id.number)}, size)...)
}

// lane is where the message travels if it is a note. The other events all use lane 0.
func (id noteID) lane() p2pnet.Lane {
	return [...]p2pnet.Lane{0, 0, 1, 3, p2pnet.LaneBulk}[id.number%5]
}

// raisedNote is a reliable message that Raise accepted.
type raisedNote struct {
	noteID
	from *node
	to   []*node
}

// ledger is the game's state: how many events it has had from each node.
type ledger struct{ Tally, Secret map[uint32]int }

// node is one process.
type node struct {
	p2pnet.Driven
	machine
	soak     *soak
	number   uint32
	identity p2pnet.Identity
	world    *world.World
	score    *world.Var[int]

	state       ledger
	tallies     int // raised
	secrets     int
	raised      uint32
	latest      map[p2pnet.Lane]map[uint32]uint32 // the number of each node's latest reliable message
	pulse       map[uint32]uint32
	got         map[noteID]bool
	peers       map[p2pnet.PeerID]bool // as the callbacks tell it
	sessionTime time.Duration
	expelled    bool
	leaving     bool
	over        bool
}

func (n *node) String() string { return fmt.Sprintf("node %d (peer %d)", n.number, n.ID()) }

func (n *node) roster() (ids []p2pnet.PeerID) {
	for _, p := range n.Peers() {
		ids = append(ids, p.ID)
	}
	return ids
}

func (k *soak) newIdentity() p2pnet.Identity {
	var private [32]byte
	_, _ = k.entropy.Read(private[:]) // never fails
	return p2pnet.SeededIdentity(private)
}

// start begins a process that joins host, or hosts if that is not valid.
func (k *soak) start(identity p2pnet.Identity, at, host netip.AddrPort) *node {
	k.made++
	link := k.link
	link.Seed = k.Uint64()
	n := &node{
		soak: k, number: uint32(k.made), identity: identity, machine: machine{addr: at, model: netsim.NewModel(link)},
		state:  ledger{map[uint32]int{}, map[uint32]int{}},
		latest: map[p2pnet.Lane]map[uint32]uint32{}, pulse: map[uint32]uint32{}, got: map[noteID]bool{}, peers: map[p2pnet.PeerID]bool{},
	}
	cfg := k.config
	if cfg.Identity = identity; k.verbose {
		cfg.Logger = slog.New(slog.NewTextHandler(k.Output(), nil)).With("node", n.number)
	}
	n.Driven = p2pnet.Drive(cfg, at, host, k.entropy, k.clock)
	n.frameAt = k.now + k.between(0, soakFrame)
	k.nodes = append(k.nodes, n)
	k.tell("node %d starts at %v", n.number, at)
	return n
}

// setUp is what a game does between Join and its first Update.
func (n *node) setUp() {
	var err error
	n.world, err = world.New(n.Session, world.Config{Mirror: 2 * time.Second})
	must(n.soak, err)
	n.score = world.NewVar[int](n.world, "score")
	n.peers[n.ID()] = true
	must(n.soak, errors.Join(
		n.Provide("ledger", p2pnet.Provider{Save: n.save, Load: n.load}),
		noteEvent.On(n.Session, func(from p2pnet.PeerID, data []byte) { n.take(from, idOf(data).lane(), data) }),
		tallyEvent.On(n.Session, func(from p2pnet.PeerID, data []byte) { n.state.Tally[n.take(from, 0, data).node]++ }),
		secretEvent.On(n.Session, func(from p2pnet.PeerID, data []byte) { n.state.Secret[n.take(from, 0, data).node]++ }),
		pulseEvent.On(n.Session, func(_ p2pnet.PeerID, data []byte) { n.inOrder(n.pulse, data) }),
	))
	n.OnJoin(func(p p2pnet.Peer) { n.turn(p.ID, true) })
	n.OnLeave(func(p p2pnet.Peer, why p2pnet.DisconnectError) {
		if n.turn(p.ID, false); why.Reason == p2pnet.ReasonTooSlow {
			n.soak.excuse(p)
		}
	})
	n.OnDisconnect(func(why p2pnet.DisconnectError) {
		n.over = true
		if why.Reason == p2pnet.ReasonProtocol || why.Reason == p2pnet.ReasonPanic {
			n.soak.failf("%v: %v", n, &why)
		}
	})
}

// excuse lets a peer be removed for holding others up, which only small queues should come to.
func (k *soak) excuse(slow p2pnet.Peer) {
	if k.config.Limits.PeerQueue == 0 {
		k.failf("peer %d was removed as too slow", slow.ID)
	}
	for _, n := range k.nodes {
		n.expelled = n.expelled || n.ID() == slow.ID
	}
}

func (n *node) turn(id p2pnet.PeerID, there bool) {
	if n.peers[id] == there {
		n.soak.failf("%v was told twice that peer %d is there: %v", n, id, there)
	}
	n.peers[id] = there
}

func (n *node) save(viewer p2pnet.Viewer) ([]byte, error) {
	if viewer.Full {
		return cbor.Marshal(n.state)
	}
	return cbor.Marshal(ledger{n.state.Tally, map[uint32]int{}})
}

func (n *node) load(data []byte, _ p2pnet.Source) error {
	n.state = ledger{}
	return cbor.Unmarshal(data, &n.state)
}

func (n *node) inOrder(latest map[uint32]uint32, data []byte) noteID {
	id := idOf(data)
	if !bytes.Equal(data, id.payload(len(data)-8)) || id.number <= latest[id.node] {
		n.soak.failf("%v got %+v damaged, or after %d", n, id, latest[id.node])
	}
	latest[id.node] = id.number
	return id
}

func (n *node) take(from p2pnet.PeerID, lane p2pnet.Lane, data []byte) noteID {
	if n.latest[lane] == nil {
		n.latest[lane] = map[uint32]uint32{}
	}
	id := n.inOrder(n.latest[lane], data)
	if n.got[id] = true; !n.peers[from] {
		n.soak.failf("%v got %+v from peer %d, which is not in its roster", n, id, from)
	}
	return id
}

func (n *node) frame() {
	k := n.soak
	if k.verbose {
		n.WriteLog()
	}
	if n.stalled || n.over || !n.Joined() {
		return
	}
	if n.world == nil {
		n.setUp()
	}
	n.Step()
	if n.IsHost() {
		// A player that hosted one part of a split session may restart, and come to host the other.
		if other := k.hosts[n.Epoch()]; other != nil && other != n && (other.identity != n.identity || slices.Contains(k.nodes, other)) {
			k.failf("%v and %v both host epoch %#x", n, other, n.Epoch())
		}
		k.hosts[n.Epoch()] = n
	}
	if n.Now() < n.sessionTime {
		k.failf("the clock of %v ran backwards", n)
	}
	n.sessionTime = n.Now()
	// Each peer may have a queue's worth of its own waiting, and as much from each other peer.
	if held, peers := p2pnet.HoldingsOf(n.Session), len(n.peers); held.Bytes > peers*peers*n.Limits().PeerQueue+1<<20 || held.Links > 3*peers+8 {
		k.failf("%v holds %+v", n, held)
	}
	if k.playing && !n.leaving && n.Err() == nil {
		n.act()
	}
}

func (n *node) act() {
	k := n.soak
	switch other, chance := pickOne(k, k.nodes), k.IntN(100); {
	case chance < 10:
		n.raise(noteEvent, p2pnet.ToOthers, k.nodes...)
	case chance < 15 && other != n && n.peers[other.ID()]:
		n.raise(noteEvent, p2pnet.To(other.ID()), other)
	case chance < 25:
		n.tallies += n.raise(tallyEvent, p2pnet.ToAll, k.nodes...)
	case chance < 30:
		n.secrets += n.raise(secretEvent, p2pnet.ToHost)
	case chance < 35:
		n.raised++
		must(k, pulseEvent.RaiseToOthers(n.Session, noteID{n.number, n.raised}.payload(20)))
	case chance < 45 && n.Synced():
		n.changeWorld()
	}
}

// raise returns how many messages were accepted.
func (n *node) raise(event p2pnet.Event[[]byte], to p2pnet.Target, recipients ...*node) int {
	k := n.soak
	n.raised++
	note, size := raisedNote{noteID: noteID{n.number, n.raised}, from: n}, k.IntN(60)
	if k.IntN(40) == 0 {
		size = k.IntN(6000)
	}
	if event == noteEvent {
		event = event.Lane(note.lane())
	}
	if err := event.Raise(n.Session, to, note.payload(size)); errors.Is(err, p2pnet.ErrQueueFull) || errors.Is(err, p2pnet.ErrUnknownPeer) {
		return 0
	} else if err != nil {
		k.failf("%v: %v", n, err)
	}
	for _, r := range recipients {
		if r != n && r.world != nil {
			note.to = append(note.to, r)
		}
	}
	k.raised = append(k.raised, note)
	return 1
}

// changeWorld does one thing, which may well be refused.
func (n *node) changeWorld() {
	k, objects := n.soak, n.world.Objects()
	pose := geom.Pose{Pos: geom.Vec3{X: float64(k.IntN(50))}}
	chance := k.IntN(20)
	if len(objects) == 0 || chance < 2 && len(objects) < 12 {
		_, _ = n.world.Spawn(world.Spec{Kind: "crate", Pose: pose, Temporary: k.IntN(3) == 0}, nil)
		return
	}
	o := pickOne(k, objects)
	if i := slices.IndexFunc(objects, (*world.Object).Mine); i >= 0 && chance%2 == 0 {
		o = objects[i]
	}
	switch {
	case chance < 3:
		_ = o.Despawn(nil)
	case chance < 6:
		_ = o.Take(nil)
	case chance < 7:
		_ = o.Give(pickOne(k, n.roster()), nil)
	case chance < 9:
		_ = o.Teleport(pose)
	case chance < 13:
		_ = o.Move(pose)
	default:
		_ = n.score.Set(o, k.IntN(1000))
	}
}

// differs says how a node's view is not its host's, or returns "".
func (n *node) differs(host *node) string {
	switch {
	case !n.Synced() || n.BetweenHosts() || n.HostID() != host.ID():
		return "it has not settled with the host"
	case !slices.Equal(n.Peers(), host.Peers()):
		return fmt.Sprintf("its roster is %v, not %v", n.Peers(), host.Peers())
	case !maps.Equal(n.state.Tally, host.state.Tally):
		return fmt.Sprintf("its tally is %v, not %v", n.state.Tally, host.state.Tally)
	case (n.Now() - host.Now()).Abs() > 100*time.Millisecond+n.soak.link.Delay:
		return fmt.Sprintf("its clock reads %v, not %v", n.Now(), host.Now())
	}
	ours, theirs := n.world.Objects(), host.world.Objects()
	if len(ours) != len(theirs) {
		return fmt.Sprintf("it has %d objects, not %d", len(ours), len(theirs))
	}
	for i := range ours {
		if a, b := ours[i].State(), theirs[i].State(); !reflect.DeepEqual(a, b) {
			return fmt.Sprintf("it has %+v, not %+v", a, b)
		}
	}
	return ""
}

func pickOne[T any](k *soak, from []T) T { return from[k.IntN(len(from))] }
