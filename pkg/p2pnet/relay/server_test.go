package relay

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var relayAddr = netip.MustParseAddrPort("10.0.0.1:7788")

// A rig is an in-memory network with a relay on it.
type rig struct {
	tb testing.TB
	*netsim.Network
	server *Server
}

func inBubble(t *testing.T, config ServerConfig, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{tb: t, Network: netsim.NewNetwork()}
		r.start(config)
		test(t, r)
	})
}

func (r *rig) start(config ServerConfig) {
	r.tb.Helper()
	config.Listen = relayAddr.String()
	config.ListenPacket = func(address string) (net.PacketConn, error) { return r.Listen(address) }
	r.server = listen(r.tb, config)
}

func listen(tb testing.TB, config ServerConfig) *Server {
	tb.Helper()
	server, err := Listen(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { server.Close() })
	return server
}

func (r *rig) conn(address string) *netsim.Conn {
	r.tb.Helper()
	conn, err := r.Listen(address)
	if err != nil {
		r.tb.Fatal(err)
	}
	r.tb.Cleanup(func() { conn.Close() })
	return conn
}

func (r *rig) at(address string) *speaker { return &speaker{tb: r.tb, conn: r.conn(address)} }

// A speaker talks the relay's protocol directly.
type speaker struct {
	tb   testing.TB
	conn net.PacketConn
}

func (s *speaker) addr() netip.AddrPort { return sock.AddrOf(s.conn.LocalAddr()).Key.IP }

func (s *speaker) send(to netip.AddrPort, datagram []byte) {
	s.tb.Helper()
	if _, err := s.conn.WriteTo(datagram, net.UDPAddrFromAddrPort(to)); err != nil {
		s.tb.Fatal(err)
	}
}

// receive returns nil if nothing comes.
func (s *speaker) receive() []byte {
	buffer := make([]byte, 2000)
	_ = s.conn.SetReadDeadline(time.Now().Add(500 * time.Millisecond))
	defer func() { _ = s.conn.SetReadDeadline(time.Time{}) }()
	n, _, err := s.conn.ReadFrom(buffer)
	if err != nil {
		return nil
	}
	return buffer[:n]
}

func (s *speaker) ask(to netip.AddrPort, datagram []byte) []byte {
	s.send(to, datagram)
	return s.receive()
}

func (s *speaker) register(server netip.AddrPort, r registration, c credential) (leased, error) {
	r.scope = c.scope
	_, _, body, _ := parseHeader(s.ask(server, r.append(nil, c.key)))
	r.nonce = nonce(body)
	k, _, body, _ := parseHeader(s.ask(server, r.append(nil, c.key)))
	if k == kindRefused {
		return leased{}, refusal(body[0]).err()
	}
	answer, _ := parseLeased(body)
	answer.public = netip.AddrPortFrom(server.Addr(), answer.public.Port())
	return answer, nil
}

func (s *speaker) mustRegister(server netip.AddrPort, r registration, c credential) leased {
	s.tb.Helper()
	answer, err := s.register(server, r, c)
	if err != nil {
		s.tb.Fatal(err)
	}
	return answer
}

func (s *speaker) visit(port netip.AddrPort) {
	challenge := s.ask(port, packet(wire.RelayChallengeSize))
	s.send(port, append([]byte{wire.RelayAnswer}, challenge[1:]...))
}

func packet(size int) []byte { return bytes.Repeat([]byte{0x80}, size) }

func token(text string) credential { return credential{key: tokenKey(text)} }

func TestUnprovedAddressGetsNoMoreThanItSent(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		host, stranger, id := r.at("10.0.1.1:1"), r.at("10.0.2.1:1"), leaseID{1}
		port := host.mustRegister(relayAddr, registration{id: id}, token("")).public

		answered := 0
		for _, to := range []netip.AddrPort{relayAddr, port} {
			for _, whole := range append(seeds(), packet(40)) {
				for size := 1; size <= len(whole); size++ {
					stranger.conn = r.conn("10.0.2.1:0")
					reply := stranger.ask(to, whole[:size])
					if len(reply) > size {
						t.Fatalf("%x to %v was answered with %d bytes", whole[:size], to, len(reply))
					}
					answered += min(len(reply), 1)
					host.mustRegister(relayAddr, registration{id: id}, token(""))
				}
			}
		}
		if answered == 0 {
			t.Fatal("nothing was answered at all")
		}
		host.send(relayAddr, appendData(nil, id, stranger.addr(), packet(500)))
		if got := stranger.receive(); got != nil {
			t.Fatalf("the host sent %d bytes to an address that had not answered", len(got))
		}
	})
}

