package world

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

var (
	changeEvent  = p2pnet.NewEvent[[]byte]("p2pnet.world.change", p2pnet.HostOnly)
	requestEvent = p2pnet.NewEvent[[]byte]("p2pnet.world.request")
)

// allSeqs is above the Seq of every message.
const allSeqs = math.MaxUint64

// op says what a reliable message does. One that a peer does not know is skipped.
type op uint8

const (
	opObject  op = 1  // host: here is a whole object. Client: spawn this
	opDespawn op = 2  // both ways
	opWrite   op = 3  // both ways
	opPose    op = 4  // both ways
	opEvent   op = 5  // both ways
	opOwner   op = 6  // client: make Peer the owner
	opAvatar  op = 7  // client: make this my avatar
	opTraits  op = 8  // host: an object's traits changed
	opHide    op = 9  // host: the object is out of your view
	opReply   op = 10 // host: the answer to a request
	opUnwrite op = 11 // host: your write was refused
	opZone    op = 12 // host: here is a new zone
	opUnzone  op = 13 // host: the zone is no more
	opMember  op = 14 // host: a peer's presence in a zone changed
	opNextID  op = 15 // host: ids have reached this
	opPass    op = 16 // host: these objects have passed from Peer to Heir
	opValue   op = 22 // both ways: the exact value of a motion variable

	opScene  op = 24 // host: the scene has changed, or has reached another stage
	opLoaded op = 25 // client: I have loaded this scene
	opForget op = 26 // host: nothing is put away for this key any more

	opAttach  op = 40 // client: this is the object's parent, or it has none
	opGrab    op = 41 // client: make me the owner and holder, if it is free
	opRelease op = 42 // client: it is free
)

// message is a change from the host, or a request to it. Each op uses a few of the fields.
type message struct {
	Op       op            `cbor:"0,keyasint"`
	ID       ObjectID      `cbor:"1,keyasint,omitempty"`
	Name     string        `cbor:"2,keyasint,omitempty"`
	Peer     p2pnet.PeerID `cbor:"3,keyasint,omitempty"`
	Ticket   uint64        `cbor:"4,keyasint,omitempty"`
	Term     uint32        `cbor:"5,keyasint,omitempty"`
	Edits    []edit        `cbor:"6,keyasint,omitempty"`
	Access   Access        `cbor:"7,keyasint,omitempty"`
	Object   *record       `cbor:"8,keyasint,omitempty"`
	Pose     *exactPose    `cbor:"9,keyasint,omitempty"`
	Epoch    uint32        `cbor:"10,keyasint,omitempty"`
	Cuts     uint32        `cbor:"11,keyasint,omitempty"`
	Moving   bool          `cbor:"12,keyasint,omitempty"`
	Velocity *vector       `cbor:"13,keyasint,omitempty"`
	Data     []byte        `cbor:"14,keyasint,omitempty"`
	To       Audience      `cbor:"15,keyasint,omitempty"`
	Code     int           `cbor:"16,keyasint,omitempty"`
	Text     string        `cbor:"17,keyasint,omitempty"`
	Zone     *zoneRecord   `cbor:"18,keyasint,omitempty"`
	Presence presence      `cbor:"19,keyasint,omitempty"`
	// Seq numbers a client's writes and requests, so that a new host can tell a repeated one.
	Seq  uint64        `cbor:"20,keyasint,omitempty"`
	Heir p2pnet.PeerID `cbor:"21,keyasint,omitempty"`

	Scene *sceneRecord `cbor:"28,keyasint,omitempty"`

	// whole is the map that Edits result in, for a peer of the first release.
	whole []byte

	Attached *attachment `cbor:"26,keyasint,omitempty"`
}

// encode returns the encoding that every release reads. It returns nil if it fails,
// which takes a record with a value that the last host should have refused.
func (m *message) encode() []byte {
	data, _ := codec.Marshal(m)
	return data
}

// answeredBy reports whether an opWrite or opUnwrite that names this peer is the answer to its write m.
// A host that does not number its answers gives them in order, but some may be for writes from before its snapshot.
func (m *message) answeredBy(answer *message) bool {
	if answer.Seq != 0 || len(answer.Edits) == 0 {
		return answer.Seq == 0 || answer.Seq == m.Seq
	}
	return answer.Edits[0].Op == m.Edits[0].Op && bytes.Equal(answer.Edits[0].Data, m.Edits[0].Data)
}

var errIncomplete = errors.New("a world message lacks a field")

func decodeMessage(data []byte) (*message, error) {
	var m message
	if err := codec.Unmarshal(data, &m); err != nil {
		return nil, fmt.Errorf("malformed world message: %w", err)
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	return &m, nil
}

// check finds what would harm this peer in a message from elsewhere.
func (m *message) check() (err error) {
	switch {
	case (m.Op == opObject || m.Op == opTraits) && m.Object == nil, (m.Op == opPose || m.Op == opPass || m.Op == opAttach || m.Op == opValue) && m.Pose == nil, m.Op == opZone && m.Zone == nil:
		err = errIncomplete
	case (m.Op == opScene || m.Op == opLoaded) && m.Scene == nil:
		err = errIncomplete
	case m.Op == opScene:
		err = m.Scene.check()
	case len(m.Edits) > maxEdits:
		err = fmt.Errorf("%w: %d edits in one message", p2pnet.ErrLimit, maxEdits)
	case m.Op == opWrite:
		err = checkName("variable", m.Name)
	case m.Velocity != nil && !m.Velocity.vec3().IsFinite():
		err = fmt.Errorf("%w velocity", ErrInvalid)
	case m.Op == opValue:
		err = cmp.Or(checkName("variable", m.Name), m.Pose.check())
	case m.Op == opPose || m.Op == opPass || m.Op == opAttach || (m.Op == opGrab || m.Op == opEvent) && m.Pose != nil:
		err = cmp.Or(m.Pose.check(), m.Attached.check())
	case m.Object != nil:
		err = m.Object.check()
	}
	return err
}

// size returns about how many bytes m takes in either encoding, apart from its small fields.
func (m *message) size() int {
	size := len(m.Name) + len(m.Data) + len(m.Text) + len(m.whole)
	for _, e := range m.Edits {
		size += len(e.Data) + editOverhead
	}
	if m.Object != nil {
		size += m.Object.size()
	}
	return size
}

// sendToHost fails only for a full queue. The end of the session is reported when Update gets to it.
func sendToHost(s *p2pnet.Session, m *message) (system.Change, error) {
	change, err := system.Commit(s, requestEvent, p2pnet.ToHost, m.encode())
	if errors.Is(err, p2pnet.ErrQueueFull) {
		return nil, err
	}
	return change, nil
}
