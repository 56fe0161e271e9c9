// Package ping measures the round trip to a host.
package ping

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/threshold"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	probeLostAfter = 2 * time.Second
	mostProbesOut  = 1024
)

// Options are the flags of ping.
type Options struct {
	Count    int // 0 for no end
	Interval time.Duration
	Size     int
	Channel  p2pnet.Channel
	Limits   threshold.Limits
}

type pinger struct {
	Options
	out     *ui.Output
	session *network.Visit

	waiting map[int]time.Time // when each probe that is under way was sent
	lost    int
	replies threshold.Recent[reply]
	host    p2pnet.Stats // the latest that a reply has carried
}

type reply struct {
	seq int
	rtt time.Duration
}

// Run shows each round trip, and then the summary.
func Run(ctx context.Context, via *network.Options, target string, o Options) error {
	s, err := via.JoinAsTool(ctx, target)
	if err != nil {
		return problem.Unfinished(ctx, err, "the host had answered")
	}
	defer s.Leave()
	defer s.KeepUpdating()()
	return (&pinger{Options: o, out: via.Out, session: s}).run(ctx, target)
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
	if err := p.session.CheckSize(p.Channel, p.Size); err != nil {
		return err
	}
	probes := ui.Sprintf("%v probes", p.Channel)
	if p.Count > 0 {
		probes = ui.Count(p.Count, p.Channel.String()+" probe")
	}
	p.out.Print(ui.Sprintf("Pinging %s with %s of %s", target, probes, ui.Count(p.Size, "byte")))
	err := p.probeAll(ctx)
	p.giveUp()
	summary := p.summarize()
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil && p.replies.Total() == 0:
		return problem.Unfinished(ctx, ctx.Err(), "any probe had come back")
	case ctx.Err() != nil:
	case p.session.Err() != nil && network.Outcome(p.session.Session) != nil:
		return network.Outcome(p.session.Session)
	case p.replies.Total() == 0:
		return problem.Hint(errors.New("no probe came back"), "try --channel reliable, or a smaller --size")
	case p.session.Err() != nil:
		err = p.session.Ended()
	}
	return cmp.Or(err, p.Limits.Check(summary.Loss, summary.P99))
}

// giveUp counts the probes that are still under way as lost, except those that a working link may yet return.
func (p *pinger) giveUp() {
	for _, seq := range slices.Sorted(maps.Keys(p.waiting)) {
		if p.replies.Total() == 0 || time.Since(p.waiting[seq]) >= probeLostAfter {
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
	count := cmp.Or(p.Count, math.MaxInt)
	for sent, start := 0, time.Now(); sent < count || len(p.waiting) > 0; {
		due := next.C
		if sent == count || len(p.waiting) == mostProbesOut {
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
			// After a delay the schedule restarts from now, so that the missed probes do not leave in a burst.
			start = start.Add(p.Interval)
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
	if p.Channel != p2pnet.ReliableOrdered {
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
	outcome.err = p.session.Work(ctx, func(ctx context.Context, _ func()) error {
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
		result, err := p.session.Probe(ctx, p.Channel, p.Size)
		if errors.Is(err, p2pnet.ErrQueueFull) {
			if err = p.session.WaitRoom(ctx, p2pnet.ToHost, p.Size); err == nil {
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
	p.replies.Add(reply{o.seq, o.RTT})
	if o.Host.PacketsOut > p.host.PacketsOut {
		p.host = o.Host
	}
	text := ui.Sprintf("probe %-3d %8s", o.seq, ui.Latency(o.RTT))
	if o.Resends > 0 {
		text += "  " + ui.Warn(ui.Count(o.Resends, "resend"))
	}
	p.out.Event("reply", replyEvent{o.seq, events.Millis(o.RTT), o.Resends}, text)
	return nil
}
