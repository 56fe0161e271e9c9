package world

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// record is a whole object.
type record struct {
	ID ObjectID `cbor:"id"`
	traits
	Pose   exactPose   `cbor:"pose"`
	Cuts   uint32      `cbor:"cuts,omitempty"`
	Vars   value.Table `cbor:"vars,omitzero"`
	Access value.Table `cbor:"access,omitzero"`

	Attached *attachment `cbor:"attached,omitempty"`
	Unique   bool        `cbor:"unique,omitempty"` // only in a spawn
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
	r := record{ID: o.id, traits: o.traits, Pose: poseOf(o.worldSample(o.latest)), Cuts: o.cuts}
	if id := o.parentID(); id != 0 {
		r.Attached = &attachment{Parent: id, Local: poseOf(o.latest)}
	}
	return r
}

// record describes the object, with or without what only its owner may read.
func (o *Object) record(private bool) record {
	r := record{Vars: make(value.Table, 0, len(o.cells))}
	o.describe(&r, private)
	return r
}

// describe is record, in the memory of an earlier one.
func (o *Object) describe(r *record, private bool) {
	vars, rules := r.Vars[:0], r.Access[:0]
	for _, c := range o.cells {
		access := o.world.replica.access(c.name, c)
		if c.Unset() || access&OwnerReads != 0 && !private {
			continue
		}
		vars.Set(c.name, c.Bytes())
		if access != 0 {
			rules.Set(c.name, value.Byte(uint8(access)))
		}
	}
	*r = o.bareRecord()
	r.Vars, r.Access = vars, rules
}

func (r *record) access(name string) Access {
	n, _ := value.ReadByte(r.Access.Get(name))
	return Access(n)
}

func (r *record) state() State {
	vars := make(map[string][]byte, len(r.Vars))
	for _, v := range r.Vars {
		vars[v.Name] = bytes.Clone(v.Data)
	}
	s := State{
		ID: r.ID, Kind: r.Kind, Name: r.Name, Zone: r.Zone, Owner: r.Owner, Avatar: r.Avatar,
		Pose: r.Pose.sample().Pose, Vars: vars,
	}
	if a := r.Attached; a != nil {
		s.Parent, s.Local = a.Parent, a.Local.sample().Pose
	}
	if r.Held {
		s.Holder = r.Owner
	}
	return s
}

// check finds what would harm this peer in a record from elsewhere.
func (r *record) check() error {
	if err := checkName("kind", r.Kind); err != nil {
		return err
	}
	if r.Priority != 0 && !(r.Priority >= minPriority && r.Priority <= maxPriority) {
		return fmt.Errorf("%w priority %v: it must be from %v to %v", ErrInvalid, r.Priority, minPriority, maxPriority)
	}
	if len(r.Vars) > value.MaxEntries {
		return value.ErrTooManyEntries
	}
	if len(r.Name) > p2pnet.MaxName || len(r.Zone) > p2pnet.MaxName {
		return fmt.Errorf("%w: an object's name and zone may take %d bytes", p2pnet.ErrBadName, p2pnet.MaxName)
	}
	for _, v := range r.Vars {
		if err := checkName("variable", v.Name); err != nil {
			return err
		}
	}
	for _, a := range r.Access {
		if _, ok := value.ReadByte(a.Data); !ok {
			return fmt.Errorf("%w access to %.40q", ErrInvalid, a.Name)
		}
	}
	return cmp.Or(r.Pose.check(), r.Attached.check())
}

func (r *record) spec() Spec {
	spec := Spec{
		Kind: r.Kind, Pose: r.Pose.sample().Pose, Zone: r.Zone, Owner: r.Owner, Avatar: r.Avatar, Temporary: r.Temporary,
		Locked: r.Locked, Global: r.Global, OnDemand: r.OnDemand, Priority: r.Priority,
		Keep: r.Keep, Persistent: r.Persistent, Unique: r.Unique,
	}
	for _, v := range r.Vars {
		spec.Vars = append(spec.Vars, Initial{name: v.Name, value: v.Data})
	}
	return spec
}

func (r *record) size() (size int) {
	for _, v := range r.Vars {
		size += cellSize(v.Name, len(v.Data))
	}
	return size
}
