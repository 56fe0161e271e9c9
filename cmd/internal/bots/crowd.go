// Package bots fills a session with players that walk about, and measures what they receive.
package bots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/threshold"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	joinsAtOnce    = 8
	botSpacing     = 10 // metres between bots, on average, without --area
	tallyEvery     = time.Second
	leastRateShare = 0.9 // the share of --rate below which the bots warn that they are too slow
)

// Options are the flags of bots.
type Options struct {
	Network           *network.Options
	Target            string
	Session           p2pnet.Config
	Count             int
	Rate, Speed, Area float64
	Duration          time.Duration
	Limits            threshold.Limits
}

// A crowd is the bots of one command. Each bot has its own socket, session and goroutine.
type crowd struct {
	Options
	measuring chan struct{} // closed once every bot has joined or failed to
	probes    probes

	mu       sync.Mutex
	tallies  map[p2pnet.PeerID]botTally // of every bot that joined
	playing  int
	dropped  int
	firstErr error
}

// Run plays until ctx or the duration ends, and then sums up.
func Run(ctx context.Context, o Options) error {
	if err := o.Network.Configure(&o.Session); err != nil {
		return err
	}
	o.Area = cmp.Or(o.Area, botSpacing*math.Sqrt(float64(o.Count)))
	c := &crowd{Options: o, tallies: map[p2pnet.PeerID]botTally{}, measuring: make(chan struct{})}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	var bots sync.WaitGroup
	c.gather(ctx, &bots)
	close(c.measuring)
	joined := c.summary().Joined
	if joined == 0 {
		bots.Wait()
		return problem.Unfinished(ctx, cmp.Or(c.firstErr, ctx.Err()), "any bot had joined")
	}
	c.Network.Out.Logf("%d of %s joined.", joined, ui.Count(c.Count, "bot"))
	c.watch(ctx)
	leave()
	bots.Wait()

	summary := c.summary()
	summary.P99 = c.probes.p99()
	c.Network.Out.Live("")
	c.Network.Out.Event("summary", summary, summary.table())
	if c.Speed > 0 && summary.Duration >= events.Millis(shortestSighting) && summary.Sent < leastRateShare*c.Rate {
		c.Network.Out.Warnf("the bots sent only %.1f of %v samples a second, so this machine or its uplink limits these figures", summary.Sent, c.Rate)
	}
	switch {
	case c.firstErr == nil:
		return summary.check(c.Limits)
	case joined < c.Count:
		return fmt.Errorf("only %d of %d bots joined: %w", joined, c.Count, c.firstErr)
	}
	return fmt.Errorf("%d of %d bots were dropped: %w", summary.Dropped, c.Count, c.firstErr)
}

var joinedLine = regexp.MustCompile(`^\d+ of \d+ bots? joined\.$`)

// SaysJoined reports whether a line of stderr is the one with which Run starts to measure.
func SaysJoined(line string) bool { return joinedLine.MatchString(line) }

// gather starts the bots, and returns when each plays or has failed. The first goes alone, so that a
// wrong target or password is tried only once.
func (c *crowd) gather(ctx context.Context, bots *sync.WaitGroup) {
	joining := make(chan struct{}, joinsAtOnce)
	var settled sync.WaitGroup
	for number := 1; number <= c.Count; number++ {
		joining <- struct{}{}
		if ctx.Err() != nil || number > 1 && c.moreWouldFail() {
			break
		}
		settled.Add(1)
		bots.Go(func() {
			b, err := c.join(ctx, number)
			c.joined(ctx, b, err)
			settled.Done()
			<-joining
			if err == nil && c.Limits.P99 != nil {
				bots.Go(func() { c.probes.send(ctx, b.session, c.measuring) })
			}
			if err == nil {
				c.left(b.play(ctx, c.measuring, c.isBot, c.publish))
			}
		})
		if number == 1 {
			settled.Wait()
		}
	}
	settled.Wait()
}

// moreWouldFail reports that trying more bots would only repeat a failure.
func (c *crowd) moreWouldFail() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, refused := errors.AsType[*p2pnet.RefusedError](c.firstErr)
	return refused || c.playing == 0
}

func (c *crowd) joined(ctx context.Context, b *bot, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.tallies[b.session.ID()] = botTally{}
		c.playing++
		c.Network.Out.Live(ui.Sprintf("Joining: %d of %d", len(c.tallies), c.Count))
	} else if ctx.Err() == nil {
		c.firstErr = cmp.Or(c.firstErr, err)
	}
}

func (c *crowd) left(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.playing--
	if err != nil {
		c.dropped++
		c.firstErr = cmp.Or(c.firstErr, err)
	}
}

// watch shows the figures so far, until it is time to leave or no bot is left.
func (c *crowd) watch(ctx context.Context) {
	ctx, cancel := network.Lasting(ctx, c.Duration)
	defer cancel()
	ticker := time.NewTicker(tallyEvery / 4)
	defer ticker.Stop()
	for ctx.Err() == nil && c.anyPlaying() {
		if c.Network.Out.Interactive() {
			c.Network.Out.Live(c.summary().table())
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (c *crowd) anyPlaying() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.playing > 0
}

func (c *crowd) isBot(peer p2pnet.PeerID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.tallies[peer]
	return ok
}

func (c *crowd) publish(peer p2pnet.PeerID, tally botTally) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tallies[peer] = tally
}
