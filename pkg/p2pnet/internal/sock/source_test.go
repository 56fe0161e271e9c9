package sock

import (
	"net"
	"net/netip"
	"os/exec"
	"testing"

	"github.com/p2pnet/p2pnet/internal/detour"
	"github.com/p2pnet/p2pnet/internal/natlab"
)

// eachUDPPath runs a test on each way in which datagrams can pass between a session and a UDP socket.
func eachUDPPath(t *testing.T, test func(*testing.T, func(net.PacketConn) Socket)) {
	t.Helper()
	for name, adapt := range map[string]func(net.PacketConn) Socket{
		"default":  New,
		"portable": func(c net.PacketConn) Socket { return newPortable(c) },
		"wrapped":  func(c net.PacketConn) Socket { return New(KeepSource(c)) },
		"rerouted": func(c net.PacketConn) Socket {
			conn := detour.New(c)
			conn.Reroute(func(inner net.PacketConn) net.PacketConn { return inner })
			return New(conn)
		},
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(c net.PacketConn) Socket {
				s := adapt(c)
				t.Cleanup(func() { _ = s.Close() })
				return s
			})
		})
	}
}

func TestWildcardSocketAnswersFromTheAddressDialled(t *testing.T) {
	eachUDPPath(t, func(t *testing.T, adapt func(net.PacketConn) Socket) {
		for _, c := range []struct{ network, first, second string }{
			{"udp4", "127.0.0.1", "127.0.0.2"}, {"udp", "127.0.0.1", "127.0.0.2"}, {"udp", "::1", "fd00::2"}, {"udp6", "::1", "fd00::2"},
		} {
			var wildcard, bound net.PacketConn
			natlab.Isolated(t, func() {
				// The kernel adds an IPv6 address's route a little later, and until then drops what is sent there.
				const add = `ip address add $0 dev lo nodad && until ip route get $0 | grep -q ^local; do sleep 0.01; done`
				if out, err := exec.Command("sh", "-c", add, c.second).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
				wildcard, bound = listen(t, c.network, ":0"), listen(t, "udp", net.JoinHostPort(c.first, "0"))
			})
			server, client := adapt(wildcard), adapt(bound)
			for _, ip := range []string{c.second, c.first, c.second} {
				dialled := AddrOfIP(netip.AddrPortFrom(netip.MustParseAddr(ip), AddrOf(wildcard.LocalAddr()).Key.IP.Port()))
				hello := batchOf(dialled, 10)
				client.Write(hello)
				answer := bulk(expect(t, server, hello), 3)
				server.Write(answer)
				if from := expect(t, client, answer); from.Key != dialled.Key {
					t.Errorf("%s: the answer came from %v, want %v", c.network, from, dialled)
				}
			}
		}
	})
}

func TestLostLocalAddressIsLeftOut(t *testing.T) {
	eachUDPPath(t, func(t *testing.T, adapt func(net.PacketConn) Socket) {
		var conn net.PacketConn
		natlab.Isolated(t, func() { conn = listen(t, "udp", ":0") })
		s := adapt(conn)
		addr := AddrOfIP(netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), AddrOf(conn.LocalAddr()).Key.IP.Port()))
		addr.Local = netip.MustParseAddr("192.0.2.1") // as a source only
		batch := bulk(addr, 3)
		s.Write(batch)
		expect(t, s, batch)
	})
}

func TestArrivalsKeepActiveSendersInBoundedMemory(t *testing.T) {
	var table arrivals
	sender := func(port int) Addr {
		return Addr{Key: Key{IP: netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port))}, Local: netip.IPv6Loopback()}
	}
	for port := 1; port < 5*maxArrivals; port++ {
		if port%(maxArrivals/2) == 1 {
			table.note(sender(0))
		}
		table.note(sender(port))
		if got := table.restore(sender(0).Net()); got != sender(0) {
			t.Fatalf("after %d other senders: %#v", port, got)
		}
	}
	if size := len(table.newer) + len(table.older); size > 2*maxArrivals {
		t.Errorf("%d senders are kept", size)
	}
}
