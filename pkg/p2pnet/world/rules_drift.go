package world

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// A client attaches to a lift, or grabs a crate, where it draws that: a moment behind the host. So its object
// seems to jump by as far as the lift or the crate has moved since. This file keeps the rules from counting that.

const wakeStep = 250 * time.Millisecond

// wake is where an object has been in the last second or so. Only a host with rules keeps it.
type wake struct {
	samples [5]Sample
	newest  int
}

func (o *Object) noteWake(now time.Duration) {
	if o.wake == nil {
		o.wake = &wake{}
	} else if now-o.wake.samples[o.wake.newest].Time < wakeStep {
		return
	}
	w := o.wake
	w.newest = (w.newest + 1) % len(w.samples)
	w.samples[w.newest] = Sample{Time: now, Pose: o.latest.Pose}
}

// drift returns how far o and its ancestors have lately carried a point of the world.
func (h *host) drift(o *Object, point geom.Vec3) (distance float64) {
	for ; o != nil; o = o.Parent() {
		if o.wake == nil {
			continue
		}
		local, most := geom.Pose{Pos: o.worldPose(o.latest.Pose).Local(point)}, 0.0
		for _, past := range o.wake.samples {
			if past.Time != 0 && h.now-past.Time <= time.Duration(len(o.wake.samples))*wakeStep {
				most = max(most, past.Pose.Mul(local).Pos.Dist(o.latest.Pose.Mul(local).Pos))
			}
		}
		distance += most
	}
	return distance
}

// judgePlace asks the rules about a client's putting o at p, which it worked out from where it drew those objects.
func (h *host) judgePlace(o *Object, p placement, drawn ...*Object) error {
	if len(h.cfg.Rules) == 0 {
		return nil
	}
	if parent := h.objects[p.parent]; parent != nil {
		p.origin = parent.worldPose(parent.latest.Pose)
	}
	s, l := p.sample, o.linked()
	s.Pose = relative(l.frame.latest(), p.worldPose())
	for _, other := range drawn {
		l.leeway += h.drift(other, p.worldPose().Pos)
	}
	if err := h.judge.check(o, s); err != nil {
		return fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return nil
}

// spendLeeway starts a move nearer to its end, by as much as is to be overlooked.
func (o *Object) spendLeeway(m *Move) {
	if o.link == nil || o.link.leeway == 0 {
		return
	}
	if distance := m.From.Pos.Dist(m.To.Pos); distance > o.link.leeway {
		m.From.Pos = m.From.Pos.Lerp(m.To.Pos, o.link.leeway/distance)
	} else {
		m.From.Pos = m.To.Pos
	}
	o.link.leeway = 0
}
