package world

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Section is the name of the world's section in a snapshot.
const Section = "p2pnet.world"

// section is the world as it is saved and sent to a joiner.
type section struct {
	Next    ObjectID                 `cbor:"next"`
	Zones   []zoneRecord             `cbor:"zones,omitempty"`
	Seqs    map[p2pnet.PeerID]uint64 `cbor:"seqs,omitempty"` // the last of each client's numbered messages that it holds
	Objects []record                 `cbor:"objects"`
}

// numbersWrites reports whether the section says which of a peer's writes it holds.
func (s *section) numbersWrites(peer p2pnet.PeerID) bool {
	_, ok := s.Seqs[peer]
	return ok
}

// record returns the object with that id, or nil. The objects must be sorted.
func (s *section) record(id ObjectID) *record {
	if i, found := sort.Find(len(s.Objects), func(i int) int { return cmp.Compare(id, s.Objects[i].ID) }); found {
		return &s.Objects[i]
	}
	return nil
}

// record is a whole object.
type record struct {
	ID ObjectID `cbor:"id"`
	traits
	Pose   exactPose `cbor:"pose"`
	Cuts   uint32    `cbor:"cuts,omitempty"`
	Vars   table     `cbor:"vars,omitzero"`
	Access table     `cbor:"access,omitzero"`
}

// exactPose is a sample that lost nothing to quantization.
type exactPose struct {
	_      struct{} `cbor:",toarray"`
	Millis int64
	Pos    vector
	Rot    [4]float64
}

type vector [3]float64

func vectorOf(v geom.Vec3) vector { return vector{v.X, v.Y, v.Z} }

func (v vector) vec3() geom.Vec3 { return geom.Vec3{X: v[0], Y: v[1], Z: v[2]} }

func poseOf(s Sample) exactPose {
	q := s.Pose.Rot
	return exactPose{Millis: s.Time.Milliseconds(), Pos: vectorOf(s.Pose.Pos), Rot: [4]float64{q.X, q.Y, q.Z, q.W}}
}

func (p *exactPose) sample() Sample {
	rot := geom.Quat{X: p.Rot[0], Y: p.Rot[1], Z: p.Rot[2], W: p.Rot[3]}
	return Sample{Time: time.Duration(p.Millis) * time.Millisecond, Pose: geom.Pose{Pos: p.Pos.vec3(), Rot: rot.Unit()}, Rest: true}
}

func (p *exactPose) check() error {
	if p.Millis < 0 || p.Millis > maxMillis {
		return fmt.Errorf("%w time: %d ms", ErrInvalid, p.Millis)
	}
	return checkPose(p.sample().Pose)
}

func checkPose(p geom.Pose) error {
	if !p.IsFinite() {
		return fmt.Errorf("%w pose: it holds NaN or infinity", ErrInvalid)
	}
	if max(math.Abs(p.Pos.X), math.Abs(p.Pos.Y), math.Abs(p.Pos.Z)) > maxCoordinate {
		return fmt.Errorf("%w pose: a coordinate is beyond %g", ErrInvalid, maxCoordinate)
	}
	return nil
}

// bareRecord describes the object without its variables.
func (o *Object) bareRecord() record {
	return record{ID: o.id, traits: o.traits, Pose: poseOf(o.latest), Cuts: o.cuts}
}

// record describes the object, with or without what only its owner may read.
func (o *Object) record(private bool) record {
	r := record{Vars: make(table, 0, len(o.cells))}
	o.describe(&r, private)
	return r
}

// describe is record, in the memory of an earlier one.
func (o *Object) describe(r *record, private bool) {
	vars, rules := r.Vars[:0], r.Access[:0]
	for _, c := range o.cells {
		access := o.world.access(c.name, c)
		if c.unset() || access&OwnerReads != 0 && !private {
			continue
		}
		if vars.set(c.name, c.bytes()); access != 0 {
			rules.set(c.name, appendHead(nil, majorUint, int(access)))
		}
	}
	*r = o.bareRecord()
	r.Vars, r.Access = vars, rules
}

func (r *record) access(name string) Access {
	_, n, _ := readHead(r.Access.get(name))
	return Access(n)
}

func (r *record) state() State {
	vars := make(map[string][]byte, len(r.Vars))
	for _, v := range r.Vars {
		vars[v.name] = bytes.Clone(v.value)
	}
	return State{
		ID: r.ID, Kind: r.Kind, Name: r.Name, Zone: r.Zone, Owner: r.Owner, Avatar: r.Avatar,
		Pose: r.Pose.sample().Pose, Vars: vars,
	}
}

// check finds what would harm this peer in a record from elsewhere.
func (r *record) check() error {
	if err := checkName("kind", r.Kind); err != nil {
		return err
	}
	if r.Priority != 0 && !(r.Priority >= minPriority && r.Priority <= maxPriority) {
		return fmt.Errorf("%w priority %v: it must be from %v to %v", ErrInvalid, r.Priority, minPriority, maxPriority)
	}
	if len(r.Vars) > maxCells {
		return errTooManyCells
	}
	if len(r.Name) > p2pnet.MaxName || len(r.Zone) > p2pnet.MaxName {
		return fmt.Errorf("%w: an object's name and zone may take %d bytes", p2pnet.ErrBadName, p2pnet.MaxName)
	}
	for _, v := range r.Vars {
		if err := checkName("variable", v.name); err != nil {
			return err
		}
	}
	for _, a := range r.Access {
		if major, n, _ := readHead(a.value); major != majorUint || n > math.MaxUint8 {
			return fmt.Errorf("%w access to %.40q", ErrInvalid, a.name)
		}
	}
	return r.Pose.check()
}

// decodeSection returns a checked section, with its objects sorted by id.
func decodeSection(data []byte) (*section, error) {
	var s section
	if err := codec.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("%w world: %w", ErrInvalid, err)
	}
	if len(s.Objects) > maxObjects || len(s.Seqs) > maxZonePeers || s.Next > math.MaxInt64 {
		return nil, fmt.Errorf("%w world: too many objects", ErrInvalid)
	}
	zones, peers := map[string]*zone{}, map[p2pnet.PeerID]presence{}
	for i := range s.Zones {
		z, err := addZone(zones, s.Zones[i].definition())
		if err != nil {
			return nil, fmt.Errorf("%w world: %w", ErrInvalid, err)
		}
		if maps.Copy(peers, s.Zones[i].Peers); len(peers) > maxZonePeers {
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
		if r.ID == previous || r.ID >= s.Next || names[r.Name] || r.Zone != "" && zones[r.Zone] == nil {
			return nil, fmt.Errorf("%w world: object %d has a wrong id, name or zone", ErrInvalid, r.ID)
		}
		previous, names[r.Name] = r.ID, r.Name != ""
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
