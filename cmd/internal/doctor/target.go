package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sort"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// joinAsTool joins as a tool, from a port of its own.
func (d *doctor) joinAsTool(ctx context.Context, target, password string, wrap func(net.PacketConn) net.PacketConn) (*network.Visit, error) {
	options, config := *d.Network, d.config
	options.Port, options.Wrap = 0, wrap
	config.Tool, config.ManualSync, config.Password = true, true, password
	return options.Join(ctx, target, config)
}

func (d *doctor) checkTarget(ctx context.Context) (finding, error) {
	if d.Target == "" {
		return finding{"target", verdictSkipped, "none named", "to test a host, give its code"}, nil
	}
	var sizes datagramMeter
	s, err := d.joinAsTool(ctx, d.Target, d.config.Password, func(transport net.PacketConn) net.PacketConn {
		sizes.PacketConn = transport
		return &sizes
	})
	_, refused := errors.AsType[*p2pnet.RefusedError](err)
	switch {
	case problem.KindOf(err) == problem.BadInput:
		return finding{}, err
	case refused:
		return findingOf("target", verdictWarning, fmt.Errorf("reachable, but %w", err)), nil
	case errors.Is(err, p2pnet.ErrNoAnswer):
		f := findingOf("target", verdictFailed, err)
		f.Advice = "check that the host is running and the code is right; from another network, it needs --relay or --map-port"
		return f, nil
	case err != nil:
		return findingOf("target", verdictFailed, err), nil
	}
	defer s.Leave()
	defer s.KeepUpdating()()
	f := finding{"target", verdictOK, "the host answers", "p2pnet join " + d.Target}
	for _, link := range s.Stats() {
		f.Detail += fmt.Sprintf(" in %s (%s)", ui.Latency(link.RTT), link.Via)
	}
	return checkDatagramSize(ctx, s, &sizes, f), nil
}

// A datagramMeter is a transport that notes the largest datagrams that it has sent and received.
type datagramMeter struct {
	net.PacketConn
	sent, received atomic.Int64
}

func (m *datagramMeter) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := m.PacketConn.ReadFrom(p)
	m.received.Store(max(m.received.Load(), int64(n)))
	return n, from, err
}

func (m *datagramMeter) WriteTo(p []byte, to net.Addr) (int, error) {
	m.sent.Store(max(m.sent.Load(), int64(len(p))))
	return m.PacketConn.WriteTo(p, to)
}

// checkDatagramSize amends the finding of a host that answers, if the path to it drops large datagrams.
func checkDatagramSize(ctx context.Context, s *network.Visit, sizes *datagramMeter, f finding) finding {
	const (
		severalPackets = 4000 // bytes
		longestWait    = 10 * time.Second
		headerSlack    = 8 // bytes by which two full packets may differ
	)
	largest, measured := largestMessage(ctx, s.Session)
	passed := sizes.received.Load()
	ctx, cancel := context.WithTimeout(ctx, min(s.Timeout, longestWait))
	defer cancel()
	_, err := s.Probe(ctx, p2pnet.ReliableOrdered, min(severalPackets, s.Limits().Message))
	if largest == p2pnet.MaxUnreliable {
		passed = sizes.received.Load()
	}
	limited := measured && (largest < p2pnet.MaxUnreliable || passed < sizes.sent.Load()-headerSlack)
	const advice = "raise the MTU of the VPN or tunnel on the way to 1280 or more, or join over WebSocket a host that has --ws"
	switch {
	case limited && err == nil:
		f.Status, f.Advice = verdictWarning, advice
		f.Detail += fmt.Sprintf(", but the path drops datagrams over about %d bytes; reliable messages get through in smaller ones", passed)
	case limited:
		f.Status, f.Advice = verdictFailed, advice
		f.Detail += fmt.Sprintf(", but the path drops datagrams over about %d bytes, so large messages never arrive", passed)
	case err != nil:
		f.Status, f.Advice = verdictWarning, "p2pnet ping "+s.Target+" shows the loss"
		f.Detail += fmt.Sprintf(", but a message of %d bytes did not come back", severalPackets)
	}
	return f
}

// largestMessage finds the largest unreliable message that gets to the host and back, up
// to [p2pnet.MaxUnreliable]. It is not ok if even an empty one does not, which tells nothing of sizes.
func largestMessage(ctx context.Context, s *p2pnet.Session) (bytes int, ok bool) {
	// The second try keeps a run of losses from being taken for a limit.
	for range 2 {
		if passes(ctx, s, p2pnet.MaxUnreliable) {
			return p2pnet.MaxUnreliable, true
		}
		if !passes(ctx, s, 0) {
			return 0, false
		}
	}
	largest := sort.Search(p2pnet.MaxUnreliable, func(size int) bool { return !passes(ctx, s, size+1) })
	return largest, ctx.Err() == nil
}

// passes sends a few probes, spaced so that each has a datagram of its own, and reports whether one came back.
func passes(ctx context.Context, s *p2pnet.Session, size int) bool {
	const tries, spacing = 6, 40 * time.Millisecond
	patience := (tries + 2) * spacing
	for _, link := range s.Stats() {
		patience += 2*link.RTT + 4*link.Jitter
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answered := make(chan struct{}, tries)
	for try := range time.Duration(tries) {
		timer := time.AfterFunc(try*spacing, func() {
			if _, err := s.Probe(ctx, p2pnet.Unreliable, size); err == nil {
				answered <- struct{}{}
			}
		})
		defer timer.Stop()
	}
	select {
	case <-answered:
		return true
	case <-ctx.Done():
		return false
	}
}
