package p2pnet_test

import (
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var lossy = netsim.Link{Delay: 30 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.05, Dup: 0.05, Reorder: 0.05}

// trade has two peers send each other 10,000 numbered messages, and calls mishap when a third have arrived.
func trade(l *lab, a, b *peer, mishap func()) {
	const total = 10_000
	got, sent := []*int{countInOrder(l, a), countInOrder(l, b)}, 0
	a.OnUpdate(func() {
		for end := min(sent+50, total); sent < end; sent++ {
			must(l, blob.RaiseToPeer(a.Session, b.ID(), serial(sent, 100)))
			must(l, blob.RaiseToPeer(b.Session, a.ID(), serial(sent, 100)))
		}
	})
	l.until("a third arrive", time.Minute, func() bool { return *got[0] > total/3 })
	if *got[1] == total {
		l.Fatal("the transfer was over before the mishap")
	}
	mishap()
	l.until("all arrive", time.Minute, func() bool { return *got[0] >= total && *got[1] >= total })
	l.run(time.Second) // for a repeat to show
}

func TestChangeOfAddressInMidTransferLosesNothing(t *testing.T) {
	for who, name := range []string{"host", "client"} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p := l.party(p2pnet.Config{}, 2, lossy)
				trade(l, p[1], p[2], func() { must(l, p[who].conn.Rebind("10.9.9.9:4000")) })
				for _, each := range p {
					l.expect(each)
				}
			})
		})
	}
}

func TestLongBlackOutLosesNothing(t *testing.T) {
	for name, cfg := range map[string]p2pnet.Config{"plain": {}, "migrating": migrating} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p := l.party(cfg, 2, lossy)
				trade(l, p[1], p[2], func() {
					p[1].conn.SetLink(blackout)
					l.run(20 * time.Second)
					must(l, p[1].conn.Rebind("10.9.9.9:4000"))
					p[1].conn.SetLink(lossy)
				})
				l.expect(p[0], "away 2", "back 2")
				l.expect(p[1], "away 1", "back 1")
				l.expect(p[2], "away 2", "back 2")
			})
		})
	}
}

func TestPlayerRemovedDuringABlackOutLearnsWhy(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(smallQueues, 2, lan)
		p[2].conn.SetLink(blackout)
		for range 6 {
			l.run(3 * time.Second)
			fill(l, p[0], p2pnet.ToOthers, 0)
		}
		p[2].conn.SetLink(lan)
		l.run(time.Second)
		l.expect(p[2], "away 1", "back 1", "disconnect too_slow")
	})
}

func TestCopiedPacketDoesNotRedirectTheConnection(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 1, lan)
		copier := l.socket(netsim.Link{})
		defer copier.Close()
		client, copierAddr := netip.MustParseAddrPort(p[1].LocalAddr().String()), netip.MustParseAddrPort(copier.LocalAddr().String())
		var largest atomic.Int64
		l.net.Tap(func(from, to netip.AddrPort, datagram []byte) bool {
			if from == client {
				_, _ = copier.WriteTo(datagram, p[0].LocalAddr()) // it arrives first
				time.Sleep(time.Millisecond)
			} else if to == copierAddr {
				largest.Store(max(largest.Load(), int64(len(datagram))))
			}
			return true
		})
		got := countInOrder(l, p[1])
		for n := range 200 {
			must(l, blob.RaiseToOthers(p[0].Session, serial(n, 1000)))
			l.step()
		}
		l.until("all arrive", time.Second, func() bool { return *got == 200 })
		if size := largest.Load(); size == 0 || size > 100 {
			l.Errorf("the largest datagram to the copier had %d bytes; want only challenges", size)
		}
		l.net.Tap(nil)
	})
}

