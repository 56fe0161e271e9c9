package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const avatarKind = "avatar"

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
		Pos      position                   `json:"pos" arg:"[X Y Z]"`
		Rot      rotation                   `json:"rot"`
		Vars     map[string]json.RawMessage `json:"vars"`
		VarsCBOR map[string][]byte          `json:"vars_cbor"`
		Owner    p2pnet.PeerID              `json:"owner"`
		Zone     string                     `json:"zone"`
	}
	moveArgs struct {
		ID       objectRef     `json:"id" arg:"ID"`
		Pos      position      `json:"pos" arg:"X Y Z"`
		Duration time.Duration `json:"duration_ms" arg:"[D]"`
		Rot      *rotation     `json:"rot"`
	}
	teleportArgs struct {
		ID  objectRef `json:"id" arg:"ID"`
		Pos position  `json:"pos" arg:"X Y Z"`
		Rot *rotation `json:"rot"`
	}
	setArgs struct {
		ID        objectRef       `json:"id" arg:"ID"`
		Key       string          `json:"key" arg:"KEY"`
		Value     json.RawMessage `json:"value" or:"value_cbor" arg:"VALUE..."`
		ValueCBOR []byte          `json:"value_cbor"`
	}
	giveArgs struct {
		ID    objectRef     `json:"id" arg:"ID"`
		Owner p2pnet.PeerID `json:"owner" alias:"peer" arg:"PEER"`
	}
)

type worldEvent struct {
	Objects []objectFields `json:"objects"`
}

// worldConsole runs the console's commands on one session's world.
type worldConsole struct {
	*runner
	last   world.ObjectID // what $ stands for
	glides *glides
	vars   map[string]*world.Var[cbor.RawMessage] // those that a spawn has given first values
}

func newWorldConsole(r *runner) *worldConsole {
	c := &worldConsole{runner: r, glides: newGlides(r.world), vars: map[string]*world.Var[cbor.RawMessage]{}}
	r.beforeQuit(func() bool {
		if !c.glides.finish() || !r.session.Synced() { // a new host can be told nothing before its snapshot
			return false
		}
		r.world.Flush()
		return true
	})
	r.beforeLeave(func() bool {
		c.glides.stopAll()
		r.world.Flush()
		return true
	})
	return c
}

func (c *worldConsole) addObjectCommands() {
	c.console.Add(
		console.Define("world", "list the objects that I can see", c.list),
		console.Define("spawn", "make an object; its ID is then also $", c.spawn),
		console.Define("despawn", "remove an object", c.despawn),
		console.Define("move", "move my object; with D it glides", c.move),
		console.Define("teleport", "move my object, never drawn on the way", c.teleport),
		console.Define("set", "set a variable to JSON, or else to text", c.set),
		console.Define("take", "become an object's owner", c.take),
		console.Define("give", "hand an object to another player", c.give),
	)
}

func (c *worldConsole) object(ref objectRef) (*world.Object, error) {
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
func (c *worldConsole) owned(ref objectRef, orHost bool) (*world.Object, error) {
	o, err := c.object(ref)
	if err != nil || o.Mine() || orHost && c.session.IsHost() {
		return o, err
	}
	owner := fmt.Sprint("peer ", o.Owner())
	if peer, _ := c.session.Peer(o.Owner()); peer.Name != "" {
		owner = fmt.Sprintf("%s (%s)", peer.Name, owner)
	}
	if o.IsAvatar() {
		return nil, fmt.Errorf("not the owner: object %d is the avatar of %s", o.ID(), owner)
	}
	return nil, fmt.Errorf("not the owner: object %d belongs to %s; /take %d first", o.ID(), owner, o.ID())
}

// askHost holds the next line until the host has answered. The world always does answer, if only
// with the session's end, so a slow link or a change of host needs no time limit here.
func askHost(call *console.Call, ask func(done func(error)) error) error {
	var answered bool
	var answer error
	call.Await("answer from the host", 0, func() (bool, error) { return answered, answer })
	return ask(func(err error) { answered, answer = true, err })
}

func (c *worldConsole) list(*console.Call, struct{}) error {
	e := worldEvent{Objects: []objectFields{}}
	for _, o := range c.world.Objects() {
		e.Objects = append(e.Objects, describeObject(o.State()))
	}
	if c.out.JSON {
		c.out.Event("world", e, "")
	} else {
		c.out.Event("world", e, objectTable(c.out, c.session, e.Objects))
	}
	return nil
}

func (c *worldConsole) spawn(call *console.Call, args spawnArgs) error {
	spec := world.Spec{
		Kind: args.Kind, Pose: geom.Pose{Pos: args.Pos.vec3(), Rot: args.Rot.quat()}, Owner: args.Owner, Zone: args.Zone,
		// Temporary, so that one which a newer avatar has replaced goes with its player too.
		Avatar: args.Kind == avatarKind, Temporary: args.Kind == avatarKind,
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(args.Vars)), maps.Keys(args.VarsCBOR))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		value, err := chooseValue(args.Vars[key], args.VarsCBOR[key])
		if err != nil {
			return fmt.Errorf("variable %.40q: %w", key, err)
		}
		if c.vars[key] == nil {
			c.vars[key] = world.NewVar[cbor.RawMessage](c.world, key)
		}
		spec.Vars = append(spec.Vars, c.vars[key].Initial(value))
	}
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

func (c *worldConsole) despawn(call *console.Call, args objectArgs) error {
	o, err := c.owned(args.ID, true)
	if err != nil {
		return err
	}
	return askHost(call, o.Despawn)
}

// destination keeps the object's rotation unless one is given.
func destination(o *world.Object, pos position, rot *rotation) geom.Pose {
	if rot == nil {
		return geom.Pose{Pos: pos.vec3(), Rot: o.Latest().Pose.Rot}
	}
	return geom.Pose{Pos: pos.vec3(), Rot: rot.quat()}
}

func (c *worldConsole) move(_ *console.Call, args moveArgs) error {
	o, err := c.owned(args.ID, false)
	if err != nil {
		return err
	}
	return c.glides.start(o, destination(o, args.Pos, args.Rot), args.Duration)
}

func (c *worldConsole) teleport(_ *console.Call, args teleportArgs) error {
	o, err := c.owned(args.ID, false)
	if err != nil {
		return err
	}
	if err := o.Teleport(destination(o, args.Pos, args.Rot)); err != nil {
		return err
	}
	c.glides.stop(o)
	return nil
}

func (c *worldConsole) set(_ *console.Call, args setArgs) error {
	o, err := c.owned(args.ID, true)
	if err != nil {
		return err
	}
	value, err := chooseValue(args.Value, args.ValueCBOR)
	if err != nil {
		return err
	}
	return o.SetVar(args.Key, value)
}

func (c *worldConsole) take(call *console.Call, args objectArgs) error {
	o, err := c.object(args.ID)
	if err != nil {
		return err
	}
	return askHost(call, o.Take)
}

func (c *worldConsole) give(call *console.Call, args giveArgs) error {
	o, err := c.owned(args.ID, true)
	if err != nil {
		return err
	}
	return askHost(call, func(done func(error)) error { return o.Give(args.Owner, done) })
}
