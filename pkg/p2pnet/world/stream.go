package world

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file carries motion between peers. A moving object streams samples, which may be lost. When it stops
// it says so in the stream, and a little later sends its exact pose reliably. A teleport is sent that way at once.

const (
	maxAhead   = 500 * time.Millisecond // how far a sample's time may be in the host's future
	maxElapsed = 2 * time.Second        // how much of the past a move may claim to have taken
	abandoned  = time.Second            // the host settles an object whose mover has been silent this long
)

// tag tells the samples of one epoch and teleport from the next's, without which they would be blended.
func (o *Object) tag() byte { return byte(o.traits.Epoch&3<<3 | o.cuts&7) }

// sampleMotion streams the moves that are due, and settles the objects that have stopped.
func (w *World) sampleMotion() {
	slot := int64(w.now / w.interval)
	w.moving = slices.DeleteFunc(w.moving, func(o *Object) bool {
		switch still := w.now - o.changedAt; {
		case o.gone || o.settled:
		case !w.moves(o):
			if still > max(abandoned, 8*w.interval) && w.hosting {
				w.settle(o)
			}
		case o.fresh:
			if o.stepped { // timed from here, so that a long frame is not taken for a stop
				o.changedAt, o.stepped = w.now, false
			}
			// It may be one slot early, or a game that moves at about the Rate would lose samples to its own jitter.
			if slot+1 >= o.nextSlot {
				o.nextSlot = max(o.nextSlot, slot) + 1
				w.stream(o)
			}
		case !o.latest.Rest && still > w.interval*13/10:
			w.rest(o)
			w.stream(o)
		case still > 5*w.interval:
			w.settle(o)
		}
		o.listed = !o.gone && !o.settled && (w.hosting || w.moves(o))
		if !o.listed && !w.hosting {
			w.lastPoses.forget(o)
		}
		return !o.listed
	})
}

func (w *World) rest(o *Object) {
	if s := o.latest; !s.Rest {
		s.Rest = true
		w.advance(o, s)
	}
}

// stream offers o's latest sample to everyone who follows it.
func (w *World) stream(o *Object) {
	o.fresh, o.sentTime, o.round = false, o.latest.Time, w.round
	o.packed, o.packedMillis = appendSample(o.packed[:0], streamed{o.id, o.tag(), o.latest}), o.latest.Time.Milliseconds()
	if !w.hosting {
		w.uplink.offer(o, w.now)
		return
	}
	if o.relayed {
		w.draw(o, o.latest)
	}
	for l := range w.viewersOf(o) {
		if l.follows(o) && l.catchUp == nil {
			l.offer(o, w.now)
		}
	}
}

// follows reports whether the client at the end of l needs to be told how o moves.
func (l *link) follows(o *Object) bool { return l.peer != o.traits.Owner || o.traits.HostDriven }

func (w *World) settle(o *Object) {
	w.rest(o)
	o.settled = true
	w.sendExact(o)
}

// sendLastPose comes before a message about o that must not overtake its moves.
func (w *World) sendLastPose(o *Object) {
	if !o.settled && !o.exact && w.moves(o) {
		w.sendExact(o)
	}
}

// sendExact sends o's latest sample reliably, in place of any streamed one that is waiting.
func (w *World) sendExact(o *Object) {
	o.fresh, o.exact, o.sentTime = false, true, o.latest.Time
	clear(o.waitingAt)
	m := o.lastPose().message()
	if w.hosting {
		w.broadcast(o, m, func(l *link) bool { return l.follows(o) })
	} else {
		w.lastPoses.forget(o)
		change, _ := w.sendToHost(m) // a host that takes nothing settles the object by itself
		// When the same pose is sent again to say that it is at rest, the first copy has its place in the order.
		sent := o.lastPose()
		sent.sample.Rest, sent.sample.Cut = false, false
		if change != nil && (o.lastSent == nil || o.lastSent.lastPose != sent) {
			o.lastSent = &sentPose{sent, change}
		}
	}
}

