// Package stats shows the host's view of every player's link, and names the causes of lag.
package stats

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
)

const (
	// sampleInterval is how often the host is asked at least, however seldom its answer is shown.
	sampleInterval = time.Second
	// A host removes a peer who asks more than 100 questions a second, and a report can take two.
	shortestInterval = 20 * time.Millisecond
)

// Options are the flags of stats.
type Options struct {
	Interval time.Duration
	Duration time.Duration // 0 for no limit
	Count    int           // likewise
	By       By            // empty for the links
}

type monitor struct {
	Options
	out   *ui.Output
	visit *network.Visit
	start time.Time

	detector lag.Detector
	links    render.Links
	summary  summary
	usage    *usage // nil without By
	shown    int
}

// Run reports at each interval until ctx, the duration, the count or the session ends, and then sums up.
func Run(ctx context.Context, via *network.Options, target string, o Options) error {
	v, err := via.JoinAsTool(ctx, target)
	if err != nil {
		return err
	}
	defer v.Leave()
	m := &monitor{Options: o, out: via.Out, visit: v}
	if o.By != "" {
		if m.usage, err = startUsage(ctx, m.out, v, o.By); err != nil {
			return err
		}
	}
	defer v.KeepUpdating()()
	m.start = time.Now()
	err = m.follow(ctx)
	m.out.EndLive()
	if m.usage != nil {
		m.usage.printTotal(m.summary.cell)
	}
	m.summary.print(m.out, m.start, m.detector.Incidents())
	if v.Err() != nil && ctx.Err() == nil {
		return v.Ended()
	}
	return err
}

func (m *monitor) follow(ctx context.Context) error {
	limited, cancel := network.Lasting(ctx, m.Duration)
	defer cancel()
	perReport := int((m.Interval-1)/sampleInterval) + 1
	ticker := time.NewTicker(max(m.Interval/time.Duration(perReport), shortestInterval))
	defer ticker.Stop()
	// One sample shows no freeze and no rate. That matters if few reports will follow it.
	untilReport := 0
	if m.Count > 0 || m.usage != nil {
		untilReport = 1
	}
	for {
		r, err := m.sample(ctx, untilReport == 0)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case untilReport == 0:
			m.show(r)
			// --for does not cut the first report short, or nothing would be shown.
			ctx, untilReport = limited, perReport
		case m.shown == 0:
			m.links.View(r, 0, 0) // the first report has rates since then
		}
		if m.Count > 0 && m.shown == m.Count {
			return nil
		}
		untilReport--
		select {
		case <-ticker.C:
		case <-m.visit.Done():
		case <-ctx.Done():
		}
	}
}

func (m *monitor) sample(ctx context.Context, forReport bool) (r events.StatsReport, err error) {
	err = m.visit.Work(ctx, func(ctx context.Context, _ func()) (err error) {
		r.Links, err = m.visit.HostStats(ctx)
		if err == nil && forReport && m.usage != nil {
			err = m.usage.read(ctx)
		}
		return err
	})
	if err != nil {
		return r, err
	}
	r.Time, r.Host = time.Since(m.start), m.visit.HostID()
	r.Self = r.Host
	r.Verdict = m.detector.Add(r.Sample)
	m.summary.add(r.Sample)
	return r, nil
}

func (m *monitor) show(r events.StatsReport) {
	m.shown++
	for _, link := range r.Links {
		e := r.Describe(link, m.start.Add(r.Time))
		if m.Count > 0 { // none may make way for a newer one
			m.out.Event("stats", e, "")
		} else {
			m.out.Sample("stats", fmt.Sprint(link.Peer), e, "")
		}
	}
	if m.out.JSON {
		if m.usage != nil {
			m.usage.printEvents()
		}
		return
	}
	columns, rows := m.out.Size()
	rows-- // the cursor's
	if !m.out.Interactive() {
		rows = math.MaxInt
	}
	view := m.view(r, columns, rows)
	switch {
	case m.out.Interactive():
		m.out.Live(view)
	case m.Count > 0:
		m.out.Print(view + "\n")
	default:
		m.out.PrintSample("links", view+"\n")
	}
}

func (m *monitor) view(r events.StatsReport, columns, rows int) ui.Text {
	if m.usage == nil {
		return cmp.Or(m.links.View(r, columns, rows), "Nobody has joined the host yet.")
	}
	notes := render.Verdicts(r, columns, rows/3)
	return ui.Join(append([]ui.Text{m.usage.view(m.summary.cell, rows-len(notes))}, notes...), "\n")
}
