package world

import (
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// maxModel bounds the bytes of variables that a journal can make its reader hold.
const maxModel = 1 << 30

var errModelTooLarge = fmt.Errorf("%w: the world has over %d objects or %d bytes", p2pnet.ErrLimit, maxObjects, maxModel)

// journalReader decodes a journal from one of its restarts on.
type journalReader struct {
	changes delta.ChangeDecoder
	motion  *delta.Decoder
}

func newJournalReader() *journalReader { return &journalReader{motion: delta.NewDecoder(maxFromHost)} }

func (r *journalReader) read(p tap.Piece, change func(*message), sample func(uint64, delta.Sample)) error {
	if p.Motion {
		return r.motion.Read(p.Data, sample)
	}
	changes, err := decodeChanges(&r.changes, p.Data)
	for _, m := range changes {
		change(m)
	}
	return err
}

// model is the world that a journal describes, with none of a replica's drawing or callbacks.
type model struct {
	reader  *journalReader
	objects map[ObjectID]*modelObject
	root    modelObject
	zones   zones
	scene   *sceneRecord
	next    ObjectID
	bytes   int // of the variables

	modelAbsentees
}

type modelObject struct {
	record // without its variables
	cells  []*cell

	// The newest sample waits here until a pose is needed, as most never are.
	sample  delta.Sample
	sampled bool
}

func newModel() *model {
	root := modelObject{record: record{traits: traits{Kind: rootKind, Global: true}, Pose: poseOf(none.latest)}}
	return &model{reader: newJournalReader(), objects: map[ObjectID]*modelObject{}, root: root, zones: zones{}, next: 1, modelAbsentees: newModelAbsentees()}
}

func (w *model) Load(data []byte) error {
	s, err := decodeSection(data)
	if err != nil {
		return err
	}
	*w = *newModel()
	w.zones.replace(s.Zones)
	w.scene, w.next = s.Scene, s.Next
	w.loadAbsentees(s)
	if s.Root != nil {
		w.root = *w.newObject(s.Root)
	}
	for i := range s.Objects {
		w.objects[s.Objects[i].ID] = w.newObject(&s.Objects[i])
	}
	return nil
}

func (w *model) newObject(r *record) *modelObject {
	o := &modelObject{record: *r}
	o.Vars, o.Access = nil, nil
	for _, v := range r.Vars {
		o.cells = append(o.cells, &cell{name: v.Name, access: r.access(v.Name), Value: value.Of(v.Data)})
		w.bytes += cellSize(v.Name, len(v.Data))
	}
	return o
}

func (w *model) remove(id ObjectID) {
	if o := w.objects[id]; o != nil {
		for _, c := range o.cells {
			w.bytes -= cellSize(c.name, c.Size())
		}
		delete(w.objects, id)
	}
}

func (w *model) Apply(p tap.Piece, watcher tap.Watcher) error {
	err := w.reader.read(p, func(m *message) {
		var change tap.Change
		if watcher.Values {
			change = w.followInDetail(m)
		} else {
			change = w.follow(m, false)
		}
		if watcher.Change != nil && change.Op != "" {
			watcher.Change(change)
		}
	}, func(id uint64, s delta.Sample) {
		if o := w.objects[ObjectID(id)]; o != nil {
			o.sample, o.sampled = s, true
			if watcher.Sample != nil {
				watcher.Sample(id, o.Kind, uint32(o.Owner))
			}
		}
	})
	if err == nil && (len(w.objects) > maxObjects || w.bytes+w.awayBytes > maxModel) {
		return errModelTooLarge
	}
	return err
}

// The usual sizes in a batch of a change's head, and of a pose. They serve only to share out the bytes that links carried.
const usualHead, usualPose = 2, 32

// follow returns a change without an Op for a message that is about nothing.
func (w *model) follow(m *message, values bool) tap.Change {
	c := tap.Change{Name: m.Name, Peer: uint32(m.Peer), Size: usualHead + len(m.Data)}
	switch m.Op {
	case opScene:
		w.scene, c.Op, c.Name = m.Scene, tap.Scene, m.Scene.Name
		return c
	case opZone, opUnzone, opMember:
		w.zones.follow(m, func(z *zone, peer p2pnet.PeerID, p presence) []*zone { return z.setPresence(peer, p) })
		c.Op = tap.Zone
		if m.Zone != nil {
			c.Name = m.Zone.Name
		}
		return c
	case opObject:
		if id := m.Object.ID; id != rootID {
			w.remove(id)
			w.bringBack(id)
			w.objects[id], w.next = w.newObject(m.Object), max(w.next, id+1)
		}
	}
	if m.Object != nil {
		m.ID = m.Object.ID
	}
	o := w.objects[m.ID]
	if m.ID == rootID && (m.Op == opWrite || m.Op == opValue || m.Op == opEvent) {
		o = &w.root
	}
	if o == nil {
		return c
	}
	c.ID, c.Kind = uint64(m.ID), o.Kind
	switch m.Op {
	case opObject:
		c.Op, c.Peer, c.Size = tap.Spawn, uint32(o.Owner), usualPose+m.Object.size()
	case opTraits:
		o.traits = m.Object.traits
		c.Op, c.Peer, c.Size = tap.Traits, uint32(o.Owner), usualPose
	case opDespawn:
		c.Op, c.Peer = tap.Despawn, uint32(o.Owner)
		if key, left := w.keyOfLeaver(o.Owner); left && o.Persistent && o.Name == "" {
			w.putAway(key, w.describe(o))
		}
		w.remove(m.ID)
	case opPose:
		o.Pose, o.Attached, o.sampled = *m.Pose, m.Attached, false
		c.Op, c.Peer, c.Size = tap.Pose, uint32(o.Owner), usualPose
	case opEvent:
		c.Op, c.Data = tap.ObjectEvent, m.Data
	case opWrite, opValue:
		c.Op, c.Streamed = tap.Write, m.Op == opValue
		for _, e := range m.Edits {
			c.Size += len(e.Data)
		}
		if written := w.write(o, m); written != nil && values {
			c.Data = written.Bytes()
		}
	}
	return c
}

func (w *model) write(o *modelObject, m *message) *cell {
	holder := Object{cells: o.cells}
	c := holder.cellFor(m.Name)
	o.cells = holder.cells
	if c == nil {
		return nil
	}
	w.bytes -= cellSize(c.name, c.Size())
	if m.Op == opValue {
		c.Value = value.Of(m.Data)
	}
	for _, e := range m.Edits {
		if e, _, ok := c.Accepts(e); ok {
			c.Apply(e)
		}
	}
	c.access |= m.Access
	w.bytes += cellSize(c.name, c.Size())
	return c
}

// ownPose is relative to the object's parent, if it has one.
func (o *modelObject) ownPose() *exactPose {
	pose := &o.Pose
	if o.Attached != nil {
		pose = &o.Attached.Local
	}
	if o.sampled {
		*pose, o.sampled = poseOf(streamedOf(0, o.sample).Sample), false
	}
	return pose
}

func (w *model) worldPose(o *modelObject, depth int) geom.Pose {
	own := o.ownPose().sample().Pose
	if o.Attached == nil {
		return own
	}
	if parent := w.objects[o.Attached.Parent]; parent != nil && depth < maxDepth {
		return compose(w.worldPose(parent, depth+1), own)
	}
	return o.Pose.sample().Pose
}

func (w *model) Places() []tap.Place {
	places := make([]tap.Place, 0, len(w.objects))
	for _, id := range slices.Sorted(maps.Keys(w.objects)) {
		o := w.objects[id]
		places = append(places, tap.Place{ID: uint64(id), Kind: o.Kind, Name: o.Name, Owner: uint32(o.Owner), Avatar: o.Avatar, Pose: w.worldPose(o, 0)})
	}
	return places
}

func (w *model) describe(o *modelObject) record {
	millis := o.ownPose().Millis
	r := o.record
	if r.Attached != nil {
		r.Pose = poseOf(Sample{Pose: w.worldPose(o, 0)})
		r.Pose.Millis = millis
	}
	if w.zones[r.Zone] == nil { // the moment is between the zone's removal and the object's
		r.Zone = ""
	}
	for _, c := range o.cells {
		if c.Unset() {
			continue
		}
		r.Vars.Set(c.name, c.Bytes())
		if c.access != 0 {
			r.Access.Set(c.name, value.Byte(uint8(c.access)))
		}
	}
	return r
}

func (w *model) Section() ([]byte, error) {
	s := section{Next: w.next, Zones: w.zones.records(), Scene: w.scene, Objects: make([]record, 0, len(w.objects))}
	if root := w.describe(&w.root); len(root.Vars) > 0 {
		s.Root = &root
	}
	for _, id := range slices.Sorted(maps.Keys(w.objects)) {
		s.Objects = append(s.Objects, w.describe(w.objects[id]))
	}
	w.saveAbsentees(&s)
	return codec.Marshal(&s)
}
