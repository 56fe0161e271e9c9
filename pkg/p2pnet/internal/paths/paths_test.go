package paths

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

var port = &endpoint.Port{UDP: true}

func route(addr string) endpoint.Route {
	return endpoint.Route{Port: port, Addr: sock.AddrOfIP(netip.MustParseAddrPort(addr))}
}

// newSet returns a set, and the challenges that it has sent.
func newSet(now time.Time, first endpoint.Route) (*Set, *[]Token) {
	var sent []Token
	s := New(now, first, rand.NewChaCha8([32]byte{}), func(_ endpoint.Route, token Token) { sent = append(sent, token) })
	return &s, &sent
}

func TestNewAddressIsUsedOnlyOnceItAnswers(t *testing.T) {
	now, moved := time.Unix(0, 0), route("203.0.113.2:1")
	s, sent := newSet(now, route("203.0.113.1:1"))
	s.Heard(now, moved, false, false)
	if len(*sent) > 0 {
		t.Fatal("an old packet introduced a path")
	}
	s.Heard(now, moved, true, false)
	if s.OnResponse(now, Token{1}) || s.OnResponse(now, Token{}) || s.Current.Same(moved) {
		t.Fatal("it moved without the right answer")
	}
	if !s.OnResponse(now, (*sent)[0]) || !s.Current.Same(moved) {
		t.Error("it did not move")
	}
}

func TestSilentAddressGetsAFewChallengesAndIsForgotten(t *testing.T) {
	now, forged := time.Unix(0, 0), route("203.0.113.2:1")
	s, sent := newSet(now, route("203.0.113.1:1"))
	s.Heard(now, forged, true, false)
	for range 100 {
		now = now.Add(100 * time.Millisecond)
		s.Heard(now, s.Current.Route, true, false)
		s.Tick(now, time.Second)
	}
	if len(*sent) != roamChallenges || s.Has(forged) {
		t.Errorf("%d challenges; still known: %t", len(*sent), s.Has(forged))
	}
}

func TestPunchedPathTakesOverOnlyIfItIsBetter(t *testing.T) {
	now, lan := time.Unix(0, 0), route("192.168.1.2:1")
	s, sent := newSet(now, route("203.0.113.1:1"))
	s.Punch(now, []endpoint.Route{route("203.0.113.2:1"), lan})
	if s.OnResponse(now, (*sent)[0]) || !s.OnResponse(now, (*sent)[1]) || !s.Current.Same(lan) {
		t.Errorf("it uses %v", s.Current.Addr)
	}
}
