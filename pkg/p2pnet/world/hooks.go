package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// hooks is a list of callbacks that may be changed while it runs.
type hooks[T any] struct {
	list []*func(T)

	// Firing allocates nothing, since it may happen for every sample: the argument waits here,
	// and what joins the callbacks' queue is always the same function.
	fired   fifo[firing[T]]
	runNext func()
}

// firing is an argument, and the callbacks that there were when it was fired.
type firing[T any] struct {
	list []*func(T)
	v    T
}

func (h *hooks[T]) add(f func(T)) (remove func()) {
	entry := &f
	h.list = append(h.list, entry)
	return func() {
		*entry = nil
		h.list = slices.DeleteFunc(slices.Clone(h.list), func(e *func(T)) bool { return e == entry })
	}
}

// fire queues a call of each callback.
func (h *hooks[T]) fire(c *callbacks, v T) {
	if len(h.list) == 0 {
		return
	}
	if h.runNext == nil {
		h.runNext = h.runOldest
	}
	h.fired.push(firing[T]{h.list, v})
	c.add(h.runNext)
}

// call is fire for a caller that is in the queue already.
func (h *hooks[T]) call(v T) { firing[T]{h.list, v}.run() }

func (h *hooks[T]) runOldest() { h.fired.pop().run() }

func (next firing[T]) run() {
	for _, f := range next.list {
		if *f != nil {
			(*f)(next.v)
		}
	}
}

// callbacks is the queue of calls into the game, whose code thus never runs while the world is half changed.
type callbacks struct {
	session  *p2pnet.Session
	queue    fifo[func()]
	done     int  // how many have run, which are no longer in the queue
	handling bool // the world is handling a message, and will run the queue when it has finished
}

// add queues f. A callback that the game itself caused gets its place among the events that the game raises to itself.
func (c *callbacks) add(f func()) {
	c.queue.push(f)
	if !c.handling {
		count := c.done + c.queue.len()
		c.session.Later(func() { c.runUpTo(count) })
	}
}

func (c *callbacks) runUpTo(count int) {
	for c.queue.len() > 0 && c.done < count {
		c.done++
		c.queue.pop()()
	}
}

// finish queues a request's done function, if it has one.
func (c *callbacks) finish(done func(*Object, error), o *Object, err error) {
	if done != nil {
		c.add(func() { done(o, err) })
	}
}

// listeners are the game's callbacks for the world as a whole.
type listeners struct {
	spawn, despawn hooks[*Object]
	parent, holder hooks[*Object]
	owner          hooks[OwnerChange]
	variable       hooks[*varChange]
	move           hooks[objectSample]
	correct        hooks[correction]
	zone           hooks[membership]
}

// OnSpawn calls f for each object that is spawned or comes into view, and for those in the snapshot.
// Like every On method, it returns a function that removes the callback.
func (w *World) OnSpawn(f func(*Object)) (remove func()) { return w.replica.on.spawn.add(f) }

// OnDespawn calls f for each object that is despawned or goes out of view. Its last state can still be read.
func (w *World) OnDespawn(f func(*Object)) (remove func()) { return w.replica.on.despawn.add(f) }

// OnOwner calls f when an object changes hands, on every peer that sees it.
func (w *World) OnOwner(f func(OwnerChange)) (remove func()) { return w.replica.on.owner.add(f) }

type varChange struct {
	object *Object
	name   string
	value  []byte
	writer p2pnet.PeerID
}

// OnVar calls f when any variable or list changes, with its whole new value in CBOR. The value is nil when this
// peer may no longer read it, and must not be modified. Edits of a list that come together are
// reported once. It is for tools; games have Var and List.
func (w *World) OnVar(f func(o *Object, name string, value []byte, writer p2pnet.PeerID)) (remove func()) {
	return w.replica.on.variable.add(func(c *varChange) { f(c.object, c.name, c.value, c.writer) })
}

type objectSample struct {
	object *Object
	sample Sample
}

// OnMove calls f with each new latest sample of an object, whether this peer made it or received it.
// On the host, a client's sample has passed the Rules. A sample may come again with the same Time,
// to say that the object came to rest there.
func (w *World) OnMove(f func(*Object, Sample)) (remove func()) {
	return w.replica.on.move.add(func(m objectSample) { f(m.object, m.sample) })
}

type correction struct {
	object *Object
	reason string
}

// OnCorrect calls f when the host has put an object that this peer moves somewhere else, because a Rule
// refused a move or by Teleport. The game should carry on from the object's Pose.
func (w *World) OnCorrect(f func(o *Object, reason string)) (remove func()) {
	return w.replica.on.correct.add(func(c correction) { f(c.object, c.reason) })
}

type membership struct {
	zone   string
	peer   p2pnet.PeerID
	member bool
}

// OnZone calls f, on every peer, when a player becomes a member of a zone or stops being one.
func (w *World) OnZone(f func(zone string, peer p2pnet.PeerID, member bool)) (remove func()) {
	return w.replica.on.zone.add(func(m membership) { f(m.zone, m.peer, m.member) })
}
