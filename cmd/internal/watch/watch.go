// Package watch shows a world from outside.
package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/topdown"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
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

// Options are the flags of watch.
type Options struct {
	Only     uint64  // an object's id; 0 for all
	Motion   float64 // events a second
	Duration time.Duration
}

type watcher struct {
	Options
	out   *ui.Output
	world *world.World
	chart topdown.Map
}

// Run shows the world until ctx, the duration or the session ends.
func Run(ctx context.Context, via *network.Options, target string, o Options) error {
	v, err := via.JoinAsTool(ctx, target)
	if err != nil {
		return err
	}
	defer v.Leave()
	s, w := v.Session, &watcher{Options: o, out: via.Out}
	if w.world, err = world.New(s, world.Config{}); err != nil {
		return err
	}
	if !w.out.Interactive() {
		printer := &render.Printer{Out: w.out, Session: s}
		feed := bridge.WorldFeed{World: w.world, Emit: printer.Print, Only: world.ObjectID(w.Only)}
		feed.Changes()
		if w.Motion > 0 {
			feed.Motion(w.Motion)
		}
	}
	snapshot, err := dump.Fetch(ctx, w.out, v)
	if err != nil {
		return err
	}
	if section, ok := snapshot.Section(world.Section); !ok {
		return problem.Hint(errors.New("this game has no world to watch"), "dump-snapshot shows what state it has")
	} else if section.Err != nil {
		return fmt.Errorf("cannot load the world: %w", section.Err)
	}

	w.out.Event("synced", nil, "")
	switch {
	case w.out.Interactive():
		w.draw()
		bridge.Every(s, redrawInterval, w.draw)
	case len(w.listed()) == 0:
		w.out.Logf("%s", w.nothingYet())
	case !w.out.JSON:
		w.out.Print(w.drawMap(mapColumns, mapRows))
	}
	ctx, cancel := network.Lasting(ctx, w.Duration)
	defer cancel()
	_ = s.Run(ctx) // it returns when ctx or the session has ended
	if ctx.Err() != nil {
		return nil
	}
	return v.Ended()
}

func (w *watcher) nothingYet() ui.Text {
	if w.Only != 0 {
		return ui.Sprintf("Object %d is not in view; waiting for it.", w.Only)
	}
	return "No objects are in view yet."
}

// listed returns the objects for the table: avatars, then by id.
func (w *watcher) listed() []*world.Object {
	if w.Only == 0 {
		all := w.world.Objects()
		others := slices.DeleteFunc(slices.Clone(all), (*world.Object).IsAvatar)
		return append(slices.DeleteFunc(all, func(o *world.Object) bool { return !o.IsAvatar() }), others...)
	}
	if o := w.world.Object(world.ObjectID(w.Only)); o != nil {
		return []*world.Object{o}
	}
	return nil
}

func (w *watcher) drawMap(columns, rows int) ui.Text {
	var marks []topdown.Mark
	for _, o := range w.world.Objects() {
		marks = append(marks, topdown.Mark{
			ID: uint64(o.ID()), Kind: o.Kind(), Pos: o.Pose().Pos, Avatar: o.IsAvatar(),
			Background: w.Only != 0 && uint64(o.ID()) != w.Only,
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
		m := events.DescribeMotion(o)
		mode := ui.Sprintf("%-13s", m.Mode)
		switch m.Mode {
		case world.Resting.String():
			mode = ui.Dim(mode)
		case world.Extrapolating.String():
			mode = ui.Warn(mode)
		}
		axis := func(i int) ui.Text { return ui.Sprintf("%6.1f", m.Pos[i]) }
		table.Row(m.ID, ui.Escape(o.Kind()).Cut(10), render.PeerCell(w.world.Session(), o.Owner()).Cut(10),
			axis(0), axis(1), axis(2), mode, ui.Sprintf("%3.0f ms", m.Delay), m.Buffered)
	}
	if w.Only != 0 {
		columns, _ := w.out.Size()
		for _, line := range render.VariableLines(events.DescribeObject(objects[0].State()), columns) {
			more += "\n" + line
		}
	}
	return table.Text() + more
}
