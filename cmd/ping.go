package cmd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	probeLostAfter = 2 * time.Second
	mostProbesOut  = 1024
)

type pingOptions struct {
	count    int
	interval time.Duration
	size     int
	channel  string
}

func newPingCmd(a *app) *cobra.Command {
	o := pingOptions{channel: "unreliable"}
	cmd := &cobra.Command{
		Use:   "ping TARGET",
		Short: "Measure the round trip to a host",
		Long: `Send probes to a host and show each round trip, then a summary and a plot.

An unreliable or sequenced probe is lost after 2 s. A reliable one is sent until
it arrives or nothing has got through for --timeout, and its round trip runs
from the first transmission. Resends follow a loss, repeats are sent just in
case, and both count both directions. It exits 1 if nothing came back.`,
		Example: `  p2pnet ping 60N00GM7K1
  p2pnet ping 60N00GM7K1 -c 100 -i 20ms --sim wifi
  p2pnet ping 60N00GM7K1 --channel reliable --sim bad --redundancy off`,
		Args: namedArgs,
	}
	flags := cmd.Flags()
	flags.IntVarP(&o.count, "count", "c", 10, "send `COUNT` probes")
	flags.DurationVarP(&o.interval, "interval", "i", 200*time.Millisecond, "wait `INTERVAL` between probes")
	flags.IntVar(&o.size, "size", 32, "put `BYTES` in each probe")
	choiceVar(cmd, &o.channel, "channel", "the `CHANNEL`: unreliable, sequenced or reliable", channelNames...)
	network := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		channel, err := channelNamed(o.channel)
		switch {
		case err != nil:
			return usageError(err)
		case o.count < 1:
			return usageErrorf("--count must be at least 1")
		case o.size < 0:
			return usageErrorf("--size must not be negative")
		}
		s, err := network.joinAsTool(cmd.Context(), args[0])
		if err != nil {
			return unfinished(cmd.Context(), err, "the host had answered")
		}
		defer s.leave()
		defer keepUpdating(s.Session)()
		return (&pinger{pingOptions: o, out: a.out, session: s, on: channel}).run(cmd.Context(), args[0])
	}
	return cmd
}

type pinger struct {
	pingOptions
	out     *ui.Output
	session *visit
	on      p2pnet.Channel

	waiting map[int]time.Time // when each probe that is under way was sent
	lost    int
	replies []probeOutcome
}

type probeOutcome struct {
	seq int
	p2pnet.ProbeResult
	err error
}

type replyEvent struct {
	Seq     int     `json:"seq"`
	RTT     float64 `json:"rtt_ms"`
	Resends int     `json:"resends"`
}

type lostEvent struct {
	Seq int `json:"seq"`
}

func (p *pinger) run(ctx context.Context, target string) error {
	if err := checkSize(p.session.Session, p.on, p.size); err != nil {
		return err
	}
	p.out.Print(ui.Sprintf("Pinging %s with %s of %s", target, ui.Count(p.count, p.channel+" probe"), ui.Count(p.size, "byte")))
	err := p.probeAll(ctx)
	p.giveUp()
	p.summarize()
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil && len(p.replies) == 0:
		return unfinished(ctx, ctx.Err(), "any probe had come back")
	case ctx.Err() != nil:
		return nil
	case p.session.Err() != nil && sessionEnd(p.session.Session) != nil:
		return sessionEnd(p.session.Session)
	case len(p.replies) == 0:
		return withHint(errors.New("no probe came back"), "try --channel reliable, or a smaller --size")
	case p.session.Err() != nil:
		return toolEnd(p.out, p.session.Session)
	}
	return nil
}

// giveUp counts the probes that are still under way as lost, except those that a working link may yet return.
func (p *pinger) giveUp() {
	for _, seq := range slices.Sorted(maps.Keys(p.waiting)) {
		if len(p.replies) == 0 || time.Since(p.waiting[seq]) >= probeLostAfter {
			p.lose(seq)
		}
	}
}

func (p *pinger) lose(seq int) {
	p.lost++
	p.out.Event("lost", lostEvent{seq}, ui.Sprintf("probe %-3d %s", seq, ui.Bad("lost")))
}

// probeAll sends on schedule, without waiting for earlier probes.
func (p *pinger) probeAll(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan probeOutcome, mostProbesOut)
	var last chan struct{}
	next := time.NewTimer(0)
	defer next.Stop()
	p.waiting = map[int]time.Time{}
	for sent, start := 0, time.Now(); sent < p.count || len(p.waiting) > 0; {
		due := next.C
		if sent == p.count || len(p.waiting) == mostProbesOut {
			due = nil
		}
		select {
		case <-due:
			sent++
			p.waiting[sent] = time.Now()
			this := make(chan struct{})
			go func(seq int, earlier <-chan struct{}, reported chan<- struct{}) {
				defer close(reported)
				outcomes <- p.probe(ctx, seq, earlier)
			}(sent, last, this)
			last = this
			// A stall must not be made up for with a burst.
			start = start.Add(p.interval)
			if time.Since(start) > 0 {
				start = time.Now()
			}
			next.Reset(time.Until(start))
		case outcome := <-outcomes:
			if err := p.record(outcome); ctx.Err() != nil || errors.Is(err, p2pnet.ErrClosed) {
				return nil
			} else if err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// probe sends one probe. Reliable ones come back in order, so the time-out of each starts once the earlier is done.
func (p *pinger) probe(ctx context.Context, seq int, earlier <-chan struct{}) probeOutcome {
	if p.on != p2pnet.ReliableOrdered {
		ctx, cancel := context.WithTimeout(ctx, probeLostAfter)
		defer cancel()
		return p.send(ctx, seq)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sent := make(chan probeOutcome, 1)
	go func() { sent <- p.send(ctx, seq) }()
	if earlier != nil {
		<-earlier
	}
	outcome := probeOutcome{seq: seq}
	outcome.err = p.session.work(ctx, func(ctx context.Context, _ func()) error {
		select {
		case outcome = <-sent:
			return outcome.err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return outcome
}

func (p *pinger) send(ctx context.Context, seq int) probeOutcome {
	for {
		result, err := p.session.Probe(ctx, p.on, p.size)
		if errors.Is(err, p2pnet.ErrQueueFull) {
			if err = p.session.WaitRoom(ctx, p2pnet.ToHost, p.size); err == nil {
				continue
			}
		}
		return probeOutcome{seq, result, err}
	}
}

func (p *pinger) record(o probeOutcome) error {
	if o.err != nil && !errors.Is(o.err, context.DeadlineExceeded) {
		return o.err
	}
	delete(p.waiting, o.seq)
	if o.err != nil {
		p.lose(o.seq)
		return nil
	}
	p.replies = append(p.replies, o)
	text := ui.Sprintf("probe %-3d %8s", o.seq, ui.Latency(o.RTT))
	if o.Resends > 0 {
		text += "  " + ui.Warn(ui.Count(o.Resends, "resend"))
	}
	p.out.Event("reply", replyEvent{o.seq, ui.Millis(o.RTT), o.Resends}, text)
	return nil
}
