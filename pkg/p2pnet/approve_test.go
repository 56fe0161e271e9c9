package p2pnet_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestApproveSeesThePayloadOnEveryHost(t *testing.T) {
	inLab(t, func(l *lab) {
		name := strings.Repeat("n", p2pnet.MaxName)
		good := p2pnet.Config{Name: name, Game: name, Payload: strings.Repeat("\xff\x00", p2pnet.MaxPayload/2), Identity: p2pnet.NewIdentity()}
		asked := 0
		approve := func(a p2pnet.Applicant) error {
			asked++
			if a.Payload != good.Payload {
				return errors.New("another build")
			}
			return nil
		}
		host := l.host(p2pnet.Config{Game: name, Migrate: true})
		heir := l.join(host, netsim.Link{}, p2pnet.Config{Game: name})
		host.SetApprove(approve)
		heir.SetApprove(approve)
		guest := l.join(host, netsim.Link{Delay: 30 * time.Millisecond, Loss: 0.1}, good)
		must(l, l.quit(host))
		l.follow(heir, time.Minute, heir, guest)
		l.crash(guest)
		l.crash(l.join(heir, netsim.Link{}, good))
		if asked != 1 {
			l.Fatalf("Approve was asked %d times about a player who followed a new host and restarted", asked)
		}
		changed := good
		changed.Payload = "v2"
		l.expectDenied(heir, "10.9.0.1:1", changed, "another build")
		heir.SetApprove(nil)
		l.join(heir, netsim.Link{}, changed)
	})
}

func TestTheClockStartsWhereItIsTold(t *testing.T) {
	inLab(t, func(l *lab) {
		const saved = 1000 * time.Hour
		began := time.Now()
		p := l.splitParty(p2pnet.Config{Migrate: true, Clock: saved}, 3, netsim.Link{Delay: 20 * time.Millisecond})
		must(l, l.quit(p[0]))
		l.follow(p[1], time.Minute, p[1:]...)
		if off := p[2].Now() - saved - time.Since(began); off.Abs() > 5*time.Millisecond {
			l.Fatalf("the clock is off by %v", off)
		}
	})
}

func TestABadPayloadOrClockIsRefused(t *testing.T) {
	for _, cfg := range []p2pnet.Config{{Payload: strings.Repeat("x", p2pnet.MaxPayload+1)}, {Clock: -1}, {Clock: 1 << 62}} {
		cfg.Listen = "127.0.0.1:0"
		if _, err := p2pnet.Host(cfg); !errors.Is(err, p2pnet.ErrBadConfig) {
			t.Errorf("clock %v, %d bytes: %v", cfg.Clock, len(cfg.Payload), err)
		}
	}
}
