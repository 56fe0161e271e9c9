package netsim

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T, n *Network, address string) *Conn {
	t.Helper()
	c, err := n.Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func listenLoopback(t testing.TB) net.PacketConn {
	t.Helper()
	pc, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pc.Close() })
	return pc
}

func send(t testing.TB, from net.PacketConn, to net.Addr, text string) {
	t.Helper()
	if _, err := from.WriteTo([]byte(text), to); err != nil {
		t.Fatal(err)
	}
}

func expect(t testing.TB, c net.PacketConn, want string) net.Addr {
	t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(20 * time.Second))
	buf := make([]byte, 100)
	n, from, err := c.ReadFrom(buf)
	if err != nil || string(buf[:n]) != want {
		t.Fatalf("read %q, %v; want %q", buf[:n], err, want)
	}
	return from
}

func expectNothing(t *testing.T, c net.PacketConn) {
	t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	if n, _, err := c.ReadFrom(make([]byte, 100)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want a time-out", n, err)
	}
}

func echo(c net.PacketConn) {
	_ = readAll(c, func(data []byte, from net.Addr) { _, _ = c.WriteTo(data, from) })
}

func TestLinkAppliesInEachDirection(t *testing.T) {
	impairments := map[string]func(*Conn, Link) *Conn{
		"SetLink": func(c *Conn, l Link) *Conn { c.SetLink(l); return c },
		"Wrap":    func(c *Conn, l Link) *Conn { return Wrap(c, l) },
	}
	for name, impair := range impairments {
		synctest.Test(t, func(t *testing.T) {
			n := NewNetwork()
			server := listen(t, n, "10.0.0.1:7777")
			client := impair(listen(t, n, "10.0.0.2:0"), Link{Delay: 25 * ms})
			go echo(server)
			start := time.Now()
			send(t, client, server.LocalAddr(), "ping")
			if from := expect(t, client, "ping"); from.String() != "10.0.0.1:7777" || time.Since(start) != 50*ms {
				t.Errorf("%s: answer from %v after %v", name, from, time.Since(start))
			}
			client.SetLink(Link{Loss: 1})
			send(t, client, server.LocalAddr(), "out")
			send(t, server, client.LocalAddr(), "in")
			expectNothing(t, client)
		})
	}
}

func TestJitterAndANewLinkKeepOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := NewNetwork()
		a, b := listen(t, n, "10.0.0.1:1"), listen(t, n, "[fd00::2]:1")
		a.SetLink(Link{Delay: 50 * ms, Jitter: 40 * ms})
		for i := range 200 {
			if i == 100 {
				a.SetLink(Link{})
			}
			send(t, a, b.LocalAddr(), string(rune(i)))
			time.Sleep(ms)
		}
		for i := range 200 {
			expect(t, b, string(rune(i)))
		}
	})
}

func TestWhatWasSentBeforeCloseArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := NewNetwork()
		inner, b := listen(t, n, "10.0.0.1:1"), listen(t, n, "10.0.0.2:1")
		inner.SetLink(Link{Delay: time.Second})
		a := Wrap(inner, Link{Delay: time.Second})
		send(t, a, b.LocalAddr(), "goodbye")
		if err := a.Close(); err != nil {
			t.Fatal(err)
		}
		expect(t, b, "goodbye")
		if _, _, err := a.ReadFrom(nil); !errors.Is(err, net.ErrClosed) {
			t.Errorf("read after Close: %v", err)
		}
		if _, err := a.WriteTo(nil, b.LocalAddr()); !errors.Is(err, net.ErrClosed) {
			t.Errorf("write after Close: %v", err)
		}
		listen(t, n, "10.0.0.1:1")
	})
}

func TestRebindAndTap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := NewNetwork()
		a, b := listen(t, n, "10.0.0.1:1"), listen(t, n, "10.0.0.2:1")
		old := a.LocalAddr()
		if err := a.Rebind("10.0.0.2:1"); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("rebinding to a taken address: %v", err)
		}
		if err := a.Rebind("10.0.0.9:5"); err != nil {
			t.Fatal(err)
		}
		send(t, b, old, "stale")
		expectNothing(t, a)

		var seen []string
		n.Tap(func(from, to netip.AddrPort, datagram []byte) bool {
			seen = append(seen, from.String()+" "+to.String())
			return string(datagram) != "cut"
		})
		send(t, a, b.LocalAddr(), "cut")
		send(t, a, b.LocalAddr(), "moved")
		if from := expect(t, b, "moved"); from.String() != "10.0.0.9:5" {
			t.Errorf("came from %v", from)
		}
		if want := slices.Repeat([]string{"10.0.0.9:5 10.0.0.2:1"}, 2); !slices.Equal(seen, want) {
			t.Errorf("the tap saw %q", seen)
		}
	})
}

func TestUnreadDatagramsAreCapped(t *testing.T) {
	n := NewNetwork()
	a, b := listen(t, n, "10.0.0.1:1"), listen(t, n, "10.0.0.2:1")
	large := string(make([]byte, 60_000))
	for range 2 * maxHeld / len(large) {
		send(t, a, b.LocalAddr(), large)
	}
	if held := len(b.inbox.queue) * len(large); held > maxHeld || held < maxHeld/2 {
		t.Errorf("holds %d bytes", held)
	}
}

func TestProxyKeepsClientsApartAndCounts(t *testing.T) {
	server := listenLoopback(t)
	proxy, err := ListenProxy("127.0.0.1:0", server.LocalAddr().String(), Link{Delay: 2 * ms, MTU: 5})
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	front := net.UDPAddrFromAddrPort(proxy.Addr())
	go echo(server)
	a, b := listenLoopback(t), listenLoopback(t)
	send(t, a, front, "too long")
	send(t, a, front, "a")
	send(t, b, front, "bb")
	expect(t, a, "a")
	expect(t, b, "bb")
	want := ProxyStats{Clients: 2, Up: Counters{Packets: 3, Bytes: 11, Dropped: 1}, Down: Counters{Packets: 2, Bytes: 3}}
	if got := proxy.Stats(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestProxyRefusesToForwardToItself(t *testing.T) {
	spare := listenLoopback(t)
	address := spare.LocalAddr().String()
	_ = spare.Close()
	proxy, err := ListenProxy(address, address, Link{})
	if err == nil {
		_ = proxy.Close()
		t.Fatal("a proxy was allowed to loop")
	}
}

// BenchmarkWrapRoundTrip shows how true a 25 ms delay is on a real socket.
func BenchmarkWrapRoundTrip(b *testing.B) {
	server := listenLoopback(b)
	go echo(server)
	client := Wrap(listenLoopback(b), Link{Delay: 25 * ms})
	for b.Loop() {
		send(b, client, server.LocalAddr(), "ping")
		expect(b, client, "ping")
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "rtt-ms")
}
