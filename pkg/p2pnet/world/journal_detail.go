package world

import "github.com/p2pnet/p2pnet/internal/tap"

// followInDetail is follow for a reader who lists the changes. It compares the model before and after,
// since a message says how things stand and not what is new.
func (w *model) followInDetail(m *message) tap.Change {
	id := m.ID
	if m.Object != nil {
		id = m.Object.ID
	}
	var before State
	if m.Op == opTraits || m.Op == opPose {
		before = w.standing(id)
	}
	scene, wasMember := w.scene, w.isMember(m)
	c := w.follow(m, true)
	switch c.Op {
	case tap.Spawn:
		if o := w.objects[id]; o != nil {
			c.After = new(w.describe(o)).state()
		}
	case tap.Traits, tap.Pose:
		c.Before, c.After, c.Teleported = before, w.standing(id), c.Op == tap.Pose && m.Cuts != 0
	case tap.Zone:
		c.Began = m.Op == opZone || w.isMember(m) && !wasMember
		c.Ended = m.Op == opUnzone || wasMember && !w.isMember(m)
	case tap.Scene:
		c.Began, c.Ended = scene == nil || scene.sceneID != w.scene.sceneID, w.scene.Stage == sceneReady
		for _, peer := range w.scene.Late {
			c.Late = append(c.Late, uint32(peer))
		}
	default:
	}
	return c
}

// standing is an object's state without its variables.
func (w *model) standing(id ObjectID) State {
	o := w.objects[id]
	if o == nil {
		return State{}
	}
	bare := *o
	bare.cells = nil
	return new(w.describe(&bare)).state()
}

// isMember reports whether the peer that m is about is in the zone that it names.
func (w *model) isMember(m *message) bool {
	z := w.zones[m.Name]
	return m.Op == opMember && z != nil && z.has(m.Peer)
}
