// Package threshold has the limits past which ping and bots fail, and the percentile that they measure.
package threshold

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// Limits are --max-loss and --max-p99. Nil is no limit.
type Limits struct {
	Loss *float64 // in percent
	P99  *time.Duration
}

// ParseLoss reads a percentage, with or without its sign.
func ParseLoss(text string) (*float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), "%")), 64)
	if err != nil || !(n >= 0 && n <= 100) {
		return nil, errors.New("expected a percentage from 0 to 100, such as 2 or 0.5%")
	}
	return &n, nil
}

// ParseP99 reads a round trip.
func ParseP99(text string) (*time.Duration, error) {
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d <= 0 {
		return nil, errors.New("expected a time above 0 with its unit, such as 150ms")
	}
	return &d, nil
}

// Check names each limit that the figures of a summary are past.
func (l Limits) Check(lossPercent, p99Millis float64) error {
	var past []string
	if l.Loss != nil && lossPercent > *l.Loss {
		past = append(past, fmt.Sprintf("the loss of %v%% is over --max-loss %v%%", lossPercent, *l.Loss))
	}
	if l.P99 != nil && p99Millis > events.Millis(*l.P99) {
		past = append(past, fmt.Sprintf("the p99 round trip of %v ms is over --max-p99 %v", p99Millis, *l.P99))
	}
	if past == nil {
		return nil
	}
	return errors.New(strings.Join(past, ", and "))
}

// Percentile returns the smallest of sorted, which must not be empty, that p percent of it do not exceed.
func Percentile(sorted []time.Duration, p int) time.Duration {
	return sorted[(len(sorted)*p+99)/100-1]
}

// maxSamples bounds the memory of a command that runs until it is stopped.
const maxSamples = 1_000_000

// Recent keeps the latest million samples. The zero value is empty.
type Recent[T any] struct {
	samples []T
	total   int
}

// Add replaces the oldest sample once there is no room.
func (r *Recent[T]) Add(sample T) {
	if len(r.samples) < maxSamples {
		r.samples = append(r.samples, sample)
	} else {
		r.samples[r.total%maxSamples] = sample
	}
	r.total++
}

// Total counts the samples ever added.
func (r *Recent[T]) Total() int { return r.total }

// Sorted returns a copy of those that are kept.
func (r *Recent[T]) Sorted(compare func(a, b T) int) []T {
	return slices.SortedFunc(slices.Values(r.samples), compare)
}
