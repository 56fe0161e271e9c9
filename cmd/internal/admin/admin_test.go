package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

const token = "één lang wachtwoord"

// A rig is a network in memory, whose hosts print each line 600,000 times.
type rig struct {
	*testing.T
	network *netsim.Network
}

func inRig(t *testing.T, test func(rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(rig{t, netsim.NewNetwork()}) })
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) socket(ip string) []net.PacketConn {
	conn, err := r.network.Listen(ip + ":0")
	r.must(err)
	return []net.PacketConn{conn}
}

func (r rig) host(prepare func(*p2pnet.Session) error) *p2pnet.Session {
	s, err := p2pnet.Host(p2pnet.Config{Transports: r.socket("10.0.0.1")})
	r.must(err)
	r.must(prepare(s))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	r.Cleanup(func() {
		cancel()
		<-done
		_ = s.Close()
	})
	return s
}

func serve(s *p2pnet.Session) error {
	run := func(line string, _ bool, done func([]byte, error)) { done(bytes.Repeat([]byte(line), 600_000), nil) }
	return Serve(s, token, run, func(events.Event) {})
}

func (r rig) join(host *p2pnet.Session, ip string, config p2pnet.Config) *client {
	config.Transports = r.socket(ip)
	s, err := p2pnet.Join(r.Context(), host.LocalAddr().String(), config)
	r.must(err)
	r.Cleanup(func() { _ = s.Close() })
	return &client{session: s, timeout: time.Minute}
}

func (r rig) logIn(c *client, token string) error {
	_, err := logIn(r.Context(), c.session, token, time.Minute)
	return err
}

func (r rig) mustFail(err, want error) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want.Error()) {
		r.Fatalf("got %v, want %v", err, want)
	}
}

var tool = p2pnet.Config{Tool: true, ManualSync: true}

func TestOutputLargerThanTheQueueArrivesWhole(t *testing.T) {
	inRig(t, func(r rig) {
		respelled := "\ufeffe\u0301e\u0301n lang wachtwoord\r\n"
		c, err := logIn(r.Context(), r.join(r.host(serve), "10.0.0.2", tool).session, respelled, time.Minute)
		r.must(err)
		for _, line := range []string{"0123456789", "a"} {
			printed, err := c.run(r.Context(), request{Line: line})
			if err != nil || string(printed) != strings.Repeat(line, 600_000) {
				r.Fatalf("got %d bytes: %v", len(printed), err)
			}
		}
	})
}

func TestProofIsGoodOnOneLinkOnly(t *testing.T) {
	inRig(t, func(r rig) {
		host, player := r.host(serve), p2pnet.Config{Identity: p2pnet.NewIdentity()}
		first, other := r.join(host, "10.0.0.2", player), r.join(host, "10.0.0.3", tool)
		r.must(r.logIn(first, token))
		self, _ := host.Peer(host.ID())
		hash, _ := tap.HandshakeHash(first.session, uint32(host.ID()))
		_, err := call(r.Context(), other, loginCall, newKey(token, self.Key).proof(asAdmin, hash))
		r.mustFail(err, errWrongToken)

		again := r.join(host, "10.0.0.2", player)
		if again.session.ID() != first.session.ID() {
			r.Fatal("the player has not got its id back")
		}
		for _, c := range []*client{other, again} {
			_, err = c.run(r.Context(), request{Line: "x"})
			r.mustFail(err, errNotLoggedIn)
		}
	})
}

func TestHostMustKnowTheTokenToo(t *testing.T) {
	inRig(t, func(r rig) {
		host := r.host(func(s *p2pnet.Session) error {
			return loginCall.Handle(s, func(_ p2pnet.PeerID, proof []byte) ([]byte, error) { return proof, nil })
		})
		r.mustFail(r.logIn(r.join(host, "10.0.0.2", tool), token), errors.New("does not know the admin token"))
	})
}

func TestGuessesAreLimitedForEachAddress(t *testing.T) {
	inRig(t, func(r rig) {
		host := r.host(serve)
		guesser := r.join(host, "10.0.0.2", tool)
		for range guessesPerNetwork {
			_, err := call(r.Context(), guesser, loginCall, nil)
			r.mustFail(err, errWrongToken)
		}
		neighbour := r.join(host, "10.0.0.2", tool)
		r.mustFail(r.logIn(neighbour, token), errTooManyGuesses)
		r.must(r.logIn(r.join(host, "10.0.0.3", tool), token))
		time.Sleep(guessWindow)
		r.must(r.logIn(neighbour, token))
	})
}

func TestManyGuessersCannotLockOutLoopback(t *testing.T) {
	var g guesses
	now, allowed := time.Now(), 0
	for i := range 1000 {
		if ip := netip.MustParseAddr(fmt.Sprintf("2001:db8:%x::1", i)); g.allow(now, ip) {
			g.count(ip)
			allowed++
		}
	}
	if allowed != guessesInAll || !g.allow(now, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("%d guesses were allowed, or loopback is locked out", allowed)
	}
}
