//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/p2pnet/p2pnet/bench/chart"
)

// The plot has two panels side by side. Sizes are in pixels.
const (
	panelWidth, height = 440, 360
	left, right        = 70, panelWidth - 24
	top, bottom        = 64, height - 46
	barHeight          = 12

	publishedColour = "#a8b3c2"
	capacityPrefix  = "Capacity/2mbit/7/"
)

// published is the server's bytes for one object, tick and connection in docs/latest.json of
// https://github.com/PurrNet/unity-netcode-benchmark at commit 0a9bf81.
var published = []struct {
	game             string
	purrNet, fishNet float64
}{{"Bob", 1.9, 6.1}, {"Wander", 10.2, 14.3}, {"Variable", 11.2, 7.8}, {"Event", 14.8, 7.0}}

type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, attributes, s string) {
	fmt.Fprintf(c, "<text x=\"%.0f\" y=\"%.0f\" %s>%s</text>\n", x, y, attributes, s)
}

func (c *canvas) heading(title, subtitle string) {
	c.text(16, 24, `font-size="15" font-weight="bold"`, title)
	c.text(16, 42, "", subtitle)
}

// xAxis draws a grid from 0 to beyond highest, and returns where a value lies on it.
func (c *canvas) xAxis(label string, highest float64) (x func(float64) float64) {
	ticks := chart.Ticks(highest)
	x = func(v float64) float64 { return left + v/slices.Max(ticks)*(right-left) }
	for _, v := range ticks {
		fmt.Fprintf(c, "<path d=\"M%.0f %dV%d\" stroke=\"%s\"/>\n", x(v), top, bottom, chart.GridColour)
		c.text(x(v), bottom+16, `text-anchor="middle"`, fmt.Sprint(v))
	}
	c.text((left+right)/2, bottom+34, `text-anchor="middle"`, label)
	return x
}

func (c comparison) writePlot(path string) error {
	for _, prefix := range []string{"Cost", capacityPrefix} {
		if works := c.current.works(prefix); len(works) < len(published) || !slices.Equal(works, c.released.works(prefix)) {
			return errors.New("-plot needs the figures of the games Cost and Capacity, from both builds")
		}
	}
	var costs, ages canvas
	c.drawCosts(&costs)
	c.drawAges(&ages)
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="%s">
<rect width="100%%" height="100%%" fill="white"/>
%s<g transform="translate(%d 0)">
%s</g>
</svg>
`, 2*panelWidth, height, chart.RivalColour, costs.String(), panelWidth, ages.String())
	return os.WriteFile(path, []byte(svg), 0o644)
}

func (c comparison) drawCosts(w *canvas) {
	w.heading("What one object costs in a tick", "* as published by PurrNet's benchmark, and not run here")
	highest := 0.0
	for _, p := range published {
		highest = max(highest, c.released.value("Cost"+p.game, "bytes"), p.purrNet, p.fishNet)
	}
	x := w.xAxis("wire bytes", highest*1.3) // with room for the labels
	for i, p := range published {
		y := top + 6 + float64(i*(bottom-top)/len(published))
		w.text(left-8, y+2*barHeight+4, `text-anchor="end"`, p.game)
		for _, bar := range []struct {
			name, colour, ink string
			bytes             float64
		}{
			{"p2pnet", chart.SubjectColour, chart.SubjectColour, c.current.value("Cost"+p.game, "bytes")},
			{"PurrNet*", publishedColour, chart.RivalColour, p.purrNet},
			{"FishNet*", publishedColour, chart.RivalColour, p.fishNet},
			{"first release", chart.RivalColour, chart.RivalColour, c.released.value("Cost"+p.game, "bytes")},
		} {
			fmt.Fprintf(w, "<path d=\"M%d %.0fH%.1f\" stroke=\"%s\" stroke-width=\"%d\"/>\n", left, y+barHeight/2, x(bar.bytes), bar.colour, barHeight-2)
			w.text(x(bar.bytes)+4, y+barHeight-2, `font-size="11" fill="`+bar.ink+`"`, fmt.Sprintf("%.1f %s", bar.bytes, bar.name))
			y += barHeight
		}
	}
}

func (c comparison) drawAges(w *canvas) {
	w.heading("Seven players on a host's 2 Mbit/s", "How old the copies are that they draw, at p99")
	works := c.current.works(capacityPrefix)
	var objects []float64
	highest := 0.0
	for _, work := range works {
		count, _ := strconv.ParseFloat(strings.TrimPrefix(work, capacityPrefix), 64)
		objects, highest = append(objects, count), max(highest, c.released.value(work, "age, ms"), c.current.value(work, "age, ms"))
	}
	x, ticks := w.xAxis("wandering objects in everyone's view", slices.Max(objects)), chart.Ticks(highest)
	y := func(v float64) float64 { return bottom - v/slices.Max(ticks)*(bottom-top) }
	for _, v := range ticks {
		fmt.Fprintf(w, "<path d=\"M%d %.0fH%d\" stroke=\"%s\"/>\n", left, y(v), right, chart.GridColour)
		w.text(left-6, y(v)+4, `text-anchor="end"`, fmt.Sprint(v))
	}
	w.text(-(top+bottom)/2, 26, `text-anchor="middle" transform="rotate(-90)"`, "age, ms")
	for _, line := range []struct {
		name, colour string
		figures      figures
	}{{"first release", chart.RivalColour, c.released}, {"p2pnet", chart.SubjectColour, c.current}} {
		var points []string
		var lastX, lastY float64
		for i, work := range works {
			lastX, lastY = x(objects[i]), y(line.figures.value(work, "age, ms"))
			points = append(points, fmt.Sprintf("%.1f,%.1f", lastX, lastY))
			fmt.Fprintf(w, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\"/>\n", lastX, lastY, line.colour)
		}
		fmt.Fprintf(w, "<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>\n", strings.Join(points, " "), line.colour)
		w.text(lastX+8, lastY+4, `font-weight="bold" fill="`+line.colour+`"`, line.name)
	}
}