func TestRestartedPlayerGetsItsPlaceBackAndNobodyElseDoes(t *testing.T) {
	inLab(t, func(l *lab) {
		bo := p2pnet.Config{Name: "Bo", Password: "pw", Identity: p2pnet.NewIdentity()}
		host := l.host(p2pnet.Config{Password: "pw", Limits: p2pnet.Limits{Players: 2}})
		written := keepJournal(l, host, blob)
		first := l.join(host, lan, bo)
		l.crash(first)
		written.text = []byte("written meanwhile")
		l.run(10 * time.Second)

		namesake, keyOnly := p2pnet.Config{Name: "Bo", Password: "pw"}, p2pnet.Config{Identity: bo.Identity, Password: "guess"}
		for want, cfg := range map[p2pnet.Refusal]p2pnet.Config{p2pnet.RefusedFull: namesake, p2pnet.RefusedPassword: keyOnly} {
			if _, err := l.tryJoin(host.Code(), l.socket(lan), cfg); refusalOf(err) != want {
				l.Fatalf("got %v, want the refusal %q", err, want)
			}
		}
		host.SetOpen(false)
		second := l.join(host, lan, bo)
		read := keepJournal(l, second, blob)
		l.until("it is synced", time.Second, second.Synced)
		if second.ID() != first.ID() || string(read.text) != "written meanwhile" {
			l.Fatalf("it came back as peer %d, with %q", second.ID(), read.text)
		}
		l.expect(host, "join 2", "away 2", "back 2")

		l.crash(second)
		l.run(31 * time.Second)
		host.SetOpen(true)
		if late := l.join(host, lan, bo); late.ID() != 3 {
			l.Errorf("after it was dropped, it came back as peer %d", late.ID())
		}
	})
}

func TestSecondProcessWithOneIdentityReplacesTheFirst(t *testing.T) {
	inLab(t, func(l *lab) {
		host, cfg := l.host(p2pnet.Config{}), p2pnet.Config{Identity: p2pnet.NewIdentity()}
		first := l.join(host, lan, cfg)
		l.join(host, lan, cfg)
		l.run(time.Second)
		l.expect(first, "join 1", "disconnect replaced")
		l.expect(host, "join 2")
	})
}

func TestRestartedPlayerDoesNotTakeAnAnswerToItsFormerSelf(t *testing.T) {
	inLab(t, func(l *lab) {
		echo, cfg := p2pnet.NewCall[string, string]("echo"), p2pnet.Config{Identity: p2pnet.NewIdentity()}
		p := l.party(p2pnet.Config{}, 1, lan)
		must(l, echo.Handle(p[1].Session, func(_ p2pnet.PeerID, text string) (string, error) { return text, nil }))
		p[1].stalled = true
		var answers []string
		for _, text := range []string{"old", "new"} {
			caller := l.join(p[0], lan, cfg)
			must(l, echo.Go(caller.Session, p[1].ID(), text, time.Minute, func(answer string, err error) {
				if err == nil {
					answers = append(answers, answer)
				}
			}))
			l.run(time.Second)
		}
		p[1].stalled = false
		l.run(time.Second)
		if !slices.Equal(answers, []string{"new"}) {
			l.Errorf("the answers were %q", answers)
		}
	})
}

func TestEveryoneIsToldOfARestartBetweenTheTwoProcessesMessages(t *testing.T) {
	inLab(t, func(l *lab) {
		p, cfg := l.party(p2pnet.Config{}, 1, lan), p2pnet.Config{Identity: p2pnet.NewIdentity()}
		for _, each := range p {
			each.OnRestart(func(o p2pnet.Peer) { each.note("restart %d", o.ID) })
		}
		first := l.join(p[0], lan, cfg)
		l.run(time.Second)
		p[0].stalled = true
		must(l, chat.RaiseToOthers(first.Session, "old"))
		l.run(200 * time.Millisecond)
		l.crash(first)
		must(l, chat.RaiseToOthers(l.join(p[0], lan, cfg).Session, "new"))
		l.run(200 * time.Millisecond)
		p[0].stalled = false
		l.run(time.Second)
		for _, each := range p {
			l.expect(each, "join 3", "3: old", "restart 3", "3: new")
		}
	})
}
