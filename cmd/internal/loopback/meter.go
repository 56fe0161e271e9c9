package loopback

import (
	"math"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/calibrate"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

type speechEvent struct {
	Start float64 `json:"start"`
	End   float64 `json:"end"`
}

type levelEvent struct {
	T     float64 `json:"t"`
	Level float64 `json:"dbfs"`
	Floor float64 `json:"floor_dbfs"`
	Open  bool    `json:"open"`

	Threshold    float64 `json:"threshold_dbfs"`
	Input        float64 `json:"input_dbfs"`
	EchoRemoved  float64 `json:"echo_removed_db"`
	NoiseRemoved float64 `json:"noise_removed_db"`
	Gain         float64 `json:"gain_db"`
}

type voiceSummaryEvent struct {
	Seconds  float64 `json:"seconds"`
	Open     float64 `json:"open_pct"`
	Segments int     `json:"segments"`
	Floor    float64 `json:"floor_dbfs"`
	Peak     float64 `json:"peak_dbfs"`
	Clipped  float64 `json:"clipped_pct"`
	Lost     uint64  `json:"lost_frames"`

	Threshold float64 `json:"threshold_dbfs"`
}

const (
	silentDBFS   = -100
	framesPerBar = 5
	// A gate that opens again within its pre-roll leaves no gap in what was sent.
	segmentGap = 5 * voice.FrameDuration
	// A shorter run than this may well be all speech.
	adviceAfter = 10 * time.Second
)

// A levelCount is how many frames had each level, in tenths of a dB.
type levelCount [1 - 10*silentDBFS]int

func (c *levelCount) add(dbfs float64) { c[max(0, min(int(math.Round(-10*dbfs)), len(c)-1))]++ }

func (c *levelCount) median(frames int) float64 {
	count := 0
	for i, n := range c {
		count += n
		if 2*count > frames {
			return float64(-i) / 10
		}
	}
	return silentDBFS
}

// A voiceMeter turns a sender's frames into events, a live view and a summary.
type voiceMeter struct {
	out    *ui.Output
	levels bool
	config voice.SenderConfig
	stages []*stageMeter

	start, end         time.Duration // of the segment not yet reported; equal if there is none
	segments           int
	sent               time.Duration
	frames             int
	clipped            float64
	floors, thresholds levelCount
	peak               float64
	shown              voice.Frame // the loudest since the last bar was drawn
}

func newVoiceMeter(out *ui.Output, levels bool, config voice.SenderConfig) *voiceMeter {
	return &voiceMeter{out: out, levels: levels, config: config, stages: newStageMeters(config), peak: silentDBFS}
}

func (m *voiceMeter) frame(f voice.Frame) {
	if f.Sent && f.Start-f.PreRoll != m.end || f.Start > m.end+segmentGap {
		m.endSegment()
	}
	if f.Sent {
		if m.start == m.end {
			m.start = f.Start - f.PreRoll
		}
		m.end = f.Start + voice.FrameDuration
	}
	m.frames++
	m.clipped += f.Clipped
	m.floors.add(f.Floor)
	m.thresholds.add(f.Threshold)
	m.peak = max(m.peak, f.Level)
	for _, stage := range m.stages {
		stage.add(f)
	}
	m.showLevel(f)
}

// showLevel reports every frame as an event, and draws the loudest of every five.
func (m *voiceMeter) showLevel(f voice.Frame) {
	if m.frames%framesPerBar == 1 || f.Level > m.shown.Level {
		m.shown = f
	}
	var bar ui.Text
	if m.frames%framesPerBar == 0 && !m.out.JSON {
		m.shown.Start, m.shown.Sent = f.Start, f.Sent
		bar = levelBar(m.shown)
		switch stages := m.stageChanges(m.shown); {
		case stages != "" && m.levels:
			bar += "  " + stages
		case stages != "":
			bar += "\n" + stages
		}
	}
	if m.levels {
		m.out.Event("level", levelEvent{
			T: inSeconds(f.Start), Level: tenths(f.Level), Floor: tenths(f.Floor), Open: f.Sent, Threshold: tenths(f.Threshold),
			Input: tenths(f.Input), EchoRemoved: tenths(f.EchoRemoved), NoiseRemoved: tenths(f.NoiseRemoved), Gain: tenths(f.Gain),
		}, bar)
	} else if bar != "" {
		m.out.Live(bar)
	}
}

// levelBar draws a level from -80 dBFS up, with marks at the noise floor and the gate's threshold.
func levelBar(f voice.Frame) ui.Text {
	const width = 20
	cell := func(dbfs float64) int { return max(0, min(int((dbfs+80)*width/80), width-1)) }
	cells := []rune(strings.Repeat("█", cell(f.Level)) + strings.Repeat("·", width-cell(f.Level)))
	cells[cell(f.Floor)] = '│'
	cells[cell(f.Threshold)] = '▲'
	style, state := ui.Dim, "shut    "
	if f.Sent {
		style, state = ui.Good, "sending "
	}
	if f.Clipped > 0 {
		style, state = ui.Bad, "clipping"
	}
	return ui.Sprintf("%6.1f s  %s %4.0f dBFS  floor %4.0f  threshold %3.0f  %s",
		(f.Start + voice.FrameDuration).Seconds(), style(string(cells)), f.Level, f.Floor, f.Threshold, style(state))
}

// stageChanges is empty if no stage is on.
func (m *voiceMeter) stageChanges(f voice.Frame) ui.Text {
	if len(m.stages) == 0 {
		return ""
	}
	text := ui.Sprintf("input %4.0f dBFS", f.Input)
	for _, stage := range m.stages {
		before, after, _ := stage.levels(f)
		text += ui.Sprintf("  %s %+3d dB", stage.name, int(math.Round(after-before)))
	}
	return text
}

func (m *voiceMeter) endSegment() {
	if m.end > m.start {
		m.segments++
		m.sent += m.end - m.start
		event := speechEvent{inSeconds(m.start), inSeconds(m.end)}
		m.out.Event("speech", event, ui.Sprintf("speech %7.2f s to %7.2f s", event.Start, event.End))
	}
	m.start = m.end
}

// finish reports on an input of that length, whose last frame may have been filled up with silence.
func (m *voiceMeter) finish(length time.Duration, lost uint64) {
	m.out.Live("")
	m.end = min(m.end, length)
	m.endSegment()
	showStages(m.out, m.stages)
	summary := voiceSummaryEvent{
		Seconds: inSeconds(length), Open: events.Percent(float64(m.sent) / float64(max(length, 1))), Segments: m.segments,
		Floor: m.floors.median(m.frames), Threshold: m.thresholds.median(m.frames),
		Peak: tenths(m.peak), Clipped: events.Percent(m.clipped / float64(max(m.frames, 1))), Lost: lost,
	}
	text := ui.Sprintf("Sent %s of %.1f s in %s. Peak %.0f dBFS, noise floor %.0f dBFS, threshold %.0f dBFS.",
		ui.Bold(ui.Sprintf("%.0f%%", summary.Open)), summary.Seconds, ui.Count(m.segments, "segment"), summary.Peak, summary.Floor, summary.Threshold)
	if lost > 0 {
		text += ui.Sprintf("\nConcealed %s.", ui.Count(lost, "lost frame"))
	}
	advice, neverShut := calibrate.NeverShut(summary.Open / 100)
	if neverShut && length >= adviceAfter && m.config.Gate == voice.VoiceActivated {
		advice.Reason += " --calibrate looks for a sensitivity that would do."
		showAdvice(m.out, advice)
	}
	m.out.Event("summary", summary, text)
	switch {
	case summary.Clipped >= 100*calibrate.MostClipped:
		m.out.Warnf("%.2f%% of the samples are clipped: turn the microphone's gain down", summary.Clipped)
	case m.peak <= silentDBFS && m.frames > 0:
		m.out.Warnf("the input is completely silent: is the microphone muted, or denied to this program?")
	}
}

func inSeconds(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }

func tenths(x float64) float64 { return math.Round(10*x) / 10 }
