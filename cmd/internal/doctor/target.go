package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/address"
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
		return meteredConn{transport, &sizes}
	})
	_, refused := errors.AsType[*p2pnet.RefusedError](err)
	switch {
	case problem.KindOf(err) == problem.BadInput:
		return finding{}, err
	case refused:
		return findingOf("target", verdictWarning, fmt.Errorf("reachable, but %w", err)), nil
	case errors.Is(err, p2pnet.ErrNoAnswer):
		f := findingOf("target", verdictFailed, err)
		if address.NetworkOf(d.Target) == "" { // other networks have their own advice
			f.Advice = "check that the host is running and the code is right; from another network, it needs --relay or --map-port"
		}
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
	f, d.path.MTU = checkDatagramSize(ctx, s, &sizes, f)
	if f.Status == verdictFailed {
		return f, nil
	}
	up, down := measureCapacity(ctx, s.Session)
	d.path.Up, d.path.Down, d.path.UpAtLeast, d.path.DownAtLeast = int64(up.bits), int64(down.bits), up.limited, down.limited
	if f.Status == verdictOK {
		f.Detail += fmt.Sprintf("; datagrams of %d bytes pass, the largest that a session sends", d.path.MTU)
	}
	f.Detail += fmt.Sprintf("; the path carries %v to the host, and %v from it", up, down)
	return f, nil
}

// pathReport is what was measured on the way to the target.
type pathReport struct {
	MTU         int   `json:"mtu,omitempty"`
	Up          int64 `json:"up_bit_s,omitempty"`
	Down        int64 `json:"down_bit_s,omitempty"`
	UpAtLeast   bool  `json:"up_at_least,omitempty"`
	DownAtLeast bool  `json:"down_at_least,omitempty"`
}

// A datagramMeter notes the largest datagrams that a session's transports have sent and received.
type datagramMeter struct{ sent, received atomic.Int64 }

type meteredConn struct {
	net.PacketConn
	*datagramMeter
}

func (m meteredConn) Unwrap() net.PacketConn { return m.PacketConn }

func (m meteredConn) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := m.PacketConn.ReadFrom(p)
	m.received.Store(max(m.received.Load(), int64(n)))
	return n, from, err
}

func (m meteredConn) WriteTo(p []byte, to net.Addr) (int, error) {
	m.sent.Store(max(m.sent.Load(), int64(len(p))))
	return m.PacketConn.WriteTo(p, to)
}

// checkDatagramSize amends the finding of a host that answers, if the path to it drops large datagrams.
// It also returns the largest that passed.
func checkDatagramSize(ctx context.Context, s *network.Visit, sizes *datagramMeter, f finding) (finding, int) {
	const advice = "raise the MTU of the VPN or tunnel on the way to 1280 or more, or join over WebSocket a host that has --ws"
	var ours atomic.Int64 // the size that our end has settled on, which Stats forgets when the connection ends
	defer s.OnUpdate(func() {
		for _, link := range s.Stats() {
			ours.Store(int64(link.PacketSize))
		}
	})()
	largest, full, err := measurePath(ctx, s, sizes)
	switch {
	case err == nil && full:
		largest = max(largest, int(sizes.sent.Load()))
	case err == nil:
		f.Status, f.Advice = verdictWarning, advice
		f.Detail += fmt.Sprintf(", but the path drops datagrams over about %d bytes; peers send smaller ones, which the first release cannot", largest)
	case s.Err() != nil && ours.Load() < sizes.sent.Load():
		f.Status, f.Advice = verdictFailed, advice
		f.Detail += fmt.Sprintf(", but the path drops datagrams over about %d bytes: %v", ours.Load(), s.Err())
	case s.Err() != nil:
		f.Status, f.Advice = verdictFailed, advice
		f.Detail += fmt.Sprintf(", but a message of %d bytes ended the connection: %v", severalPackets, s.Err())
	default:
		f.Status, f.Advice = verdictFailed, "p2pnet ping "+s.Target+" --size 1100 shows whether large datagrams are lost"
		f.Detail += fmt.Sprintf(", but a message of %d bytes did not come back; the largest datagram that came had %d", severalPackets, largest)
	}
	return f, largest
}

const severalPackets = 4000 // bytes

// measurePath returns the largest datagram that passes both ways, and whether that is all that a session needs.
// A link looks for its path's limit only while it has large packets to send, so this echoes such
// messages until the size has stood still for as long as that search takes.
func measurePath(ctx context.Context, s *network.Visit, sizes *datagramMeter) (largest int, full bool, err error) {
	const headerSlack = 8 // bytes by which two full packets may differ
	ctx, cancel := context.WithTimeout(ctx, min(s.Timeout, 20*time.Second))
	defer cancel()
	var settled time.Time
	for ctx.Err() == nil {
		echo, err := s.Probe(ctx, p2pnet.ReliableOrdered, min(severalPackets, s.Limits().Message))
		size := int(sizes.received.Load())
		links := s.Stats()
		if err != nil && !settled.IsZero() && s.Err() == nil {
			break // the time is up, but the path works
		} else if err != nil || len(links) == 0 {
			return size, false, cmp.Or(err, s.Err())
		}
		size = min(size, links[0].PacketSize)
		if size >= int(sizes.sent.Load())-headerSlack {
			return size, true, nil
		}
		if size != largest {
			largest, settled = size, time.Now().Add(time.Second+15*min(echo.RTT, links[0].RTT))
		} else if time.Now().After(settled) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return largest, false, nil
}
