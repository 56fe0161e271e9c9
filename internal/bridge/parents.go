package bridge

import (
	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type attachArgs struct {
	ID     objectRef `json:"id" arg:"ID"`
	Parent objectRef `json:"parent" arg:"PARENT"`
}

func (c *worldCommands) attach(call *command.Call, args attachArgs) error {
	o, err := c.owned(args.ID, true)
	if err != nil {
		return err
	}
	parent, err := c.object(args.Parent)
	if err != nil {
		return err
	}
	return askHost(call, func(done func(error)) error { return o.Attach(parent, done) })
}

func (c *worldCommands) detach(call *command.Call, args objectArgs) error {
	o, err := c.owned(args.ID, true)
	if err != nil {
		return err
	}
	return askHost(call, o.Detach)
}

func (c *worldCommands) grab(call *command.Call, args objectArgs) error {
	o, err := c.object(args.ID)
	if err != nil {
		return err
	}
	return askHost(call, o.Grab)
}

func (c *worldCommands) release(call *command.Call, args objectArgs) error {
	o, err := c.object(args.ID)
	if err != nil {
		return err
	}
	return askHost(call, o.Release)
}

// latestLocal returns o's latest pose as Move takes it.
func latestLocal(o *world.Object) geom.Pose {
	if o.Parent() != nil {
		return o.State().Local
	}
	return o.Latest().Pose
}

// parents reports changes of parent and of holder.
func (f WorldFeed) parents() {
	f.World.OnParent(func(o *world.Object) {
		if f.follows(o) {
			s := o.State()
			f.Emit(events.Parent{ID: s.ID, Kind: s.Kind, Pos: events.PositionOf(s.Pose.Pos), Rot: events.RotationOf(s.Pose.Rot), Attachment: events.AttachmentOf(s)})
		}
	})
	f.World.OnHolder(func(o *world.Object) {
		if f.follows(o) {
			f.Emit(events.Holder{ID: o.ID(), Kind: o.Kind(), Holder: o.Holder()})
		}
	})
}
