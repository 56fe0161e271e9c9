package events

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Object is an object in the spawn, world and snapshot events.
type Object struct {
	ID       world.ObjectID             `json:"id"`
	Kind     string                     `json:"kind"`
	Owner    p2pnet.PeerID              `json:"owner"`
	Pos      Position                   `json:"pos"`
	Rot      Rotation                   `json:"rot"`
	Vars     map[string]json.RawMessage `json:"vars"`
	VarsCBOR map[string][]byte          `json:"vars_cbor,omitempty"`
	Name     string                     `json:"name,omitempty"`
	Zone     string                     `json:"zone,omitempty"`
	Avatar   bool                       `json:"avatar,omitempty"`
	Holder   p2pnet.PeerID              `json:"holder,omitempty"`
	Attachment
}

// DescribeObject returns an object's JSON form.
func DescribeObject(s world.State) Object {
	vars := make(map[string]json.RawMessage, len(s.Vars))
	exact := map[string][]byte{}
	for key, value := range s.Vars {
		shown, data := DescribeVariable(value)
		vars[key] = shown
		if data != nil {
			exact[key] = data
		}
	}
	return Object{s.ID, s.Kind, s.Owner, PositionOf(s.Pose.Pos), RotationOf(s.Pose.Rot), vars, exact, s.Name, s.Zone, s.Avatar, s.Holder, AttachmentOf(s)}
}

// Spawn says that an object was made, or has come into view.
type Spawn Object

// Despawn says that an object is gone, or out of view.
type Despawn struct {
	ID   world.ObjectID `json:"id"`
	Name string         `json:"name,omitempty"` // of a level object
	Kind string         `json:"-"`
}

// Var has a variable's new value.
type Var struct {
	ID        world.ObjectID  `json:"id"`
	Key       string          `json:"key"`
	Value     json.RawMessage `json:"value"`
	ValueCBOR []byte          `json:"value_cbor,omitempty"`
	From      p2pnet.PeerID   `json:"from"`
	Kind      string          `json:"-"`
	Hidden    bool            `json:"-"` // this peer may not read it any more
}

// Owner says that an object has changed hands.
type Owner struct {
	ID       world.ObjectID `json:"id"`
	Owner    p2pnet.PeerID  `json:"owner"`
	Previous p2pnet.PeerID  `json:"previous"`
	Pos      Position       `json:"pos"`
	Rot      Rotation       `json:"rot"`
	Velocity Position       `json:"velocity,omitzero"`
	Kind     string         `json:"-"`
}

// Correction says that the host refused a move.
type Correction struct {
	ID      world.ObjectID `json:"id"`
	Pos     Position       `json:"pos"`
	Message string         `json:"message"`
	Kind    string         `json:"-"`
}

// Stopped says where an object has come to rest.
type Stopped struct {
	ID   world.ObjectID
	Kind string
	Pos  Position
}

// Motion says where an object is drawn.
type Motion struct {
	ID        world.ObjectID `json:"id"`
	Pos       Position       `json:"pos"`
	Rot       Rotation       `json:"rot"`
	LatestPos Position       `json:"latest_pos"`
	Delay     float64        `json:"delay_ms"`
	Buffered  int            `json:"buffered"`
	Mode      string         `json:"mode"`
	Time      float64        `json:"time_ms"`
	Kind      string         `json:"-"`

	Vars map[string]json.RawMessage `json:"vars,omitempty"` // the motion variables, as drawn
}

// DescribeMotion returns an object's motion at this moment.
func DescribeMotion(o *world.Object) Motion {
	m, latest := o.Motion(), o.Latest()
	if o.Mine() && !o.HostDriven() && !latest.Rest {
		m.Mode = world.Interpolating // its mover draws it without a buffer, but it is not at rest
	}
	return Motion{
		o.ID(), PositionOf(m.Pose.Pos), RotationOf(m.Pose.Rot), PositionOf(latest.Pose.Pos),
		Millis(m.Delay), m.Buffered, m.Mode.String(), Millis(m.Time), o.Kind(), nil,
	}
}

