package inspect

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// These keep the report to a few megabytes. A longer or fuller game gets fewer frames.
const (
	maxFrames        = 1800
	maxMarks         = 200_000 // in all frames
	maxMarksPerFrame = 2000
	mapSize          = 10_000 // of the map's own coordinates
)

// A thing is what a mark stands for.
type thing struct {
	id         uint64
	kind, name string
	owner      p2pnet.PeerID
	avatar     bool
}

type mark struct {
	thing
	pos geom.Vec3
}

type frame struct {
	at    time.Duration
	total int // objects, of which marks may be only some
	marks []mark
}

// worldMap keeps where the objects were, at evenly spaced times.
type worldMap struct {
	length, gap time.Duration
	frames      []frame
	marks       int
}

func newWorldMap(length time.Duration) *worldMap {
	return &worldMap{length: length, gap: max(length/maxFrames, time.Second/2)}
}

func (m *worldMap) onSecond(at time.Duration, w *capturefile.World) {
	if m.wants(at) {
		m.add(at, w.Places())
	}
}

// wants reports whether a frame is due. The end of the capture gets one in any case.
func (m *worldMap) wants(at time.Duration) bool {
	if len(m.frames) == 0 {
		return true
	}
	last := m.frames[len(m.frames)-1].at
	return at >= last+m.gap || at > last && at >= m.length
}

func (m *worldMap) add(at time.Duration, places []tap.Place) {
	f := frame{at: at, total: len(places)}
	avatars := 0
	for i, p := range places { // they come first, so that a full frame has them
		if p.Avatar {
			places[avatars], places[i] = p, places[avatars]
			avatars++
		}
	}
	places = places[:min(len(places), maxMarksPerFrame)]
	f.marks = make([]mark, len(places))
	for i, p := range places {
		f.marks[i] = mark{thing{p.ID, p.Kind, p.Name, p2pnet.PeerID(p.Owner), p.Avatar}, p.Pose.Pos}
	}
	if m.marks+len(f.marks) > maxMarks {
		m.thin()
	}
	m.frames, m.marks = append(m.frames, f), m.marks+len(f.marks)
}

// thin drops every second frame, and spaces the coming ones likewise.
func (m *worldMap) thin() {
	var kept []frame
	m.marks, m.gap = 0, 2*max(m.gap, time.Second*3/4)
	for i := 0; i < len(m.frames); i += 2 {
		kept, m.marks = append(kept, m.frames[i]), m.marks+len(m.frames[i].marks)
	}
	m.frames = kept
}

// mapData is the world, seen from above.
type mapData struct {
	Things []thingData `json:"things"`
	Frames []frameData `json:"frames"`
	Left   float64     `json:"left"`
	Top    float64     `json:"top"`
	Side   float64     `json:"side"` // in metres
	Flat   bool        `json:"flat"` // the game uses X and Y, and not X and Z
}

type thingData struct {
	Title string        `json:"title"`
	Label string        `json:"label"` // only an avatar has one
	Owner p2pnet.PeerID `json:"owner"`
	Class string        `json:"class"`
}

type frameData struct {
	At    int64 `json:"at"` // in milliseconds
	Total int   `json:"total"`
	Marks []int `json:"marks"` // for each: an index into Things, then right and down
}

// view returns the square that holds every mark.
func (m *worldMap) view() (view mapData) {
	low, high := geom.Vec3{X: math.Inf(1), Y: math.Inf(1), Z: math.Inf(1)}, geom.Vec3{X: math.Inf(-1), Y: math.Inf(-1), Z: math.Inf(-1)}
	for _, f := range m.frames {
		for _, mark := range f.marks {
			p := bounded(mark.pos)
			low, high = geom.Vec3{X: min(low.X, p.X), Y: min(low.Y, p.Y), Z: min(low.Z, p.Z)}, geom.Vec3{X: max(high.X, p.X), Y: max(high.Y, p.Y), Z: max(high.Z, p.Z)}
		}
	}
	if m.marks == 0 {
		return mapData{Side: 1}
	}
	view.Flat = low.Z == 0 && high.Z == 0 && (low.Y != 0 || high.Y != 0)
	if view.Flat {
		low.Z, high.Z = -high.Y, -low.Y
	}
	view.Side = 1.15 * max(high.X-low.X, high.Z-low.Z, 4)
	view.Left, view.Top = (low.X+high.X-view.Side)/2, (low.Z+high.Z-view.Side)/2
	return view
}

// bounded keeps a position from a damaged file to what JSON and the view's arithmetic can hold.
func bounded(v geom.Vec3) geom.Vec3 {
	bound := func(x float64) float64 {
		if math.IsNaN(x) {
			return 0
		}
		return min(max(x, -1e12), 1e12)
	}
	return geom.Vec3{X: bound(v.X), Y: bound(v.Y), Z: bound(v.Z)}
}

func (m *worldMap) data(r *roster) mapData {
	d, indexes := m.view(), map[thing]int{}
	d.Things, d.Frames = []thingData{}, []frameData{}
	for _, f := range m.frames {
		marks := make([]int, 0, 3*len(f.marks))
		for _, mark := range slices.Backward(f.marks) { // avatars last, so that they are on top
			index, known := indexes[mark.thing]
			if !known {
				index, d.Things = len(d.Things), append(d.Things, mark.describe(r))
				indexes[mark.thing] = index
			}
			p := bounded(mark.pos)
			if d.Flat {
				p.Z = -p.Y
			}
			marks = append(marks, index, int(math.Round(mapSize*(p.X-d.Left)/d.Side)), int(math.Round(mapSize*(p.Z-d.Top)/d.Side)))
		}
		d.Frames = append(d.Frames, frameData{f.at.Milliseconds(), f.total, marks})
	}
	return d
}

func (t thing) describe(r *roster) thingData {
	title := ui.Sprintf("%s %d", t.kind, t.id)
	if t.name != "" {
		title += ui.Sprintf(" %q", t.name)
	}
	d := thingData{Title: ui.Sprintf("%s, owned by %s", title, r.name(t.owner)).Plain(), Owner: t.owner, Class: colorClass(t.owner)}
	if t.avatar {
		d.Label = cmp.Or(ui.Escape(r.rawName(t.owner)).Cut(16), r.cell(t.owner)).Plain()
	}
	return d
}
