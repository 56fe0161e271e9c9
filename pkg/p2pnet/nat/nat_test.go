package nat

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var addr = netip.MustParseAddrPort

func listen(t *testing.T, network *netsim.Network, address string) *netsim.Conn {
	t.Helper()
	conn, err := network.Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func host(t *testing.T, conn net.PacketConn) *p2pnet.Session {
	t.Helper()
	s, err := p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{conn}})
	if err != nil {
		t.Fatal(err)
	}
	sessiontest.FailOnPanic(t, s)
	t.Cleanup(func() { s.Close() })
	return s
}

// serveSTUN answers as if a router translated each sender's address.
func serveSTUN(conn net.PacketConn, translate func(netip.AddrPort) netip.AddrPort) {
	buffer := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		if request := (&stun.Message{Raw: buffer[:n]}); request.Decode() == nil {
			public := translate(addr(from.String()))
			answer := stun.MustBuild(request, stun.BindingSuccess,
				&stun.XORMappedAddress{IP: public.Addr().AsSlice(), Port: int(public.Port())})
			_, _ = conn.WriteTo(answer.Raw, from)
		}
	}
}

func always(public string) func(netip.AddrPort) netip.AddrPort {
	return func(netip.AddrPort) netip.AddrPort { return addr(public) }
}

func untranslated(a netip.AddrPort) netip.AddrPort { return a }

func TestDiscoverKeepsTheCodeUpToDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := netsim.NewNetwork()
		conn, start := listen(t, network, "10.0.1.1:7777"), time.Now()
		conn.SetLink(netsim.Link{Delay: 30 * time.Millisecond, Loss: 0.2, Seed: 3})
		go serveSTUN(listen(t, network, "10.0.0.1:3478"), func(from netip.AddrPort) netip.AddrPort {
			return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 9, 9, byte(1 + time.Since(start)/time.Minute)}), from.Port())
		})
		s := host(t, conn)
		m, err := Discover(t.Context(), s, "10.0.0.1")
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"10.9.9.1:7777", "10.9.9.2:7777"} {
			if got := s.Addrs(); m.Addr() != addr(want) || !slices.Equal(got, []netip.AddrPort{addr(want), addr("10.0.1.1:7777")}) {
				t.Fatalf("the mapping is %v and the session advertises %v, want %s", m.Addr(), got, want)
			}
			time.Sleep(110 * time.Second)
		}
		if err := m.Close(); err != nil || len(s.Addrs()) != 1 {
			t.Fatalf("after Close: %v, %v", err, s.Addrs())
		}
	})
}

func TestDiscoverGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := host(t, listen(t, netsim.NewNetwork(), "10.0.1.1:7777"))
		if _, err := Discover(t.Context(), s, "10.0.0.1"); !errors.Is(err, p2pnet.ErrNoAnswer) {
			t.Errorf("with nobody there: %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := Discover(ctx, s, "10.0.0.1"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no time: %v", err)
		}
	})
}

func TestInspectNamesTheKind(t *testing.T) {
	type servers map[string]func(netip.AddrPort) netip.AddrPort // nil is silent
	for name, c := range map[string]struct {
		servers servers
		want    Kind
	}{
		"no servers":           {nil, KindUnknown},
		"public address":       {servers{"10.0.0.1:1": untranslated}, KindNone},
		"one answer":           {servers{"10.0.0.1:1": always("10.9.9.9:5"), "10.0.0.2:1": nil}, KindUnknown},
		"one machine twice":    {servers{"10.0.0.1:1": always("10.9.9.9:5"), "10.0.0.1:2": always("10.9.9.9:5")}, KindUnknown},
		"one server on my LAN": {servers{"10.0.0.1:1": always("10.9.9.9:5"), "10.0.1.2:1": untranslated}, KindUnknown},
		"same port":            {servers{"10.0.0.1:1": always("10.9.9.9:5"), "10.0.0.2:1": always("10.9.9.9:5")}, KindCone},
		"different ports":      {servers{"10.0.0.1:1": always("10.9.9.9:5"), "10.0.0.2:1": always("10.9.9.9:6")}, KindSymmetric},
	} {
		synctest.Test(t, func(t *testing.T) {
			network := netsim.NewNetwork()
			var names []string
			for server, translate := range c.servers {
				names = append(names, server)
				if translate != nil {
					go serveSTUN(listen(t, network, server), translate)
				}
			}
			if got := Inspect(t.Context(), host(t, listen(t, network, "10.0.1.1:7777")), names...); got.Kind != c.want {
				t.Errorf("%s: got %+v, want %s", name, got, c.want)
			}
		})
	}
}