// World answers the command world.
type World struct {
	Objects []Object `json:"objects"`
	Scene   string   `json:"scene,omitempty"`
	RootVars
}

// Zone says that a peer has entered or left a zone.
type Zone struct {
	Name   string        `json:"name"`
	Peer   p2pnet.PeerID `json:"peer"`
	Member bool          `json:"member"`
}

// ZoneEdited confirms a command that added or removed a zone or, if ID is set, put an object in one.
type ZoneEdited struct {
	Name    string
	Removed bool
	ID      world.ObjectID
	Kind    string
}

// Zones answers the command zones.
type Zones struct {
	Zones []ZoneInfo `json:"zones"`
}

// ZoneInfo is one of Zones.
type ZoneInfo struct {
	Name    string          `json:"name"`
	Parent  string          `json:"parent,omitempty"`
	Box     *[2]Position    `json:"box,omitempty"`
	Members []p2pnet.PeerID `json:"members"`
}

// Scheduler counts the motion sent to one peer.
type Scheduler struct {
	Peer     p2pnet.PeerID `json:"peer"`
	Visible  int           `json:"visible"`
	Waiting  int           `json:"waiting"`
	Budget   int           `json:"budget_bytes_per_s"`
	Sent     uint64        `json:"sent"`
	Replaced uint64        `json:"replaced"`
	Refused  uint64        `json:"refused"`
	Bytes    uint64        `json:"bytes"`
}

// A Position is x, y and z.
type Position [3]float64

// A Rotation is a quaternion: x, y, z and w.
type Rotation [4]float64

// PositionOf converts a vector. Adding zero turns -0, which would be printed with its sign, into 0.
func PositionOf(v geom.Vec3) Position { return Position{v.X + 0, v.Y + 0, v.Z + 0} }

// RotationOf converts a quaternion.
func RotationOf(q geom.Quat) Rotation { return Rotation{q.X + 0, q.Y + 0, q.Z + 0, q.W + 0} }

// Vec3 converts back.
func (p Position) Vec3() geom.Vec3 { return geom.Vec3{X: p[0], Y: p[1], Z: p[2]} }

// Quat converts back.
func (r Rotation) Quat() geom.Quat { return geom.Quat{X: r[0], Y: r[1], Z: r[2], W: r[3]} }

// String is the position to the centimetre, as /move takes it.
func (p Position) String() string {
	return rounded(p[0], 2) + " " + rounded(p[1], 2) + " " + rounded(p[2], 2)
}

func rounded(x float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(x*scale)/scale+0, 'f', -1, 64)
}

// String is the rotation in degrees: the yaw, and the pitch and roll if there is any.
func (r Rotation) String() string {
	x, y, z, w := r[0], r[1], r[2], r[3]
	degrees := func(radians float64) string { return rounded(radians*180/math.Pi, 0) + "°" }
	yaw := degrees(math.Atan2(2*(w*y+x*z), 1-2*(x*x+y*y)))
	pitch := degrees(math.Asin(min(max(2*(w*x-y*z), -1), 1)))
	roll := degrees(math.Atan2(2*(w*z+x*y), 1-2*(x*x+z*z)))
	if pitch == "0°" && roll == "0°" {
		return yaw
	}
	return yaw + " " + pitch + " " + roll
}

// RootVars are the world's own variables.
type RootVars struct {
	Vars     map[string]json.RawMessage `json:"vars,omitempty"`
	VarsCBOR map[string][]byte          `json:"vars_cbor,omitempty"`
}

// DescribeRoot returns the JSON form of the root's variables.
func DescribeRoot(s world.State) RootVars {
	root := DescribeObject(s)
	return RootVars{root.Vars, root.VarsCBOR}
}
