// Package relayserver runs a relay, and shows its counters.
package relayserver

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/metrics"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
)

// Options are the flags of relay.
type Options struct {
	Config             relay.ServerConfig
	Bind               netip.Addr
	Port               uint16
	Interval, Duration time.Duration
	Metrics            string // a TCP address
	RequireToken       bool
	Quiet              bool
}

type relayListeningEvent struct {
	Address   netip.AddrPort `json:"address"`
	FirstPort uint16         `json:"first_port"`
	LastPort  uint16         `json:"last_port"`
	Token     bool           `json:"token"`
}

// relayStatsEvent converts from relay.Stats.
type relayStatsEvent struct {
	Sessions   int    `json:"sessions"`
	Visitors   int    `json:"visitors"`
	Registered uint64 `json:"registered"`
	Refused    uint64 `json:"refused"`
	Expired    uint64 `json:"expired"`
	Packets    uint64 `json:"packets"`
	Bytes      uint64 `json:"bytes"`
	Limited    uint64 `json:"limited"`
	Challenges uint64 `json:"challenges"`
	STUN       uint64 `json:"stun"`
}

// Run serves until ctx or the duration ends.
func (o *Options) Run(ctx context.Context, out *ui.Output) error {
	server, err := o.listen(out)
	if err != nil {
		return err
	}
	defer server.Close()
	var endpoint *metrics.Endpoint
	if o.Metrics != "" {
		if endpoint, err = metrics.Listen(o.Metrics); err != nil {
			return err
		}
		defer endpoint.Close()
	}
	ctx, cancel := network.Lasting(ctx, o.Duration)
	defer cancel()
	address := server.Addr()
	if o.Config.Advertise.IsValid() {
		address = netip.AddrPortFrom(o.Config.Advertise, address.Port())
	} else if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(p2pnet.Interfaces()[0].Addr, address.Port())
		if address.Addr().IsLoopback() {
			out.Warnf("%s; the loopback address works only on this machine", network.WhyLoopback())
		}
	}
	first, last := o.Config.FirstPort, o.Config.LastPort
	out.Event("listening", relayListeningEvent{address, first, last, o.Config.Token != ""},
		ui.Sprintf("Relay on %s, lending UDP ports %d-%d", ui.Bold(address), first, last))
	if endpoint != nil {
		endpoint.Serve(metrics.NewRelay(server), func() error { return context.Cause(ctx) }, out)
	}
	if o.Config.Token == "" {
		out.Warnf("anyone can use this relay; --token keeps it to your hosts")
	}

	for tick := time.Tick(o.Interval); ctx.Err() == nil; {
		select {
		case <-tick:
		case <-ctx.Done():
		}
		stats := server.Stats()
		out.Sample("stats", "", relayStatsEvent(stats), ui.Sprintf("%s, %s; forwarded %s (%s), %d over the rate; refused %s",
			ui.Count(stats.Sessions, "session"), ui.Count(stats.Visitors, "visitor"), ui.Count(stats.Packets, "packet"),
			ui.Size(stats.Bytes), stats.Limited, ui.Count(stats.Refused, "registration")))
	}
	return nil
}

func (o *Options) listen(out *ui.Output) (*relay.Server, error) {
	config := o.Config
	if o.RequireToken && strings.TrimSpace(config.Token) == "" {
		return nil, problem.Hint(problem.Usagef("the token is empty, and --require-token forbids a relay that anyone can use"),
			"set P2PNET_TOKEN or --token to a long random text")
	}
	// The library would take 0 for its default.
	if config.MaxSessions < 1 || config.MaxPerIP < 1 || config.Rate < 1 || config.Idle == 0 {
		return nil, problem.Usagef("--max-sessions, --max-per-ip, --max-rate and --idle must be above 0")
	}
	config.Listen = network.LocalAddress(o.Bind, o.Port)
	config.Logger = o.logger(out)
	server, err := relay.Listen(config)
	switch {
	case errors.Is(err, p2pnet.ErrBadConfig):
		return nil, problem.Usage(err)
	case err != nil:
		return nil, problem.Hint(err, "choose another --port, or a --bind address that this machine has")
	}
	return server, nil
}

func (o *Options) logger(out *ui.Output) *slog.Logger {
	var options slog.HandlerOptions
	if o.Quiet {
		options.Level = slog.LevelWarn
	}
	options.ReplaceAttr = func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey && out.Timestamps { // the line has the time already
			return slog.Attr{}
		}
		return attr
	}
	return slog.New(slog.NewTextHandler(out.Stderr(), &options))
}
