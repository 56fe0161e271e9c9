package cmd

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// A party is real processes in one session. The first player is the host.
type party struct {
	t       *testing.T
	players []*member
	code    string
	round   int
}

type member struct {
	*scripttest.Process
	peer, cart string
}

const partyPassword = "open sesame"

func newParty(t *testing.T, size int) *party {
	host, address := loopbackHost(t, "--migrate", "--password", partyPassword)
	p := &party{t: t, code: address}
	p.settle(&member{Process: host, peer: "1"})
	for len(p.players) < size {
		p.admit()
	}
	return p
}

func (p *party) admit() {
	joiner := scripttest.Launch(p.t, program("join", p.code, "--json", "--bind", "127.0.0.1", "--password", partyPassword))
	peer := joiner.Await("connected").Get("peer")
	p.settle(&member{Process: joiner, peer: peer})
}

func (p *party) settle(who *member) {
	who.Say("/spawn avatar %s 0 0", who.peer)
	who.Say("/spawn cart")
	who.Say("/set $ maker %s", who.peer)
	who.cart = who.Await("spawn", "kind=cart", "owner="+who.peer).Get("id")
	p.players = append(p.players, who)
}

// loseHost ends the host, and returns how long it took until each survivor saw a change by every other.
func (p *party) loseHost(end func(host *member)) time.Duration {
	p.t.Helper()
	old, start := p.players[0], time.Now()
	p.players = p.players[1:]
	end(old)
	var heir string
	for _, who := range p.players {
		event := who.Await("host_changed")
		host := event.Get("host")
		if heir != "" && host != heir {
			p.t.Fatalf("both peer %s and peer %s are called the host", heir, host)
		}
		heir = host
		if host == who.peer {
			p.code = event.Get("code")
		}
	}
	p.play()
	took := time.Since(start)

	i := slices.IndexFunc(p.players, func(who *member) bool { return who.peer == heir })
	p.players[0], p.players[i] = p.players[i], p.players[0]
	for _, who := range p.players {
		who.Await("peer_left", "peer="+old.peer)
		who.Await("owner", "id="+old.cart, "owner="+heir)
	}
	return took
}

// play has everyone move and write, and waits until all have seen it.
func (p *party) play() {
	p.t.Helper()
	p.round++
	for _, who := range p.players {
		who.Say("/teleport %s %d 0 %s", who.cart, p.round, who.peer)
		who.Say("/set %s round %d", who.cart, p.round)
	}
	for _, who := range p.players {
		for _, other := range p.players {
			who.Await("var", "id="+other.cart, "key=round", fmt.Sprint("value=", p.round))
		}
	}
}

// sharedWorld waits until everyone's /world is the same, since the last changes may still be on their way.
func sharedWorld(players []*scripttest.Process) string {
	players[0].T.Helper()
	var views []string
	players[0].Until("equal worlds", func() bool {
		views = nil
		for _, p := range players {
			p.Say("/world")
			views = append(views, p.Await("world").Get("objects"))
		}
		return len(slices.Compact(views)) == 1
	})
	return views[0]
}

// mustAgree wants one world for all, with every cart ever made and the present players' avatars.
func (p *party) mustAgree(carts int) {
	p.t.Helper()
	var processes []*scripttest.Process
	for _, who := range p.players {
		processes = append(processes, who.Process)
	}
	world := sharedWorld(processes)
	if strings.Count(world, `"maker"`) != carts || strings.Count(world, `"kind":"avatar"`) != len(p.players) {
		p.t.Fatalf("want %d carts and %d avatars in %s", carts, len(p.players), world)
	}
}

func (p *party) mustAdmitNewcomer(carts int) {
	p.t.Helper()
	stranger := scripttest.Launch(p.t, program("join", p.code, "--bind", "127.0.0.1"))
	stranger.MustExit(exitRefused)
	p.admit()
	p.play()
	p.mustAgree(carts)
}

func TestPlayGoesOnAfterTheHostQuits(t *testing.T) {
	t.Parallel()
	p := newParty(t, 4)
	p.play()
	old := p.players[0]
	took := p.loseHost(func(host *member) {
		host.Say("/move %s 7 7 7", host.cart)
		host.Say("/quit")
	})
	t.Logf("play went on %v after /quit", took.Round(time.Millisecond))
	old.MustExit(exitDone)
	p.mustAgree(4)
	p.players[1].Say("/world")
	p.players[1].Await("world", "objects.0.id="+old.cart, "objects.0.pos=[7,7,7]")
	p.mustAdmitNewcomer(5)
}

func TestPlayGoesOnAfterTheHostAndThenItsHeirAreKilled(t *testing.T) {
	t.Parallel()
	p := newParty(t, 4)
	p.play()
	for _, whom := range []string{"the host", "its heir"} {
		took := p.loseHost(func(host *member) { host.Kill() })
		t.Logf("play went on %v after %s was killed", took.Round(time.Millisecond), whom)
		p.mustAgree(4)
	}
	p.mustAdmitNewcomer(5)
}
