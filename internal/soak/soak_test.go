package soak

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
)

// usualSeeds are few, because the race detector makes a game ten times as slow.
var usualSeeds = []uint64{0, 4}

// TestSoak plays P2PSOAK_SEEDS games, from the seed P2PSOAK_SEED on. That variable alone plays one game.
func TestSoak(t *testing.T) {
	first, chosen := numberFromEnv(t, "P2PSOAK_SEED", 0)
	count, counted := numberFromEnv(t, "P2PSOAK_SEEDS", 1)
	seeds := usualSeeds
	if chosen || counted {
		seeds = nil
		for i := range count {
			seeds = append(seeds, first+i)
		}
	}
	var played atomic.Int64
	t.Cleanup(func() { t.Logf("%d games took %.2f simulated hours", len(seeds), time.Duration(played.Load()).Hours()) })
	for _, seed := range seeds {
		t.Run(fmt.Sprint("P2PSOAK_SEED=", seed), func(t *testing.T) {
			t.Parallel()
			sessiontest.Run(t, func(t *testing.T, rig *sessiontest.Rig) {
				g := newGame(t, rig, seed, len(seeds) == 1 && testing.Verbose())
				g.play()
				played.Add(int64(g.journal.now()))
			})
		})
	}
}

func numberFromEnv(t *testing.T, name string, otherwise uint64) (n uint64, set bool) {
	text := os.Getenv(name)
	if text == "" {
		return otherwise, false
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n, true
}
