package bots

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/threshold"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	probeEvery = 100 * time.Millisecond
	// probeLostAfter is long, because a probe that is given up on leaves the percentile.
	probeLostAfter = 10 * time.Second
)

// probes times single round trips, since a link's own figure is an average that hides the slow ones.
type probes struct {
	mu   sync.Mutex
	rtts threshold.Recent[time.Duration]
}

// send probes from one bot, from when measuring is closed until ctx or the session ends.
func (p *probes) send(ctx context.Context, s *p2pnet.Session, measuring <-chan struct{}) {
	<-measuring
	var flying sync.WaitGroup
	defer flying.Wait()
	for ticks := time.Tick(probeEvery); ; {
		flying.Go(func() { p.one(ctx, s) })
		select {
		case <-ticks:
		case <-s.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (p *probes) one(ctx context.Context, s *p2pnet.Session) {
	ctx, cancel := context.WithTimeout(ctx, probeLostAfter)
	defer cancel()
	if result, err := s.Probe(ctx, p2pnet.Unreliable, 0); err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rtts.Add(result.RTT)
	}
}

// p99 is in milliseconds, and nil if no probe has come back.
func (p *probes) p99() *float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rtts.Total() == 0 {
		return nil
	}
	return new(events.Millis(threshold.Percentile(p.rtts.Sorted(cmp.Compare), 99)))
}