func TestChallengeAdmitsOnlyItsOwnAddress(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		host, guest, other, id := r.at("10.0.1.1:1"), r.at("10.0.2.1:1"), r.at("10.0.2.1:2"), leaseID{1}
		port := host.mustRegister(relayAddr, registration{id: id}, token("")).public
		response := guest.ask(port, packet(100))
		response[0] = wire.RelayAnswer
		other.send(port, response)
		guest.send(port, response)
		other.send(port, packet(100))
		guest.send(port, packet(1168))

		if got, want := host.receive(), appendData(nil, id, guest.addr(), packet(1168)); !bytes.Equal(got, want) {
			t.Fatalf("the host got %d bytes, want the guest's %d", len(got), len(want))
		}
		if reply := other.ask(relayAddr, appendData(nil, id, guest.addr(), packet(5))); reply == nil || guest.receive() != nil {
			t.Fatal("somebody else could send as the host")
		}
		host.send(relayAddr, appendData(nil, id, guest.addr(), packet(7)))
		if got := guest.receive(); !bytes.Equal(got, packet(7)) {
			t.Fatalf("the guest got %x", got)
		}
		if stats := r.server.Stats(); stats.Visitors != 1 || stats.Packets != 2 || stats.Bytes != 1175 {
			t.Fatalf("%+v", stats)
		}
	})
}

func TestCapsOnPorts(t *testing.T) {
	inBubble(t, ServerConfig{MaxSessions: 3, MaxPerIP: 2}, func(t *testing.T, r *rig) {
		for i, c := range []struct {
			ip   string
			want error
		}{{"10.0.1.1", nil}, {"10.0.1.1", nil}, {"10.0.1.1", ErrFull}, {"10.0.1.2", nil}, {"10.0.1.3", ErrFull}} {
			if _, err := r.at(c.ip+":0").register(relayAddr, registration{id: leaseID{byte(i)}}, token("")); !errors.Is(err, c.want) {
				t.Errorf("host %d got %v, want %v", i, err, c.want)
			}
		}
	})
}

func TestMovedPortStillCountsWhereItWasTaken(t *testing.T) {
	inBubble(t, ServerConfig{MaxPerIP: 1}, func(t *testing.T, r *rig) {
		home, away := r.at("10.0.1.1:1"), r.at("10.0.2.1:1")
		port := home.mustRegister(relayAddr, registration{id: leaseID{1}}, token("")).public
		if moved := away.mustRegister(relayAddr, registration{id: leaseID{1}}, token("")); moved.public != port {
			t.Errorf("moving changed the port from %v to %v", port, moved.public)
		}
		if _, err := home.register(relayAddr, registration{id: leaseID{2}}, token("")); !errors.Is(err, ErrFull) {
			t.Errorf("a second port: %v", err)
		}
	})
}

func TestPortsStayInTheirRange(t *testing.T) {
	inBubble(t, ServerConfig{FirstPort: 65534, LastPort: 65535}, func(t *testing.T, r *rig) {
		r.conn("10.0.0.1:65535") // another program's
		host := r.at("10.0.1.1:1")
		if got := host.mustRegister(relayAddr, registration{id: leaseID{1}, port: 22}, token("")); got.public.Port() != 65534 {
			t.Errorf("got %v", got.public)
		}
		if _, err := host.register(relayAddr, registration{id: leaseID{2}, port: 65534}, token("")); !errors.Is(err, ErrFull) {
			t.Errorf("with the range used up: %v", err)
		}
	})
}

func TestRateIsCappedEachWay(t *testing.T) {
	inBubble(t, ServerConfig{Rate: 20_000}, func(t *testing.T, r *rig) {
		host, guest, id := r.at("10.0.1.1:1"), r.at("10.0.2.1:1"), leaseID{1}
		port := host.mustRegister(relayAddr, registration{id: id}, token("")).public
		guest.visit(port)
		for range 500 { // five times the rate, for 5 s
			time.Sleep(10 * time.Millisecond)
			guest.send(port, packet(1000))
			host.send(relayAddr, appendData(nil, id, guest.addr(), packet(1000)))
		}
		for _, end := range []*speaker{host, guest} {
			got := 0
			for end.receive() != nil {
				got++
			}
			if got < 100 || got > 105 {
				t.Errorf("%v got %d kB in 5 s", end.addr(), got)
			}
		}
		if stats := r.server.Stats(); stats.Limited+stats.Packets != 1000 {
			t.Errorf("%+v", stats)
		}
	})
}

func TestSmallDatagramsPassATransferThatIsOverTheRate(t *testing.T) {
	inBubble(t, ServerConfig{Rate: 100_000}, func(t *testing.T, r *rig) {
		host, loader, player, id := r.at("10.0.1.1:1"), r.at("10.0.2.1:1"), r.at("10.0.3.1:1"), leaseID{1}
		port := host.mustRegister(relayAddr, registration{id: id}, token("")).public
		loader.visit(port)
		player.visit(port)
		for i := range 100 {
			time.Sleep(10 * time.Millisecond)
			for range 10 {
				host.send(relayAddr, appendData(nil, id, loader.addr(), packet(700)))
			}
			host.send(relayAddr, appendData(nil, id, player.addr(), packet(500)))
			if player.receive() == nil {
				t.Fatalf("datagram %d was dropped", i)
			}
		}
		if r.server.Stats().Limited == 0 {
			t.Fatal("the transfer never reached the rate")
		}
	})
}

