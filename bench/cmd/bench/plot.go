//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/bench/chart"
	"github.com/p2pnet/p2pnet/bench/link"
)

// The plot has a panel for each link, two abreast. Sizes are in pixels.
const (
	panelWidth, panelHeight = 440, 280
	marginLeft, marginRight = 58, 16
	marginTop, marginBottom = 34, 46
	headingHeight           = 34
	letterWidth, lineHeight = 6.8, 13
)

type point struct {
	peer       string
	bytes, p99 float64
}

func writePlot(path string, all results) error {
	var panels strings.Builder
	count := 0
	for _, l := range link.Game {
		var points []point
		for _, r := range all[gameKey(l.Name)] {
			if len(r.runs) > 0 {
				points = append(points, point{r.peer, r.quantile(colWire, .5), r.quantile(colP99, .5)})
			}
		}
		if len(points) > 0 {
			fmt.Fprintf(&panels, "<g transform=\"translate(%d %d)\">\n", count%2*panelWidth, headingHeight+count/2*panelHeight)
			drawPanel(&panels, describeLink(l), points)
			panels.WriteString("</g>\n")
			count++
		}
	}
	if count == 0 {
		return errors.New("-plot needs results of workload A")
	}
	width, height := 2*panelWidth, headingHeight+(count+1)/2*panelHeight
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="%s">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="24" font-size="15" font-weight="bold">Reliable 64-byte echoes, 60 a second: lower and further left is better</text>
%s</svg>
`, width, height, chart.RivalColour, marginLeft, panels.String())
	return os.WriteFile(path, []byte(svg), 0o644)
}

func describeLink(l link.Profile) string {
	text := fmt.Sprintf("%s: %d", l.Name, l.Delay.Milliseconds())
	if l.Jitter > 0 {
		text += fmt.Sprintf(" ± %d", l.Jitter.Milliseconds())
	}
	text += fmt.Sprintf(" ms, %.0f%% loss", 100*l.Loss)
	switch {
	case l.Outage > 0:
		text += fmt.Sprintf(" in %d ms black-outs", l.Outage.Milliseconds())
	case l.Burst > 1:
		text += fmt.Sprintf(" in runs of %.0f", l.Burst)
	}
	return text
}

func drawPanel(w *strings.Builder, title string, points []point) {
	const left, right, top, bottom = marginLeft, panelWidth - marginRight, marginTop, panelHeight - marginBottom
	xs := chart.Ticks(slices.MaxFunc(points, func(a, b point) int { return cmp.Compare(a.bytes, b.bytes) }).bytes)
	ys := chart.Ticks(slices.MaxFunc(points, func(a, b point) int { return cmp.Compare(a.p99, b.p99) }).p99)
	x := func(v float64) float64 { return left + v/slices.Max(xs)*(right-left) }
	y := func(v float64) float64 { return bottom - v/slices.Max(ys)*(bottom-top) }
	text := func(x, y float64, attributes, s string) {
		fmt.Fprintf(w, "<text x=\"%.0f\" y=\"%.0f\" %s>%s</text>\n", x, y, attributes, html.EscapeString(s))
	}

	text(left, top-10, `font-weight="bold"`, title)
	text((left+right)/2, bottom+33, `text-anchor="middle"`, "wire bytes per message")
	text(-(top+bottom)/2, 16, `text-anchor="middle" transform="rotate(-90)"`, "p99 round trip, ms")
	for _, v := range xs {
		fmt.Fprintf(w, "<path d=\"M%.0f %dV%d\" stroke=\"%s\"/>\n", x(v), top, bottom, chart.GridColour)
		text(x(v), bottom+16, `text-anchor="middle"`, fmt.Sprint(v))
	}
	for _, v := range ys {
		fmt.Fprintf(w, "<path d=\"M%d %.0fH%d\" stroke=\"%s\"/>\n", left, y(v), right, chart.GridColour)
		text(left-6, y(v)+4, `text-anchor="end"`, fmt.Sprint(v))
	}

	var dots string
	var taken []box
	for _, p := range points {
		taken = append(taken, box{x(p.bytes) - 4, y(p.p99) - 4, 8, 8})
	}
	for _, p := range points {
		style := fmt.Sprintf(`fill="%s"`, chart.RivalColour)
		if p.peer == subject {
			style = fmt.Sprintf(`fill="%s" font-weight="bold"`, chart.SubjectColour)
		}
		label := placeLabel(x(p.bytes), y(p.p99), letterWidth*float64(len(p.peer)+1), taken)
		taken = append(taken, label)
		dot := fmt.Sprintf("<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" %s/>\n", x(p.bytes), y(p.p99), style)
		dots = dot + dots // the first peer is drawn last, on top
		text(label.x+label.width/2, label.y+lineHeight-3, `text-anchor="middle" `+style, p.peer)
	}
	fmt.Fprint(w, dots)
}

type box struct{ x, y, width, height float64 }

func (a box) overlaps(b box) bool {
	return a.x < b.x+b.width && b.x < a.x+a.width && a.y < b.y+b.height && b.y < a.y+a.height
}

// placeLabel returns a free place near a point and within the axes, or failing
// that the place to its right.
func placeLabel(x, y, width float64, taken []box) box {
	const gap = 5
	beside, above, below := y-lineHeight/2, y-gap-lineHeight, y+gap
	places := []box{
		{x: x + gap, y: beside}, {x: x - gap - width, y: beside},
		{x: x - width/2, y: above}, {x: x - width/2, y: below},
		{x: x, y: above}, {x: x - width, y: above}, {x: x, y: below}, {x: x - width, y: below},
		{x: x - width/2, y: above - lineHeight}, {x: x - width/2, y: below + lineHeight},
	}
	for i := range places {
		b := &places[i]
		b.width, b.height = width, lineHeight
		inside := b.x >= marginLeft && b.x+width <= panelWidth && b.y+lineHeight <= panelHeight-marginBottom
		if inside && !slices.ContainsFunc(taken, b.overlaps) {
			return *b
		}
	}
	return places[0]
}
