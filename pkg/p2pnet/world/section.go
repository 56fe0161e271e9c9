package world

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// Section is the name of the world's section in a snapshot.
const Section = "p2pnet.world"

// A client drops motion until it has loaded its snapshot. So that motion does not slow a section of over largeSection
// bytes, it is held to loadingRate bytes a second until the client's first receipt. The client sends one when it has
// loaded, and should that be lost, the trickle brings another.
const (
	largeSection = 32 << 10
	loadingRate  = 1000
)

// section is the world as it is saved and sent to a joiner.
type section struct {
	Next    ObjectID                   `cbor:"next"`
	Zones   []zoneRecord               `cbor:"zones,omitempty"`
	Seqs    map[p2pnet.PeerID]uint64   `cbor:"seqs,omitempty"` // the last of each client's numbered messages that it holds
	Scene   *sceneRecord               `cbor:"scene,omitempty"`
	Absent  []absentee                 `cbor:"absent,omitempty"`
	Keys    map[p2pnet.PeerID]identity `cbor:"keys,omitempty"` // of the Persistent objects' owners
	Root    *record                    `cbor:"root,omitempty"`
	Objects []record                   `cbor:"objects"`
}

// record returns the object with that id, or nil. The objects must be sorted.
func (s *section) record(id ObjectID) *record {
	if i, found := sort.Find(len(s.Objects), func(i int) int { return cmp.Compare(id, s.Objects[i].ID) }); found {
		return &s.Objects[i]
	}
	return nil
}

// encodeSection writes one record at a time, so that a large world is never in memory twice.
// For a player who is catching up with a new host, an object whose exact pose will follow gets one that is only
// as precise as a streamed sample.
func (r *replica) encodeSection(objects []*Object, reader *viewer, afterChange bool) ([]byte, error) {
	if afterChange {
		objects = r.restless.last(objects)
	}
	seqs := maps.Clone(r.seqs)
	if reader.peer != 0 {
		seqs[reader.peer] = r.seqs[reader.peer] // even a zero tells the reader that this host numbers writes
	}
	head := section{Next: r.nextID, Seqs: seqs, Zones: r.zones.records(), Absent: r.absenteesFor(reader), Root: r.rootRecord(reader), Objects: []record{}}
	if r.scene.Number != 0 {
		head.Scene = cmp.Or(r.scene.coming, &r.scene.sceneRecord)
	}
	if reader.full {
		head.Keys = r.absent.ownersKeys(objects)
	}
	data, err := codec.Marshal(&head)
	if err != nil {
		return nil, err
	}
	const usualBareRecord = 128
	size := 0
	for _, o := range objects {
		size += usualBareRecord + o.size
	}
	// The longest key sorts last, so the final byte is the empty array of objects.
	data = value.AppendArrayHead(slices.Grow(data[:len(data)-1], size), len(objects))
	var rec record
	for _, o := range objects {
		o.describe(&rec, reader.readsPrivate(o))
		if afterChange && !o.settled && !o.exact && reader.follows(o) {
			rec.Pose.coarsen()
		}
		encoded, err := codec.Marshal(&rec)
		if err != nil {
			return nil, err
		}
		data = append(data, encoded...)
	}
	return data, nil
}

// restless is the objects that were moving when a host left. They are likely to differ between peers, so the heir's
// snapshots, and the views that they are compared with, list them last. The rest then matches in one piece.
type restless map[ObjectID]bool

func findRestless(objects []*Object, now time.Duration) restless {
	const lately = 10 * time.Second // longer than it takes to notice a crash
	found := restless{}
	for _, o := range objects {
		if o.buffer != nil && now-o.latest.Time < lately {
			found[o.id] = true
		}
	}
	return found
}

// last returns the objects with the restless ones moved to the end.
func (r restless) last(objects []*Object) []*Object {
	var still, moving []*Object
	for _, o := range objects {
		if r[o.id] {
			moving = append(moving, o)
		} else {
			still = append(still, o)
		}
	}
	return append(still, moving...)
}

// coarsen drops the bits below half a millimetre, and as many of the rotation, so that CBOR writes shorter floats.
func (p *exactPose) coarsen() {
	const steps = 2048
	for _, parts := range [][]float64{p.Pos[:], p.Rot[:]} {
		for i, part := range parts {
			parts[i] = math.Trunc(part*steps) / steps
		}
	}
}

// decodeSection returns a checked section, with its objects sorted by id.
func decodeSection(data []byte) (*section, error) {
	var s section
	if err := codec.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("%w world: %w", ErrInvalid, err)
	}
	if len(s.Objects) > maxObjects || len(s.Seqs) > maxZonePeers || len(s.Keys) > maxZonePeers || s.Next > math.MaxInt64 {
		return nil, fmt.Errorf("%w world: too many objects", ErrInvalid)
	}
	if s.Root != nil {
		if err := s.Root.check(); err != nil {
			return nil, fmt.Errorf("%w world: its own variables: %w", ErrInvalid, err)
		}
	}
	known, peers := zones{}, map[p2pnet.PeerID]presence{}
	for i := range s.Zones {
		z, err := known.add(s.Zones[i].definition())
		if err != nil {
			return nil, fmt.Errorf("%w world: %w", ErrInvalid, err)
		}
		maps.Copy(peers, s.Zones[i].Peers)
		if len(peers) > maxZonePeers {
			return nil, fmt.Errorf("%w world: zone %q has too many members", ErrInvalid, z.Name)
		}
	}
	slices.SortFunc(s.Objects, func(a, b record) int { return cmp.Compare(a.ID, b.ID) })
	names := map[string]bool{}
	var previous ObjectID
	for i := range s.Objects {
		r := &s.Objects[i]
		if err := r.check(); err != nil {
			return nil, fmt.Errorf("%w world: object %d: %w", ErrInvalid, r.ID, err)
		}
		if r.ID == previous || r.ID >= s.Next || names[r.Name] || r.Zone != "" && known[r.Zone] == nil {
			return nil, fmt.Errorf("%w world: object %d has a wrong id, name or zone", ErrInvalid, r.ID)
		}
		previous, names[r.Name] = r.ID, r.Name != ""
	}
	if s.Scene != nil {
		if err := s.Scene.check(); err != nil {
			return nil, fmt.Errorf("%w world: %w", ErrInvalid, err)
		}
	}
	if err := s.checkAbsentees(); err != nil {
		return nil, err
	}
	return &s, nil
}

// Decode returns the objects in the data of a snapshot's Section, sorted by id.
func Decode(data []byte) ([]State, error) {
	s, err := decodeSection(data)
	if err != nil {
		return nil, err
	}
	states := make([]State, len(s.Objects))
	for i := range s.Objects {
		states[i] = s.Objects[i].state()
	}
	return states, nil
}
