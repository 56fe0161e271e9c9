// Package topdown draws positions as a small map made of characters.
package topdown

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/geom"
)

const (
	cellAspect   = 2   // a character is about twice as high as it is wide
	finestScale  = 0.2 // metres a column
	fill         = 0.9 // the share of the map that the marks may take when the view is chosen
	zoomInAfter  = 45  // how many frames a view must be far too wide before it zooms in
	mostLabelled = 30  // with more marks than this, their ids would hide the picture
)

// A Mark is one thing on the map.
type Mark struct {
	ID         uint64
	Kind       string // its first letter is drawn
	Pos        geom.Vec3
	Avatar     bool // drawn as @, on top of others
	Background bool // drawn dimly and without its id, and only if it happens to be in view
}

// A Map keeps its view from frame to frame, so that what moves is the marks. The zero value is ready to use.
type Map struct {
	flat          bool // the game uses X and Y, and not X and Z
	hasDepth      bool // some Z has been other than 0, so the game is not flat
	centre        point
	scale         float64 // metres a column; 0 until there is a view
	framesTooWide int
}

// A point is in metres, to the right and down.
type point struct{ x, y float64 }

// Draw returns a frame around that many columns and rows. The areas are shaded, as far as they are in view.
func (m *Map) Draw(marks []Mark, areas []geom.Box, columns, rows int) ui.Text {
	columns, rows = max(columns, 1), max(rows, 1)
	m.choosePlane(marks)
	m.chooseView(marks, columns, rows)

	cells := make([][]ui.Text, rows)
	for row := range cells {
		cells[row] = make([]ui.Text, columns)
	}
	type placed struct {
		id    uint64
		after []ui.Text
	}
	var labels []placed
	for layer := avatarLayer; layer >= backgroundLayer; layer-- {
		for _, mark := range marks {
			if mark.layer() != layer {
				continue
			}
			if column, row, ok := m.locate(m.project(mark.Pos), columns, rows); ok && cells[row][column] == "" {
				cells[row][column] = mark.symbol()
				if !mark.Background {
					labels = append(labels, placed{mark.ID, cells[row][column+1:]})
				}
			}
		}
	}
	if len(labels) <= mostLabelled {
		for _, l := range labels {
			label(l.after, strconv.FormatUint(l.id, 10))
		}
	}
	if column, row, ok := m.locate(point{}, columns, rows); ok && cells[row][column] == "" {
		cells[row][column] = ui.Dim("+")
	}
	m.shade(cells, areas)
	return m.frame(cells, len(marks))
}

func (m *Map) shade(cells [][]ui.Text, areas []geom.Box) {
	dot, columns, rows := ui.Dim("·"), len(cells[0]), len(cells)
	for _, area := range areas {
		a, b := m.cellOf(m.project(area.Min), columns, rows), m.cellOf(m.project(area.Max), columns, rows)
		for y := max(min(a.y, b.y), 0); y <= min(max(a.y, b.y), float64(rows-1)); y++ {
			for x := max(a.x, 0); x <= min(b.x, float64(columns-1)); x++ {
				if cell := &cells[int(y)][int(x)]; *cell == "" {
					*cell = dot
				}
			}
		}
	}
}

const (
	backgroundLayer = iota
	objectLayer
	avatarLayer
)

func (mark Mark) layer() int {
	switch {
	case mark.Background:
		return backgroundLayer
	case mark.Avatar:
		return avatarLayer
	}
	return objectLayer
}

// symbol is always one column wide, whatever the kind is.
func (mark Mark) symbol() ui.Text {
	symbol := "*"
	if mark.Avatar {
		symbol = "@"
	} else if mark.Kind != "" && mark.Kind[0] < unicode.MaxASCII && unicode.IsLetter(rune(mark.Kind[0])) {
		symbol = mark.Kind[:1]
	}
	return [...]func(any) ui.Text{ui.Dim, ui.Bold, ui.Accent}[mark.layer()](symbol)
}

// label writes text at the start of cells, if they are free.
func label(cells []ui.Text, text string) {
	if len(text) > len(cells) || slices.ContainsFunc(cells[:len(text)], func(cell ui.Text) bool { return cell != "" }) {
		return
	}
	for i := range len(text) {
		cells[i] = ui.Dim(text[i : i+1])
	}
}

