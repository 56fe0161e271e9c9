package sessiontest

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// firstName is above every port, so that no address reads as NAME:PORT.
const firstName = 100_000

// NamedNetwork is an in-memory network without IP addresses. Its addresses are its name, a colon and a number.
type NamedNetwork struct {
	name    string
	network *netsim.Network // a peer's number is its port there
	made    atomic.Uint32
}

// NewNamedNetwork returns a network whose addresses give name as their Network.
func NewNamedNetwork(name string) *NamedNetwork {
	return &NamedNetwork{name: name, network: netsim.NewNetwork()}
}

var hiddenIP = netip.AddrFrom4([4]byte{10, 0, 0, 1})

// Listen adds a peer on a perfect link.
func (n *NamedNetwork) Listen() *NamedConn {
	return n.listen(netip.AddrPortFrom(hiddenIP, uint16(n.made.Add(1))).String())
}

// Reopen gives a peer whose conn has been closed its address again.
func (n *NamedNetwork) Reopen(closed *NamedConn) *NamedConn {
	return n.listen(closed.Conn.LocalAddr().String())
}

func (n *NamedNetwork) listen(address string) *NamedConn {
	conn, err := n.network.Listen(address)
	if err != nil {
		panic(err)
	}
	return &NamedConn{conn, n.name}
}

// Split drops all traffic between some peers and everyone else. With none it heals the network.
func (n *NamedNetwork) Split(side ...*NamedConn) {
	inSide := map[string]bool{}
	for _, c := range side {
		inSide[c.Conn.LocalAddr().String()] = true
	}
	n.network.Tap(func(from, to netip.AddrPort, _ []byte) bool { return inSide[from.String()] == inSide[to.String()] })
}

// NamedConn is a peer's end of a NamedNetwork.
type NamedConn struct {
	*netsim.Conn
	network string
}

type namedAddr struct {
	network string
	port    uint16
}

func (a namedAddr) Network() string { return a.network }
func (a namedAddr) String() string  { return fmt.Sprint(a.network, ":", firstName+int(a.port)) }

func (c *NamedConn) named(addr net.Addr) net.Addr {
	if udp, ok := addr.(*net.UDPAddr); ok {
		return namedAddr{c.network, udp.AddrPort().Port()}
	}
	return nil
}

// LocalAddr returns this peer's address.
func (c *NamedConn) LocalAddr() net.Addr { return c.named(c.Conn.LocalAddr()) }

// Resolve implements p2pnet.Resolver.
func (c *NamedConn) Resolve(target string) (net.Addr, error) {
	number, _ := strconv.Atoi(strings.TrimPrefix(target, c.network+":"))
	addr := namedAddr{c.network, uint16(number - firstName)}
	if addr.String() != target {
		return nil, fmt.Errorf("%q is no address on %s", target, c.network)
	}
	return addr, nil
}

// ReadFrom waits for a datagram.
func (c *NamedConn) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := c.Conn.ReadFrom(p)
	return n, c.named(from), err
}

// WriteTo panics at an address that this network did not make, which fails the test of a session.
func (c *NamedConn) WriteTo(p []byte, to net.Addr) (int, error) {
	addr, ok := to.(namedAddr)
	if !ok || addr.network != c.network {
		panic(fmt.Sprintf("a write to %T %v on %s", to, to, c.network))
	}
	return c.Conn.WriteTo(p, net.UDPAddrFromAddrPort(netip.AddrPortFrom(hiddenIP, addr.port)))
}
