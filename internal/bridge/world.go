package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// AvatarKind is the kind of object that the command spawn makes a player's avatar.
const AvatarKind = "avatar"

// objectRef is an object's id, or lastSpawned.
type objectRef world.ObjectID

const lastSpawned objectRef = 0

func (ref *objectRef) UnmarshalText(text []byte) error {
	if string(text) == "$" {
		*ref = lastSpawned
		return nil
	}
	id, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil || id == 0 {
		return errors.New("expected an object's id, or $ for my last spawn")
	}
	*ref = objectRef(id)
	return nil
}

type (
	objectArgs struct {
		ID objectRef `json:"id" arg:"ID"`
	}
	spawnArgs struct {
		Kind     string                     `json:"kind" arg:"KIND"`
		Pos      events.Position            `json:"pos" arg:"[X Y Z]"`
		Rot      events.Rotation            `json:"rot"`
		Vars     map[string]json.RawMessage `json:"vars"`
		VarsCBOR map[string][]byte          `json:"vars_cbor"`
		Owner    peerRef                    `json:"owner"`
		Zone     string                     `json:"zone"`

		Keep       bool    `json:"keep"`
		Persistent bool    `json:"persistent"`
		Unique     bool    `json:"unique"`
		Avatar     *bool   `json:"avatar"`
		Temporary  bool    `json:"temporary"`
		Locked     bool    `json:"locked"`
		Global     bool    `json:"global"`
		OnDemand   bool    `json:"on_demand"`
		Priority   float64 `json:"priority"`
	}
	moveArgs struct {
		ID       objectRef        `json:"id" arg:"ID"`
		Pos      events.Position  `json:"pos" arg:"X Y Z"`
		Duration time.Duration    `json:"duration_ms" arg:"[D]"`
		Rot      *events.Rotation `json:"rot"`
		Time     *time.Duration   `json:"time_ms"`
	}
	teleportArgs struct {
		ID  objectRef        `json:"id" arg:"ID"`
		Pos events.Position  `json:"pos" arg:"X Y Z"`
		Rot *events.Rotation `json:"rot"`

		Overrule bool `json:"overrule"` // lets the host move another's object
	}
	setArgs struct {
		ID        holderRef       `json:"id" arg:"ID"`
		Key       string          `json:"key" arg:"KEY"`
		Value     json.RawMessage `json:"value" or:"value_cbor" arg:"VALUE..."`
		ValueCBOR []byte          `json:"value_cbor"`
		Force     bool            `json:"force"`
	}
	giveArgs struct {
		ID    objectRef `json:"id" arg:"ID"`
		Owner peerRef   `json:"owner" alias:"peer" arg:"PEER"`
	}
)

// worldCommands runs the commands on one session's objects and zones.
type worldCommands struct {
	world  *world.World
	emit   func(events.Event)
	last   world.ObjectID // what $ stands for
	glides *glides

	declared    *declarations
	unconfirmed []*world.Object // level objects without an id yet
}

func attachWorld(d *command.Dispatcher, w *world.World, glides *glides, declared *declarations) *worldCommands {
	c := &worldCommands{world: w, emit: d.Emit, glides: glides, declared: declared}
	d.Add(
		d.Query("world", "list the objects that I can see", c.list),
		command.Define("spawn", "make an object; its ID is then also $", c.spawn),
		command.Define("despawn", "remove an object", c.despawn),
		command.Define("move", "move my object; with D it glides", c.move),
		command.Define("teleport", "move my object, never drawn on the way", c.teleport),
		command.Define("set", "set a variable to JSON, or else to text", c.set),
		command.Define("take", "become an object's owner", c.take),
		command.Define("give", "hand an object to another player", c.give),
		command.Define("grab", "take an object, unless another player holds it", c.grab),
		command.Define("release", "let go of an object", c.release),
		command.Define("attach", "put my object on another; /move is then relative to that", c.attach),
		command.Define("detach", "take my object off its parent", c.detach),
	)
	d.Add(c.objectCommands()...)
	d.Add(c.mapCommands()...)
	d.Add(c.listCommands()...)
	d.Add(d.Query("zones", "list the zones and their members", c.listZones))
	d.Add(c.zoneCommands()...)
	d.Add(c.sceneCommands()...)
	return c
}

func (c *worldCommands) list() events.Event {
	e := events.World{Objects: []events.Object{}, Scene: c.world.Scene()}
	e.RootVars = events.DescribeRoot(c.world.Root().State())
	for _, o := range c.world.Objects() {
		e.Objects = append(e.Objects, events.DescribeObject(o.State()))
	}
	return e
}

func (c *worldCommands) object(ref objectRef) (*world.Object, error) {
	id := world.ObjectID(ref)
	if ref == lastSpawned {
		id = c.last
		if id == 0 {
			return nil, errors.New("$ is my last spawn, and I have spawned nothing yet")
		}
	}
	if o := c.world.Object(id); o != nil {
		return o, nil
	}
	return nil, fmt.Errorf("there is no object %d; /world lists them", id)
}