// choosePlane looks down the Y axis, unless the game seems to have two dimensions, X and Y.
func (m *Map) choosePlane(marks []Mark) {
	was := m.flat
	m.hasDepth = m.hasDepth || slices.ContainsFunc(marks, func(mark Mark) bool { return mark.Pos.Z != 0 })
	m.flat = !m.hasDepth && (m.flat || slices.ContainsFunc(marks, func(mark Mark) bool { return mark.Pos.Y != 0 }))
	if m.flat != was {
		m.scale = 0
	}
}

func (m *Map) project(pos geom.Vec3) point {
	if m.flat {
		return point{pos.X, -pos.Y}
	}
	return point{pos.X, pos.Z}
}

// chooseView keeps the view until a mark leaves it, or until it has been far too wide for a while.
func (m *Map) chooseView(marks []Mark, columns, rows int) {
	low, high := point{math.Inf(1), math.Inf(1)}, point{math.Inf(-1), math.Inf(-1)}
	for _, mark := range marks {
		if p := m.project(mark.Pos); !mark.Background {
			low, high = point{min(low.x, p.x), min(low.y, p.y)}, point{max(high.x, p.x), max(high.y, p.y)}
		}
	}
	if low.x > high.x {
		m.scale = max(m.scale, finestScale)
		return
	}
	needed := roundScale(max((high.x-low.x)/float64(columns), (high.y-low.y)/float64(max(rows-1, 1)*cellAspect)) / fill)
	m.framesTooWide++
	if m.scale < 3*needed {
		m.framesTooWide = 0
	}
	_, _, seesLow := m.locate(low, columns, rows)
	_, _, seesHigh := m.locate(high, columns, rows)
	switch {
	case m.framesTooWide > zoomInAfter:
		m.scale, m.framesTooWide = needed, 0
	case !seesLow || !seesHigh:
		m.scale = max(m.scale, needed)
	default:
		return
	}
	m.centre = point{(low.x + high.x) / 2, (low.y + high.y) / 2}
}

// roundScale returns the first of 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2 … that is at least scale.
func roundScale(scale float64) float64 {
	scale = max(scale, finestScale)
	decade := math.Pow10(int(math.Floor(math.Log10(scale))))
	for _, step := range []float64{1, 1.5, 2, 3, 5, 7} {
		if step*decade >= scale {
			return step * decade
		}
	}
	return 10 * decade
}

// cellOf returns a column and a row, which may be far outside the map.
func (m *Map) cellOf(p point, columns, rows int) point {
	return point{
		math.Floor((p.x-m.centre.x)/m.scale + float64(columns)/2),
		math.Floor((p.y-m.centre.y)/(m.scale*cellAspect) + float64(rows)/2),
	}
}

func (m *Map) locate(p point, columns, rows int) (column, row int, ok bool) {
	if c := m.cellOf(p, columns, rows); c.x >= 0 && c.x < float64(columns) && c.y >= 0 && c.y < float64(rows) {
		return int(c.x), int(c.y), true
	}
	return 0, 0, false
}

func (m *Map) frame(cells [][]ui.Text, count int) ui.Text {
	columns := len(cells[0])
	halfWidth, halfHeight := m.scale*float64(columns)/2, m.scale*cellAspect*float64(len(cells))/2
	span := func(from, to float64) string {
		return fmt.Sprintf("%.0f to %.0f", math.Round(from)+0, math.Round(to)+0)
	}
	vertical := "↓ z " + span(m.centre.y-halfHeight, m.centre.y+halfHeight)
	if m.flat {
		vertical = "↑ y " + span(-m.centre.y-halfHeight, -m.centre.y+halfHeight)
	}
	edge := func(left, caption, right ui.Text) ui.Text {
		caption = ("─ " + caption + " ").Cut(columns)
		return ui.Dim(left + caption + ui.Text(strings.Repeat("─", max(columns-caption.Width(), 0))) + right)
	}
	lines := []ui.Text{edge("┌", ui.Count(count, "object"), "┐")}
	for _, row := range cells {
		for i := range row {
			if row[i] == "" {
				row[i] = " "
			}
		}
		lines = append(lines, ui.Dim("│")+ui.Join(row, "")+ui.Dim("│"))
	}
	caption := ui.Sprintf("→ x %s ── %s", span(m.centre.x-halfWidth, m.centre.x+halfWidth), vertical)
	return ui.Join(append(lines, edge("└", caption, "┘")), "\n")
}
