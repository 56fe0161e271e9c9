package loopback

import (
	"math"
	"strings"
	"time"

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
}

type voiceSummaryEvent struct {
	Seconds  float64 `json:"seconds"`
	Open     float64 `json:"open_pct"`
	Segments int     `json:"segments"`
	Floor    float64 `json:"floor_dbfs"`
	Peak     float64 `json:"peak_dbfs"`
	Clipped  float64 `json:"clipped_pct"`
	Lost     uint64  `json:"lost_frames"`
}

const (
	silentDBFS = -100
	// A gate that opens again within its pre-roll leaves no gap in what was sent.
	segmentGap = 5 * voice.FrameDuration
)

// A voiceMeter turns a sender's frames into events, a live view and a summary.
type voiceMeter struct {
	out    *ui.Output
	levels bool

	start, end time.Duration // of the segment not yet reported; equal if there is none
	segments   int
	sent       time.Duration
	frames     int
	clipped    float64
	floors     [1 - 10*silentDBFS]int // how many frames had each floor, in tenths of a dB
	peak       float64
	shown      float64 // the loudest level since the last bar was drawn
}

func newVoiceMeter(out *ui.Output, levels bool) *voiceMeter {
	return &voiceMeter{out: out, levels: levels, peak: silentDBFS, shown: silentDBFS}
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
	m.floors[max(0, int(math.Round(-10*f.Floor)))]++
	m.peak, m.shown = max(m.peak, f.Level), max(m.shown, f.Level)

	var bar ui.Text
	if m.frames%5 == 0 && !m.out.JSON {
		bar, m.shown = levelBar(f, m.shown), silentDBFS
	}
	if m.levels {
		m.out.Event("level", levelEvent{inSeconds(f.Start), tenths(f.Level), tenths(f.Floor), f.Sent}, bar)
	} else if bar != "" {
		m.out.Live(bar)
	}
}

// levelBar draws a level from -80 dBFS up, with a mark at the noise floor.
func levelBar(f voice.Frame, level float64) ui.Text {
	const width = 32
	cell := func(dbfs float64) int { return max(0, min(int((dbfs+80)*width/80), width-1)) }
	cells := []rune(strings.Repeat("█", cell(level)) + strings.Repeat("·", width-cell(level)))
	cells[cell(f.Floor)] = '│'
	style, state := ui.Dim, "shut"
	if f.Sent {
		style, state = ui.Good, "sending"
	}
	if f.Clipped > 0 {
		style, state = ui.Bad, "clipping"
	}
	return ui.Sprintf("%6.1f s  %s %4.0f dBFS  floor %4.0f  %s",
		(f.Start + voice.FrameDuration).Seconds(), style(string(cells)), level, f.Floor, style(state))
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
	summary := voiceSummaryEvent{
		Seconds: inSeconds(length), Open: events.Percent(float64(m.sent) / float64(max(length, 1))), Segments: m.segments,
		Floor: m.medianFloor(), Peak: tenths(m.peak), Clipped: events.Percent(m.clipped / float64(max(m.frames, 1))), Lost: lost,
	}
	text := ui.Sprintf("Sent %s of %.1f s in %s. Peak %.0f dBFS, noise floor %.0f dBFS.",
		ui.Bold(ui.Sprintf("%.0f%%", summary.Open)), summary.Seconds, ui.Count(m.segments, "segment"), summary.Peak, summary.Floor)
	if lost > 0 {
		text += ui.Sprintf("\nConcealed %s.", ui.Count(lost, "lost frame"))
	}
	m.out.Event("summary", summary, text)
	switch {
	case summary.Clipped >= 0.05:
		m.out.Warnf("%.2f%% of the samples are clipped: turn the microphone's gain down", summary.Clipped)
	case m.peak <= silentDBFS && m.frames > 0:
		m.out.Warnf("the input is completely silent: is the microphone muted, or denied to this program?")
	}
}

func (m *voiceMeter) medianFloor() float64 {
	count := 0
	for i, frames := range m.floors {
		count += frames
		if 2*count > m.frames {
			return float64(-i) / 10
		}
	}
	return silentDBFS
}

func inSeconds(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }

func tenths(x float64) float64 { return math.Round(10*x) / 10 }
