package lan

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

var (
	wired    = discovery.Origin{IP: netip.MustParseAddr("192.168.1.11")}
	wireless = discovery.Origin{IP: netip.MustParseAddr("192.168.2.11")}
	loopback = discovery.Origin{IP: netip.MustParseAddr("127.0.0.1")}
)

func hostNode(id uint64) *node {
	n := newNode(id, "chess")
	n.say(discovery.Claim{Role: discovery.Hosting, Port: 7777, Name: "Ada", Players: 1, MaxPlayers: 16, Open: true})
	return n
}

func TestBeaconLayout(t *testing.T) {
	want := "p2pL\xaa\x01\x01\x02\x07\x03\x01\x04\x03\x05\x65chess\x08\x19\x1e\x61\x09\x63Ada\x0b\x01\x0c\x10\x0d\xf5"
	if got := hostNode(7).tick(0); string(got) != want {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestLateAdvertsDoNotUndoNewerOnes(t *testing.T) {
	host, listener := hostNode(1), newNode(2, "chess")
	first := host.tick(0)
	listener.hear(0, wired, first)
	listener.hear(0, wired, host.goodbye())
	listener.hear(0, wired, first)
	if found := listener.with(discovery.Hosting); len(found) != 0 {
		t.Errorf("a late advert revived %+v", found)
	}
}

func TestSilentHostsExpire(t *testing.T) {
	listener := newNode(2, "chess")
	listener.hear(0, wired, hostNode(1).tick(0))
	for now, want := time.Duration(0), 1; want >= 0; want-- {
		now += hostExpiry
		listener.tick(now)
		if len(listener.with(discovery.Hosting)) != want {
			t.Errorf("after %v, want %d sessions", now, want)
		}
	}
}

func TestAHostOnSeveralNetworksKeepsOneUsefulAddress(t *testing.T) {
	host, listener := hostNode(1), newNode(2, "chess")
	for _, step := range []struct {
		now        time.Duration
		from, want discovery.Origin
	}{
		{0, loopback, loopback},
		{0, wired, wired},
		{time.Second, loopback, wired},
		{time.Second, wireless, wired},
		{6 * time.Second, wireless, wireless},
	} {
		listener.hear(step.now, step.from, host.nextBeacon())
		if found := listener.with(discovery.Hosting); len(found) != 1 || found[0].origin != step.want {
			t.Fatalf("%+v: have %+v", step, found)
		}
	}
}

func TestIncompatibleAdvertsAreIgnored(t *testing.T) {
	for name, spoil := range map[string]func(*discovery.Beacon){
		"another version": func(b *discovery.Beacon) { b.Version++ },
		"another game":    func(b *discovery.Beacon) { b.Game = "go" },
		"no port":         func(b *discovery.Beacon) { b.Port = 0 },
		"a long name":     func(b *discovery.Beacon) { b.Name = strings.Repeat("n", p2pnet.MaxName+1) },
		"broken text":     func(b *discovery.Beacon) { b.Info = "\xff" },
	} {
		host, listener := hostNode(1), newNode(2, "chess")
		spoil(&host.self)
		listener.hear(0, wired, host.tick(0))
		if len(listener.neighbours) != 0 {
			t.Errorf("an advert with %s was taken", name)
		}
	}
}

func TestManyNeighboursCostBoundedMemoryAndTraffic(t *testing.T) {
	host, sent := hostNode(1), 0
	for i := range 2000 {
		now := time.Duration(i) * time.Millisecond
		searcher := newNode(uint64(i+2), "chess")
		searcher.say(discovery.Claim{Role: discovery.Searching})
		host.hear(now, wired, searcher.tick(0))
		if i%25 == 0 && host.tick(now) != nil {
			sent++
		}
	}
	if len(host.neighbours) != maxNeighbours || sent != 10 {
		t.Errorf("keeps %d neighbours, and answered %d times in 2 s", len(host.neighbours), sent)
	}
}

func FuzzBeacon(f *testing.F) {
	searcher := newNode(3, "chess")
	searcher.say(discovery.Claim{Role: discovery.Searching, Priority: -4, Willing: true})
	f.Add(hostNode(1).tick(0))
	f.Add(searcher.tick(0))
	f.Add(searcher.goodbye())
	f.Add([]byte("p2pL\xbf\xff"))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		e := newElector(hostNode(2), 0, 2)
		e.hear(0, wired, datagram)
		e.mergeTargets(time.Second)
		e.elected(time.Second)
		b, err := discovery.Decode(datagram)
		if err != nil {
			if len(e.neighbours) > 0 {
				t.Fatal("a bad beacon left a trace")
			}
			return
		}
		encoded, err := b.Encode()
		if again, decodeErr := discovery.Decode(encoded); err != nil || decodeErr != nil || again != b || !bytes.HasPrefix(datagram, []byte("p2pL")) {
			t.Fatalf("%+v became %+v: %v, %v", b, again, err, decodeErr)
		}
	})
}
