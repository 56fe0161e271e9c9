package world

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// A host that leaves often owns most of the world. Its heir names the objects that change hands in a few bytes, and
// each player who is catching up works out their traits for itself. The snapshot mends whatever it gets wrong.

// maxPassData bounds the ids in one opPass, in bytes.
const maxPassData = 512

// bequest collects a departed player's objects as they pass on: for each viewer, by their new owner.
type bequest struct {
	from   p2pnet.PeerID
	passed map[*viewer]map[p2pnet.PeerID][]ObjectID
}

// passedTo returns the traits of an object that has gone to another owner, and is otherwise the same.
func (t traits) passedTo(owner p2pnet.PeerID) traits {
	t.Owner = owner
	t.Term++
	if !t.HostDriven {
		t.Epoch++
	}
	return t
}

// take notes for v that o has passed on from its old traits. It returns false if v must be told in the usual way.
func (b *bequest) take(v *viewer, o *Object, old traits) bool {
	owner := o.traits.Owner
	if b == nil || v.catchUp == nil || !v.addressee.compact || old.Owner != b.from || old.passedTo(owner) != o.traits || o.parentID() != 0 {
		return false
	}
	if b.passed[v] == nil {
		b.passed[v] = map[p2pnet.PeerID][]ObjectID{}
	}
	b.passed[v][owner] = append(b.passed[v][owner], o.id)
	return true
}

// openBequest comes before a departed player's objects are passed on, and send after that.
func (vs *views) openBequest(from p2pnet.PeerID) (send func()) {
	b := &bequest{from: from, passed: map[*viewer]map[p2pnet.PeerID][]ObjectID{}}
	vs.bequest = b
	at := &exactPose{Millis: vs.now.Round(time.Millisecond).Milliseconds()}
	return func() {
		vs.bequest = nil
		for v := range vs.interest.all() {
			for _, owner := range slices.Sorted(maps.Keys(b.passed[v])) {
				for _, runs := range encodeRuns(b.passed[v][owner]) {
					vs.send(&message{Op: opPass, Peer: from, Heir: owner, Pose: at, Data: runs}, v)
				}
			}
		}
	}
}

// encodeRuns sorts ids, and writes each run of consecutive ones as the gap before it and its length.
func encodeRuns(ids []ObjectID) (parts [][]byte) {
	slices.Sort(ids)
	var part []byte
	var end ObjectID
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] == ids[n-1]+1 {
			n++
		}
		part = binary.AppendUvarint(binary.AppendUvarint(part, uint64(ids[0]-end)), uint64(n))
		end, ids = ids[n-1]+1, ids[n:]
		if len(part) >= maxPassData || len(ids) == 0 {
			parts, part, end = append(parts, part), nil, 0
		}
	}
	return parts
}

// expandPass turns an opPass into one message for each object, so that the game's callbacks see the world as each left it.
func (c *client) expandPass(m *message) (each []*message) {
	objects := c.sorted()
	var end ObjectID
	for r := (wire.Reader{Rest: m.Data}); len(r.Rest) > 0; {
		start := end + ObjectID(r.Number())
		end = start + ObjectID(r.Number())
		if r.Err() != nil {
			break
		}
		first, _ := slices.BinarySearchFunc(objects, start, func(o *Object, id ObjectID) int { return cmp.Compare(o.id, id) })
		for objects = objects[first:]; len(objects) > 0 && objects[0].id < end; objects = objects[1:] {
			each = append(each, &message{Op: opPass, ID: objects[0].id, Peer: m.Peer, Heir: m.Heir, Pose: m.Pose})
		}
	}
	return each
}

// followPass does to an object what the host's publishTraits did.
func (c *client) followPass(o *Object, m *message) {
	old := o.traits
	if old.Owner != m.Peer {
		return
	}
	c.setTraits(o, old.passedTo(m.Heir), o.Latest().Pose, o.Velocity())
	if o.claimed() {
		o.grab.truth.cuts = 0
	} else if o.traits.Epoch != old.Epoch {
		c.restart(o, Sample{Time: o.timeAfterLatest(m.Pose.sample().Time), Pose: o.latest.Pose}, 0)
	}
}
