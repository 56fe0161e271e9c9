package events

import (
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Attachment is an object's parent and its pose relative to that. It is empty for an object without one.
type Attachment struct {
	Parent   world.ObjectID `json:"parent,omitempty"`
	LocalPos *Position      `json:"local_pos,omitempty"`
	LocalRot *Rotation      `json:"local_rot,omitempty"`
}

// AttachmentOf returns an object's Attachment.
func AttachmentOf(s world.State) Attachment {
	if s.Parent == 0 {
		return Attachment{}
	}
	return Attachment{s.Parent, new(PositionOf(s.Local.Pos)), new(RotationOf(s.Local.Rot))}
}

// Parent says that an object was attached or detached.
type Parent struct {
	ID  world.ObjectID `json:"id"`
	Pos Position       `json:"pos"`
	Rot Rotation       `json:"rot"`
	Attachment
	Kind string `json:"-"`
}

// Holder says who has grabbed an object, or with 0 that it is free.
type Holder struct {
	ID     world.ObjectID `json:"id"`
	Holder p2pnet.PeerID  `json:"holder"`
	Kind   string         `json:"-"`
}

func (Parent) name() string { return "parent" }
func (Holder) name() string { return "holder" }
