package events

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// Scene says that this peer is to load a scene.
type Scene struct {
	Name string `json:"name"`
	New  bool   `json:"new,omitempty"` // it is for this peer to fill it with zones and objects
}

// SceneReady says that the players have loaded a scene, apart from those who ran out of time.
type SceneReady struct {
	Name string          `json:"name"`
	Late []p2pnet.PeerID `json:"late"`
}

func (Scene) name() string      { return "scene" }
func (SceneReady) name() string { return "scene_ready" }