// owned finds an object of this peer's, or with orHost any object if this peer is the host.
func (c *worldCommands) owned(ref objectRef, orHost bool) (*world.Object, error) {
	o, err := c.object(ref)
	if err != nil || o.Mine() || orHost && c.world.Session().IsHost() {
		return o, err
	}
	owner := fmt.Sprint("peer ", o.Owner())
	if peer, _ := c.world.Session().Peer(o.Owner()); peer.Name != "" {
		owner = fmt.Sprintf("%s (%s)", peer.Name, owner)
	}
	if o.IsAvatar() {
		return nil, fmt.Errorf("not the owner: object %d is the avatar of %s", o.ID(), owner)
	}
	return nil, fmt.Errorf("not the owner: object %d belongs to %s; /take %d first", o.ID(), owner, o.ID())
}

// askHost keeps the command in flight until the host has answered. The world always does answer, if only
// with the session's end, so a slow link or a change of host needs no time limit here.
func askHost(call *command.Call, ask func(done func(error)) error) error {
	var answered bool
	var answer error
	call.Await("answer from the host", 0, func() (bool, error) { return answered, answer })
	return ask(func(err error) { answered, answer = true, err })
}

// spec has what spawned and level objects have in common.
func (args spawnArgs) spec() (world.Spec, error) {
	spec := world.Spec{
		Kind: args.Kind, Pose: geom.Pose{Pos: args.Pos.Vec3(), Rot: args.Rot.Quat()}, Zone: args.Zone,
		Keep: args.Keep, Persistent: args.Persistent, Unique: args.Unique,
		Locked: args.Locked, Global: args.Global, OnDemand: args.OnDemand, Priority: args.Priority,
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(args.Vars)), maps.Keys(args.VarsCBOR))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		value, err := events.ChooseValue(args.Vars[key], args.VarsCBOR[key])
		if err != nil {
			return spec, fmt.Errorf("variable %.40q: %w", key, err)
		}
		spec.Vars = append(spec.Vars, world.InitialVar(key, value))
	}
	return spec, nil
}

func (c *worldCommands) spawn(call *command.Call, args spawnArgs) error {
	owner, err := args.Owner.in(c.world.Session())
	if err != nil {
		return err
	}
	spec, err := args.spec()
	if err != nil {
		return err
	}
	spec.Owner, spec.Avatar = owner, args.Kind == AvatarKind
	if args.Avatar != nil {
		spec.Avatar = *args.Avatar
	}
	// An avatar is temporary, so that it leaves with its player even after a newer avatar has replaced it.
	spec.Temporary = args.Temporary || spec.Avatar && !args.Persistent
	return askHost(call, func(done func(error)) error {
		_, err := c.world.Spawn(spec, func(o *world.Object, err error) {
			if err == nil {
				c.last, call.ID = o.ID(), uint64(o.ID())
			}
			done(err)
		})
		return err
	})
}

func (c *worldCommands) despawn(call *command.Call, args objectArgs) error {
	o, err := c.owned(args.ID, true)
	if err != nil {
		return err
	}
	return askHost(call, o.Despawn)
}

// destination keeps the object's rotation unless one is given.
func destination(o *world.Object, pos events.Position, rot *events.Rotation) geom.Pose {
	if rot == nil {
		return geom.Pose{Pos: pos.Vec3(), Rot: latestLocal(o).Rot}
	}
	return geom.Pose{Pos: pos.Vec3(), Rot: rot.Quat()}
}

func (c *worldCommands) move(_ *command.Call, args moveArgs) error {
	o, err := c.movable(args.ID, false)
	switch {
	case err != nil:
		return err
	case args.Time != nil && args.Duration > 0:
		return errors.New(`give only one of "time_ms" and "duration_ms"`)
	case args.Time != nil:
		c.glides.stop(o)
		return o.MoveAt(*args.Time, destination(o, args.Pos, args.Rot))
	}
	return c.glides.start(o, destination(o, args.Pos, args.Rot), args.Duration)
}

func (c *worldCommands) teleport(_ *command.Call, args teleportArgs) error {
	o, err := c.movable(args.ID, args.Overrule)
	if err != nil {
		return err
	}
	if err := o.Teleport(destination(o, args.Pos, args.Rot)); err != nil {
		return err
	}
	c.glides.stop(o)
	return nil
}

func (c *worldCommands) set(_ *command.Call, args setArgs) error {
	o, err := c.holder(args.ID)
	if err != nil {
		return err
	}
	value, err := events.ChooseValue(args.Value, args.ValueCBOR)
	if err != nil {
		return err
	}
	return c.declared.set(o, args.Key, value, args.Force)
}

func (c *worldCommands) take(call *command.Call, args objectArgs) error {
	o, err := c.object(args.ID)
	if err != nil {
		return err
	}
	return askHost(call, o.Take)
}

func (c *worldCommands) give(call *command.Call, args giveArgs) error {
	o, err := c.owned(args.ID, true)
	if err != nil {
		return err
	}
	to, err := args.Owner.in(c.world.Session())
	if err != nil {
		return err
	}
	return askHost(call, func(done func(error)) error { return o.Give(to, done) })
}
