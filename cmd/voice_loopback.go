package cmd

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/loopback"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/sound"
)

func newVoiceLoopbackCmd(a *app) *cobra.Command {
	var o loopback.Options
	var listDevices bool
	cmd := &cobra.Command{
		Use:   "voice-loopback",
		Short: "Hear and see what others would get from your microphone",
		Long: `Run the voice chain of a session on this machine alone: capture, removal of
echo and noise, speech detection, gain, packets, jitter buffer and playback.
Headphones let you judge the sound best.

From a file to a file or to none it runs as fast as it can. An output file is
16 kHz 16-bit WAV, stereo with --distance, and lines up in time with the input.
With --vad ptt, Enter starts and stops talking.

--calibrate plays nothing. It asks for 5 s of silence and then 8 s of speech, or
reads the first minute of a file that has both speech and pauses.`,
		Example: `  p2pnet voice-loopback --calibrate
  p2pnet voice-loopback --record me.wav
  p2pnet voice-loopback --input me.wav --output none --sensitivity 7
  p2pnet voice-loopback --input mic.wav --far speaker.wav --output clean.wav
  p2pnet voice-loopback --sim bad --distance 10 --filter radio`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if listDevices {
				return loopback.ListDevices(a.out)
			}
			if o.Calibrate && (o.Far != "" || o.Output != sound.Speaker && o.Output != sound.None) {
				return problem.Usagef("--calibrate plays nothing, so it takes no --far and no --output file")
			}
			return sound.ExplainDevice(loopback.Run(cmd.Context(), a.in, a.out, o))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Input, "input", sound.Mic, "read from `mic|FILE|-`")
	flags.StringVar(&o.Output, "output", sound.Speaker, "play to `speaker|FILE|none`")
	flags.StringVar(&o.Far, "far", "", "cancel the echo of `FILE`, which the loudspeaker played during the input")
	flags.BoolVar(&listDevices, "list-devices", false, "show the audio devices and exit")
	flags.StringVar(&o.Record, "record", "", "save the ungated input to `FILE`")
	flags.BoolVar(&o.Levels, "levels", false, "print the level, the gate's threshold and what each stage does over time")
	flags.BoolVar(&o.Calibrate, "calibrate", false, "listen to the room and to speech, and recommend settings")
	parsedVar(cmd, &o.Distance, "distance", "listen from `M` metres away", parseDistance)
	flags.IntVar(&o.Chunk, "chunk", 0, "read a file this many `SAMPLES` at a time (default 10 ms)")
	simVar(cmd, &o.Link)
	flags.DurationVar(&o.Duration, "for", 0, "stop after `D` of input")
	flagHeading(cmd, "Voice flags", func() { addTuningFlags(cmd, &o.Tuning) })
	return cmd
}

func parseDistance(text string) (*float64, error) {
	metres, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "m")), 64)
	if err != nil || !(metres >= 0) || math.IsInf(metres, 0) {
		return nil, errors.New("expected a number of metres, 0 or more")
	}
	return &metres, nil
}
