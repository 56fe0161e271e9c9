package relay

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/pion/stun/v4"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

func seeds() [][]byte {
	id, visitor := leaseID{1}, netip.MustParseAddrPort("10.0.2.1:1")
	delegated := tokenKey("").credentialFor(scope{group: groupID{1}, expires: 1})
	return [][]byte{
		registration{id: id, hosting: true, port: 20000}.append(nil, tokenKey("")),
		registration{id: leaseID{2}, scope: delegated.scope}.append(nil, delegated.key),
		appendData(nil, id, visitor, packet(3)),
		appendData(nil, id, netip.MustParseAddrPort("[fd00::1]:1"), packet(3)),
		appendHeader(nil, kindRelease, id),
		leased{public: relayAddr, seen: visitor, sealed: tokenKey("").seal(delegated)}.append(nil, id),
		append([]byte{wire.RelayChallenge}, make([]byte, 16)...),
		append([]byte{wire.RelayAnswer}, make([]byte, 16)...),
		stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw,
		stun.MustBuild(stun.TransactionID, stun.BindingRequest, stun.NewSoftware("long enough")).Raw,
		stun.MustBuild(stun.TransactionID, stun.BindingRequest, changeRequest, stun.NewSoftware("long enough")).Raw,
		registration{id: id, instance: instance{1}}.append(nil, tokenKey("")),
		appendOffer(nil, relayAddr, delegated),
	}
}

// FuzzServer sends a datagram to both kinds of port, from a stranger and from a proved host.
func FuzzServer(f *testing.F) {
	for _, seed := range seeds() {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if len(datagram) > 1200 {
			return
		}
		inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
			host, stranger := r.at("10.0.1.1:1"), r.at("10.0.2.1:1")
			port := host.mustRegister(relayAddr, registration{id: leaseID{1}}, token("")).public
			for _, to := range []netip.AddrPort{relayAddr, port} {
				if reply := stranger.ask(to, datagram); len(reply) > len(datagram) {
					t.Fatalf("%v answered with %d bytes", to, len(reply))
				}
			}
			if got := host.receive(); got != nil {
				t.Fatalf("a stranger got %x through to the host", got)
			}
			if len(datagram) == registerSize {
				parsed, _ := parseRegistration(datagram)
				_, _ = host.register(relayAddr, parsed, credential{scope: parsed.scope})
			}
			host.ask(relayAddr, datagram)
			r.at("10.0.3.1:1").mustRegister(relayAddr, registration{id: leaseID([]byte("newcomer"))}, token(""))
		})
	})
}

// FuzzClient covers what a host reads from a relay, and an heir from a host.
func FuzzClient(f *testing.F) {
	for _, seed := range seeds() {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if server, c, ok := parseOffer(datagram); ok && !bytes.Equal(appendOffer(nil, server, c), datagram) {
			t.Fatal("an offer changed on its way through")
		}
		k, id, body, _ := parseHeader(datagram)
		if visitor, payload, ok := parseData(k, body); ok {
			k, _, body, _ = parseHeader(appendData(nil, id, visitor, payload))
			if again, same, _ := parseData(k, body); again != visitor || !bytes.Equal(same, payload) {
				t.Fatal("a data frame changed on its way through")
			}
		} else if answer, ok := parseLeased(body); ok {
			if _, ok := tokenKey("another").open(answer.sealed); ok {
				t.Fatal("a credential opened with the wrong key")
			}
			if !bytes.Equal(answer.append(nil, id)[1:], datagram[1:]) {
				t.Fatal("a lease changed on its way through")
			}
		}
	})
}
