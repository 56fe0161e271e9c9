package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var chat = p2pnet.NewEvent[string]("chat")

// A player is a session that runs by itself.
type player struct {
	*p2pnet.Session
	conn *netsim.Conn

	mu    sync.Mutex
	heard []string
}

func (r *rig) run(s *p2pnet.Session, conn *netsim.Conn, err error) *player {
	r.tb.Helper()
	if err != nil {
		r.tb.Fatal(err)
	}
	sessiontest.FailOnPanic(r.tb, s)
	p := &player{Session: s, conn: conn}
	err = chat.On(s, func(_ p2pnet.PeerID, text string) { p.hear(text) })
	if err == nil && !s.IsHost() {
		err = Standby(s)
	}
	if err != nil {
		r.tb.Fatal(err)
	}
	go func() { _ = s.Run(context.Background()) }()
	r.tb.Cleanup(func() { s.Close() })
	return p
}

func (p *player) hear(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = append(p.heard, text)
}

func (p *player) hasHeard(text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.heard, text)
}

func (r *rig) host(config p2pnet.Config) *player {
	r.tb.Helper()
	conn := r.conn("10.0.1.1:7777")
	config.Transports = []net.PacketConn{conn}
	s, err := p2pnet.Host(config)
	return r.run(s, conn, err)
}

func (r *rig) join(number int, code string) *player {
	r.tb.Helper()
	conn := r.conn(fmt.Sprintf("10.0.%d.1:0", number))
	s, err := p2pnet.Join(r.tb.Context(), code, p2pnet.Config{Transports: []net.PacketConn{conn}})
	return r.run(s, conn, err)
}

func (r *rig) register(host *player, config Config) *Client {
	r.tb.Helper()
	config.Addr = relayAddr.Addr().String()
	client, err := Register(r.tb.Context(), host.Session, config)
	if err != nil {
		r.tb.Fatal(err)
	}
	return client
}

// onlyThroughRelay stands in for routers that let nobody in, and shows what passes to watch.
func (r *rig) onlyThroughRelay(watch func([]byte)) {
	r.Tap(func(from, to netip.AddrPort, datagram []byte) bool {
		watch(datagram)
		return from.Addr() == relayAddr.Addr() || to.Addr() == relayAddr.Addr()
	})
}

func mustTalk(t *testing.T, text string, players ...*player) {
	t.Helper()
	for i, p := range players {
		if err := chat.RaiseToAll(p.Session, fmt.Sprint(text, i)); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(3 * time.Second)
	for _, p := range players {
		for i := range players {
			if !p.hasHeard(fmt.Sprint(text, i)) {
				t.Fatalf("%s: peer %d did not hear peer %d (%v)", text, p.ID(), players[i].ID(), p.Err())
			}
		}
	}
}

func TestJoinerNeedsOnlyTheCodeAndTheRelaySeesNoSecret(t *testing.T) {
	inBubble(t, ServerConfig{Token: "hunter2hunter2"}, func(t *testing.T, r *rig) {
		tokenKey := tokenKey("hunter2hunter2")
		r.onlyThroughRelay(func(datagram []byte) {
			for _, secret := range [][]byte{[]byte("hunter2"), tokenKey[:], []byte("Ada Lovelace"), []byte("private words")} {
				if bytes.Contains(datagram, secret) {
					t.Errorf("%q was sent in clear", secret)
				}
			}
		})
		host := r.host(p2pnet.Config{Name: "Ada Lovelace"})
		client := r.register(host, Config{Token: "hunter2hunter2"})
		if addr, err := joincode.Decode(host.Code()); addr != client.Addr() || addr.Addr() != relayAddr.Addr() {
			t.Fatalf("the code holds %v, %v", addr, err)
		}
		guest := r.join(2, host.Code())
		mustTalk(t, "private words", host, guest)
		for _, p := range []*player{host, guest} {
			if via := p.Stats()[0].Via; via != p2pnet.ViaRelay {
				t.Errorf("peer %d is connected via %s", p.ID(), via)
			}
		}

		host.Close()
		time.Sleep(time.Second)
		if end, _ := errors.AsType[*p2pnet.DisconnectError](guest.Err()); end == nil || end.Reason != p2pnet.ReasonEnded {
			t.Errorf("the guest ended with %v", guest.Err())
		}
		if ports := r.server.Stats().Sessions; ports != 0 {
			t.Errorf("%d ports are still lent", ports)
		}
	})
}

func TestFailedRegistrationNamesItsCauseAndLeavesTheCode(t *testing.T) {
	inBubble(t, ServerConfig{Token: "secret"}, func(t *testing.T, r *rig) {
		host := r.host(p2pnet.Config{})
		code := host.Code()
		for _, c := range []struct {
			config Config
			want   error
		}{
			{Config{Addr: "10.0.0.1"}, ErrToken},
			{Config{Addr: "10.0.0.1:7788", Token: "Secret"}, ErrToken},
			{Config{Addr: "10.0.0.1:9"}, p2pnet.ErrNoAnswer},
		} {
			start := time.Now()
			_, err := Register(t.Context(), host.Session, c.config)
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.config.Addr) || time.Since(start) > 5*time.Second {
				t.Errorf("%+v: %v after %v", c.config, err, time.Since(start))
			}
		}
		client := r.register(host, Config{Token: "secret"})
		client.Close()
		synctest.Wait()
		if host.Code() != code || host.Err() != nil {
			t.Errorf("the code is %s, want %s; session: %v", host.Code(), code, host.Err())
		}
	})
}

