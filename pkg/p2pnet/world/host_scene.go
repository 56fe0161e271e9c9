package world

import (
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
