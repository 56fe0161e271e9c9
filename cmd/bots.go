package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	maxBots      = 256
	joinsAtOnce  = 8
	botSpacing   = 10 // metres between bots, on average, without --area
	tallyEvery   = time.Second
	botsFarthest = 1e6
	keepingUp    = 0.9 // of --rate
)

// A crowd is the bots of one command. Each bot has its own socket, session and goroutine.
type crowd struct {
	out     *ui.Output
	network *networkFlags
	target  string
	config  p2pnet.Config

	count       int
	rate        float64
	speed, area float64
	duration    time.Duration

	measuring chan struct{} // closed once every bot has joined or failed to

	mu       sync.Mutex
	tallies  map[p2pnet.PeerID]botTally // of every bot that joined
	playing  int
	dropped  int
	firstErr error
}

func newBotsCmd(a *app) *cobra.Command {
	c := &crowd{out: a.out}
	cmd := &cobra.Command{
		Use:   "bots TARGET",
		Short: "Fill a session with players that walk about",
		Long: `Join N players that each spawn an avatar and walk about, until Ctrl-C or --for,
and then sum up what they received. Measuring starts once all have joined. If a
bot is refused or dropped, the rest go on and the exit status says so.`,
		Example: `  p2pnet bots 60N00GM7K1 -n 8
  p2pnet host --max-players 101 --radius 50
  p2pnet bots 60N00GM7K1 -n 100 --sim wifi --for 30s --json`,
		Args: namedArgs,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVarP(&c.count, "bots", "n", 4, "join `N` players, up to 256")
	flags.StringVar(&c.config.Game, "game", "", "the game's `ID`")
	flags.Float64Var(&c.rate, "rate", defaultSampleRate, "send `HZ` samples a second of each avatar")
	flags.Float64Var(&c.speed, "speed", 5, "walk `M` metres a second")
	flags.Float64Var(&c.area, "area", 0, "keep to a square `M` metres wide around the origin (default: 100 square metres a bot)")
	flags.DurationVar(&c.duration, "for", 0, "leave `D` after all have joined")
	c.network = addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.target = args[0]
		if err := c.configure(); err != nil {
			return err
		}
		return c.run(cmd.Context())
	}
	return cmd
}

func (c *crowd) configure() error {
	err := cmp.Or(checkRange("bots", float64(c.count), 1, maxBots), checkRange("rate", c.rate, 1, maxSampleRate),
		checkRange("speed", c.speed, 0, botsFarthest), checkRange("area", c.area, 0, botsFarthest))
	if err != nil {
		return err
	}
	if c.network.port != 0 && c.count > 1 {
		return usageErrorf("each bot needs a port of its own, so --port must be 0")
	}
	c.area = cmp.Or(c.area, botSpacing*math.Sqrt(float64(c.count)))
	c.tallies, c.measuring = map[p2pnet.PeerID]botTally{}, make(chan struct{})
	return c.network.configure(&c.config)
}

func (c *crowd) run(ctx context.Context) error {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	var bots sync.WaitGroup
	c.gather(ctx, &bots)
	close(c.measuring)
	joined := c.summary().Joined
	if joined == 0 {
		bots.Wait()
		return unfinished(ctx, cmp.Or(c.firstErr, ctx.Err()), "any bot had joined")
	}
	c.out.Logf("%d of %s joined.", joined, ui.Count(c.count, "bot"))
	c.watch(ctx)
	leave()
	bots.Wait()

	summary := c.summary()
	c.out.Live("")
	c.out.Event("summary", summary, summary.table())
	if c.speed > 0 && summary.Duration >= ui.Millis(shortestSighting) && summary.Sent < keepingUp*c.rate {
		c.out.Warnf("the bots sent only %.1f of %v samples a second, so this machine or its uplink limits these figures", summary.Sent, c.rate)
	}
	switch {
	case c.firstErr == nil:
		return nil
	case joined < c.count:
		return fmt.Errorf("only %d of %d bots joined: %w", joined, c.count, c.firstErr)
	}
	return fmt.Errorf("%d of %d bots were dropped: %w", summary.Dropped, c.count, c.firstErr)
}

// gather starts the bots, and returns when each plays or has failed. The first goes alone, so that a
// wrong target or password is tried only once.
func (c *crowd) gather(ctx context.Context, bots *sync.WaitGroup) {
	joining := make(chan struct{}, joinsAtOnce)
	var settled sync.WaitGroup
	for number := 1; number <= c.count; number++ {
		joining <- struct{}{}
		if ctx.Err() != nil || number > 1 && c.hopeless() {
			break
		}
		settled.Add(1)
		bots.Go(func() {
			b, err := c.join(ctx, number)
			c.joined(ctx, b, err)
			settled.Done()
			<-joining
			if err == nil {
				c.left(b.play(ctx))
			}
		})
		if number == 1 {
			settled.Wait()
		}
	}
	settled.Wait()
}

// hopeless reports that trying more bots would only repeat a failure.
func (c *crowd) hopeless() bool {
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
		c.out.Live(ui.Sprintf("Joining: %d of %d", len(c.tallies), c.count))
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
	ctx, cancel := lasting(ctx, c.duration)
	defer cancel()
	ticker := time.NewTicker(tallyEvery / 4)
	defer ticker.Stop()
	for ctx.Err() == nil && c.anyPlaying() {
		if c.out.Interactive() {
			c.out.Live(c.summary().table())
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
