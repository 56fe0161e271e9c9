// Package figure carries results from the games to the program that reports them.
package figure

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// Figure is one number that was measured.
type Figure struct {
	Work, Name   string
	Value        float64
	Target       float64 `json:",omitempty"` // 0 if there is none
	MoreIsBetter bool    `json:",omitempty"`
}

// Missed reports whether the figure has a target and does not meet it.
func (f Figure) Missed() bool {
	if f.MoreIsBetter {
		return f.Value < f.Target
	}
	return f.Target != 0 && f.Value > f.Target
}

// Write prints the figure as a line of JSON.
func (f Figure) Write(w io.Writer) error { return json.NewEncoder(w).Encode(f) }

// Parse finds the figures among a program's output.
func Parse(output []byte) (all []Figure, err error) {
	for line := range bytes.Lines(output) {
		if line[0] != '{' {
			continue
		}
		var f Figure
		if err := json.Unmarshal(line, &f); err != nil {
			return nil, fmt.Errorf("figure %q: %w", line, err)
		}
		all = append(all, f)
	}
	return all, nil
}