func TestSessionOutlastsRelayRestartAndHostRoaming(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		r.onlyThroughRelay(func([]byte) {})
		host := r.host(p2pnet.Config{})
		host.conn.SetLink(netsim.Link{Delay: 20 * time.Millisecond, Loss: 0.1, Seed: 1})
		r.register(host, Config{Token: "not needed", OnChange: func(_ netip.AddrPort, err error) { host.hear(fmt.Sprint(err)) }})
		code := host.Code()
		guest := r.join(2, code)

		r.server.Close()
		time.Sleep(10 * time.Second)
		r.start(ServerConfig{})
		time.Sleep(3 * time.Second)
		mustTalk(t, "after the restart", host, guest)
		if !host.hasHeard("relay 10.0.0.1:7788: no answer") || !host.hasHeard("<nil>") {
			t.Error("the game was not told that the port was lost, and held again")
		}

		if err := host.conn.Rebind("10.0.9.9:1234"); err != nil {
			t.Fatal(err)
		}
		mustTalk(t, "from a new address", host, guest)
		mustTalk(t, "with a newcomer", host, guest, r.join(3, code))
	})
}

func TestCodeFollowsWhenTheOldPortIsTaken(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		host := r.host(p2pnet.Config{})
		client := r.register(host, Config{})
		old := client.Addr()
		r.server.Close()
		r.conn(old.String())
		r.start(ServerConfig{})
		time.Sleep(3 * time.Second)
		if addrs := host.Addrs(); addrs[0] != client.Addr() || slices.Contains(addrs, old) {
			t.Fatalf("the host advertises %v; the port was %v and is %v", addrs, old, client.Addr())
		}
		mustTalk(t, "on the new port", host, r.join(2, host.Code()))
	})
}

// behindCones admits a datagram to a player only from an address that it has sent to.
func (r *rig) behindCones() {
	var opened sync.Map
	r.Tap(func(from, to netip.AddrPort, _ []byte) bool {
		opened.Store([2]netip.AddrPort{from, to}, true)
		_, expected := opened.Load([2]netip.AddrPort{to, from})
		return expected || to.Addr() == relayAddr.Addr()
	})
}