func TestSilentHostsAndVisitorsExpire(t *testing.T) {
	inBubble(t, ServerConfig{Idle: 2 * time.Minute}, func(t *testing.T, r *rig) {
		port := r.at("10.0.1.1:1").mustRegister(relayAddr, registration{id: leaseID{1}}, token("")).public
		for range maxVisitorsPerIP + 5 {
			r.at("10.0.2.1:0").visit(port)
		}
		for _, want := range []Stats{{Sessions: 1, Visitors: maxVisitorsPerIP}, {Sessions: 1}, {Expired: 1}} {
			time.Sleep(45 * time.Second)
			if got := r.server.Stats(); got.Sessions != want.Sessions || got.Visitors != want.Visitors || got.Expired != want.Expired {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		r.conn(port.String()) // free again
	})
}

func TestHeirsCredentialIsLimited(t *testing.T) {
	config := ServerConfig{Token: "secret"}
	inBubble(t, config, func(t *testing.T, r *rig) {
		host, heir := r.at("10.0.1.1:1"), r.at("10.0.2.1:1")
		hosting, claiming := registration{id: leaseID{1}, hosting: true}, registration{id: leaseID{2}, hosting: true}
		delegated, ok := tokenKey("secret").open(host.mustRegister(relayAddr, hosting, token("secret")).sealed)
		if !ok {
			t.Fatal("the host got no credential")
		}
		if len(heir.mustRegister(relayAddr, claiming, delegated).sealed) != 0 {
			t.Error("an heir renewed its own credential while the host was there")
		}
		stretched := delegated
		stretched.scope.expires += 3600
		if _, err := heir.register(relayAddr, claiming, stretched); !errors.Is(err, ErrToken) {
			t.Errorf("with a changed expiry: %v", err)
		}
		var err error
		for i := byte(3); err == nil && i < 20; i++ {
			_, err = heir.register(relayAddr, registration{id: leaseID{i}}, delegated)
		}
		if ports := r.server.Stats().Sessions; !errors.Is(err, ErrFull) || ports != maxGroupPorts {
			t.Errorf("one session holds %d ports: %v", ports, err)
		}

		r.server.Close()
		r.start(config)
		time.Sleep(credentialLifetime - time.Minute)
		renewed, ok := delegated.key.open(heir.mustRegister(relayAddr, claiming, delegated).sealed)
		if !ok {
			t.Fatal("the new host got no credential")
		}
		time.Sleep(2 * time.Minute)
		if _, err := heir.register(relayAddr, claiming, delegated); !errors.Is(err, ErrToken) {
			t.Errorf("with an expired credential: %v", err)
		}
		heir.mustRegister(relayAddr, claiming, renewed)
	})
}

func TestOtherVersionIsRefused(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		reply := r.at("10.0.1.1:1").ask(relayAddr, append(appendHeader(nil, kindRegister, leaseID{1}), versionInstance+1))
		if k, _, body, _ := parseHeader(reply); k != kindRefused || !errors.Is(refusal(body[0]).err(), ErrVersion) {
			t.Fatalf("got %x", reply)
		}
	})
}

func TestBareSTUNRequestIsAnsweredWhenRepeated(t *testing.T) {
	inBubble(t, ServerConfig{Token: "secret"}, func(t *testing.T, r *rig) {
		client, request := r.at("10.0.1.1:4242"), stun.MustBuild(stun.TransactionID, stun.BindingRequest)
		client.send(relayAddr, request.Raw)
		answer := &stun.Message{Raw: client.ask(relayAddr, request.Raw)}
		var mapped stun.XORMappedAddress
		if err := errors.Join(answer.Decode(), mapped.GetFrom(answer)); err != nil {
			t.Fatal(err)
		}
		if mapped.String() != "10.0.1.1:4242" || answer.TransactionID != request.TransactionID {
			t.Fatalf("got %v in %v", mapped, answer)
		}
	})
}

func TestBadServerConfigIsRefused(t *testing.T) {
	for _, config := range []ServerConfig{{FirstPort: 9, LastPort: 8}, {LastPort: 8}, {Rate: -1}, {Idle: time.Second}, {Listen: "7788"}} {
		if _, err := Listen(config); !errors.Is(err, p2pnet.ErrBadConfig) {
			t.Errorf("%+v: %v", config, err)
		}
	}
}

// The expected bytes were computed apart from this package, from the manual.
func TestRegistrationMatchesTheManual(t *testing.T) {
	r := registration{id: leaseID{1, 2, 3, 4, 5, 6, 7, 8}, hosting: true, nonce: nonce(bytes.Repeat([]byte{0xaa}, 16)), port: 20000}
	const want = "2201020304050607080101aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa4e20000000000000000000000000000000001a2a6d729f88031a2c6e87151de435eadebc3febed14822acec527a38a041aff"
	if got := fmt.Sprintf("%x", r.append(nil, tokenKey("secret"))); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}
