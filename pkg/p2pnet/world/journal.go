package world

import (
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

func init() {
	tap.NewModel = func() tap.Model { return newModel() }
	tap.Record = func(world any, entries *atomic.Uint64) tap.Journal {
		w, _ := world.(*World)
		r := w.replica
		r.journal = &journal{replica: r, entries: entries, scene: r.scene.sceneRecord, changedVars: map[*varStream]bool{}}
		r.journal.Restart()
		return r.journal
	}
}

// journalBatch is how many changes wait to be encoded together.
const journalBatch = 512

// journal notes, for a capture, each change of the replica. It thus holds what this peer's game saw, whatever its role
// and whoever hosts. It writes the messages that a host would. Its note methods do nothing on a nil journal.
type journal struct {
	replica *replica
	entries *atomic.Uint64

	packer  *packer
	reader  []*addressee // the packer's only one
	waiting []outgoing
	after   uint64        // the session's entries that came before those waiting
	since   time.Duration // when the first of them came

	motion       journalMotion
	motionPacker motionPacker
	scene        sceneRecord // as last noted
	changedVars  map[*varStream]bool
	varOrder     []*varStream
	varSlot      int64

	pieces []tap.Piece
	data   []byte // of the pieces
}

func (j *journal) Restart() {
	j.packer, j.reader = newPacker(0, j.replica.limits.Message), []*addressee{{peer: 1, compact: true}}
	j.motionPacker.restart()
}

func (j *journal) PackMotion(noted []byte, emit func([]byte)) { j.motionPacker.pack(noted, emit) }

func (j *journal) Stop() {
	j.replica.journal = nil
	for _, o := range j.replica.objects {
		o.noted = notedMotion{}
	}
}

func (j *journal) Take(last bool) []tap.Piece {
	r := j.replica
	j.noteScene()
	if slot := int64(r.now / r.interval); slot != j.varSlot || last {
		j.varSlot = slot
		for _, s := range j.varOrder {
			j.noteValue(s)
		}
		clear(j.varOrder)
		j.varOrder = j.varOrder[:0]
	}
	if last {
		for _, o := range r.sorted() {
			if !o.latest.Rest {
				j.noteExact(o)
			}
		}
	}
	j.flush()
	pieces := j.pieces
	j.pieces, j.data = j.pieces[:0], j.data[:0]
	if cap(j.data) > j.replica.limits.Message { // a burst must not keep its memory
		j.pieces, j.data = nil, nil
	}
	return pieces
}

// flush encodes what is waiting. Samples come last, since an object's spawn may be among the changes.
func (j *journal) flush() {
	j.packChanges()
	start := len(j.data)
	j.data = j.motion.appendTo(j.data)
	if len(j.data) > start {
		j.pieces = append(j.pieces, tap.Piece{Motion: true, Data: j.data[start:], Time: j.replica.now, After: j.entries.Load()})
	}
}

func (j *journal) addPiece(p tap.Piece, data []byte) {
	j.data = append(j.data, data...)
	p.Data = j.data[len(j.data)-len(data):]
	j.pieces = append(j.pieces, p)
}

func (j *journal) packChanges() {
	if len(j.waiting) == 0 {
		return
	}
	j.packer.pack(j.waiting, func(_ p2pnet.Target, data []byte) { j.addPiece(tap.Piece{Time: j.since, After: j.after}, data) })
	clear(j.waiting)
	j.waiting = j.waiting[:0]
}

// note takes a message, which must not be modified afterwards.
func (j *journal) note(m *message) {
	if after := j.entries.Load(); after != j.after || len(j.waiting) == journalBatch {
		j.packChanges()
		j.after = after
	}
	if len(j.waiting) == 0 {
		j.since = j.replica.now
	}
	j.waiting = append(j.waiting, outgoing{m, j.reader})
}

// has leaves out the level objects that the host has yet to confirm.
func (j *journal) has(o *Object) bool {
	return j != nil && (o.id != rootID && !o.gone || o == j.replica.root)
}

// noteScene comes before each spawn, since entering a scene clears the last one's objects away.
func (j *journal) noteScene() {
	if s := &j.replica.scene.sceneRecord; s.sceneID != j.scene.sceneID || s.Stage != j.scene.Stage {
		j.scene = *s
		j.note(&message{Op: opScene, Scene: new(*s)})
	}
}

func (j *journal) noteSpawn(o *Object) {
	if j.has(o) {
		j.noteScene()
		j.note(&message{Op: opObject, Object: new(o.record(true))})
	}
}

func (j *journal) noteDespawn(o *Object) {
	if j.has(o) {
		j.catchUp(o)
		j.note(&message{Op: opDespawn, ID: o.id})
		j.motion.forget(o)
	}
}

func (j *journal) noteTraits(o *Object, old *traits) {
	if j.has(o) && o.traits != *old {
		j.note(&message{Op: opTraits, Object: &record{ID: o.id, traits: o.traits, Pose: poseOf(none.latest)}})
	}
}

func (j *journal) noteEvent(from p2pnet.PeerID, o *Object, m *message) {
	if j.has(o) {
		j.catchUp(o)
		j.note(&message{Op: opEvent, ID: o.id, Name: m.Name, Peer: from, Data: m.Data, To: m.To, Pose: m.Pose})
	}
}

// catchUp comes before a change that must not overtake o's motion.
func (j *journal) catchUp(o *Object) {
	for s := range o.varStreams() {
		j.noteValue(s)
	}
	if o.noted.behind || o.noted.waiting > 0 {
		j.noteExact(o)
	}
}

// noteWrite comes after the change. A motion variable may change in every frame, and is noted once an interval.
func (j *journal) noteWrite(ch *cellChange) {
	o, c := ch.object, ch.cell
	switch {
	case !j.has(o):
	case c.stream != nil && (ch.edit.Op == value.Replace || j.changedVars[c.stream]):
		if !j.changedVars[c.stream] {
			j.changedVars[c.stream], j.varOrder = true, append(j.varOrder, c.stream)
		}
	case c.Unset():
		j.note(&message{Op: opValue, ID: o.id, Name: c.name, Peer: ch.writer, Pose: new(exactPose)})
	default:
		j.note(&message{Op: opWrite, ID: o.id, Name: c.name, Peer: ch.writer, Edits: []edit{ch.edit}, Access: j.replica.access(c.name, c)})
	}
}

func (j *journal) noteValue(s *varStream) {
	if !j.changedVars[s] {
		return
	}
	delete(j.changedVars, s)
	if j.has(s.object) {
		m := s.exactMessage(s.writer)
		m.Access = j.replica.access(s.cell.name, s.cell)
		j.note(m)
	}
}

func (j *journal) noteZone(z *zone) {
	if j != nil && z != nil {
		j.note(&message{Op: opZone, Zone: new(z.record())})
	}
}

func (j *journal) noteUnzone(name string) {
	if j != nil {
		j.note(&message{Op: opUnzone, Name: name})
	}
}

func (j *journal) noteMember(zone string, peer p2pnet.PeerID, p presence) {
	if j != nil {
		j.note(&message{Op: opMember, Name: zone, Peer: peer, Presence: p})
	}
}

// noteZones comes before a section's zones replace the replica's.
func (j *journal) noteZones(next []zoneRecord) {
	if j == nil {
		return
	}
	old := j.replica.zones.records()
	if !slices.EqualFunc(old, next, func(a, b zoneRecord) bool { return reflect.DeepEqual(a.definition(), b.definition()) }) {
		for _, z := range slices.Backward(old) {
			j.noteUnzone(z.Name)
		}
		old = make([]zoneRecord, len(next))
		for _, z := range next {
			z.Peers = nil
			j.note(&message{Op: opZone, Zone: &z})
		}
	}
	for i, z := range next {
		peers := slices.AppendSeq(slices.Collect(maps.Keys(old[i].Peers)), maps.Keys(z.Peers))
		slices.Sort(peers)
		for _, peer := range slices.Compact(peers) {
			if old[i].Peers[peer] != z.Peers[peer] {
				j.noteMember(z.Name, peer, z.Peers[peer])
			}
		}
	}
}
