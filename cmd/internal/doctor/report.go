// Package doctor explains this machine's network, and what to do next.
package doctor

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/nat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
)

// Options are the flags and the argument of doctor.
type Options struct {
	Network *network.Options
	STUN    []string
	Relay   relay.Config
	Target  string
}

type doctorReport struct {
	NAT        nat.Kind         `json:"nat"`
	Public     netip.AddrPort   `json:"public_address,omitzero"`
	CGNAT      *bool            `json:"cgnat,omitempty"`
	Interfaces []localInterface `json:"interfaces"`
	Checks     []finding        `json:"checks"`
	pathReport
}

type localInterface struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	InCode  bool       `json:"in_code"`
}

type verdict string

const (
	verdictOK      verdict = "ok"
	verdictWarning verdict = "warning"
	verdictFailed  verdict = "failed"
	verdictSkipped verdict = "skipped"
)

type finding struct {
	Name   string  `json:"name"`
	Status verdict `json:"status"`
	Detail string  `json:"detail"`
	Advice string  `json:"advice,omitempty"`
}

func findingOf(name string, status verdict, err error) finding {
	return finding{name, status, strings.TrimPrefix(err.Error(), "p2pnet: "), strings.Join(problem.Hints(err), "; ")}
}

// Run prints the report, and fails if something that the user named does not work.
func Run(ctx context.Context, o Options) error {
	d, out := &doctor{Options: o}, o.Network.Out
	if out.Interactive() {
		out.Logf("%s", ui.Dim("Checking; this takes a few seconds."))
	}
	report, err := d.examine(ctx)
	if err != nil {
		return problem.Unfinished(ctx, err, "the checks were done")
	}
	columns, _ := out.Size()
	out.Event("report", report, report.text(columns))
	var failed []string
	for _, f := range report.Checks {
		if f.Status == verdictFailed {
			failed = append(failed, checkTitles[f.Name])
		}
	}
	if len(failed) > 0 {
		return errors.New("checks failed: " + strings.Join(slices.Compact(failed), ", "))
	}
	return nil
}

var checkTitles = map[string]string{
	"interfaces": "Addresses", "stun": "STUN", "nat": "NAT", "cgnat": "Carrier NAT",
	"port_mapping": "Port mapping", "relay": "Relay", "target": "Target", "audio": "Audio", "bluetooth": "Bluetooth",
}

func (r doctorReport) text(columns int) ui.Text {
	const margin = len("Port mapping  warning  ")
	styles := map[verdict]func(any) ui.Text{verdictOK: ui.Good, verdictWarning: ui.Warn, verdictFailed: ui.Bad, verdictSkipped: ui.Dim}
	width := min(max(columns, 60), 100) - margin
	var lines []ui.Text
	for _, f := range r.Checks {
		left := ui.Bold(ui.Sprintf("%-14s", checkTitles[f.Name])) + styles[f.Status](ui.Sprintf("%-9s", string(f.Status)))
		body := ui.FillText(f.Detail, width)
		if f.Advice != "" {
			for _, line := range ui.FillText("Next: "+f.Advice, width) {
				body = append(body, ui.Accent(line))
			}
		}
		for _, line := range body {
			lines = append(lines, left+line)
			left = ui.Escape(strings.Repeat(" ", margin))
		}
	}
	return ui.Join(lines, "\n")
}
