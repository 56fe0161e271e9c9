package inspect

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type objectEventFields struct {
	ID   world.ObjectID `json:"id"`
	Name string         `json:"name"`
	From p2pnet.PeerID  `json:"from"`
	events.Payload
}

type teleportFields struct {
	ID  world.ObjectID  `json:"id"`
	Pos events.Position `json:"pos"`
	Rot events.Rotation `json:"rot"`
}

type zoneFields struct {
	ID   world.ObjectID `json:"id,omitempty"`
	Name string         `json:"name"`
}

// onChange lists a change to the world.
func (l *lister) onChange(at time.Duration, c tap.Change) {
	id, peer := world.ObjectID(c.ID), p2pnet.PeerID(c.Peer)
	switch c.Op {
	case tap.Spawn:
		state, _ := c.After.(world.State)
		o := events.DescribeObject(state)
		var variables ui.Text
		if len(o.Vars) > 0 {
			variables = ": " + l.shorten(ui.Join(render.VariableLines(o, math.MaxInt), " ").Plain())
		}
		l.event(at, events.Spawn(o), "%s %s at %v, owned by %s%s", ui.Good("+"), subject(c), o.Pos, l.roster.name(peer), variables)
	case tap.Despawn:
		l.event(at, events.Despawn{ID: id}, "%s %s is gone", ui.Bad("-"), subject(c))
	case tap.Write:
		if !c.Streamed { // as often as motion, and left out like it
			shown, exact := events.DescribeVariable(c.Data)
			e := events.Var{ID: id, Key: c.Name, Value: shown, ValueCBOR: exact, From: peer}
			l.event(at, e, "~ %s: %s set %s to %s", subject(c), l.roster.name(peer), c.Name, l.shorten(string(shown)))
		}
	case tap.ObjectEvent:
		e := objectEventFields{id, c.Name, peer, events.DescribeData(p2pnet.Payload{Typed: true, Data: c.Data})}
		l.emit(at, "object_event", e, "%s raised %s on %s: %s", l.roster.name(peer), ui.Bold(c.Name), subject(c), l.shorten(e.String()))
	case tap.Traits, tap.Pose:
		l.onStanding(at, c)
	case tap.Zone:
		l.onZone(at, c)
	case tap.Scene:
		l.onScene(at, c)
	}
}

func subject(c tap.Change) ui.Text {
	if c.ID == 0 {
		return "the world"
	}
	return ui.Sprintf("%s %s", c.Kind, ui.Bold(c.ID))
}

// onStanding lists what differs about an object, apart from its ordinary motion.
func (l *lister) onStanding(at time.Duration, c tap.Change) {
	before, _ := c.Before.(world.State)
	after, _ := c.After.(world.State)
	o, what := events.DescribeObject(after), subject(c)
	if before.Owner != o.Owner {
		e := events.Owner{ID: o.ID, Owner: o.Owner, Previous: before.Owner, Pos: o.Pos, Rot: o.Rot}
		l.event(at, e, "~ %s now belongs to %s", what, l.roster.name(o.Owner))
	}
	if before.Holder != o.Holder {
		text := ui.Text("free")
		if o.Holder != 0 {
			text = "held by " + l.roster.name(o.Holder)
		}
		l.event(at, events.Holder{ID: o.ID, Holder: o.Holder}, "~ %s is %s", what, text)
	}
	if before.Zone != o.Zone {
		text := ui.Text("no zone")
		if o.Zone != "" {
			text = "zone " + ui.Bold(o.Zone)
		}
		l.emit(at, "zone_put", zoneFields{o.ID, o.Zone}, "~ %s is in %s", what, text)
	}
	switch {
	case before.Parent != o.Parent:
		text := ui.Text("detached")
		if o.Parent != 0 {
			text = ui.Sprintf("attached to %d", o.Parent)
		}
		l.event(at, events.Parent{ID: o.ID, Pos: o.Pos, Rot: o.Rot, Attachment: o.Attachment}, "~ %s is %s at %v", what, text, o.Pos)
	case c.Teleported:
		l.emit(at, "teleport", teleportFields{o.ID, o.Pos, o.Rot}, "~ %s jumps to %v", what, o.Pos)
	}
}

func (l *lister) onZone(at time.Duration, c tap.Change) {
	switch peer, name := p2pnet.PeerID(c.Peer), ui.Bold(c.Name); {
	case c.Began && peer != 0:
		l.event(at, events.Zone{Name: c.Name, Peer: peer, Member: true}, "* %s entered zone %s", l.roster.name(peer), name)
	case c.Ended && peer != 0:
		l.event(at, events.Zone{Name: c.Name, Peer: peer}, "* %s left zone %s", l.roster.name(peer), name)
	case c.Began:
		l.emit(at, "zone_added", zoneFields{Name: c.Name}, "%s zone %s", ui.Good("+"), name)
	case c.Ended:
		l.emit(at, "zone_removed", zoneFields{Name: c.Name}, "%s zone %s", ui.Bad("-"), name)
	}
}

func (l *lister) onScene(at time.Duration, c tap.Change) {
	if c.Began {
		l.event(at, events.Scene{Name: c.Name}, "* the scene changes to %s", ui.Bold(c.Name))
	}
	if c.Ended {
		ready := events.SceneReady{Name: c.Name, Late: []p2pnet.PeerID{}}
		for _, peer := range c.Late {
			ready.Late = append(ready.Late, p2pnet.PeerID(peer))
		}
		l.event(at, ready, "* the scene %s is ready", ui.Bold(c.Name))
	}
}
