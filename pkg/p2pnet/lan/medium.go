package lan

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/p2pnet/p2pnet/internal/netif"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// rescanEvery is how soon a cable that was plugged in, or a new Wi-Fi, is noticed.
const rescanEvery = 2 * time.Second

var group = netip.AddrFrom4([4]byte{239, 255, 77, 76})

// udpMedium is the medium of an IP network. It uses both broadcast and multicast, since networks filter one or the other.
type udpMedium struct {
	bind        netip.Addr // if valid, the only address to use
	listener    *net.UDPConn
	scanned     time.Time
	sendTimeout time.Duration // an interface that is going down must not stall the others

	mu      sync.Mutex
	outlets []outlet
}

// An outlet sends from one local address, so that those who hear it learn where the session is.
type outlet struct {
	nic    net.Interface
	prefix netip.Prefix
	conn   *net.UDPConn
}

func openUDPMedium(bind netip.Addr) (discovery.Medium, error) {
	bind = bind.Unmap()
	if bind.IsUnspecified() {
		bind = netip.Addr{}
	}
	if bind.Is6() {
		return nil, fmt.Errorf("%w: LAN discovery needs an IPv4 address, not %v", p2pnet.ErrBadConfig, bind)
	}
	if _, err := netif.List(); err != nil {
		return nil, fmt.Errorf("LAN discovery: %w", err)
	}
	shared := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var err error
		controlErr := raw.Control(func(fd uintptr) { err = sharePort(fd) })
		return errors.Join(controlErr, err)
	}}
	pc, err := shared.ListenPacket(context.Background(), "udp4", fmt.Sprintf(":%d", Port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for LAN discovery on UDP port %d: %w", Port, err)
	}
	r := &udpMedium{bind: bind, sendTimeout: 20 * time.Millisecond}
	r.listener, _ = pc.(*net.UDPConn)
	r.Maintain()
	if bind.IsValid() && len(r.outlets) == 0 {
		r.Close()
		return nil, fmt.Errorf("%w: no interface has the address %v", p2pnet.ErrBadConfig, bind)
	}
	return r, nil
}

func (*udpMedium) Traits() discovery.Traits { return discovery.Traits{} }

// scan lists the addresses to send from, the best for a join code first.
func (r *udpMedium) scan() []outlet {
	var found []outlet
	addrs, _ := netif.List() // it worked when the medium was opened, and is tried again soon
	for _, a := range addrs {
		switch {
		case !a.Prefix.Addr().Is4():
		case !r.bind.IsValid():
			found = append(found, outlet{nic: a.Interface, prefix: a.Prefix})
		case r.bind == a.Prefix.Addr() || r.bind.IsLoopback() && a.Prefix.Contains(r.bind):
			return []outlet{{nic: a.Interface, prefix: netip.PrefixFrom(r.bind, a.Prefix.Bits())}}
		}
	}
	return found
}

func (r *udpMedium) Maintain() {
	if time.Since(r.scanned) < rescanEvery {
		return
	}
	r.scanned = time.Now()
	stale := slices.Clone(r.outlets)
	var current []outlet
	for _, a := range r.scan() {
		i := slices.IndexFunc(stale, func(old outlet) bool { return old.prefix == a.prefix && old.nic.Index == a.nic.Index })
		if i >= 0 {
			current = append(current, stale[i])
			stale = slices.Delete(stale, i, i+1)
		} else if r.open(&a) == nil {
			current = append(current, a)
		}
	}
	for _, a := range stale {
		_ = a.conn.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outlets = current
}

func (r *udpMedium) open(a *outlet) (err error) {
	a.conn, err = net.ListenUDP("udp4", &net.UDPAddr{IP: a.prefix.Addr().AsSlice()})
	if err != nil {
		return err
	}
	// Where multicast is refused, broadcast still works.
	_ = ipv4.NewPacketConn(a.conn).SetMulticastInterface(&a.nic)
	_ = ipv4.NewPacketConn(r.listener).JoinGroup(&a.nic, &net.UDPAddr{IP: group.AsSlice()})
	return nil
}

func (r *udpMedium) Send(datagram []byte) {
	for _, a := range r.outlets {
		_ = a.conn.SetWriteDeadline(time.Now().Add(r.sendTimeout))
		if a.nic.Flags&(net.FlagBroadcast|net.FlagLoopback) != 0 && a.prefix.Bits() < 31 {
			_, _ = a.conn.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(broadcastAddr(a.prefix), Port))
		}
		if a.nic.Flags&net.FlagMulticast != 0 {
			_, _ = a.conn.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(group, Port))
		}
	}
}

func broadcastAddr(prefix netip.Prefix) netip.Addr {
	ip := prefix.Addr().As4()
	for bit := prefix.Bits(); bit < 32; bit++ {
		ip[bit/8] |= 0x80 >> (bit % 8)
	}
	return netip.AddrFrom4(ip)
}

func (r *udpMedium) Receive(buf []byte) (int, discovery.Origin, error) {
	for {
		n, from, err := r.listener.ReadFromUDPAddrPort(buf)
		switch ip := from.Addr().Unmap(); {
		case errors.Is(err, net.ErrClosed):
			return 0, discovery.Origin{}, err
		case err != nil:
			time.Sleep(time.Millisecond) // Windows fails the read of an oversized datagram
		case r.isNearby(ip):
			return n, discovery.Origin{IP: ip}, nil
		}
	}
}

// isNearby keeps the internet out: it can reach the port by unicast on a machine with a public address.
func (r *udpMedium) isNearby(ip netip.Addr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.outlets, func(a outlet) bool {
		return a.prefix.Contains(ip) || !r.bind.IsValid() && ip.IsPrivate()
	})
}

func (r *udpMedium) Close() {
	_ = r.listener.Close()
	for _, a := range r.outlets {
		_ = a.conn.Close()
	}
}
