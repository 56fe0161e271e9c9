package world

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

// followSceneChange applies an opScene.
func (c *client) followSceneChange(said *sceneRecord) {
	s := &c.scene
	hadFilled := said.sceneID == s.sceneID && s.built()
	c.followScene(said)
	if c.stage != live && said.Stage <= sceneBuilt && !hadFilled {
		s.partial = true
	}
	c.dropUnconfirmed()
	c.advanceScene()
}

// followScene takes the host's word on the scene. A snapshot without one passes nil.
func (c *client) followScene(said *sceneRecord) {
	s := &c.scene
	if said == nil {
		said = new(sceneRecord)
		if c.releasedHost { // it has dropped the scene's name, but has the scene's objects
			said.sceneID, said.Name = s.sceneID, s.Name
		}
	}
	switch {
	case said.Stage == sceneClearing:
		s.coming = said
	case said.sceneID == s.sceneID:
		s.sceneRecord, s.coming = *said, nil
	default:
		c.enterScene(*said, c.forget)
		c.saidLoaded = false
	}
}

// advanceScene waits for the snapshot, since until then this peer may lack some of the host's level objects.
func (c *client) advanceScene() {
	s := &c.scene
	if c.stage != live {
		return
	}
	if !s.loading && !c.saidLoaded && s.Stage != sceneReady {
		_, err := sendToHost(c.session, &message{Op: opLoaded, Scene: &sceneRecord{sceneID: s.sceneID}})
		c.saidLoaded = err == nil // or the next Update tries again
	}
	c.reportReady()
}

// dropUnconfirmed despawns the level objects that this peer registered ahead of the host, and the host did not.
func (c *client) dropUnconfirmed() {
	if c.stage == live && c.scene.built() {
		for _, o := range c.unconfirmed() {
			c.discard(o)
		}
	}
}

// dropOtherScene takes out of a mirror what has gone since, with the scene that it was made in.
func (c *client) dropOtherScene(mirror *section) {
	var id sceneID
	if mirror.Scene != nil {
		id = mirror.Scene.sceneID
	}
	if id == c.scene.sceneID {
		return
	}
	mirror.Objects = slices.DeleteFunc(mirror.Objects, func(r record) bool { return !r.outlivesScene() })
	for i := range mirror.Objects {
		if r := &mirror.Objects[i]; c.zones[r.Zone] == nil {
			r.Zone = ""
		}
	}
}

// checkHostKnows refuses a request that a host of the first release would ignore, whole or in part.
func (c *client) checkHostKnows(m *message) error {
	if r := m.Object; c.releasedHost && m.Op == opObject && (r.Keep || r.Persistent || r.Unique) {
		return fmt.Errorf("%w: the host runs the first release, which has no Keep, Persistent or Unique", errors.ErrUnsupported)
	}
	if c.releasedHost && (m.Op == opAttach || m.Op == opGrab || m.Op == opRelease) {
		return errReleased("the host", "parents or grabs")
	}
	return nil
}

// meetHost notes what a new host can do, and fails the requests that it cannot serve.
func (c *client) meetHost() {
	host := c.session.HostID()
	c.releasedHost, c.saidLoaded = host != c.self && system.Revision(c.session, host) < compactRevision, false
	for _, ticket := range slices.Sorted(maps.Keys(c.requests.byTicket)) {
		if err := c.checkHostKnows(c.requests.byTicket[ticket].message); err != nil {
			r, _ := c.requests.take(ticket)
			c.callbacks.finish(r.done, nil, err)
		}
	}
	if c.releasedHost {
		c.detachOwn()
	}
}
