package bridge

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// A WorldFeed turns what happens in a world into events, whichever peer caused it.
type WorldFeed struct {
	World *world.World
	Emit  func(events.Event)
	Only  world.ObjectID // 0 for all objects, and zones

	declared *declarations // or nil
}

func (f WorldFeed) follows(o *world.Object) bool { return f.Only == 0 || o.ID() == f.Only }

// Changes reports spawns, despawns, variables, owners, parents, holders, corrections, scenes and zones.
func (f WorldFeed) Changes() {
	emit := func(o *world.Object, e events.Event) {
		if f.follows(o) {
			f.Emit(e)
		}
	}
	w := f.World
	w.OnSpawn(func(o *world.Object) { emit(o, events.Spawn(events.DescribeObject(o.State()))) })
	w.OnDespawn(func(o *world.Object) { emit(o, events.Despawn{ID: o.ID(), Name: o.Name(), Kind: o.Kind()}) })
	w.OnVar(func(o *world.Object, key string, value []byte, writer p2pnet.PeerID) {
		shown, exact := events.DescribeVariable(value)
		emit(o, events.Var{ID: o.ID(), Kind: o.Kind(), Key: key, Value: shown, ValueCBOR: exact, From: writer, Hidden: value == nil})
	})
	w.OnOwner(func(c world.OwnerChange) {
		o := c.Object
		emit(o, events.Owner{
			ID: o.ID(), Kind: o.Kind(), Owner: c.New, Previous: c.Old,
			Pos: events.PositionOf(c.Pose.Pos), Rot: events.RotationOf(c.Pose.Rot), Velocity: events.PositionOf(c.Velocity),
		})
	})
	f.parents()
	w.OnCorrect(func(o *world.Object, reason string) {
		emit(o, events.Correction{ID: o.ID(), Kind: o.Kind(), Pos: events.PositionOf(o.Latest().Pose.Pos), Message: reason})
	})
	if f.Only == 0 {
		f.scenes()
	}
	w.OnZone(func(zone string, peer p2pnet.PeerID, member bool) {
		if f.Only == 0 {
			f.Emit(events.Zone{Name: zone, Peer: peer, Member: member})
		}
	})
}

// stops reports where each move ends, unless that is within a centimetre of where it began.
func (f WorldFeed) stops() {
	places := map[*world.Object]string{}
	f.World.OnSpawn(func(o *world.Object) { places[o] = events.PositionOf(o.Latest().Pose.Pos).String() })
	f.World.OnDespawn(func(o *world.Object) { delete(places, o) })
	f.World.OnMove(func(o *world.Object, s world.Sample) {
		if pos := events.PositionOf(s.Pose.Pos); s.Rest && o.Exists() && pos.String() != places[o] {
			places[o] = pos.String()
			f.Emit(events.Stopped{ID: o.ID(), Kind: o.Kind(), Pos: pos})
		}
	})
}

// Motion reports each object when it appears, and then at that rate for as long as it moves,
// ending with where it came to rest. Objects at rest cost nothing.
func (f WorldFeed) Motion(hertz float64) {
	active := map[*world.Object]events.Motion{} // with what was last reported
	activate := func(o *world.Object) {
		if _, ok := active[o]; !ok && f.follows(o) {
			active[o] = events.Motion{}
		}
	}
	f.World.OnSpawn(activate)
	f.World.OnMove(func(o *world.Object, _ world.Sample) { activate(o) })
	changed := map[*world.Object]time.Duration{} // when a motion variable last did, on the session's clock
	f.World.OnVar(func(o *world.Object, name string, _ []byte, _ p2pnet.PeerID) {
		if f.declared.isMotion(name) && o.ID() != 0 && o.Exists() {
			changed[o] = f.World.Session().Now()
			activate(o)
		}
	})
	f.World.OnDespawn(func(o *world.Object) {
		delete(active, o)
		delete(changed, o)
	})

	Every(f.World.Session(), Period(hertz), func() {
		for _, o := range slices.SortedFunc(maps.Keys(active), func(a, b *world.Object) int { return cmp.Compare(a.ID(), b.ID()) }) {
			e, last := events.DescribeMotion(o), active[o]
			e.Vars = f.declared.drawn(o)
			active[o] = e
			at, varies := changed[o]
			varies = varies && f.World.Session().Now()-at < o.Motion().Delay+time.Second // its copy is drawn late
			if e.Mode != last.Mode || e.Pos != last.Pos || e.Rot != last.Rot || e.LatestPos != last.LatestPos || !reflect.DeepEqual(e.Vars, last.Vars) {
				f.Emit(e)
			} else if o.Latest().Rest && e.Buffered == 0 && e.Pos == e.LatestPos && !varies {
				delete(active, o)
				delete(changed, o)
			}
		}
	})
}
