package ping

import (
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

func TestPingSummaryArithmetic(t *testing.T) {
	const ms = time.Millisecond
	got := summarizeRTTs([]time.Duration{30 * ms, 10 * ms, 20 * ms, 80 * ms})
	if want := (pingSummary{Min: 10, Avg: 35, P50: 20, P99: 80, Max: 80, Jitter: 30}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPlotKeepsASpikeAndFitsTheScreen(t *testing.T) {
	rtts := make([]time.Duration, 1000)
	rtts[501] = 12345 * time.Millisecond
	plot := string(plotRTTs(rtts, 80))
	for line := range strings.Lines(plot) {
		if ui.Text(line).Width() > 80 || !strings.Contains(plot, "12345") {
			t.Fatalf("got\n%s", plot)
		}
	}
}
