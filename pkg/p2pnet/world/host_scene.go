package world

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

func (h *host) nextSceneID() sceneID { return sceneID{h.scene.Number + 1, h.self} }

// startScene names the next scene before it clears the last away, so that an heir can finish that after a crash.
func (h *host) startScene(name string, timeout time.Duration) {
	h.needCurrentHeir()
	next := sceneRecord{sceneID: h.nextSceneID(), Name: name, Stage: sceneClearing, Timeout: timeout}
	h.announce(&message{Op: opScene, Scene: new(next)})
	for _, o := range h.sorted() {
		if !o.gone && !o.traits.outlivesScene() {
			h.despawn(o)
		}
	}
	for _, record := range slices.Backward(h.zones.records()) {
		if z := h.zones[record.Name]; !z.Keep && z.children == 0 {
			for _, o := range inOrder(h.inZone[z.Name]) {
				h.alter(o, func(t *traits) { t.Zone = "" })
			}
			h.removeZone(z)
		}
	}
	next.Stage = sceneNew
	h.enterScene(next, h.discard)
	h.barrier.reset()
	h.barrier.publishScene()
}

func (h *host) advanceScene() { h.barrier.advance() }

// takeOverScene carries on from the last host. What that had not finished loading is begun again,
// since only its game knew what was still to be made. So is a scene whose objects never reached this peer.
func (h *host) takeOverScene() {
	s := &h.scene
	switch {
	case s.coming != nil || !s.built() || s.partial:
		next := cmp.Or(s.coming, &s.sceneRecord)
		s.Number = next.Number
		h.startScene(next.Name, next.Timeout)
	case s.Number != 0:
		for _, o := range h.unconfirmed() {
			h.discard(o)
		}
		h.needCurrentHeir()
		h.barrier.publishScene()
	}
}

// restoreScene enters a saved world's scene. It comes before that world's objects are adopted, and finish after they are sent.
func (h *host) restoreScene(saved *sceneRecord) (finish func()) {
	if saved == nil && h.scene.Number == 0 {
		return func() {}
	}
	saved = cmp.Or(saved, new(sceneRecord))
	h.needCurrentHeir()
	h.enterScene(sceneRecord{sceneID: h.nextSceneID(), Name: saved.Name, Stage: sceneNew, Timeout: saved.Timeout}, h.discard)
	h.barrier.reset()
	h.barrier.publishScene()
	return func() {
		if saved.Stage > sceneBuilt { // it was saved while the host was loading
			h.startScene(saved.Name, saved.Timeout)
			return
		}
		h.scene.Stage = sceneBuilt
		h.barrier.publishScene()
	}
}

// checkSceneOf refuses a spawn that a client asked for in another scene, and that would have gone with it.
func (h *host) checkSceneOf(spawn *message) error {
	if spawn.Term != 0 && (sceneID{spawn.Term - 1, spawn.Peer}) != h.scene.sceneID && !spawn.Object.outlivesScene() {
		return fmt.Errorf("%w: the scene changed before the spawn reached the host", ErrGone)
	}
	return nil
}
