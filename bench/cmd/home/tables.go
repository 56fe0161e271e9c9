//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/bench/figure"
)

type comparison struct{ released, current figures }

type figures []figure.Figure

// value returns NaN for a figure that is missing, as it is when its game has failed.
func (all figures) value(work, name string) float64 {
	if i := slices.IndexFunc(all, func(f figure.Figure) bool { return f.Work == work && f.Name == name }); i >= 0 {
		return all[i].Value
	}
	return math.NaN()
}

// works lists the games whose names have that prefix, in the order in which they were played.
func (all figures) works(prefix string) (names []string) {
	for _, f := range all {
		if strings.HasPrefix(f.Work, prefix) {
			names = append(names, f.Work)
		}
	}
	return slices.Compact(names)
}

// rounded gives a value three digits, or all of those before its point.
func rounded(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

func verdict(missed bool) string {
	if missed {
		return "MISSED"
	}
	return "met"
}

func printTable(w io.Writer, heading string, rows []string) {
	if len(rows) > 0 {
		_, _ = fmt.Fprintf(w, "| %s |\n%s|\n| %s |\n\n", heading, strings.Repeat("|---", strings.Count(heading, "|")+1), strings.Join(rows, " |\n| "))
	}
}

func (c comparison) printTargets(w io.Writer) {
	var rows []string
	for _, f := range c.current {
		if f.Target != 0 {
			rows = append(rows, fmt.Sprintf("%s | %s | %s | %s | %v | %s",
				f.Work, f.Name, rounded(c.released.value(f.Work, f.Name)), rounded(f.Value), f.Target, verdict(f.Missed())))
		}
	}
	printTable(w, "Game | Figure | Release | Now | Target | Verdict", rows)
}

// printDrawings prints the games that have no targets.
func (c comparison) printDrawings(w io.Writer) {
	names := []string{"bytes", "error, mm", "error, degrees", "age, ms"}
	for _, prefix := range []string{"Paths/", "Capacity/"} {
		var rows []string
		for _, work := range c.current.works(prefix) {
			row := work
			for _, name := range names {
				row += " | " + rounded(c.released.value(work, name)) + " → " + rounded(c.current.value(work, name))
			}
			rows = append(rows, row)
		}
		printTable(w, "Release → now | "+strings.Join(names, " | "), rows)
	}
}
