package world

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

// barrier is the host's wait for the players to load a scene.
type barrier struct {
	*feed
	since  time.Duration
	loaded map[p2pnet.PeerID]bool
}

func (b *barrier) reset() { b.since, b.loaded = b.now, map[p2pnet.PeerID]bool{} }

// stillLoading returns the clients that the barrier waits for. Those of the first release know of no scenes.
func (b *barrier) stillLoading() (peers []p2pnet.PeerID) {
	for _, p := range b.session.Peers() {
		if p.ID != b.self && !b.loaded[p.ID] && b.knowsScenes(p.ID) {
			peers = append(peers, p.ID)
		}
	}
	return peers
}

// knowsScenes prefers what was known at the peer's snapshot, since a host that yields has no links before its world hears of that.
func (b *barrier) knowsScenes(peer p2pnet.PeerID) bool {
	if v := b.interest.viewer(peer); v != nil && v.addressee.compact {
		return true
	}
	return system.Revision(b.session, peer) >= compactRevision
}

func (b *barrier) serveLoaded(from p2pnet.PeerID, m *message) {
	if m.Scene.sceneID == b.scene.sceneID && b.isPlayer(from) {
		b.loaded[from] = true
	}
}

func (b *barrier) advance() {
	s := &b.scene
	if s.loading {
		return
	}
	if before := s.Stage; before != sceneReady && b.playback == nil {
		s.Stage = sceneBuilt
		// The time-out counts only inside Update, where the answers that came during a long frame have been read.
		expired := s.Timeout > 0 && b.now-b.since >= s.Timeout && b.callbacks.handling && before == sceneBuilt
		if late := b.stillLoading(); len(late) == 0 || expired {
			s.Stage, s.Late = sceneReady, late
		}
		if s.Stage != before {
			b.publishScene()
		}
	}
	b.reportReady()
}

func (b *barrier) publishScene() {
	b.announce(&message{Op: opScene, Scene: new(b.scene.sceneRecord)})
}
