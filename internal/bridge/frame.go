package bridge

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// This file has the forms without JSON of the commands that a game gives in every frame.

// A RawEvent is a game's event whose payload is bytes.
type RawEvent struct {
	Name    string
	To      p2pnet.Target
	Channel p2pnet.Channel
	Lane    p2pnet.Lane
	Stream  uint16
	Data    []byte
}

// Raise is the command rpc. Where that would wait for room, it returns p2pnet.ErrQueueFull.
func (b *Bridge) Raise(e RawEvent) error {
	if err := CheckName(e.Name); err != nil {
		return err
	}
	if err := CheckLane(e.Lane, e.Channel); err != nil {
		return err
	}
	if e.Channel == p2pnet.ReliableOrdered && b.outbox[e.Lane].busy() {
		return fmt.Errorf("%w: an earlier command waits for room on lane %d", p2pnet.ErrQueueFull, e.Lane)
	}
	return p2pnet.NewEvent[p2pnet.Payload](e.Name, e.Channel).Lane(e.Lane).Stream(e.Stream).Raise(b.session, e.To, p2pnet.Payload{Data: e.Data})
}

// Object finds an object other than the world itself, or returns world.ErrGone.
func (b *Bridge) Object(id world.ObjectID) (*world.Object, error) {
	if o := b.world.Object(id); o != nil && id != 0 {
		return o, nil
	}
	return nil, world.ErrGone
}

// Move is the command move, or teleport.
func (b *Bridge) Move(id world.ObjectID, pose geom.Pose, teleport bool) error {
	o, err := b.Object(id)
	if err != nil {
		return err
	}
	if _, err := b.objects.movable(objectRef(id), false); err != nil {
		return fmt.Errorf("%w: %w", world.ErrDenied, err)
	}
	if teleport {
		err = o.Teleport(pose)
	} else {
		err = o.Move(pose)
	}
	if err == nil {
		b.objects.glides.stop(o)
	}
	return err
}
