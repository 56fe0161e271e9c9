package cmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	// burstLines is how many changes of one update a terminal shows, so that a large world does not bury the chat.
	burstLines = 12
	// longestValue is how many columns a variable gets in a line about a change, on a terminal.
	longestValue = 40
)

type despawnEvent struct {
	ID world.ObjectID `json:"id"`
}

type varEvent struct {
	ID        world.ObjectID  `json:"id"`
	Key       string          `json:"key"`
	Value     json.RawMessage `json:"value"`
	ValueCBOR []byte          `json:"value_cbor,omitempty"`
	From      p2pnet.PeerID   `json:"from"`
}

type ownerEvent struct {
	ID       world.ObjectID `json:"id"`
	Owner    p2pnet.PeerID  `json:"owner"`
	Previous p2pnet.PeerID  `json:"previous"`
	Pos      position       `json:"pos"`
	Rot      rotation       `json:"rot"`
}

type correctionEvent struct {
	ID      world.ObjectID `json:"id"`
	Pos     position       `json:"pos"`
	Message string         `json:"message"`
}

type zoneEvent struct {
	Name   string        `json:"name"`
	Peer   p2pnet.PeerID `json:"peer"`
	Member bool          `json:"member"`
}

type motionEvent struct {
	ID        world.ObjectID `json:"id"`
	Pos       position       `json:"pos"`
	Rot       rotation       `json:"rot"`
	LatestPos position       `json:"latest_pos"`
	Delay     float64        `json:"delay_ms"`
	Buffered  int            `json:"buffered"`
	Mode      string         `json:"mode"`
	Time      float64        `json:"time_ms"`
}

// A worldReport prints what happens in a world, whichever peer caused it.
type worldReport struct {
	out   *ui.Output
	world *world.World
	only  world.ObjectID // 0 for all

	lines int // in this update
}

func (p *worldReport) follows(o *world.Object) bool { return p.only == 0 || o.ID() == p.only }

func (p *worldReport) name(id p2pnet.PeerID) ui.Text { return nameIn(p.world.Session(), id) }

func objectName(o *world.Object) ui.Text { return ui.Sprintf("%s %s", o.Kind(), ui.Bold(o.ID())) }

func (p *worldReport) followChanges() {
	w := p.world
	w.OnSpawn(func(o *world.Object) {
		e := describeObject(o.State())
		p.change(o, "spawn", e, func() ui.Text {
			text := ui.Sprintf("%s %s at %v, owned by %s", ui.Good("+"), objectName(o), e.Pos, p.name(e.Owner))
			if len(e.Vars) > 0 {
				text += ": " + p.shorten(ui.Join(e.variables(), " "))
			}
			return text
		})
	})
	w.OnDespawn(func(o *world.Object) {
		p.change(o, "despawn", despawnEvent{o.ID()}, func() ui.Text { return ui.Sprintf("%s %s is gone", ui.Bad("-"), objectName(o)) })
	})
	w.OnVar(func(o *world.Object, key string, value []byte, writer p2pnet.PeerID) {
		shown := variableJSON(value)
		e := varEvent{o.ID(), key, shown, exactCBOR(value, shown), writer}
		p.change(o, "var", e, func() ui.Text {
			if value == nil {
				return ui.Sprintf("~ %s: %s can no longer be read", objectName(o), key)
			}
			return ui.Sprintf("~ %s: %s set %s to %s", objectName(o), p.name(writer), key, p.shorten(ui.Escape(string(e.Value))))
		})
	})
	w.OnOwner(func(c world.OwnerChange) {
		e := ownerEvent{c.Object.ID(), c.New, c.Old, positionOf(c.Pose.Pos), rotationOf(c.Pose.Rot)}
		p.change(c.Object, "owner", e, func() ui.Text { return ui.Sprintf("~ %s now belongs to %s", objectName(c.Object), p.name(c.New)) })
	})
	w.OnCorrect(func(o *world.Object, reason string) {
		e := correctionEvent{o.ID(), positionOf(o.Latest().Pose.Pos), reason}
		p.change(o, "correction", e, func() ui.Text {
			return ui.Sprintf("%s %s was put at %v: %s", ui.Warn("!"), objectName(o), e.Pos, reason)
		})
	})
	w.OnZone(func(zone string, peer p2pnet.PeerID, member bool) {
		if p.only == 0 {
			where := map[bool]string{true: "is in", false: "has left"}[member]
			p.out.Event("zone", zoneEvent{zone, peer, member}, ui.Sprintf("* %s %s zone %s", p.name(peer), where, ui.Bold(zone)))
		}
	})
	w.Session().OnUpdate(func() {
		if p.lines > burstLines {
			p.out.Print(ui.Dim(fmt.Sprintf("  … and %d more; /world lists every object", p.lines-burstLines)))
		}
		p.lines = 0
	})
}

