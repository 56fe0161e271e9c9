//go:build linux

// Home compares this checkout's world with the first release's, and prints tables. The script run-home builds what it runs.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"

	"github.com/p2pnet/p2pnet/bench/figure"
)

var (
	games = flag.String("games", ".", "play the games that match this `pattern`: Cost, Home, Paths or Capacity; or none")
	runs  = flag.Int("cpu", 5, "how many `runs` to take the median CPU time of; 0 for none")
	plot  = flag.String("plot", "", "draw the games Cost and Capacity into this SVG `file`")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("home: ")
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	released, _, err := play(ctx, "games-released") // it misses the targets
	if err != nil {
		return err
	}
	current, failures, err := play(ctx, "games-current")
	if err != nil {
		return err
	}
	c := comparison{released, current}
	c.printTargets(os.Stdout)
	c.printDrawings(os.Stdout)
	if *runs > 0 {
		if err := compareCPU(ctx); err != nil {
			return err
		}
	}
	if *plot != "" {
		if err := c.writePlot(*plot); err != nil {
			return err
		}
	}
	if failures != nil {
		return fmt.Errorf("some games failed:\n%s", failures)
	}
	return nil
}

// play returns the games' figures and, if any game failed, the rest of their output.
func play(ctx context.Context, program string) (figures []figure.Figure, failures []byte, err error) {
	output, err := exec.CommandContext(ctx, program, "-test.run", *games).CombinedOutput()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		failures = bytes.Join(slices.DeleteFunc(slices.Collect(bytes.Lines(output)), func(line []byte) bool { return line[0] == '{' }), nil)
	} else if err != nil {
		return nil, nil, err
	}
	figures, err = figure.Parse(output)
	return figures, failures, err
}
