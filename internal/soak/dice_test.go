package soak

import (
	"math/rand/v2"
	"time"
)

const ms = time.Millisecond

// dice is one seeded stream of choices.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Truncate(ms)
}

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }
