// Package proxy puts a bad network in front of any UDP server.
package proxy

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// Options are the flags of proxy.
type Options struct {
	Listen, To         string
	Sim                netsim.Schedule
	Interval, Duration time.Duration
}

type proxyListeningEvent struct {
	Address string `json:"address"`
	To      string `json:"to"`
	Sim     string `json:"sim"`
}

// Run forwards until ctx or the duration ends, and then sums up.
func Run(ctx context.Context, out *ui.Output, o Options) error {
	if o.To == "" {
		return problem.Hint(problem.Usagef("proxy needs --to"), "name the server, as in --to 127.0.0.1:7777")
	}
	switch invite, err := joincode.Parse(o.To); {
	case len(invite.Addrs) > 0:
		o.To = invite.Addrs[0].String()
	case err == nil || address.NetworkOf(o.To) != "":
		return problem.Hint(problem.Usagef("proxy forwards UDP, and --to has no IP address"), "--sim impairs a peer on any network")
	}
	if _, err := strconv.ParseUint(o.Listen, 10, 16); err == nil {
		o.Listen = net.JoinHostPort("127.0.0.1", o.Listen)
	}
	if o.Sim == nil {
		o.Sim = netsim.Schedule{{}}
	}
	proxy, err := netsim.ListenProxy(o.Listen, o.To, o.Sim[0].Up)
	if _, bad := errors.AsType[*net.AddrError](err); bad {
		return problem.Hint(problem.Usage(err), "give --listen and --to as HOST:PORT, such as 127.0.0.1:7777")
	} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "listen" {
		return problem.Hint(err, "choose another address with --listen; port 0 picks a free one")
	} else if err != nil {
		return err
	}
	proxy.SetSchedule(o.Sim)
	out.Event("listening", proxyListeningEvent{proxy.Addr().String(), o.To, o.Sim.String()},
		ui.Sprintf("Forwarding %s to %s with %s", ui.Bold(proxy.Addr()), o.To, o.Sim))

	ctx, cancel := network.Lasting(ctx, o.Duration)
	defer cancel()
	followProxy(ctx, out, proxy, o.Interval)
	_ = proxy.Close()
	stats := proxy.Stats()
	out.Live("")
	out.Event("summary", newProxyEvent(stats), proxyTable(stats))
	return nil
}

// followProxy shows the counters until ctx ends.
func followProxy(ctx context.Context, out *ui.Output, proxy *netsim.Proxy, interval time.Duration) {
	var shown netsim.ProxyStats
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		stats := proxy.Stats()
		var line ui.Text
		if out.Interactive() {
			out.Live(proxyTable(stats))
		} else if stats != shown {
			line = ui.Sprintf("%s, up %d packets (%d dropped), down %d packets (%d dropped)",
				ui.Count(stats.Clients, "client"), stats.Up.Packets, stats.Up.Dropped, stats.Down.Packets, stats.Down.Dropped)
		}
		out.Sample("counters", "", newProxyEvent(stats), line)
		shown = stats
	}
}

type proxyEvent struct {
	Clients int           `json:"clients"`
	Up      proxyCounters `json:"up"`
	Down    proxyCounters `json:"down"`
}

type proxyCounters struct {
	Packets    uint64 `json:"packets"`
	Bytes      uint64 `json:"bytes"`
	Dropped    uint64 `json:"dropped"`
	Duplicated uint64 `json:"duplicated"`
}

func newProxyEvent(stats netsim.ProxyStats) proxyEvent {
	return proxyEvent{stats.Clients, proxyCounters(stats.Up), proxyCounters(stats.Down)}
}

func proxyTable(stats netsim.ProxyStats) ui.Text {
	table := ui.NewTable("DIRECTION", ">PACKETS", ">BYTES", ">DROPPED", ">LOSS", ">DUPLICATED")
	row := func(direction ui.Text, c netsim.Counters) {
		loss := ui.Sprintf("%.1f%%", 100*float64(c.Dropped)/float64(max(c.Packets, 1)))
		table.Row(direction, c.Packets, ui.Size(c.Bytes), c.Dropped, loss, c.Duplicated)
	}
	row("to the server", stats.Up)
	row("to "+ui.Count(stats.Clients, "client"), stats.Down)
	return table.Text()
}
