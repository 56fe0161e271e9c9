package relay

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestSeedKeepsTheCodeThroughRestartsOfTheHost(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		r.onlyThroughRelay(func([]byte) {})
		host := r.host(p2pnet.Config{})
		r.register(host, Config{Seed: "secret"})
		code := host.Code()
		for i, down := range []time.Duration{0, time.Minute} { // the relay still holds the port; it has taken it back
			_ = host.conn.Close()
			time.Sleep(down)
			host = r.host(p2pnet.Config{})
			r.register(host, Config{Seed: "secret"})
			if host.Code() != code {
				t.Fatalf("after %v the code is %s, not %s", down, host.Code(), code)
			}
			mustTalk(t, "after a restart", host, r.join(2+i, code))
		}
	})
}

// hostAs starts a relayed host on a port that no earlier one had.
func (r *rig) hostAs(identity p2pnet.Identity) (*player, *Client) {
	r.tb.Helper()
	conn := r.conn("10.0.1.1:0")
	s, err := p2pnet.Host(p2pnet.Config{Identity: identity, Transports: []net.PacketConn{conn}})
	host := r.run(s, conn, err)
	return host, r.register(host, Config{})
}

func TestIdentityKeepsTheCodeThroughRestartsOfTheHost(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		r.onlyThroughRelay(func([]byte) {})
		identity := p2pnet.NewIdentity()
		host, _ := r.hostAs(identity)
		code := host.Code()
		for i, stop := range []func(){
			func() { _ = host.conn.Close() },
			func() { _ = host.conn.Close(); time.Sleep(time.Minute) },
			func() { _ = host.Close() },
		} {
			stop()
			if host, _ = r.hostAs(identity); host.Code() != code {
				t.Fatalf("after restart %d the code is %s, not %s", i, host.Code(), code)
			}
			mustTalk(t, "after a restart", host, r.join(2+i, code))
		}
		if stranger, _ := r.hostAs(p2pnet.NewIdentity()); stranger.Code() == code {
			t.Fatal("another identity got the same code")
		}
	})
}

func TestRunningHostsWithOneIdentityKeepTheirPorts(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		r.onlyThroughRelay(func([]byte) {})
		identity := p2pnet.NewIdentity()
		var hosts, guests []*player
		for i := range lastingIDs + 2 {
			host, _ := r.hostAs(identity)
			hosts, guests = append(hosts, host), append(guests, r.join(2+i, host.Code()))
		}
		code := hosts[1].Code()
		_ = hosts[1].conn.Close()
		if hosts[1], _ = r.hostAs(identity); hosts[1].Code() != code {
			t.Fatalf("the second host came back as %s, not %s", hosts[1].Code(), code)
		}
		guests[1] = r.join(100, code)
		for i, host := range hosts {
			mustTalk(t, fmt.Sprint("session ", i), host, guests[i])
		}
	})
}

func TestHostThatSleptDoesNotTakeItsPortFromItsSuccessor(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		identity := p2pnet.NewIdentity()
		sleeper, client := r.hostAs(identity)
		asleep := netip.MustParseAddrPort(sleeper.LocalAddr().String())
		r.Tap(func(from, to netip.AddrPort, _ []byte) bool { return from != asleep && to != asleep })
		host, _ := r.hostAs(identity)
		r.onlyThroughRelay(func([]byte) {})
		time.Sleep(10 * time.Second)
		mustTalk(t, "undisturbed", host, r.join(2, host.Code()))
		if err := client.link.status().err; !errors.Is(err, errInUse) {
			t.Errorf("the one that slept reports %v", err)
		}
	})
}

func TestRestartedHostDoesNotCutOffItsOldHeir(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		first := registration{id: leaseID{1}, instance: instance{1}, hosting: true}
		token, host := credential{key: tokenKey("")}, r.at("10.0.1.1:1")
		lease, err := host.register(relayAddr, first, token)
		forHeirs, _ := token.key.open(lease.sealed)
		first.instance = instance{2}
		_, restartErr := host.register(relayAddr, first, token)
		lease, heirErr := r.at("10.0.2.1:1").register(relayAddr, registration{id: leaseID{2}, hosting: true}, forHeirs)
		if err := errors.Join(err, restartErr, heirErr); err != nil || len(lease.sealed) == 0 {
			t.Fatalf("the heir cannot renew its credential (%v)", err)
		}
	})
}

func TestEachAddressOfTheRelayIsTried(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		for range 8 { // the order follows from the identity
			host := r.host(p2pnet.Config{})
			servers := []netip.AddrPort{netip.MustParseAddrPort("10.0.0.9:7788"), relayAddr, netip.MustParseAddrPort("[fd00::9]:7788")}
			l, err := newApplicant(host.Session, Config{}).apply(t.Context(), servers)
			if err != nil || !slices.Equal(host.Addrs(), []netip.AddrPort{l.status().public, netip.MustParseAddrPort("10.0.1.1:7777")}) {
				t.Fatalf("the host is at %v (%v)", host.Addrs(), err)
			}
			_, _ = host.Close(), host.conn.Close()
		}
	})
}
