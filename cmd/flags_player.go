package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/player"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/sound"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

const (
	defaultSampleRate = 20
	maxSampleRate     = 250
	maxMotionRate     = 240

	lobbyHeading = "Lobby flags"
)

const consoleHelp = `Stdin is a console: a plain line is chat, and /help lists the commands. With
--json, a line that starts with { is a command too, so any program can drive the
session through a pipe. The end of stdin does not stop it.`

// addPlayerFlags defines the flags that host, join and play share, and checks them before the command runs.
func addPlayerFlags(a *app, cmd *cobra.Command, port uint16) *player.Options {
	o, flags := &player.Options{Stdin: a.in}, cmd.Flags()
	a.player, flags.SortFlags = o, false
	flags.StringVar(&o.Session.Name, "name", "", "the `NAME` that others see")
	flags.StringVar(&o.Session.Game, "game", "", "the game's `ID`; players of other games are refused")
	flags.DurationVar(&o.Duration, "for", 0, "leave after `D`")
	flags.StringVar(&o.Script, "script", "", "run the console lines in `FILE` before those of stdin; # starts a comment")
	flags.BoolVar(&o.Console.Strict, "strict", false, "exit 1 at the first console command that fails")
	flags.BoolVar(&o.Console.ExitOnEOF, "exit-on-eof", false, "leave at the end of stdin, or of --script")
	flags.BoolVar(&o.Console.Concurrent, "concurrent", false, "let commands overlap; a JSON one is answered by its ref")
	if cmd.Name() != "play" { // its search needs the session's updates
		flags.BoolVar(&o.Bridge.Setup, "setup", false, "take a program's declarations first, up to /begin")
	}
	if cmd.Name() != "host" {
		flags.StringVar(&o.Session.Payload, "join-payload", "", "show the host's game this `TEXT`, such as a ticket, when asking to join")
	}
	flags.StringVar(&o.Identity, "identity", "", "keep this player's key in `FILE`, made if missing, to get the same place back after a crash")
	flags.BoolVar(&o.Session.Rejoin, "rejoin", false, "as a host that yields to another host of the session, go on as a player")
	flags.DurationVar(&o.Bridge.Stats, "stats", 0, "show each link's statistics every `D`")
	flags.StringVar(&o.Bridge.Files.Receive, "receive", "", "accept the files that others /send, and save them in `DIR`")
	parsedVar(cmd, &o.Bridge.Files.MaxSize, "receive-limit", "refuse a file of more than `BYTES`, such as 50MB (default 1GiB)", parseFileSize)
	flags.StringVar(&o.Bridge.Capture.Path, "capture", "", "record the session to `FILE`, for inspect and replay")
	flags.BoolVar(&o.Bridge.Capture.Voice, "capture-voice", false, "record what players say too, for --capture and /capture")
	maxSpeed := addWorldFlags(cmd, o)
	flagHeading(cmd, "Voice flags", func() {
		flags.BoolVar(&o.Sound.On, "voice", false, "talk and listen")
		flags.StringVar(&o.Sound.Input, "voice-input", sound.Mic, "with --voice, talk from `mic|FILE|none`")
		flags.StringVar(&o.Sound.Output, "voice-output", sound.Speaker, "with --voice, play to `speaker|FILE|none`")
		addTuningFlags(cmd, &o.Sound.Tuning)
	})
	o.Network = addNetworkFlags(a, cmd, port)

	lobby, rules := &o.Bridge.Lobby, &o.Bridge.World
	lobby.MinPlayers, lobby.Countdown = 2, 3*time.Second
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if lobby.Countdown > time.Hour {
			return problem.Usagef("--countdown must be at most 1h, not %v", lobby.Countdown)
		}
		lobby.Countdown = max(lobby.Countdown, 1) // to the library, 0 is the default
		if *maxSpeed > 0 {
			rules.Rules = []world.Rule{world.MaxSpeed(*maxSpeed)}
		}
		return cmp.Or(checkRange("min-players", float64(lobby.MinPlayers), 1, 256),
			checkRange("motion", o.Bridge.Motion, 0, maxMotionRate), checkRange("rate", rules.Rate, 1, maxSampleRate),
			checkRange("radius", rules.Radius, 0, bridge.WorldReach), checkRange("max-speed", *maxSpeed, 0, bridge.WorldReach))
	}
	return o
}

func addWorldFlags(cmd *cobra.Command, o *player.Options) (maxSpeed *float64) {
	flags, config, hostHeading := cmd.Flags(), &o.Bridge.World, "World flags, while hosting"
	flagHeading(cmd, "World flags", func() {
		flags.Float64Var(&o.Bridge.Motion, "motion", 0, "show where moving objects are drawn, `HZ` times a second")
		flags.Float64Var(&config.Rate, "rate", defaultSampleRate, "send `HZ` samples a second of each object that I move")
		if cmd.Name() == "host" {
			hostHeading = "World flags"
			flags.StringVar(&o.Restore, "restore", "", "start from the world in `FILE`, saved by dump-snapshot --out")
		}
	})
	flagHeading(cmd, hostHeading, func() {
		flags.Float64Var(&config.Radius, "radius", 0, "send a player only the objects within `M` metres of its avatar")
		parsedVar(cmd, &config.Budget, "motion-budget", "send one player at most `BYTES` of motion a second, such as 6KB", parseBudget)
		parsedVar(cmd, &config.SessionBudget, "session-budget", "send all players together at most `BYTES` of motion a second", parseBudget)
		maxSpeed = flags.Float64("max-speed", 0, "snap back what a player moves faster than `M` metres a second")
		flags.DurationVar(&config.Mirror, "mirror", 0, "copy hidden objects to the heir every `D`, so that they survive a crash")
	})
	return maxSpeed
}

