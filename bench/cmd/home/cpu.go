//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// leastArrived is the share of the work that must reach the players for a time to count. Less arrives on a busy machine.
const leastArrived = 0.97

var cpuCases = []struct {
	name   string
	flags  []string
	target float64
}{
	{"500 objects wander", nil, 0.7},
	{"The same, with round trips from 10 to 206 ms", []string{"-spread"}, 0.7},
	{"500 variables are written", []string{"-writes"}, 0.4},
}

// crowdRuns is what cmd/crowd printed in several runs.
type crowdRuns struct{ millis, allocs, arrived []float64 }

func (r *crowdRuns) add(ctx context.Context, program string, flags []string) error {
	cmd := exec.CommandContext(ctx, program, flags...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	var millis, allocs, arrived float64
	if err == nil {
		_, err = fmt.Sscan(string(output), &millis, &allocs, &arrived)
	}
	if err != nil {
		return fmt.Errorf("%v: %w", cmd, err)
	}
	r.millis, r.allocs, r.arrived = append(r.millis, millis), append(r.allocs, allocs), append(r.arrived, arrived)
	return nil
}

func (r *crowdRuns) String() string {
	return fmt.Sprintf("%.2f / %.0f / %.1f%%", median(r.millis), median(r.allocs), 100*median(r.arrived))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func compareCPU(ctx context.Context) error {
	fmt.Print("A host of 50 players, in CPU ms a tick / allocations a tick / how much arrived:\n\n")
	fmt.Println("| Work | Release | Now | Ratio | Target | Verdict |\n|---|---|---|---|---|---|")
	for _, c := range cpuCases {
		var released, current crowdRuns
		for range *runs {
			if err := released.add(ctx, "crowd-released", c.flags); err != nil {
				return err
			}
			if err := current.add(ctx, "crowd-current", c.flags); err != nil {
				return err
			}
		}
		ratio := median(current.millis) / median(released.millis)
		result := verdict(ratio > c.target)
		if min(median(current.arrived), median(released.arrived)) < leastArrived {
			result = "VOID: too little arrived"
		}
		fmt.Printf("| %s | %v | %v | %.2f | %v | %s |\n", c.name, &released, &current, ratio, c.target, result)
	}
	return nil
}
