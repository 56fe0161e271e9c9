package loopback

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/calibrate"
	"github.com/p2pnet/p2pnet/cmd/internal/sound"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

const (
	roomTime   = 5 * time.Second
	speechTime = 8 * time.Second
	// longestCalibration bounds the memory and the time that a file takes.
	longestCalibration = time.Minute
)

type calibrationEvent struct {
	Seconds float64  `json:"seconds"`
	Floor   float64  `json:"floor_dbfs"`
	Room    *float64 `json:"room_dbfs,omitempty"`
	Voice   *float64 `json:"voice_dbfs,omitempty"`
}

// calibrate records the input without playing it, and recommends settings.
func (l *loopback) calibrate(ctx context.Context) (err error) {
	recording, limit := calibrate.Recording{Rate: l.in.Rate()}, longestCalibration
	live := l.Input == sound.Mic
	if live {
		recording.Room, limit = roomTime, roomTime+speechTime
		l.out.Logf("%s for %.0f s, and leave the room as it is when you play.", ui.Bold("Stay silent"), roomTime.Seconds())
	}
	l.Duration = min(cmp.Or(l.Duration, limit), limit)
	l.write = func(samples []float32) {
		recording.Samples = append(recording.Samples, samples...)
		if live && l.length() >= roomTime {
			live = false
			l.out.Logf("%s for %.0f s, as you would in a game.", ui.Bold("Now speak"), speechTime.Seconds())
		}
	}
	if l.saved, err = sound.Create(l.Record, l.in.Rate(), 1); err != nil {
		return err
	}
	if err := cmp.Or(l.in.Run(ctx, l.take), l.saved.Close()); err != nil {
		return err
	}
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, errEnough) {
		return cause
	}
	// The advice is for a microphone, even if it comes from a recording of one.
	config := l.SenderConfig(sound.Source{Rate: l.in.Rate(), Microphone: true})
	config.EchoCancel, config.Codec = false, voice.PCM16
	result, err := calibrate.Run(recording, config)
	if err == nil {
		showCalibration(l.out, l.length(), result)
	}
	return err
}

func showCalibration(out *ui.Output, length time.Duration, result calibrate.Result) {
	event := calibrationEvent{Seconds: inSeconds(length), Floor: tenths(result.Floor)}
	text := ui.Sprintf("Noise floor %.0f dBFS", result.Floor)
	if result.Room != nil {
		event.Room = new(tenths(*result.Room))
		text += ui.Sprintf(", room up to %.0f dBFS", *result.Room)
	}
	if result.Voice != nil {
		event.Voice = new(tenths(*result.Voice))
		text += ui.Sprintf(", voice up to %.0f dBFS", *result.Voice)
	}
	out.Event("calibration", event, text+".")
	var flags []string
	for _, advice := range result.Advice {
		showAdvice(out, advice)
		if advice.Flag != "" {
			flags = append(flags, "--"+advice.Flag, advice.Value)
		}
	}
	if len(flags) > 0 {
		out.Print(ui.Sprintf("\nPlay with: %s", ui.Bold("--voice "+strings.Join(flags, " "))))
	}
}

func showAdvice(out *ui.Output, advice calibrate.Advice) {
	text := ui.Escape(advice.Reason)
	if advice.Flag != "" {
		text = ui.Sprintf("%s: %s", ui.Accent("--"+advice.Flag+" "+advice.Value), text)
	}
	out.Event("advice", advice, text)
}