func (p *worldReport) change(o *world.Object, event string, fields any, text func() ui.Text) {
	if !p.follows(o) {
		return
	}
	if p.hasRoom() {
		p.out.Event(event, fields, text())
	} else {
		p.out.Event(event, fields, "")
	}
}

// hasRoom counts a line of text, and reports whether it is to be printed.
func (p *worldReport) hasRoom() bool {
	if p.out.Interactive() {
		p.lines++
	}
	return !p.out.JSON && p.lines <= burstLines
}

// followStops tells a person where each move ends, which is no event of its own.
func (p *worldReport) followStops() {
	places := map[*world.Object]string{}
	p.world.OnSpawn(func(o *world.Object) { places[o] = positionOf(o.Latest().Pose.Pos).String() })
	p.world.OnDespawn(func(o *world.Object) { delete(places, o) })
	p.world.OnMove(func(o *world.Object, s world.Sample) {
		if !s.Rest || !o.Exists() {
			return
		}
		if place := positionOf(s.Pose.Pos).String(); place != places[o] {
			places[o] = place
			if p.hasRoom() {
				p.out.Print(ui.Sprintf("~ %s is now at %s", objectName(o), place))
			}
		}
	})
}

func (p *worldReport) shorten(value ui.Text) ui.Text {
	if p.out.Interactive() {
		return value.Cut(longestValue)
	}
	return value
}

// followMotion reports each object when it appears, and then at that rate for as long as it moves,
// ending with where it came to rest. Objects at rest cost nothing.
func (p *worldReport) followMotion(hertz float64) {
	active := map[*world.Object]motionEvent{} // with what was last reported
	activate := func(o *world.Object) {
		if _, ok := active[o]; !ok && p.follows(o) {
			active[o] = motionEvent{}
		}
	}
	p.world.OnSpawn(activate)
	p.world.OnMove(func(o *world.Object, _ world.Sample) { activate(o) })
	p.world.OnDespawn(func(o *world.Object) { delete(active, o) })

	onEvery(p.world.Session(), periodOf(hertz), func() {
		for _, o := range slices.SortedFunc(maps.Keys(active), func(a, b *world.Object) int { return cmp.Compare(a.ID(), b.ID()) }) {
			e, last := describeMotion(o), active[o]
			active[o] = e
			if e.Mode != last.Mode || e.Pos != last.Pos || e.Rot != last.Rot || e.LatestPos != last.LatestPos {
				p.out.Sample("motion", fmt.Sprint(e.ID), e, p.motionLine(o, e))
			} else if o.Latest().Rest && e.Buffered == 0 && e.Pos == e.LatestPos {
				delete(active, o)
			}
		}
	})
}

func describeMotion(o *world.Object) motionEvent {
	m, latest := o.Motion(), o.Latest()
	if o.Mine() && !o.HostDriven() && !latest.Rest {
		m.Mode = world.Interpolating // its mover draws it without a buffer, but it is not at rest
	}
	return motionEvent{
		o.ID(), positionOf(m.Pose.Pos), rotationOf(m.Pose.Rot), positionOf(latest.Pose.Pos),
		ui.Millis(m.Delay), m.Buffered, m.Mode.String(), ui.Millis(m.Time),
	}
}

func (p *worldReport) motionLine(o *world.Object, e motionEvent) ui.Text {
	switch {
	case p.out.JSON:
		return ""
	case e.Mode == world.Resting.String():
		return ui.Sprintf("  %s at %v, resting", objectName(o), e.Pos)
	case e.Delay == 0:
		return ui.Sprintf("  %s at %v, moving", objectName(o), e.Pos)
	}
	return ui.Sprintf("  %s at %v, %s %s", objectName(o), e.Pos, e.Mode, ui.Dim(fmt.Sprintf("(%.0f ms behind, %d buffered)", e.Delay, e.Buffered)))
}