func TestChangedAddressKeepsItsPlaceAndIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, start := netsim.NewNetwork(), time.Now()
		server := listen(t, network, "10.0.0.1:3478")
		go serveSTUN(server, func(from netip.AddrPort) netip.AddrPort {
			return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 9, 9, byte(1 + time.Since(start)/time.Minute)}), from.Port())
		})
		time.AfterFunc(90*time.Second, func() { server.Close() })
		s := host(t, listen(t, network, "10.0.1.1:7777"))
		m, err := Discover(t.Context(), s, "10.0.0.1")
		if err != nil {
			t.Fatal(err)
		}
		s.Advertise(addr("10.0.0.2:20000")) // as a relay does
		var told []string
		m.OnChange(func(now netip.AddrPort, err error) { told = append(told, fmt.Sprint(now, s.Addrs(), err)) })
		for range 200 {
			time.Sleep(time.Second)
			s.Update()
		}
		const moved = "10.9.9.2:7777 [10.0.0.2:20000 10.9.9.2:7777 10.0.1.1:7777] "
		if want := []string{moved + "<nil>", moved + "STUN server 10.0.0.1:3478: no answer"}; !slices.Equal(told, want) {
			t.Fatalf("got %q, want %q", told, want)
		}
	})
}

func TestCodeHoldsTheForwardedPortBehindARouterThatChangesPorts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := netsim.NewNetwork()
		go serveSTUN(listen(t, network, "10.0.0.1:3478"), always("10.9.9.9:40001"))
		s := host(t, listen(t, network, "10.0.1.1:7777"))
		m, err := Discover(t.Context(), s, "10.0.0.1")
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(m.Addr(), m.Seen(), s.Addrs()); got != "10.9.9.9:7777 10.9.9.9:40001 [10.9.9.9:7777 10.9.9.9:40001 10.0.1.1:7777]" {
			t.Fatal(got)
		}
	})
}

func TestRenewalMovesToAnotherAddressOfTheServerInTheSameFamily(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := netsim.NewNetwork()
		first := listen(t, network, "10.0.0.1:3478")
		go serveSTUN(first, always("10.9.9.1:7777"))
		go serveSTUN(listen(t, network, "[fd00::1]:3478"), always("[fd00::9]:7777"))
		go serveSTUN(listen(t, network, "10.0.0.2:3478"), always("10.9.9.2:7777"))
		how := &stunMapper{
			session: host(t, listen(t, network, "10.0.1.1:7777")),
			servers: []netip.AddrPort{addr("10.0.0.9:3478"), addr("10.0.0.1:3478"), addr("[fd00::1]:3478"), addr("10.0.0.2:3478")},
		}
		for _, want := range []string{"10.9.9.1:7777", "10.9.9.2:7777"} {
			if got, err := how.renew(t.Context()); err != nil || got.public != addr(want) {
				t.Fatalf("got %v, %v; want %s", got.public, err, want)
			}
			first.Close()
		}
	})
}

func FuzzSTUNAnswer(f *testing.F) {
	ip := net.IPv4(10, 0, 0, 1)
	f.Add(stun.MustBuild(stun.BindingSuccess, &stun.XORMappedAddress{IP: ip, Port: 1}).Raw)
	f.Add(stun.MustBuild(stun.BindingSuccess, &stun.MappedAddress{IP: ip, Port: 1}).Raw)
	f.Add(stun.MustBuild(stun.BindingSuccess).Raw)
	f.Add(stun.MustBuild(stun.BindingError, stun.CodeBadRequest).Raw)
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if public, err := parseBinding(datagram); err == nil && (!public.IsValid() || public.Port() == 0) {
			t.Fatalf("accepted %v", public)
		}
	})
}

func TestAPanicWhileRenewingEndsTheSessionWithTheStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{listen(t, netsim.NewNetwork(), "10.0.1.1:7777")}})
		if err != nil {
			t.Fatal(err)
		}
		m := keep(s, &upnpMapper{}, lease{again: time.Second}) // it has no router to call
		<-s.Done()
		if err := errors.Join(m.Close(), s.Err()); !strings.Contains(err.Error(), "renew") {
			t.Errorf("got %v", err)
		}
	})
}
