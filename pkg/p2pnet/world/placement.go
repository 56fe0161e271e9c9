package world

import (
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// A record or a message always has an object's pose in the world, which is all that a peer of the first release reads.
// For an attached object it has an attachment too.

// attachment is an object's parent, and its pose relative to that.
type attachment struct {
	_      struct{} `cbor:",toarray"`
	Parent ObjectID
	Local  exactPose
}

func (a *attachment) check() error {
	switch {
	case a == nil:
		return nil
	case a.Parent == 0:
		return fmt.Errorf("%w attachment: it names no parent", ErrInvalid)
	}
	return a.Local.check()
}

// among returns the attachment at that time if its parent is one of the records, and otherwise nil.
func (a *attachment) among(records []record, millis int64) *attachment {
	if a == nil || !slices.ContainsFunc(records, func(r record) bool { return r.ID == a.Parent }) {
		return nil
	}
	kept := *a
	kept.Local.Millis = millis
	return &kept
}

// parentFields comes last in a change, so that its flags lengthen no form that does without them.
func (m *message) parentFields(f *delta.Fields) {
	attached := &m.Attached
	if m.Object != nil {
		f.Bool(&m.Object.Held)
		attached = &m.Object.Attached
	}
	if present(f, attached) {
		a := *attached
		delta.Number(f, &a.Parent)
		delta.Number(f, &a.Local.Millis) // a change has no counter to spare
		f.Floats(a.Local.Pos[:])
		f.Floats(a.Local.Rot[:])
	}
}

// placement is a sample, and what it is relative to.
type placement struct {
	parent ObjectID
	origin geom.Pose // where the parent is in the world
	sample Sample
	cuts   uint32
}

func placementOf(pose *exactPose, a *attachment, cuts uint32) placement {
	if a == nil {
		return placement{sample: pose.sample(), cuts: cuts}
	}
	local := a.Local.sample()
	return placement{a.Parent, pose.sample().Pose.Mul(local.Pose.Inverse()), local, cuts}
}

func (r *record) placement() placement { return placementOf(&r.Pose, r.Attached, r.Cuts) }

func (m *message) placement() placement {
	p := placementOf(m.Pose, m.Attached, m.Cuts)
	p.sample.Rest = !m.Moving
	return p
}

// placement returns o's latest sample.
func (o *Object) placement() placement {
	p := placement{parent: o.parentID(), sample: o.latest, cuts: o.cuts}
	if p.parent != 0 {
		p.origin = o.link.frame.latest()
	}
	return p
}

func (p *placement) worldPose() geom.Pose { return compose(p.origin, p.sample.Pose) }

func (p *placement) attachment() *attachment {
	if p.parent == 0 {
		return nil
	}
	return &attachment{Parent: p.parent, Local: poseOf(p.sample)}
}

// message returns the placement as a message of that op.
func (p *placement) message(op op, id ObjectID, epoch uint32) *message {
	pose := poseOf(Sample{Time: p.sample.Time, Pose: p.worldPose()})
	return &message{Op: op, ID: id, Pose: &pose, Attached: p.attachment(), Epoch: epoch, Cuts: p.cuts, Moving: !p.sample.Rest}
}
