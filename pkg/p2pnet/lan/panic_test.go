package lan

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// faultyMedium panics once it has been in use for a while.
type faultyMedium struct {
	discovery.Medium
	after time.Duration
}

func (m faultyMedium) Receive([]byte) (int, discovery.Origin, error) {
	time.Sleep(m.after)
	panic("broken")
}

func TestAPanicInDiscoveryEndsTheSessionOrTheSearch(t *testing.T) {
	inRoom(t, func(t *testing.T, r *room) {
		faulty := func(after time.Duration) discovery.Medium { return faultyMedium{r.ether.attach(r.nextIP()), after} }
		expect := func(what string, err error) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), "faultyMedium") {
				t.Errorf("%s: got %v, want the stack", what, err)
			}
		}
		conn, err := r.listen("10.0.1.1:7777")
		if err != nil {
			t.Fatal(err)
		}
		s, err := p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{conn}})
		if err != nil {
			t.Fatal(err)
		}
		advertiser, browser := advertiseOn(faulty(0), s), browseOn(faulty(0), "")
		<-s.Done()
		expect("the advertised session", s.Err())
		expect("the advertiser", advertiser.Close())
		expect("the browser", browser.Close())

		cfg := MatchConfig{MinPlayers: 1, ListenPacket: r.listen, Session: p2pnet.Config{Listen: "10.0.1.2:7777"}}
		searching := matchOn(faulty(time.Second), cfg)
		defer searching.Close()
		_, err = searching.Find(r.ctx)
		expect("the search", err)

		matched := matchOn(faulty(time.Minute), cfg)
		defer matched.Close()
		if s, err = matched.Find(r.ctx); err != nil {
			t.Fatal(err)
		}
		<-s.Done()
		expect("the session that was found", s.Err())
	})
}
