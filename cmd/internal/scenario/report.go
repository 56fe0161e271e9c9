package scenario

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

type status string

const (
	passed  status = "passed"
	failed  status = "failed"
	stopped status = "stopped" // the run ended before the peer had finished
)

// A result is how one peer fared.
type result struct {
	Scenario string   `json:"scenario"`
	Peer     string   `json:"peer"`
	Status   status   `json:"status"`
	Duration float64  `json:"duration_ms"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Text     string   `json:"text,omitempty"`
	Message  string   `json:"message,omitempty"`
	Log      string   `json:"log,omitempty"`
	Captures []string `json:"captures,omitempty"`
}

// where names the line, and quotes it if it is one of a script.
func (r result) where() string {
	if r.Text == "" {
		return place{r.File, r.Line}.String()
	}
	return fmt.Sprintf("%v (%.80s)", place{r.File, r.Line}, r.Text)
}

// A report is the outcome of one run.
type report struct {
	name, path string
	began      time.Time
	duration   time.Duration
	results    []result
	kept       string // the folder of logs and captures, unless it was removed
	failure    error  // the first
}

func (r *run) report() report {
	all := report{name: r.name(), path: r.path, began: r.began, duration: time.Since(r.began), kept: r.artifacts}
	if !slices.ContainsFunc(r.peers, func(p *peerPlan) bool { return r.cast[p].result().Status != passed }) {
		all.kept = ""
		_ = os.RemoveAll(r.artifacts) // what is left is only litter
	}
	var first result
	for _, plan := range r.peers {
		one := r.cast[plan].result()
		if one.Status == failed && (first.Status == "" || one.Duration < first.Duration) {
			first = one
		}
		all.results = append(all.results, one)
	}
	if first.Status != "" {
		all.failure = fmt.Errorf("%s failed at %s: %s", first.Peer, first.where(), first.Message)
		if len(first.Captures) > 0 {
			all.failure = problem.Hint(all.failure, "\"p2pnet inspect %s\" explains what it saw", first.Captures[len(first.Captures)-1])
		}
	}
	return all
}

// result is called once nothing runs any more.
func (p *peer) result() result {
	v := &p.verdict
	r := result{Scenario: p.run.path, Peer: p.name, Status: passed, Duration: events.Millis(v.lastNews.Sub(p.run.began)), Message: v.message}
	if v.message != "" {
		r.Status = failed
	} else if v.stopped {
		r.Status = stopped
	}
	if r.Status != passed {
		r.File, r.Line, r.Text = v.at.file, v.at.line, v.at.text
	}
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if exists(p.log.path) {
		r.Log = p.log.path
	}
	r.Captures = slices.DeleteFunc(slices.Clone(p.launcher.captures), func(path string) bool { return !exists(path) })
	return r
}

func (r report) print(out *ui.Output) {
	out.Print(ui.Bold(r.path))
	width := 0
	for _, one := range r.results {
		width = max(width, len([]rune(one.Peer)))
	}
	for _, one := range r.results {
		mark, detail := ui.Good("ok     "), ui.Text("")
		switch {
		case one.Status == failed:
			mark, detail = ui.Bad("FAIL   "), ui.Sprintf("  at %s\n          %s", one.where(), one.Message)
		case one.Status == stopped && one.Text != "":
			mark, detail = ui.Warn("stopped"), ui.Dim("  at "+one.where())
		case one.Status == stopped:
			mark = ui.Warn("stopped")
		}
		out.Event("result", one, ui.Sprintf("  %s %-*s %5.1f s%s", mark, width, one.Peer, one.Duration/1000, detail))
	}
	if r.kept != "" {
		out.Print(ui.Sprintf("  Logs and captures are in %s", r.kept))
	}
}

type summary struct {
	Scenarios int     `json:"scenarios"`
	Passed    int     `json:"passed"`
	Failed    int     `json:"failed"`
	Stopped   int     `json:"stopped"`
	Duration  float64 `json:"duration_ms"`
}

func summarize(reports []report) summary {
	counts := map[status]int{}
	var duration time.Duration
	for _, r := range reports {
		duration += r.duration
		for _, one := range r.results {
			counts[one.Status]++
		}
	}
	return summary{len(reports), counts[passed], counts[failed], counts[stopped], events.Millis(duration)}
}

func (s summary) text() ui.Text {
	text := ui.Sprintf("%d of %s passed", s.Passed, ui.Count(s.Passed+s.Failed+s.Stopped, "peer"))
	return ui.Sprintf("%s in %.1f s.", text, s.Duration/1000)
}
