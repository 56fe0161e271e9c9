package bridge

import (
	"errors"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type sceneArgs struct {
	Name    string        `json:"name" arg:"NAME"`
	Timeout time.Duration `json:"timeout_ms" arg:"[D]"`
}

func (c *worldCommands) sceneCommands() []command.Command {
	return []command.Command{
		command.Define("scene", "change the scene; wait up to D for all", func(_ *command.Call, args sceneArgs) error {
			err := c.world.SetScene(args.Name, args.Timeout)
			if errors.Is(err, p2pnet.ErrNotHost) {
				return errors.New("only the host changes the scene")
			}
			return err
		}),
		command.Define("loaded", "say that I have loaded the scene", func(*command.Call, struct{}) error {
			return c.world.Loaded()
		}),
	}
}

func (f WorldFeed) scenes() {
	f.World.OnScene(func(name string) { f.Emit(events.Scene{Name: name, New: f.World.SceneIsNew()}) })
	f.World.OnSceneReady(func(name string, late []p2pnet.PeerID) {
		f.Emit(events.SceneReady{Name: name, Late: append([]p2pnet.PeerID{}, late...)})
	})
}
