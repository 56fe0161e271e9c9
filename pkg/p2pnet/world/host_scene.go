package world

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// barrier is the host's wait for the players to load a scene.
type barrier struct {
	since  time.Duration
	loaded map[p2pnet.PeerID]bool
}

func newBarrier(now time.Duration) barrier { return barrier{now, map[p2pnet.PeerID]bool{}} }

// stillLoading returns the clients that the barrier waits for. Those of the first release know of no scenes.
func (h *host) stillLoading() (peers []p2pnet.PeerID) {
	for _, p := range h.session.Peers() {
		if p.ID != h.self && !h.barrier.loaded[p.ID] && h.knowsScenes(p.ID) {
			peers = append(peers, p.ID)
		}
	}
	return peers
}

// knowsScenes prefers what was known at the peer's snapshot, since a host that yields has no links before its world hears of that.
func (h *host) knowsScenes(peer p2pnet.PeerID) bool {
	if v := h.interest.viewer(peer); v != nil && v.addressee.compact {
		return true
	}
	return h.session.Revision(peer) >= compactRevision
}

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
	h.barrier = newBarrier(h.now)
	h.publishScene()
}

func (h *host) publishScene() {
	h.announce(&message{Op: opScene, Scene: new(h.scene.sceneRecord)})
}

func (h *host) serveLoaded(from p2pnet.PeerID, m *message) {
	if m.Scene.sceneID == h.scene.sceneID && h.isPlayer(from) {
		h.barrier.loaded[from] = true
	}
}

func (h *host) advanceScene() {
	s := &h.scene
	if s.loading {
		return
	}
	if before := s.Stage; before != sceneReady && h.playback == nil {
		s.Stage = sceneBuilt
		// The time-out counts only inside Update, where the answers that came during a long frame have been read.
		expired := s.Timeout > 0 && h.now-h.barrier.since >= s.Timeout && h.callbacks.handling && before == sceneBuilt
		if late := h.stillLoading(); len(late) == 0 || expired {
			s.Stage, s.Late = sceneReady, late
		}
		if s.Stage != before {
			h.publishScene()
		}
	}
	h.reportReady()
}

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
		h.publishScene()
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
	h.barrier = newBarrier(h.now)
	h.publishScene()
	return func() {
		if saved.Stage > sceneBuilt { // it was saved while the host was loading
			h.startScene(saved.Name, saved.Timeout)
			return
		}
		h.scene.Stage = sceneBuilt
		h.publishScene()
	}
}

// checkSceneOf refuses a spawn that a client asked for in another scene, and that would have gone with it.
func (h *host) checkSceneOf(spawn *message) error {
	if spawn.Term != 0 && (sceneID{spawn.Term - 1, spawn.Peer}) != h.scene.sceneID && !spawn.Object.outlivesScene() {
		return fmt.Errorf("%w: the scene changed before the spawn reached the host", ErrGone)
	}
	return nil
}