func anySurvivorVar(cmd *cobra.Command, config *p2pnet.Config) {
	cmd.Flags().BoolVar(&config.AnySurvivor, "any-survivor", false,
		"let any player take over when the host fails, without a majority; one who is only cut off then splits the session")
}

// lobbyVars defines the flags of the commands that may start a lobby.
func lobbyVars(cmd *cobra.Command, config *lobby.Config) {
	flags := cmd.Flags()
	flags.IntVar(&config.MinPlayers, "min-players", config.MinPlayers, "wait for `N` players")
	flags.DurationVar(&config.Countdown, "countdown", config.Countdown, "start `D` after everyone is ready")
	flags.BoolVar(&config.CloseOnStart, "close-on-start", false, "turn late joiners away")
}

func maxPlayersVar(cmd *cobra.Command, players *int) {
	const name = "max-players"
	*players = 16
	parsedVar(cmd, players, name, "admit `N` players, the host included; up to 256", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > 256 {
			return 0, errors.New("expected a number from 1 to 256")
		}
		return n, nil
	})
	flag := cmd.Flags().Lookup(name)
	flag.DefValue = strconv.Itoa(*players)
	must(flag.Value.Set(flag.DefValue))
}

// parseBytes reads a size such as 6000, 6KB or 1.5MiB.
func parseBytes(text string) (bytes float64, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	number := strings.TrimRight(text, "kmgtib")
	unit, known := map[string]float64{
		"": 1, "b": 1, "k": 1e3, "kb": 1e3, "kib": 1 << 10, "m": 1e6, "mb": 1e6, "mib": 1 << 20,
		"g": 1e9, "gb": 1e9, "gib": 1 << 30, "t": 1e12, "tb": 1e12, "tib": 1 << 40,
	}[text[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return n * unit, known && err == nil && !math.IsNaN(n)
}

func parseFileSize(text string) (int64, error) {
	n, ok := parseBytes(text)
	if !ok || n < 1 || n > 1e18 {
		return 0, errors.New("expected a size of at least one byte, such as 50MB or 4GiB")
	}
	return int64(n), nil
}

// parseBudget reads bytes a second, such as 6000, 6KB or 1.5MiB/s.
func parseBudget(text string) (int, error) {
	n, ok := parseBytes(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s"))
	switch {
	case !ok:
		return 0, errors.New("expected bytes a second, such as 6000, 6KB or 1MiB")
	case n != 0 && n < 100, n > 1e9:
		return 0, errors.New("expected 100 bytes to 1000MB a second, or 0 for no limit")
	}
	return int(n), nil
}

// addTuningFlags defines the flags that voice-loopback shares with the session commands.
func addTuningFlags(cmd *cobra.Command, v *sound.Tuning) {
	flags := cmd.Flags()
	v.Gate, v.Codec = voice.VoiceActivated, voice.ADPCM
	flags.StringVar(&v.InputDevice, "input-device", "", "use the microphone with `NAME` in its name")
	parsedVar(cmd, &v.InputChannel, "input-channel", "take only input `N` of the microphone or the file, counted from 1", parseChannel)
	flags.StringVar(&v.OutputDevice, "output-device", "", "use the speaker with `NAME` in its name")
	choiceVar(cmd, &v.Gate, "vad", "send when speech is detected, always, or by push-to-talk", voice.VoiceActivated, voice.AlwaysOpen, voice.PushToTalk)
	flags.Var((*sensitivityFlag)(&v.Sensitivity), "sensitivity", "higher opens the gate sooner")
	flags.DurationVar(&v.Hangover, "hangover", voice.DefaultHangover, "keep sending for `D` after speech")
	stages := []sound.Stage{sound.On, sound.Off, sound.Auto}
	choiceVar(cmd, &v.EchoCancel, "echo-cancel", "remove the speaker's echo; auto is on for a microphone", stages...)
	choiceVar(cmd, &v.Denoise, "denoise", "turn steady noise down; auto is on for a microphone", stages...)
	choiceVar(cmd, &v.AutoGain, "auto-gain", "bring speech to one level; auto is on for a microphone", stages...)
	choiceVar(cmd, &v.Codec, "codec", "send 64, 128, 256 or 16 kbit/s", voice.ADPCM, voice.MuLaw, voice.PCM16, voice.Opus)
	parsedVar(cmd, &v.Filters, "filter", "play voices through a `LIST` of radio, echo", bridge.ParseFilters)
	completeWith(cmd, "filter", "radio", "echo", "none")
}

func parseChannel(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 {
		return 0, errors.New("expected a number, 1 or more")
	}
	return n, nil
}

// sensitivityFlag shows the library's -1 to 1 as 0 to 10.
type sensitivityFlag float64

func (s *sensitivityFlag) String() string { return fmt.Sprintf("%.3g", 5*float64(*s)+5) }

func (s *sensitivityFlag) Type() string { return "0..10" }

func (s *sensitivityFlag) Set(text string) error {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(n >= 0 && n <= 10) {
		return errors.New("expected a number from 0 to 10")
	}
	*s = sensitivityFlag(n/5 - 1)
	return nil
}
