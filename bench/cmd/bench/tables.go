//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/bench/link"
)

// Columns that targets and the plot refer to.
const (
	colP50       = "p50"
	colP99       = "p99"
	colWire      = "wire B/msg"
	colLate      = "proxy late p99"
	colFloodRate = "k msg/s"
	colMillis    = "ms"
	colSeconds   = "s"
	colWireRatio = "wire/payload"
)

// A table is one workload on one link.
type table struct {
	key, letter, title, workload string
	n, parallel                  int
	link                         *link.Config // nil: direct loopback
	columns                      []string     // the first is also shown as a range
	values                       func(r sample) []float64
}

// A row holds one peer's runs, each with a value for every column.
type row struct {
	peer string
	runs []map[string]float64
}

func (r row) quantile(column string, q float64) float64 {
	values := make([]float64, len(r.runs))
	for i, run := range r.runs {
		values[i] = run[column]
	}
	return quantile(values, q)
}

// results holds the rows of each table by its key.
type results map[string][]row

// median is NaN for what was not measured.
func (all results) median(key, peer, column string) float64 {
	for _, r := range all[key] {
		if r.peer == peer {
			return r.quantile(column, .5)
		}
	}
	return math.NaN()
}

func gameKey(linkName string) string { return "A " + linkName }

func tables(o options) (all []table) {
	n := 60 * o.seconds
	for _, p := range link.Game {
		if !o.links.MatchString(p.Name) {
			continue
		}
		all = append(all, table{gameKey(p.Name), "A", "game on " + p.Name + " (ms)", "game", n, o.parallel, &p.Config,
			[]string{colP99, colP50, "p95", "max", colWire, "packets/msg", colLate},
			func(r sample) []float64 {
				ms := func(q float64) float64 { return quantile(r.out, q) / 1e3 }
				return []float64{ms(.99), ms(.5), ms(.95), ms(1), r.wire() / float64(n),
					(r.Up.Packets + r.Down.Packets) / float64(n), r.Late.P99 / 1e3}
			}})
	}
	return append(all,
		table{"B flood", "B", "flood, direct", "flood", 3, 1, nil, []string{colFloodRate, "k msg/CPU-s"},
			func(r sample) []float64 { return []float64{r.out[0] / r.out[1] / 1e3, r.out[0] / r.cpu / 1e3} }},
		table{"C bulk", "C", "16 MiB, direct", "bulk", 16 << 20, 1, nil, []string{colMillis, "CPU ms"},
			func(r sample) []float64 { return []float64{r.out[1] * 1e3, r.cpu * 1e3} }},
		table{"C counted", "C", "16 MiB, counted by an unimpaired proxy", "bulk", 16 << 20, 1, &link.Config{}, []string{colWireRatio},
			func(r sample) []float64 { return []float64{r.wire() / (16 << 20)} }},
		table{"N narrow link", "N", "2 MiB, 10 Mbit/s, 25 ms, 1% loss", "bulk", 2 << 20, 3, &link.Narrow,
			[]string{colSeconds, "wire kB", colWireRatio},
			func(r sample) []float64 { return []float64{r.out[1], r.wire() / 1e3, r.wire() / (2 << 20)} }},
		table{"D ping-pong", "D", "ping-pong, direct (µs)", "ping", 10_000, 1, nil, []string{colP50, colP99},
			func(r sample) []float64 { return []float64{quantile(r.out, .5), quantile(r.out, .99)} }})
}

func (t table) print(w io.Writer, rows []row, runs int) {
	first := t.columns[0]
	fmt.Fprintf(w, "\n### %s: %s\n\n| peer | %s | range of %s | runs |\n|%s\n", t.letter, t.title,
		strings.Join(t.columns, " | "), first, strings.Repeat("---|", len(t.columns)+3))
	for _, r := range rows {
		fmt.Fprint(w, "| ", r.peer)
		for _, column := range t.columns {
			fmt.Fprint(w, " | ", format(r.quantile(column, .5)))
		}
		fmt.Fprintf(w, " | %s-%s | %d/%d |\n", format(r.quantile(first, 0)), format(r.quantile(first, 1)), len(r.runs), runs)
	}
}

// quantile uses the nearest-rank method.
func quantile(v []float64, q float64) float64 {
	if len(v) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(v))[max(0, int(math.Ceil(q*float64(len(v))))-1)]
}

func format(v float64) string {
	switch {
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}
