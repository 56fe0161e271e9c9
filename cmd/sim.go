package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// simVar defines --sim. Without the flag, *link stays nil.
func simVar(cmd *cobra.Command, link **netsim.Link) {
	parsedVar(cmd, link, "sim",
		"impair the link in each direction by `SPEC`: a preset (wifi, mobile, bad, awful), settings such as delay=25ms,loss=2%, or both",
		func(spec string) (*netsim.Link, error) {
			link, err := netsim.ParseLink(spec)
			return &link, err
		})
	completeWith(cmd, "sim", append(netsim.Presets(),
		"delay=", "jitter=", "loss=", "burst=", "outage=", "dup=", "reorder=", "rate=", "queue=", "mtu=", "seed=")...)
}

// simWarnings names the settings in cmd's --sim that do nothing. Those that come with a preset are not the user's mistake.
func simWarnings(cmd *cobra.Command) (warnings []string) {
	flag := cmd.Flags().Lookup("sim")
	if flag == nil {
		return nil
	}
	spec := strings.ToLower(strings.Join(strings.Fields(flag.Value.String()), ""))
	l, _ := netsim.ParseLink(flag.Value.String()) // the flag has checked it
	const needsLoss = "it only groups losses, so add a loss between 0% and 100%, such as loss=5%"
	someLoss := l.Loss > 0 && l.Loss < 1
	someChance := someLoss || l.Jitter > 0 || l.Dup > 0 && l.Dup < 1 || l.Reorder > 0 && l.Reorder < 1
	warned := map[string]bool{}
	for _, check := range []struct {
		key  string
		idle bool
		why  string
	}{
		{"outage", l.Outage > 0 && !someLoss, needsLoss},
		{"burst", l.Burst > 0 && !someLoss, needsLoss},
		{"burst", l.Burst > 0 && l.Outage > 0, "outage groups the losses instead"},
		{"burst", l.Burst > 0 && (l.Burst <= 1 || l.Loss > l.Burst/(l.Burst+1)), "at this loss, runs are longer than that by chance"},
		{"queue", l.Queue > 0 && l.Rate == 0, "datagrams wait only at a bottleneck, so add a rate, such as rate=1mbit"},
		{"seed", l.Seed != 0 && !someChance, "only loss, jitter, dup and reorder are random"},
	} {
		if check.idle && strings.Contains(spec, check.key+"=") && !warned[check.key] {
			warned[check.key] = true
			warnings = append(warnings, fmt.Sprintf("%s in --sim does nothing: %s", check.key, check.why))
		}
	}
	return warnings
}
