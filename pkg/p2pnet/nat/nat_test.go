package nat

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huin/goupnp/soap"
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

// A fakeRouter has only permanent mappings, and has given port 7777 to somebody else.
type fakeRouter struct {
	upnpService
	outside string

	mu       sync.Mutex
	offline  bool
	mappings map[uint16]uint16
}

func (r *fakeRouter) GetExternalIPAddressCtx(context.Context) (string, error) { return r.outside, nil }

func (r *fakeRouter) AddPortMappingCtx(_ context.Context, _ string, external uint16, _ string, internal uint16,
	_ string, _ bool, _ string, seconds uint32,
) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var fault soap.SOAPFaultError
	switch {
	case r.offline:
		return net.ErrClosed
	case seconds != 0:
		fault.Detail.UPnPError.Errorcode = upnpOnlyPermanent
	case external == 7777:
		fault.Detail.UPnPError.Errorcode = upnpPortTaken
	default:
		r.mappings[external] = internal
		return nil
	}
	return &fault
}

func (r *fakeRouter) DeletePortMappingCtx(_ context.Context, _ string, external uint16, _ string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.mappings, external)
	return nil
}

func (r *fakeRouter) reboot(takes time.Duration) {
	for _, offline := range []bool{true, false} {
		r.mu.Lock()
		r.offline, r.mappings = offline, map[uint16]uint16{}
		r.mu.Unlock()
		if offline {
			time.Sleep(takes)
		}
	}
}

func (r *fakeRouter) target(external uint16) uint16 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mappings[external]
}

func TestMappingIsRenewedAndEndsWithTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := host(t, listen(t, netsim.NewNetwork(), "10.0.1.1:7777"))
		router := &fakeRouter{outside: "203.0.113.10", mappings: map[uint16]uint16{}}
		how := &upnpMapper{service: router, private: 7777, external: 7777, lifetime: mappingLifetime}
		public, again, err := how.renew(t.Context())
		if err != nil || router.target(public.Port()) != 7777 {
			t.Fatalf("got %v, %v", public, err)
		}
		keep(s, how, public, again)

		router.reboot(mappingLifetime)
		time.Sleep(2 * retryInterval)
		if router.target(public.Port()) != 7777 {
			t.Fatal("the mapping did not come back")
		}
		s.Close()
		synctest.Wait()
		if router.target(public.Port()) != 0 {
			t.Fatal("the mapping outlived the session")
		}
	})
}

func TestRouterBehindAnotherIsNotMapped(t *testing.T) {
	for outside, double := range map[string]bool{"100.72.0.1": true, "192.168.0.2": true, "0.0.0.0": false, "": false} {
		router := &fakeRouter{outside: outside, mappings: map[uint16]uint16{}}
		_, _, err := (&upnpMapper{service: router, private: 1, external: 1}).renew(t.Context())
		if _, got := errors.AsType[*DoubleNATError](err); err == nil || got != double || len(router.mappings) > 0 {
			t.Errorf("%q: %v, with mappings %v", outside, err, router.mappings)
		}
	}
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
		m := keep(s, &upnpMapper{}, addr("203.0.113.10:7777"), time.Second) // it has no router to call
		<-s.Done()
		if err := errors.Join(m.Close(), s.Err()); !strings.Contains(err.Error(), "renew") {
			t.Errorf("got %v", err)
		}
	})
}
