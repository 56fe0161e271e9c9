// Package chart has what the benchmarks' plots share.
package chart

import "math"

// The colours of p2pnet, of what it is compared with, and of the grid.
const (
	SubjectColour = "#c2410c"
	RivalColour   = "#475569"
	GridColour    = "#e2e8f0"
)

// Ticks returns round values from 0 to beyond highest.
func Ticks(highest float64) []float64 {
	step := math.Pow(10, math.Floor(math.Log10(max(highest, 1))-0.5))
	for _, factor := range []float64{2, 2.5, 2} {
		if highest/step > 6 {
			step *= factor
		}
	}
	values := []float64{0}
	for values[len(values)-1] < max(highest*1.05, 1) {
		values = append(values, float64(len(values))*step)
	}
	return values
}
