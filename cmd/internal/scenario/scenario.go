// Package scenario runs the peers of a YAML file as processes on loopback, and says how each fared.
package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
)

// Options are the arguments and flags of scenario.
type Options struct {
	Files     []string
	JUnit     string // a file
	Artifacts string // a folder
	Check     bool

	// Command returns a new command of that name, whose flags and PreRunE check a peer's keys.
	Command func(name string) *cobra.Command
}

// Run checks every file, and then runs one after another.
func Run(ctx context.Context, out *ui.Output, o Options) error {
	plans, err := o.readAll()
	if err != nil {
		return err
	}
	if o.Check {
		out.Logf("Found no mistake in %s.", ui.Count(len(plans), "file"))
		return nil
	}
	if err := writeJUnit(o.JUnit, nil); err != nil { // so that neither a bad path nor an old report is found too late
		return problem.Usage(err)
	}
	var reports []report
	var firstErr error
	for i := 0; i < len(plans) && ctx.Err() == nil && err == nil; i++ {
		var r report
		if r, err = runPlan(ctx, plans[i], o.Artifacts); err == nil {
			r.print(out)
			reports, firstErr = append(reports, r), cmp.Or(firstErr, r.failure)
		}
	}
	total := summarize(reports)
	out.Event("summary", total, total.text())
	if ctx.Err() != nil && (total.Stopped > 0 || len(reports) < len(plans)) {
		firstErr = cmp.Or(firstErr, errors.New("interrupted before the scenario had finished"))
	}
	return cmp.Or(err, writeJUnit(o.JUnit, reports), firstErr)
}

func (o Options) readAll() (plans []*plan, err error) {
	r := reader{command: o.Command}
	if r.checkLine, err = bridge.NewChecker(); err != nil {
		return nil, err
	}
	for _, path := range o.Files {
		file, err := os.Open(path)
		if err != nil {
			return nil, problem.Usage(fmt.Errorf("cannot read the scenario: %w", err))
		}
		plan, err := r.read(path, file)
		_ = file.Close()
		if err != nil {
			return nil, problem.Usage(err)
		}
		plans = append(plans, plan)
	}
	return plans, nil
}
