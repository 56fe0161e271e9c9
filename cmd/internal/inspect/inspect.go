// Package inspect explains a capture: who was there, what used the bandwidth, and who lagged when and why.
package inspect

import (
	"context"
	"errors"
	"math"
	"os"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// End stands for the last moment of any capture.
const End time.Duration = math.MaxInt64

// Options choose what is shown in place of the summary, and what is saved.
type Options struct {
	At     *time.Duration // show the snapshot of that moment
	Out    string         // save the snapshot, which without At is the last
	Events bool
	HTML   string // write the report
}

// Run reads the capture at path.
func Run(ctx context.Context, out *ui.Output, path string, o Options) error {
	if err := o.check(path); err != nil {
		return err
	}
	f, err := capturefile.Open(path)
	if err != nil {
		return explain(path, err)
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { f.Close() })() // which ends the reading
	if !f.Complete {
		out.Warnf("%s was cut short, by a crash or a full disk, or is still being written; it is whole up to %s", path, clock(f.Duration))
	}
	err = o.show(out, f, path)
	switch {
	case err != nil && ctx.Err() != nil:
		return problem.Unfinished(ctx, ctx.Err(), "the end of the capture")
	case errors.Is(err, capturefile.ErrDamaged):
		return problem.Usagef("%s: %w", path, err)
	}
	return err
}

func (o Options) check(path string) error {
	if o.Events && (o.At != nil || o.Out != "") {
		return problem.Usagef("--events cannot be combined with --at or --out")
	}
	if o.HTML == "-" {
		return problem.Usagef("--html needs a file's name")
	}
	if o.HTML != "" && o.HTML == o.Out {
		return problem.Usagef("--html and --out need a file each")
	}
	capture, _ := os.Stat(path) // opening it reports any error
	for _, target := range []string{o.Out, o.HTML} {
		if err := dump.CheckSavePath(target); err != nil {
			return err
		}
		if existing, err := os.Stat(target); err == nil && os.SameFile(existing, capture) {
			return problem.Usagef("cannot write %s: it is the capture itself", target)
		}
	}
	return nil
}

func explain(path string, err error) error {
	if !errors.Is(err, capturefile.ErrDamaged) {
		return problem.Usagef("cannot read the capture: %w", err)
	}
	if _, notOne := p2pnet.ReadSnapshotFile(path); notOne == nil {
		err = problem.Hint(err, "it is a snapshot, which \"p2pnet dump-snapshot --file %s\" shows", path)
	}
	return problem.Usage(err)
}

func (o Options) show(out *ui.Output, f *capturefile.File, path string) (err error) {
	wantsMoment := o.At != nil || o.Out != ""
	wantsSummary := !wantsMoment && !o.Events
	var s *summary
	if wantsSummary || o.HTML != "" {
		if s, err = summarize(f, path, o.HTML != ""); err != nil {
			return err
		}
	}
	if o.HTML != "" {
		if err := writePage(o.HTML, s); err != nil {
			return err
		}
		defer out.Logf("Saved the report to %s.", o.HTML)
	}
	switch {
	case wantsMoment:
		return showMoment(out, f, o.At, o.Out)
	case o.Events:
		return listEvents(out, f)
	}
	s.print(out)
	return nil
}

// clock shows a time in the capture in a form that --at takes.
func clock(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(100 * time.Millisecond).String())
}
