package predict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	// trailSteps is the resolution of a trail over MaxRewind, and half of its capacity.
	trailSteps = 128
	// After a rest, or a gap longer than restGap, an object is taken to have stood still until setOffTime before its next sample.
	restGap    = 500 * time.Millisecond
	setOffTime = 50 * time.Millisecond
)

// View is what a player saw: the session time at which each object was drawn.
// It goes to the host inside the game's own input or event.
type View map[world.ObjectID]time.Duration

// ViewOf records how the objects are drawn in this frame. Pass those that the
// shot could touch: each adds about 11 bytes.
func ViewOf(objects ...*world.Object) View {
	view := make(View, len(objects))
	for _, o := range objects {
		if o != nil {
			view[o.ID()] = drawnAt(o)
		}
	}
	return view
}

// drawnAt returns o's render time. The host times an attached object's pose by the newest
// of its own and its ancestors' samples, so the latest of their render times matches that.
func drawnAt(o *world.Object) time.Duration {
	at := o.Motion().Time
	for parent := o.Parent(); parent != nil; parent = parent.Parent() {
		if m := parent.Motion(); m.Mode != world.Resting {
			at = max(at, m.Time)
		}
	}
	return at
}

// HistoryConfig bounds a [History].
type HistoryConfig struct {
	// MaxRewind is how far back a client may claim to have seen. An older claim
	// is moved up to it. It needs to cover a round trip plus the interpolation delay. 0 means 1 s.
	MaxRewind time.Duration
	// Track selects the objects to remember. If nil, all are.
	Track func(*world.Object) bool
}

// History remembers, on the host, where objects have been: at most 256 poses each.
type History struct {
	cfg    HistoryConfig
	s      *p2pnet.Session
	trails map[*world.Object]trail
}

// NewHistory starts to record w. Every peer that may become the host calls it; only the host spends memory on it.
func NewHistory(w *world.World, cfg HistoryConfig) (*History, error) {
	if cfg.MaxRewind < 0 {
		return nil, fmt.Errorf("%w: MaxRewind cannot be negative", p2pnet.ErrBadConfig)
	}
	cfg.MaxRewind = cmp.Or(cfg.MaxRewind, time.Second)
	h := &History{cfg: cfg, s: w.Session(), trails: map[*world.Object]trail{}}
	begin := func(o *world.Object) {
		if h.trails[o] == nil {
			h.record(o, o.Latest())
		}
	}
	// Level objects and inherited ones come without a spawn.
	adoptedAll := false
	h.s.OnHostChange(func(p2pnet.PeerID) {
		clear(h.trails) // a host that has yielded remembers another world
		adoptedAll = false
	})
	h.s.OnUpdate(func() {
		if !adoptedAll {
			adoptedAll = true
			for _, o := range w.Objects() {
				begin(o)
			}
		}
	})
	w.OnSpawn(begin)
	w.OnMove(h.record)
	w.OnDespawn(func(o *world.Object) { delete(h.trails, o) })
	return h, nil
}

func (h *History) record(o *world.Object, sample world.Sample) {
	if h.s.IsHost() && o.Exists() && (h.cfg.Track == nil || h.cfg.Track(o)) {
		h.trails[o] = h.trails[o].add(sample, h.cfg.MaxRewind)
	}
}

// Seen returns where o was on the screen of the peer that sent view. An object
// that the view leaves out is taken at the view's latest time, or as it is now if
// the view is empty. It returns false if o is hidden from that peer or gone, or
// if this is not the host.
func (h *History) Seen(peer p2pnet.PeerID, view View, o *world.Object) (geom.Pose, bool) {
	if !h.s.IsHost() || o == nil || !o.Exists() || !o.VisibleTo(peer) {
		return geom.Pose{}, false
	}
	past := h.trails[o]
	if len(past) == 0 || len(view) == 0 {
		return o.Latest().Pose, true
	}
	at, listed := view[o.ID()]
	if !listed {
		for _, other := range view {
			at = max(at, other)
		}
	}
	return past.at(max(at, h.s.Now()-h.cfg.MaxRewind)), true
}

// trail is one object's recent samples, by rising time.
type trail []world.Sample

// add keeps the samples of the last span, and one from before it.
func (t trail) add(sample world.Sample, span time.Duration) trail {
	for len(t) > 0 && t[len(t)-1].Time >= sample.Time { // a new owner's clock may be behind the last one's
		sample.Cut = sample.Cut || t[len(t)-1].Cut
		t = t[:len(t)-1]
	}
	if n := len(t); n >= 2 && t[n-1].Time-t[n-2].Time < span/trailSteps && !t[n-1].Cut && !sample.Cut {
		t = t[:n-1]
	}
	t = append(t, sample)
	for len(t) > 2*trailSteps || len(t) > 1 && t[1].Time <= sample.Time-span {
		t = t[1:]
	}
	return t
}

func (t trail) at(when time.Duration) geom.Pose {
	i, exact := slices.BinarySearchFunc(t, when, func(s world.Sample, when time.Duration) int { return cmp.Compare(s.Time, when) })
	switch {
	case i == len(t):
		return t[i-1].Pose
	case exact || i == 0:
		return t[i].Pose
	}
	from, to := t[i-1], t[i]
	if from.Rest || to.Time-from.Time > restGap {
		from.Time = max(from.Time, to.Time-setOffTime)
	}
	if to.Cut || when <= from.Time {
		return from.Pose
	}
	return from.Pose.Lerp(to.Pose, float64(when-from.Time)/float64(to.Time-from.Time))
}
