package cmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/embedded"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// roles are the commands that the C library can be.
var roles = map[string]func(*app) *cobra.Command{"host": newHostCmd, "join": newJoinCmd, "play": newPlayCmd}

// terminalFlags are about the binary's own streams and sound devices, which the C library does not have.
var terminalFlags = []string{"script", "strict", "exit-on-eof", "quiet", "timestamps", "input-device", "input-channel", "output-device"}

const defaultGameSampleRate = 48000

// The C library in bindings/c reaches the commands this way, so that this package need not export them.
func init() { embedded.Command = embed }

// embed prepares host, join or play from a JSON object of role, target and flags.
func embed(game *embedded.Session, options string) (run func() int, err error) {
	out, ctx := ui.New(game.Context(), game.EventWriter(), game.LogWriter())
	out.JSON = true
	a := &app{in: strings.NewReader(""), out: out, listenUDP: listenUDP}
	cmd, args, err := a.parseOptions(game, options)
	if err != nil {
		return nil, err
	}
	return func() int { return a.runEmbedded(ctx, cmd, args) }, nil
}

func (a *app) parseOptions(game *embedded.Session, options string) (cmd *cobra.Command, args []string, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(strings.TrimPrefix(options, "\ufeff")), &members); err != nil {
		return nil, nil, embedded.BadJSON(err)
	}
	var role, target string
	if json.Unmarshal(members["role"], &role) != nil || roles[strings.ToLower(role)] == nil {
		return nil, nil, errors.New(`the option "role" must be "host", "join" or "play"`)
	}
	delete(members, "role")
	cmd = roles[strings.ToLower(role)](a)
	if cmd.Name() == "join" {
		if json.Unmarshal(members["target"], &target) != nil || target == "" {
			return nil, nil, errors.New(`join needs the option "target", a string such as a join code`)
		}
		delete(members, "target")
		args = []string{target}
	}

	a.player.Game, a.player.Sound.GameMicrophone, a.player.Sound.GameSpeaker = game, &game.Microphone, &game.Speaker
	flags := cmd.Flags()
	flags.IntVar(&game.Microphone.Hertz, "microphone-rate", defaultGameSampleRate, "")
	flags.IntVar(&game.Speaker.Hertz, "speaker-rate", defaultGameSampleRate, "")
	if err := settings.ApplyJSON(cmd, members); err != nil {
		return nil, nil, err
	}
	for _, name := range terminalFlags {
		if flags.Changed(name) {
			return nil, nil, fmt.Errorf("the option %q is for the binary alone", name)
		}
	}
	if _, err := voice.NewResampler(game.Microphone.Hertz, game.Speaker.Hertz); err != nil {
		return nil, nil, fmt.Errorf(`bad "microphone-rate" or "speaker-rate": %w`, err)
	}
	game.HasVoice = a.player.Sound.On
	return cmd, args, cmd.PreRunE(cmd, args)
}

func (a *app) runEmbedded(ctx context.Context, cmd *cobra.Command, args []string) int {
	for _, warning := range simWarnings(cmd) {
		a.out.Warnf("%s", warning)
	}
	cmd.SetContext(ctx)
	err := embedded.Guard(func() error { return cmd.RunE(cmd, args) })
	for _, f := range a.atExit {
		f()
	}
	a.player.Game.End(err)
	if err != nil {
		problem.ReportEvent(a.out, err)
	}
	a.out.Flush()
	return exitStatus(err)
}