func TestPunchEndsDirectWithinTwoSecondsUnlessPrivate(t *testing.T) {
	for private, want := range map[bool]p2pnet.Via{false: p2pnet.ViaDirect, true: p2pnet.ViaRelay} {
		inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
			r.behindCones()
			host := r.host(p2pnet.Config{Private: private})
			host.conn.SetLink(netsim.Link{Delay: 50 * time.Millisecond})
			r.register(host, Config{})
			deadline := time.Now().Add(2 * time.Second)
			guest := r.join(2, host.Code())
			time.Sleep(time.Until(deadline))
			for _, p := range []*player{host, guest} {
				if via := p.Stats()[0].Via; via != want {
					t.Errorf("Private=%v: peer %d is connected via %s", private, p.ID(), via)
				}
			}
			mustTalk(t, "hello", host, guest)
		})
	}
}

func TestHeirsCarryTheRelayOnWithoutTheToken(t *testing.T) {
	// The rounds take longer than anything that the first host gave out is good for.
	inBubble(t, ServerConfig{Token: "secret", Idle: minIdle, credentialLifetime: 25 * time.Second}, func(t *testing.T, r *rig) {
		r.onlyThroughRelay(func([]byte) {})
		players := []*player{r.host(p2pnet.Config{Migrate: true})}
		r.register(players[0], Config{Token: "secret"})
		for i := range 4 {
			players = append(players, r.join(2+i, players[0].Code()))
		}
		for round, how := range []string{"crash", "leave", "crash", "crash"} {
			time.Sleep(5 * time.Second) // for the last host's port to expire
			if ports := r.server.Stats().Sessions; ports != 1+standbys {
				t.Fatalf("round %d: %d ports are lent", round, ports)
			}
			host := players[0]
			heirID := host.Succession()[0]
			if how == "crash" {
				host.conn.SetLink(netsim.Link{Loss: 1})
				time.Sleep(7 * time.Second)
			} else {
				host.Close()
			}
			time.Sleep(time.Second)

			players = players[1:]
			heir := slices.IndexFunc(players, func(p *player) bool { return p.ID() == heirID })
			players[0], players[heir] = players[heir], players[0]
			if !players[0].IsHost() {
				t.Fatalf("round %d: the heir did not take over: %v", round, players[0].Err())
			}
			players = append(players, r.join(10+round, players[0].Code()))
			mustTalk(t, fmt.Sprint("round ", round), players...)
		}
	})
}

func TestATokenIsTheSameInEveryUnicodeSpelling(t *testing.T) {
	const composed, decomposed, mixed = "d\u00e9j\u00e0", "de\u0301ja\u0300", "d\u00e9ja\u0300"
	inBubble(t, ServerConfig{Token: decomposed}, func(t *testing.T, r *rig) {
		for i, text := range []string{composed, decomposed} { // as from a host that tries only what was typed
			answer := r.at(fmt.Sprint("10.0.9.1:", i+1)).mustRegister(relayAddr, registration{id: leaseID{byte(i)}, hosting: true}, token(text))
			if _, ok := tokenKey(text).open(answer.sealed); !ok {
				t.Errorf("a host with %+q cannot open its heirs' credential", text)
			}
		}
		host := r.host(p2pnet.Config{})
		if _, err := Register(t.Context(), host.Session, Config{Addr: relayAddr.Addr().String(), Token: "d\u00e9ja"}); !errors.Is(err, ErrToken) {
			t.Errorf("another token: %v", err)
		}
		r.register(host, Config{Token: mixed})
		mustTalk(t, "hello", host, r.join(2, host.Code()))
	})
}

func TestAPanicWhileRegisteringEndsTheSessionWithTheStack(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		s, err := p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{r.conn("10.0.1.1:7777")}})
		if err != nil {
			t.Fatal(err)
		}
		client, err := Register(t.Context(), s, Config{Addr: relayAddr.Addr().String()})
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		synctest.Wait()
		client.link.mu.Lock()
		client.link.session = nil // the next registration follows a nil pointer
		client.link.mu.Unlock()
		<-s.Done()
		if err := s.Err(); !strings.Contains(err.Error(), "register") {
			t.Errorf("got %v", err)
		}
	})
}
