package bridge

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type (
	registerArgs struct {
		Name     string                     `json:"name" arg:"NAME"`
		Kind     string                     `json:"kind" arg:"KIND"`
		Pos      events.Position            `json:"pos" arg:"[X Y Z]"`
		Rot      events.Rotation            `json:"rot"`
		Vars     map[string]json.RawMessage `json:"vars"`
		VarsCBOR map[string][]byte          `json:"vars_cbor"`
		Zone     string                     `json:"zone"`
		Keep     bool                       `json:"keep"`
		Locked   bool                       `json:"locked"`
		Global   bool                       `json:"global"`
		OnDemand bool                       `json:"on_demand"`
		Priority float64                    `json:"priority"`
	}
	driveArgs struct {
		ID objectRef `json:"id" arg:"ID"`
		On bool      `json:"on" arg:"on|off"`
	}
)

// maxUnconfirmed bounds the level objects that wait to hear from the host.
const maxUnconfirmed = 1 << 16

func (c *worldCommands) objectCommands() []command.Command {
	c.world.Session().OnUpdate(c.confirmLevelObjects)
	return []command.Command{
		command.Define("object", "show one object, and where it is drawn", c.describe),
		command.Define("register", "name an object that the level has on every peer", c.register),
		command.Define("raise", "raise an object's event", c.raise),
		command.Define("avatar", "make an object its owner's avatar", func(call *command.Call, args objectArgs) error {
			o, err := c.owned(args.ID, true)
			if err != nil {
				return err
			}
			return askHost(call, o.MakeAvatar)
		}),
		command.Define("drive", "move it in its owner's place (host only)", func(_ *command.Call, args driveArgs) error {
			o, err := c.object(args.ID)
			if err != nil {
				return err
			}
			return o.SetHostDriven(args.On)
		}),
		command.Define("send-pose", "send the pose of an on_demand object", func(_ *command.Call, args objectArgs) error {
			o, err := c.movable(args.ID, false)
			if err != nil {
				return err
			}
			return o.SendPose()
		}),
	}
}

// movable finds an object that this peer owns, holds or drives, or with orHost any object if it is the host.
func (c *worldCommands) movable(ref objectRef, orHost bool) (*world.Object, error) {
	s := c.world.Session()
	o, err := c.object(ref)
	if err != nil || o.Holder() == s.ID() {
		return o, err
	}
	return c.owned(ref, orHost || o.HostDriven())
}

func (c *worldCommands) describe(_ *command.Call, args objectArgs) error {
	o, err := c.object(args.ID)
	if err != nil {
		return err
	}
	pose := o.Pose()
	e := events.ObjectInfo{
		Object: events.DescribeObject(o.State()), DrawnPos: events.PositionOf(pose.Pos), DrawnRot: events.RotationOf(pose.Rot),
		DrawnVars: c.declared.drawn(o), Velocity: events.PositionOf(o.Velocity()), HostDriven: o.HostDriven(), VisibleTo: []p2pnet.PeerID{},
	}
	for _, peer := range c.world.Session().Peers() {
		if o.VisibleTo(peer.ID) {
			e.VisibleTo = append(e.VisibleTo, peer.ID)
		}
	}
	c.emit(e)
	return nil
}

func (c *worldCommands) register(call *command.Call, args registerArgs) error {
	if len(c.unconfirmed) >= maxUnconfirmed {
		return fmt.Errorf("%d level objects wait for the host already", maxUnconfirmed)
	}
	spec, err := spawnArgs{
		Kind: args.Kind, Pos: args.Pos, Rot: args.Rot, Vars: args.Vars, VarsCBOR: args.VarsCBOR, Zone: args.Zone,
		Keep: args.Keep, Locked: args.Locked, Global: args.Global, OnDemand: args.OnDemand, Priority: args.Priority,
	}.spec()
	if err != nil {
		return err
	}
	o, err := c.world.Register(args.Name, spec)
	switch {
	case err != nil:
		return err
	case o.ID() == 0:
		c.unconfirmed = append(c.unconfirmed, o)
	case o.Exists():
		c.last, call.ID = o.ID(), uint64(o.ID())
		c.emit(events.Registered(events.DescribeObject(o.State())))
	}
	return nil
}

// confirmLevelObjects reports those that have got their id, since the world calls no OnSpawn for them.
func (c *worldCommands) confirmLevelObjects() {
	c.unconfirmed = slices.DeleteFunc(c.unconfirmed, func(o *world.Object) bool {
		if o.ID() != 0 && o.Exists() {
			c.emit(events.Registered(events.DescribeObject(o.State())))
		}
		return o.ID() != 0 || !o.Exists()
	})
}
