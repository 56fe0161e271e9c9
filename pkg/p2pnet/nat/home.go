package nat

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"

	"github.com/jackpal/gateway"
	"golang.org/x/net/ipv4"

	"github.com/p2pnet/p2pnet/internal/netif"
)

// A home is the local network, as port mapping uses it. Tests have one in memory.
type home interface {
	http.RoundTripper
	// router returns the default gateway.
	router() (netip.Addr, error)
	// dial opens a UDP socket at the address that a mapping should lead to.
	dial(to netip.AddrPort) (net.Conn, error)
	// searchPoints lists where multicast can be sent from.
	searchPoints() ([]searchPoint, error)
	listen(at searchPoint) (net.PacketConn, error)
	listenForAnnouncements() (net.PacketConn, error)
}

// A searchPoint is one IPv4 address of this machine.
type searchPoint struct {
	addr netip.Addr
	nic  *net.Interface // nil if it is not known to have multicast
}

func localIP(conn net.Conn) netip.Addr {
	local, _ := conn.LocalAddr().(*net.UDPAddr)
	return local.AddrPort().Addr().Unmap()
}

// sourceFor returns this machine's address on the way to a router. It sends nothing.
func sourceFor(h home, router netip.Addr) (netip.Addr, error) {
	conn, err := h.dial(netip.AddrPortFrom(router, ssdpGroup.Port()))
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	return localIP(conn), nil
}

type systemHome struct {
	http.RoundTripper
	bound net.IP // of the session's socket; nil for a wildcard. A router maps only to the address that asks.
}

func newSystemHome(bound netip.Addr) *systemHome {
	h := new(systemHome)
	if !bound.IsUnspecified() {
		h.bound = bound.AsSlice()
	}
	// This is not the default transport, which would send to HTTP_PROXY what is meant for the router.
	h.RoundTripper = &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: h.bound}}).DialContext(ctx, "tcp4", address)
		},
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
	}
	return h
}

func (*systemHome) router() (netip.Addr, error) {
	ip, err := gateway.DiscoverGateway()
	if err != nil {
		return netip.Addr{}, err
	}
	router, ok := netip.AddrFromSlice(ip.To4())
	if !ok || router.IsUnspecified() {
		return netip.Addr{}, errors.New("the default route has no IPv4 gateway")
	}
	return router, nil
}

func (h *systemHome) dial(to netip.AddrPort) (net.Conn, error) {
	return (&net.Dialer{LocalAddr: &net.UDPAddr{IP: h.bound}}).Dial("udp4", to.String())
}

func (h *systemHome) searchPoints() (points []searchPoint, err error) {
	addrs, err := netif.List()
	for _, a := range addrs {
		ip, multicast := a.Prefix.Addr(), a.Interface.Flags&(net.FlagMulticast|net.FlagLoopback) == net.FlagMulticast
		if multicast && ip.Is4() && (h.bound == nil || h.bound.Equal(ip.AsSlice())) {
			points = append(points, searchPoint{ip, &a.Interface})
		}
	}
	return points, err
}

func (*systemHome) listen(at searchPoint) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp4", netip.AddrPortFrom(at.addr, 0).String())
	if err == nil && at.nic != nil {
		_ = ipv4.NewPacketConn(conn).SetMulticastInterface(at.nic) // without it, the system chooses
	}
	return conn, err
}

func (*systemHome) listenForAnnouncements() (net.PacketConn, error) {
	return net.ListenMulticastUDP("udp4", nil, net.UDPAddrFromAddrPort(announcementGroup))
}
