package bridge

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// A player is a bridge, and what it has emitted.
type player struct {
	*Bridge
	answers []string // "REF ok" or "REF error", in order
	heard   []string // the names of rpc events
}

func (p *player) note(e events.Event) {
	switch e := e.(type) {
	case events.OK:
		p.answers = append(p.answers, string(e.Ref)+" ok")
	case events.CommandError:
		p.answers = append(p.answers, string(e.Ref)+" error")
	case events.RPC:
		p.heard = append(p.heard, e.Name)
	}
}

func (p *player) submit(lines ...string) {
	for _, line := range lines {
		p.Submit(command.Request{Line: line})
	}
}

// newPair returns a host and a guest that are 100 ms apart, there and back, and a function that runs both.
func newPair(t *testing.T) (host, guest *player, run func(time.Duration)) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	network := netsim.NewNetwork()
	attach := func(s *p2pnet.Session, err error) *player {
		check(err)
		t.Cleanup(func() { s.Close() })
		p := new(player)
		p.Bridge = New(p.note)
		check(p.Attach(s, Config{}))
		return p
	}
	hostSocket, err := network.Listen("10.0.0.1:7777")
	check(err)
	guestSocket, err := network.Listen("10.0.0.2:0")
	check(err)
	guestSocket.SetLink(netsim.Link{Delay: 50 * time.Millisecond})
	host = attach(p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{hostSocket}}))
	joining, joined := context.WithCancel(t.Context())
	var admitting sync.WaitGroup
	admitting.Go(func() { _ = host.session.Run(joining) })
	guest = attach(p2pnet.Join(t.Context(), "10.0.0.1:7777", p2pnet.Config{Transports: []net.PacketConn{guestSocket}}))
	joined()
	admitting.Wait()
	run = func(d time.Duration) {
		for start := time.Now(); time.Since(start) < d; time.Sleep(10 * time.Millisecond) {
			host.Update()
			guest.Update()
		}
	}
	run(time.Second)
	return host, guest, run
}

func TestCommandsOverlapAndAreAnsweredByRef(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, guest, run := newPair(t)
		guest.submit(
			`{"ref":1,"cmd":"await","event":"chat","text":"late"}`,
			`{"ref":2,"cmd":"wait","duration_ms":500}`,
			`{"ref":3,"cmd":"spawn","kind":"crate"}`,
			`{"ref":4,"cmd":"await","event":"chat","text":"never","timeout_ms":700}`,
			`{"ref":5,"cmd":"peers"}`,
			`{"ref":6,"cmd":"fly"}`,
		)
		run(time.Second)
		host.submit("late")
		run(time.Second)
		if want := []string{"6 error", "5 ok", "3 ok", "2 ok", "4 error", "1 ok"}; !slices.Equal(guest.answers, want) {
			t.Errorf("got %q, want %q", guest.answers, want)
		}
	})
}

func TestMessagesKeepTheirOrderWhenTheQueueIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, guest, run := newPair(t)
		var want []string
		for n := range 24 {
			want = append(want, fmt.Sprint("m", n))
			guest.submit(fmt.Sprintf("/rpc-to host m%d %s", n, strings.Repeat("x", n%2<<20)))
		}
		guest.submit(`{"ref":1,"cmd":"quit"}`)
		guest.Update()
		if guest.InFlight() < 3 {
			t.Fatal("the queue never filled")
		}
		for finished := false; !finished; finished, _ = guest.Finished() {
			run(10 * time.Millisecond)
		}
		run(100 * time.Millisecond)
		if !slices.Equal(host.heard, want) || !slices.Equal(guest.answers, []string{"1 ok"}) {
			t.Errorf("heard %v, answered %v", host.heard, guest.answers)
		}
	})
}

func TestEveryCommandIsAnsweredOnceWhenTheSessionEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, guest, _ := newPair(t)
		guest.submit(
			`{"ref":1,"cmd":"wait","duration_ms":60000}`,
			`{"ref":2,"cmd":"await","event":"chat"}`,
			`{"ref":3,"cmd":"await","event":"disconnected","reason":"left"}`,
		)
		guest.Leave(false, slices.Values([]command.Request{{Line: `{"ref":4,"cmd":"peers"}`}, {Line: `{"ref":5,"cmd":"peers"}`}}))
		if want := []string{"3 ok", "1 error", "2 error", "4 error", "5 error"}; !slices.Equal(guest.answers, want) || guest.InFlight() != 0 {
			t.Errorf("got %q, want %q", guest.answers, want)
		}
	})
}