// sentPose is the last pose that a client sent reliably, which it repeats to a new host.
type sentPose struct {
	lastPose
	change *p2pnet.Change
}

// lastPose is what an opPose says.
type lastPose struct {
	id          ObjectID
	sample      Sample
	epoch, cuts uint32
}

func (o *Object) lastPose() lastPose { return lastPose{o.id, o.latest, o.traits.Epoch, o.cuts} }

func (p lastPose) message() *message {
	return &message{Op: opPose, ID: p.id, Pose: new(poseOf(p.sample)), Epoch: p.epoch, Cuts: p.cuts, Moving: !p.sample.Rest}
}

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

// onClose may run on any goroutine. A host that hands over has more Updates, and sends its last poses there.
func (w *World) onClose() {
	w.closing.Store(true)
	for _, p := range w.lastPoses.take() {
		p.sample.Rest = true
		_, _ = w.sendToHost(p.message()) // Close reports what did not arrive
	}
}

func (w *World) onMotion(from p2pnet.PeerID, data []byte) {
	if !w.live || from == w.self || !w.hosting && from != w.session.HostID() {
		return
	}
	w.begin()
	err := readSamples(data, func(s streamed) {
		o := w.objects[s.id]
		if o == nil || s.tag != o.tag() || w.moves(o) || w.hosting && from != o.traits.Owner {
			return
		}
		if s.Time == o.latest.Time && s.Rest && !o.latest.Rest {
			s.Pose = o.latest.Pose
		} else if s.Time <= o.latest.Time {
			return
		}
		if !w.hosting {
			w.advance(o, s.Sample)
		} else if w.accept(o, s.Sample) {
			w.makeWay(o)
			w.unsettle(o)
			w.stream(o)
		}
	})
	if err != nil && w.hosting {
		w.expel(from, p2pnet.ReasonProtocol, err)
	}
	w.runCallbacks()
}

// exactSample returns the sample in an opPose, unless newer ones have overtaken it.
func (o *Object) exactSample(m *message) (s Sample, ok bool) {
	s = m.Pose.sample()
	s.Cut, s.Rest = m.Cuts != o.cuts, !m.Moving
	if s.Cut {
		s.Time = max(s.Time, o.latest.Time)
	}
	news := s != o.latest || !o.settled
	return s, news && m.Epoch == o.traits.Epoch && s.Time >= o.latest.Time && !o.world.moves(o)
}

func (w *World) servePose(from p2pnet.PeerID, o *Object, m *message) {
	s, ok := o.exactSample(m)
	if from != o.traits.Owner || !ok || !w.accept(o, s) {
		return
	}
	o.cuts = m.Cuts
	w.unsettle(o)
	o.settled = s.Rest
	w.sendExact(o)
}

func (w *World) followPose(o *Object, m *message) {
	if s, ok := o.exactSample(m); ok {
		o.cuts = m.Cuts
		w.advance(o, s)
	}
}

// accept takes a client's sample on the host, or refuses it and snaps the client back.
func (w *World) accept(o *Object, s Sample) bool {
	s.Time = max(min(s.Time, (w.now+maxAhead).Truncate(time.Millisecond)), o.latest.Time)
	epoch := o.traits.Epoch
	if len(w.cfg.Rules) > 0 && s.Pose != o.latest.Pose {
		err := w.judge(o, s)
		if o.gone || o.traits.Epoch != epoch { // a rule dealt with it in its own way
			return false
		}
		if err != nil {
			if l := w.viewer(o.traits.Owner); l != nil {
				l.stats.Refused++
			}
			w.overrule(o, reason(err))
			return false
		}
	}
	w.advance(o, s)
	w.track(o)
	return o.traits.Epoch == epoch
}

// overrule makes the host's latest pose that of every peer, the mover included.
func (w *World) overrule(o *Object, why string) {
	next := o.traits
	next.Epoch++
	w.publishTraits(o, next, why)
}
