package world

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

// This file decides when a mover sends what. A moving object streams samples, which may be lost. When it stops
// it says so in the stream, and a little later sends its exact pose reliably. A teleport is sent that way at once.

const (
	maxAhead     = 500 * time.Millisecond // how far a sample's time may be in the host's future
	maxElapsed   = 2 * time.Second        // how much of the past a move may claim to have taken
	moverSilence = time.Second            // the host settles an object whose mover has been silent this long
)

// tag tells the samples of one epoch and teleport from the next's, without which they would be blended.
func (o *Object) tag() byte { return tagOf(o.epoch(), o.cuts) }

func tagOf(epoch, cuts uint32) byte { return byte(epoch&3<<3 | cuts&7) }

// step is a move by this peer.
func (w *World) step(o *Object, t time.Duration, pose geom.Pose) {
	q := pose.Rot
	negated := geom.Quat{X: -q.X, Y: -q.Y, Z: -q.Z, W: -q.W}
	if was := o.latest.Pose; was.Pos == pose.Pos && (was.Rot == q || was.Rot == negated) {
		return
	}
	t = max(t.Round(time.Millisecond), o.latest.Time, o.sentTime+time.Millisecond)
	w.replica.advance(o, Sample{Time: t, Pose: pose})
	w.replica.unsettle(o)
	o.fresh, o.stepped = true, true
	w.role.moved(o)
}

// sampleMotion streams the moves that are due, and settles the objects that have stopped.
func (w *World) sampleMotion() {
	r := w.replica
	w.sampleVars()
	slot := int64(r.now / r.interval)
	slices.SortFunc(r.moving, byID) // once here, and not for each recipient
	r.moving = slices.DeleteFunc(r.moving, func(o *Object) bool {
		switch still := r.now - o.changedAt; {
		case o.gone || o.settled:
		case !r.moves(o):
			if still > max(moverSilence, 8*r.interval) && r.hosting {
				w.settle(o)
				w.host.checkWithMover(o)
			}
		case o.fresh:
			if o.stepped { // timed from here, so that a long frame is not taken for a stop
				o.changedAt, o.stepped = r.now, false
			}
			// It may be one slot early, or a game that moves at about the Rate would lose samples to its own jitter.
			if slot+1 >= o.nextSlot {
				o.nextSlot = max(o.nextSlot, slot) + 1
				w.role.stream(o)
			}
		case !o.latest.Rest && still > r.interval*13/10:
			r.rest(o)
			w.role.stream(o)
		case still > 5*r.interval:
			w.settle(o)
		}
		o.listed = !o.gone && !o.settled && (r.hosting || r.moves(o))
		if !o.listed && w.host == nil {
			w.lastPoses.forget(o)
		}
		return !o.listed
	})
}

// Flush sends the pose and the motion variables of each object that this peer is moving at once, and reliably, along
// with the writes that wait for a slow link, so that whatever this peer raises next arrives after them.
func (w *World) Flush() {
	w.flushWrites()
	w.flushVars()
	for _, o := range w.replica.moving {
		if !o.gone && !o.settled && w.replica.moves(o) {
			w.settle(o)
		}
	}
}

func (w *World) settle(o *Object) {
	w.replica.rest(o)
	o.settled = true
	w.role.sendExact(o)
}

// checkWithMover tells a client where its object has come to rest without its word. The last sample may have been one
// of an earlier epoch with the same tag, and the client then answers with the true pose.
func (f *feed) checkWithMover(o *Object) {
	if v := f.interest.viewer(o.traits.Owner); v != nil && v.addressee.compact && v.has(o) {
		f.send(o.lastPose().message(), v)
	}
}

// sendLastPose comes before a message about o that must not overtake its moves.
func (w *World) sendLastPose(o *Object) {
	for s := range o.varStreams() {
		w.flushVar(s)
	}
	if !o.settled && !o.exact && w.replica.moves(o) {
		w.role.sendExact(o)
	}
}

// exactMessage returns o's latest sample as a reliable message, which takes the place of any streamed one that is waiting.
func (o *Object) exactMessage() *message {
	o.fresh, o.exact, o.sentTime = false, true, o.latest.Time
	clear(o.waitingAt)
	return o.lastPose().message()
}

// lastPose is what an opPose says.
type lastPose struct {
	id    ObjectID
	epoch uint32
	placement
}

func (o *Object) lastPose() lastPose { return lastPose{o.id, o.epoch(), o.placement()} }

func (p lastPose) message() *message { return p.placement.message(opPose, p.id, p.epoch) }

// lastPoses is a copy of a client's poses that have not been sent reliably, for Close, which may run on any goroutine.
type lastPoses struct {
	mu    sync.Mutex
	poses map[*Object]lastPose
}

func (l *lastPoses) keep(o *Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.poses == nil {
		l.poses = map[*Object]lastPose{}
	}
	l.poses[o] = o.lastPose()
}

func (l *lastPoses) forget(o *Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.poses, o)
}

// take returns the poses by id, and forgets them.
func (l *lastPoses) take() []lastPose {
	l.mu.Lock()
	defer l.mu.Unlock()
	poses := slices.SortedFunc(maps.Values(l.poses), func(a, b lastPose) int { return cmp.Compare(a.id, b.id) })
	l.poses = nil
	return poses
}
