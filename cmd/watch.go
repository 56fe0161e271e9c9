package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/topdown"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	redrawInterval  = time.Second / 15
	mapColumns      = 78
	mapRows         = 16
	leastMapRows    = 5
	aroundMapHeight = 4 // its frame, the table's heading and the cursor's line
)

// A watcher shows a world from outside.
type watcher struct {
	out      *ui.Output
	only     uint64
	motion   float64
	duration time.Duration

	world *world.World
	chart topdown.Map
}

func newWatchCmd(a *app) *cobra.Command {
	w := &watcher{out: a.out}
	cmd := &cobra.Command{
		Use:   "watch TARGET",
		Short: "Show a session's world live, on a small map",
		Long: `Show the world as a player's screen would draw it, until Ctrl-C. On a terminal
that is a map from above, with each object's motion below it: @ is an avatar, a
letter is the first of an object's kind, + is the origin and dots are zones.
Into a pipe it prints the map once, then each change and the motion of what
moves. With --json it prints those as events.`,
		Example: `  p2pnet watch 60N00GM7K1
  p2pnet watch 60N00GM7K1 --id 3 --sim mobile
  p2pnet watch 60N00GM7K1 --json --motion 60 --for 10s > motion.jsonl`,
		Args: namedArgs,
	}
	cmd.Flags().Uint64Var(&w.only, "id", 0, "follow only object `N`")
	cmd.Flags().Float64Var(&w.motion, "motion", 20, "print motion `HZ` times a second, into a pipe or with --json")
	cmd.Flags().DurationVar(&w.duration, "for", 0, "stop after `D`")
	network := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkRange("motion", w.motion, 0, maxMotionRate); err != nil {
			return err
		}
		s, err := network.joinAsTool(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer s.leave()
		return w.run(cmd.Context(), s)
	}
	return cmd
}

func (w *watcher) run(ctx context.Context, v *visit) (err error) {
	s := v.Session
	if w.world, err = world.New(s, world.Config{}); err != nil {
		return err
	}
	if !w.out.Interactive() {
		report := &worldReport{out: w.out, world: w.world, only: world.ObjectID(w.only)}
		report.followChanges()
		if w.motion > 0 {
			report.followMotion(w.motion)
		}
	}
	snapshot, err := fetchSnapshot(ctx, w.out, v)
	if err != nil {
		return err
	}
	if section, ok := snapshot.Section(world.Section); !ok {
		return withHint(errors.New("this game has no world to watch"), "dump-snapshot shows what state it has")
	} else if section.Err != nil {
		return fmt.Errorf("cannot load the world: %w", section.Err)
	}

	w.out.Event("synced", nil, "")
	switch {
	case w.out.Interactive():
		w.draw()
		onEvery(s, redrawInterval, w.draw)
	case len(w.listed()) == 0:
		w.out.Logf("%s", w.nothingYet())
	case !w.out.JSON:
		w.out.Print(w.drawMap(mapColumns, mapRows))
	}
	ctx, cancel := lasting(ctx, w.duration)
	defer cancel()
	_ = s.Run(ctx)
	if ctx.Err() != nil { // either that or the session has ended
		return nil
	}
	return toolEnd(w.out, s)
}

func (w *watcher) nothingYet() ui.Text {
	if w.only != 0 {
		return ui.Sprintf("Object %d is not in view; waiting for it.", w.only)
	}
	return "No objects are in view yet."
}

// listed returns the objects for the table: avatars, then by id.
func (w *watcher) listed() []*world.Object {
	if w.only == 0 {
		all := w.world.Objects()
		others := slices.DeleteFunc(slices.Clone(all), (*world.Object).IsAvatar)
		return append(slices.DeleteFunc(all, func(o *world.Object) bool { return !o.IsAvatar() }), others...)
	}
	if o := w.world.Object(world.ObjectID(w.only)); o != nil {
		return []*world.Object{o}
	}
	return nil
}

func (w *watcher) drawMap(columns, rows int) ui.Text {
	var marks []topdown.Mark
	for _, o := range w.world.Objects() {
		marks = append(marks, topdown.Mark{
			ID: uint64(o.ID()), Kind: o.Kind(), Pos: o.Pose().Pos, Avatar: o.IsAvatar(),
			Background: w.only != 0 && uint64(o.ID()) != w.only,
		})
	}
	var areas []geom.Box
	for _, zone := range w.world.Zones() {
		if zone.Box != nil {
			areas = append(areas, *zone.Box)
		}
	}
	return w.chart.Draw(marks, areas, columns, rows)
}

func (w *watcher) draw() {
	columns, rows := w.out.Size()
	height := min(mapRows, max((rows-aroundMapHeight)*3/5, leastMapRows))
	view := w.drawMap(min(columns-2, mapColumns), height)
	w.out.Live(view + "\n" + w.motionTable(max(rows-aroundMapHeight-height, 2)))
}

// motionTable gives the cells that change a fixed width, so that the columns stand still.
func (w *watcher) motionTable(rows int) ui.Text {
	objects := w.listed()
	if len(objects) == 0 {
		return ui.Dim(w.nothingYet())
	}
	var more ui.Text
	if len(objects) > rows {
		objects, more = objects[:rows-1], "\n"+ui.Dim(fmt.Sprintf("… and %d more; --id N follows one", len(objects)-rows+1))
	}
	table := ui.NewTable(">ID", "KIND", "OWNER", ">X", ">Y", ">Z", "MODE", ">DELAY", ">BUF")
	for _, o := range objects {
		m := describeMotion(o)
		mode := ui.Sprintf("%-13s", m.Mode)
		switch m.Mode {
		case world.Resting.String():
			mode = ui.Dim(mode)
		case world.Extrapolating.String():
			mode = ui.Warn(mode)
		}
		axis := func(i int) ui.Text { return ui.Sprintf("%6.1f", m.Pos[i]) }
		table.Row(m.ID, ui.Escape(o.Kind()).Cut(10), ownerCell(w.world.Session(), o.Owner()).Cut(10),
			axis(0), axis(1), axis(2), mode, ui.Sprintf("%3.0f ms", m.Delay), m.Buffered)
	}
	if w.only != 0 {
		columns, _ := w.out.Size()
		object := describeObject(objects[0].State())
		for _, line := range object.variableLines(columns) {
			more += "\n" + line
		}
	}
	return table.Text() + more
}
