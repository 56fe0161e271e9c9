package bridge

import (
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
)

// lobbySettingsArgs keeps each setting that it leaves out.
type lobbySettingsArgs struct {
	MinPlayers   *int           `json:"min_players" arg:"[PLAYERS]"`
	Countdown    *time.Duration `json:"countdown_ms" arg:"[D]"`
	CloseOnStart *bool          `json:"close_on_start" arg:"[on|off]"`
}

func (c lobbyCommands) attachSettings(d *command.Dispatcher) {
	d.Add(
		command.Define("lobby set", "players needed, countdown, close on start (host only)", c.configure),
		command.Define("lobby reset", "go back to the lobby for another round (host only)", func(*command.Call, struct{}) error {
			return c.lobby.Reset()
		}),
	)
}

func (c lobbyCommands) configure(call *command.Call, args lobbySettingsArgs) error {
	state := c.lobby.State()
	config := lobby.Config{MinPlayers: state.MinPlayers, Countdown: state.Countdown, CloseOnStart: state.CloseOnStart}
	if args.MinPlayers != nil {
		config.MinPlayers = *args.MinPlayers
	}
	if args.Countdown != nil {
		config.Countdown = max(*args.Countdown, 1) // to the library, 0 is the default
	}
	if args.CloseOnStart != nil {
		config.CloseOnStart = *args.CloseOnStart
	}
	if err := c.lobby.Configure(config); err != nil {
		return err
	}
	// The next command must not start from the old settings, and State shows the new ones only after an update.
	var updated bool
	c.session.Later(func() { updated = true })
	call.Await("update", 0, func() (bool, error) { return updated, nil })
	return nil
}
