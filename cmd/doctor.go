package cmd

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/nat"
)

func newDoctorCmd(a *app) *cobra.Command {
	var d doctor
	cmd := &cobra.Command{
		Use:   "doctor [TARGET]",
		Short: "Explain this machine's network, and what to do next",
		Long: `Check what decides whether others can reach this machine: its addresses, the
kind of NAT, port mapping on the router and, if you name them, a relay and a
host. It also lists the audio devices.

Telling the kind of NAT takes two STUN servers at different addresses; a relay
counts as one. Beyond your own router, only servers that you name are asked.
It exits 1 if one of those, or TARGET, does not work.`,
		Example: `  p2pnet doctor
  p2pnet doctor 60N00GM7K1
  p2pnet doctor --stun stun.example.com --relay relay.example.com --json`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			d.target = strings.Join(args, "")
			return d.run(cmd.Context(), a.out)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringSliceVar(&d.stun, "stun", nil, "ask the STUN server at `ADDR`; may be repeated")
	relayVars(cmd, &d.relay, "test the relay at `ADDR`")
	d.network = addNetworkFlags(a, cmd, 0)
	return cmd
}

type doctorReport struct {
	NAT        nat.Kind         `json:"nat"`
	Public     netip.AddrPort   `json:"public_address,omitzero"`
	CGNAT      *bool            `json:"cgnat,omitempty"`
	Interfaces []localInterface `json:"interfaces"`
	Checks     []finding        `json:"checks"`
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
	return finding{name, status, strings.TrimPrefix(err.Error(), "p2pnet: "), strings.Join(hintsOf(err), "; ")}
}

func (d *doctor) run(ctx context.Context, out *ui.Output) error {
	if out.Interactive() {
		out.Logf("%s", ui.Dim("Checking; this takes a few seconds."))
	}
	report, err := d.examine(ctx)
	if err != nil {
		return unfinished(ctx, err, "the checks were done")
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
	"port_mapping": "Port mapping", "relay": "Relay", "target": "Target", "audio": "Audio",
}

func (r doctorReport) text(columns int) ui.Text {
	const margin = len("Port mapping  warning  ")
	styles := map[verdict]func(any) ui.Text{verdictOK: ui.Good, verdictWarning: ui.Warn, verdictFailed: ui.Bad, verdictSkipped: ui.Dim}
	width := min(max(columns, 60), 100) - margin
	var lines []ui.Text
	for _, f := range r.Checks {
		left := ui.Bold(ui.Sprintf("%-14s", checkTitles[f.Name])) + styles[f.Status](ui.Sprintf("%-9s", string(f.Status)))
		body := wrapWords(f.Detail, width)
		if f.Advice != "" {
			for _, line := range wrapWords("Next: "+f.Advice, width) {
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

func wrapWords(text string, width int) []ui.Text {
	var words []ui.Text
	for word := range strings.FieldsSeq(text) {
		words = append(words, ui.Escape(word))
	}
	return ui.Fill(words, width)
}
