package loopback

import (
	"math"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

type stageEvent struct {
	Stage   string   `json:"stage"`
	Seconds float64  `json:"seconds"`
	Before  *float64 `json:"before_dbfs,omitempty"`
	After   *float64 `json:"after_dbfs,omitempty"`
	Change  float64  `json:"change_db"`
	Delay   int64    `json:"delay_ms,omitempty"`
}

// A stageMeter averages the levels around one stage, over the frames that hold the sound which it is meant for.
type stageMeter struct {
	name, title, sound string
	levels             func(voice.Frame) (before, after float64, counts bool)

	frames        int
	before, after float64 // sums, in dBFS
	delay         time.Duration
}

// newStageMeters returns one for each stage that is on, in the order of the chain.
func newStageMeters(config voice.SenderConfig) (meters []*stageMeter) {
	if config.EchoCancel {
		meters = append(meters, &stageMeter{name: "echo-cancel", title: "Echo cancelling", sound: "echo",
			levels: func(f voice.Frame) (float64, float64, bool) {
				return f.Input, f.Input - f.EchoRemoved, f.EchoRemoved > 0
			}})
	}
	if config.Denoise {
		meters = append(meters, &stageMeter{name: "denoise", title: "Noise suppression", sound: "pauses",
			levels: func(f voice.Frame) (float64, float64, bool) {
				return f.Level, f.Level - f.NoiseRemoved, f.EchoRemoved == 0 && f.Level < f.Threshold
			}})
	}
	if config.AutoGain {
		meters = append(meters, &stageMeter{name: "auto-gain", title: "Gain control", sound: "speech",
			levels: func(f voice.Frame) (float64, float64, bool) {
				return f.Level - f.NoiseRemoved, f.Level - f.NoiseRemoved + f.Gain, f.Sent && f.Level > f.Threshold
			}})
	}
	return meters
}

// add sums decibels, not powers, so that a moment of double talk does not hide seconds of cancelled echo.
func (m *stageMeter) add(f voice.Frame) {
	if before, after, counts := m.levels(f); counts {
		m.frames++
		m.before += before
		m.after += after
		if f.EchoDelay > 0 && m.sound == "echo" {
			m.delay = f.EchoDelay
		}
	}
}

func showStages(out *ui.Output, meters []*stageMeter) {
	if len(meters) == 0 {
		return
	}
	table := ui.NewTable("Stage", ">Before", ">After", ">Change", "Mean over")
	for _, m := range meters {
		event := stageEvent{Stage: m.name, Seconds: inSeconds(time.Duration(m.frames) * voice.FrameDuration), Delay: m.delay.Milliseconds()}
		if m.frames == 0 {
			table.Row(m.title, "", "", "", ui.Dim("no "+m.sound))
			out.Event("stage", event, "")
			continue
		}
		before, after := m.before/float64(m.frames), m.after/float64(m.frames)
		event.Before, event.After, event.Change = new(tenths(before)), new(tenths(after)), tenths(after-before)
		over := ui.Sprintf("%.1f s of %s", event.Seconds, m.sound)
		if m.delay > 0 {
			over += ui.Sprintf(", %d ms late", event.Delay)
		}
		table.Row(m.title, ui.Sprintf("%.0f dBFS", before), ui.Sprintf("%.0f dBFS", after), ui.Sprintf("%+d dB", int(math.Round(after-before))), over)
		out.Event("stage", event, "")
	}
	out.Print(table.Text())
}
