package cmd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	defaultSampleRate = 20
	maxSampleRate     = 250
	maxMotionRate     = 240
)

// worldFlags are the world's settings in host, join and play.
type worldFlags struct {
	hosting  bool // from the start, rather than as an heir or by election
	config   world.Config
	motion   float64
	maxSpeed float64
	restore  string
	saved    *p2pnet.Snapshot
}

// worldFeature gives the session its world, r.world, and the console its commands.
func worldFeature(cmd *cobra.Command) feature {
	f := &worldFlags{hosting: cmd.Name() == "host"}
	flags := cmd.Flags()
	flagHeading(cmd, "World flags", func() {
		flags.Float64Var(&f.motion, "motion", 0, "show where moving objects are drawn, `HZ` times a second")
		flags.Float64Var(&f.config.Rate, "rate", defaultSampleRate, "send `HZ` samples a second of each object that I move")
		if f.hosting {
			flags.StringVar(&f.restore, "restore", "", "start from the world in `FILE`, saved by dump-snapshot --out")
		}
	})
	heading := "World flags, while hosting"
	if f.hosting {
		heading = "World flags"
	}
	flagHeading(cmd, heading, func() {
		flags.Float64Var(&f.config.Radius, "radius", 0, "send a player only the objects within `M` metres of its avatar")
		parsedVar(cmd, &f.config.Budget, "motion-budget", "send one player at most `BYTES` of motion a second, such as 6KB", parseBudget)
		parsedVar(cmd, &f.config.SessionBudget, "session-budget", "send all players together at most `BYTES` of motion a second", parseBudget)
		flags.Float64Var(&f.maxSpeed, "max-speed", 0, "snap back what a player moves faster than `M` metres a second")
		flags.DurationVar(&f.config.Mirror, "mirror", 0, "copy hidden objects to the heir every `D`, so that they survive a crash")
	})
	return feature{configure: f.configure, prepare: f.prepare, attach: f.attach}
}

func (f *worldFlags) configure(_ context.Context, r *runner) (err error) {
	err = cmp.Or(checkRange("motion", f.motion, 0, maxMotionRate), checkRange("rate", f.config.Rate, 1, maxSampleRate),
		checkRange("radius", f.config.Radius, 0, worldReach), checkRange("max-speed", f.maxSpeed, 0, worldReach))
	if err != nil {
		return err
	}
	if f.maxSpeed > 0 {
		f.config.Rules = []world.Rule{world.MaxSpeed(f.maxSpeed)}
	}
	if f.config.Mirror > 0 && f.hosting && !r.config.Migrate {
		r.out.Warnf("--mirror does nothing without --migrate")
	}
	if f.restore != "" {
		f.saved, err = readSavedWorld(r.out, f.restore)
	}
	return err
}

// prepare comes before the code is printed, so that a file that cannot be restored starts no session.
func (f *worldFlags) prepare(_ context.Context, r *runner) (err error) {
	if r.world, err = world.New(r.session, f.config); err != nil {
		return err
	}
	report := &worldReport{out: r.out, world: r.world}
	report.followChanges()
	if f.motion > 0 {
		report.followMotion(f.motion)
	} else if !r.out.JSON {
		report.followStops()
	}
	if f.saved == nil {
		return nil
	}
	if err := r.session.Restore(f.saved); err != nil {
		return usageErrorf("cannot restore %s: %w", f.restore, err)
	}
	f.saved = nil
	return nil
}

func (f *worldFlags) attach(_ context.Context, r *runner) error {
	c := newWorldConsole(r)
	c.addObjectCommands()
	c.addZoneCommands()
	r.onStats(func() { reportScheduler(r) })
	return nil
}

// readSavedWorld returns the part of a snapshot file that this program can host.
func readSavedWorld(out *ui.Output, path string) (*p2pnet.Snapshot, error) {
	snapshot, err := readSnapshot(path)
	if err != nil {
		return nil, err
	}
	section, ok := snapshot.Section(world.Section)
	if !ok {
		return nil, withHint(usageErrorf("%s holds no world", path), "\"p2pnet dump-snapshot --file %s\" shows what it holds", path)
	}
	for _, other := range snapshot.Sections {
		if !strings.HasPrefix(other.Name, libraryPrefix) {
			out.Warnf("provider %q in %s is left out: only its game can load it", other.Name, path)
		}
	}
	return &p2pnet.Snapshot{Sections: []p2pnet.Section{section}}, nil
}

// periodOf is the time between beats that come hertz times a second, up to a day.
func periodOf(hertz float64) time.Duration {
	return time.Duration(min(1/hertz, 86400) * float64(time.Second))
}

// parseBudget reads bytes a second, such as 6000, 6KB or 1.5MiB/s.
func parseBudget(text string) (int, error) {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s")
	number := strings.TrimRight(text, "kmib")
	unit, known := map[string]float64{"": 1, "b": 1, "k": 1e3, "kb": 1e3, "kib": 1 << 10, "m": 1e6, "mb": 1e6, "mib": 1 << 20}[text[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	n *= unit
	switch {
	case !known || err != nil || math.IsNaN(n):
		return 0, errors.New("expected bytes a second, such as 6000, 6KB or 1MiB")
	case n != 0 && n < 100, n > 1e9:
		return 0, errors.New("expected 100 bytes to 1000MB a second, or 0 for no limit")
	}
	return int(n), nil
}
