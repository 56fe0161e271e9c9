package p2pnet_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestHostHandsOverWhenItLeaves(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 2, lan)
		must(l, l.quit(p[0]))
		l.run(500 * time.Millisecond)
		must(l, chat.RaiseToOthers(p[2].Session, "still here"))
		l.run(time.Second)
		l.expect(p[0], "disconnect left")
		l.expect(p[1], "host 2", "leave 1 left", "3: still here")
		l.expect(p[2], "host 2", "leave 1 left")

		must(l, l.quit(p[1])) // two players need no votes for this
		l.run(time.Second)
		l.expect(p[2], "host 3", "leave 2 left")
	})
}

func TestHandoverLosesNothingWhileEveryoneSends(t *testing.T) {
	bad := netsim.Link{Delay: 100 * time.Millisecond, Jitter: 30 * time.Millisecond, Loss: 0.2, Dup: 0.1, Reorder: 0.1}
	for name, link := range map[string]netsim.Link{"clean": lan, "bad": bad} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p, sending := l.party(migrating, 3, link), true
				secret := p2pnet.NewEvent[[]byte]("secret")
				sent, secrets := map[p2pnet.PeerID]int{}, 0
				heard, kept := make([]map[p2pnet.PeerID]int, len(p)), make([]*journal, len(p))
				for i, each := range p {
					heard[i], kept[i] = map[p2pnet.PeerID]int{}, keepJournal(l, each, secret)
					must(l, blob.On(each.Session, func(from p2pnet.PeerID, data []byte) {
						if heard[i][from]++; serialOf(data) != heard[i][from]-1 {
							l.Errorf("peer %d got message %d of peer %d as its number %d", each.ID(), serialOf(data), from, heard[i][from]-1)
						}
					}))
					each.OnUpdate(func() {
						if sending && each.Err() == nil {
							must(l, errors.Join(blob.RaiseToAll(each.Session, serial(sent[each.ID()], 50)), secret.RaiseToHost(each.Session, []byte{1})))
							sent[each.ID()]++
							secrets++
						}
					})
				}
				l.run(time.Second)
				// The game's goroutine is the lab's, so the old host's own part is done from a callback.
				p[0].OnUpdate(func() { _ = p[0].Close() })
				l.follow(p[1], 20*time.Second, p[2:]...)
				l.run(time.Second)
				sending = false
				l.run(10 * time.Second)
				for i := 1; i < len(p); i++ {
					if fmt.Sprint(heard[i]) != fmt.Sprint(sent) {
						l.Errorf("peer %d heard %v of %v", p[i].ID(), heard[i], sent)
					}
				}
				if len(kept[1].text) != secrets {
					l.Errorf("the new host has %d of %d secrets", len(kept[1].text), secrets)
				}
			})
		})
	}
}

func TestHandoverWaitsForALargeMessageOnASlowLink(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 2, lan)
		got := countInOrder(l, p[1])
		p[2].conn.SetLink(netsim.Link{Delay: lan.Delay, Rate: 200e3})
		must(l, blob.RaiseToOthers(p[2].Session, serial(0, 200<<10)))
		must(l, l.quit(p[0]))
		l.follow(p[1], time.Second, p[2])
		if *got != 1 {
			l.Error("the message was lost")
		}
	})
}

func TestHeirThatLeavesDuringAHandoverPassesItOn(t *testing.T) {
	inLab(t, func(l *lab) {
		p, vaults := vaultParty(l, migrating, 0)
		p[0].stalled, p[1].stalled = true, true
		closed := make(chan error)
		go func() { closed <- p[0].Close() }()
		l.run(3 * frame) // the heir has been asked to pause
		must(l, l.quit(p[1]))
		must(l, <-closed)
		l.follow(p[2], time.Second, p[3])
		l.expectVault(vaults[2], vault{1, 2, p2pnet.FromHandover})
	})
}

// onGoroutineOf reports whether the caller's stack holds a function.
func onGoroutineOf(function string) bool {
	stack := make([]byte, 64<<10)
	return strings.Contains(string(stack[:runtime.Stack(stack, false)]), function)
}

func TestCloseHandsOverFromAnywhere(t *testing.T) {
	underRun := func(l *lab, host *peer, during func()) {
		host.stalled = true
		ran := make(chan error, 1)
		go func() { ran <- host.Run(l.Context()) }()
		l.during(during)
		l.during(func() {
			if err := <-ran; !errors.Is(err, p2pnet.ErrClosed) {
				l.Errorf("Run returned %v", err)
			}
		})
	}
	closeSoon := func(l *lab, host *peer) { host.OnUpdate(func() { must(l, host.Close()) }) }
	for name, way := range map[string]struct {
		close   func(*lab, *peer)
		savesIn string
	}{
		"with no loop":           {func(l *lab, host *peer) { must(l, l.quit(host)) }, "(*Rig).StartLeaving"},
		"from a callback":        {closeSoon, "(*Rig).Step"},
		"from another goroutine": {func(l *lab, host *peer) { l.during(func() { must(l, host.Close()) }) }, "(*Rig).Step"},
		"under Run":              {func(l *lab, host *peer) { underRun(l, host, func() { must(l, host.Close()) }) }, "(*Session).Run"},
		"from Run's callback":    {func(l *lab, host *peer) { underRun(l, host, func() { closeSoon(l, host) }) }, "(*Session).Run"},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p, vaults := vaultParty(l, migrating, 0)
				var inPlace bool
				var lateRaise error
				must(l, p[0].Provide("witness", p2pnet.Provider{Save: func(viewer p2pnet.Viewer) ([]byte, error) {
					inPlace, lateRaise = viewer.Full && onGoroutineOf(way.savesIn), chat.RaiseToAll(p[0].Session, "too late")
					return nil, nil
				}}))
				way.close(l, p[0])
				l.follow(p[1], time.Second, p[2:]...)
				l.expectVault(vaults[1], vault{1, 2, p2pnet.FromHandover})
				l.during(func() { <-p[0].Done() })
				if !inPlace || !errors.Is(lateRaise, p2pnet.ErrClosed) {
					l.Errorf("saved in %s: %v; a raise after that point returned %v", way.savesIn, inPlace, lateRaise)
				}
			})
		})
	}
}

func TestEndDoesNotHandOver(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 2, lan)
		if err := p[1].End(); !errors.Is(err, p2pnet.ErrNotHost) {
			l.Errorf("a client's End returned %v", err)
		}
		l.during(func() { must(l, p[0].End()) })
		l.run(time.Second)
		l.expect(p[1], "disconnect ended")
	})
}

// streamOnly is a transport that, like a WebSocket, leads to one host alone.
type streamOnly struct{ net.PacketConn }

func (streamOnly) LocalAddr() net.Addr { return &net.UnixAddr{Name: "stream"} }

func TestPeersThatCannotFollowAreToldAtOnce(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 1, lan)
		tool := l.join(p[0], lan, p2pnet.Config{Tool: true})
		conn := l.socket(lan)
		var s *p2pnet.Session
		var err error
		l.during(func() {
			s, err = p2pnet.Join(l.Context(), p[0].Code(), p2pnet.Config{Transports: []net.PacketConn{streamOnly{conn}}})
		})
		must(l, err)
		browser := l.add(s, conn)
		l.run(time.Second)
		must(l, l.quit(p[0]))
		l.run(500 * time.Millisecond)
		l.expect(tool, "join 1", "join 2", "join 4", "leave 4 ended", "disconnect ended")
		l.expect(browser, "join 1", "join 2", "disconnect ended")
		l.expect(p[1], "join 4", "leave 4 ended", "host 2", "leave 1 left")
	})
}

// keepHoard gives each peer a provider whose full save has size bytes, and returns how many each has inherited.
func keepHoard(l *lab, peers []*peer, size int) []int {
	inherited := make([]int, len(peers))
	for i, p := range peers {
		must(l, p.Provide("hoard", p2pnet.Provider{
			Save: func(viewer p2pnet.Viewer) ([]byte, error) {
				if viewer.Full {
					return sessiontest.Noise(1, size), nil
				}
				return nil, nil
			},
			Load: func(data []byte, _ p2pnet.Source) error {
				inherited[i] = max(inherited[i], len(data))
				return nil
			},
		}))
	}
	return inherited
}

var narrow = netsim.Link{Delay: lan.Delay, Rate: 100e3, Queue: 200 * time.Millisecond}

func TestHandoverLastsAsLongAsItMakesProgress(t *testing.T) {
	inLab(t, func(l *lab) {
		const size, messages = 1 << 20, 600 // each takes well over the time-out
		p := l.party(migrating, 3, lan)
		inherited, got := keepHoard(l, p, size), countInOrder(l, p[1])
		p[0].conn.SetLink(narrow)
		p[2].conn.SetLink(narrow)
		for n := range messages {
			must(l, blob.RaiseToPeer(p[2].Session, 2, serial(n, 1000)))
		}
		closed := l.rig.StartLeaving(p[0].node)
		l.run(time.Second)
		must(l, chat.RaiseToHost(p[3].Session, "held for the heir"))
		must(l, l.quit(p[3]))
		must(l, <-closed)
		l.follow(p[1], 5*time.Second, p[2])
		if inherited[1] != size || *got != messages || !slices.Contains(p[1].log, "4: held for the heir") {
			l.Errorf("the heir has %d bytes and %d messages, and was told %q", inherited[1], *got, p[1].log)
		}
	})
}

func TestGoodbyeLastsAsLongAsItMakesProgress(t *testing.T) {
	for sender := range 2 {
		inLab(t, func(l *lab) {
			const messages = 1000
			p := l.party(p2pnet.Config{}, 1, narrow)
			got := countInOrder(l, p[1-sender])
			for n := range messages {
				must(l, blob.RaiseToOthers(p[sender].Session, serial(n, 1000)))
			}
			must(l, l.quit(p[sender]))
			l.step()
			if *got != messages {
				l.Errorf("%d messages of peer %d arrived", *got, sender+1)
			}
		})
	}
}

func TestHandoverOutlastsAnOutageAtAnyPoint(t *testing.T) {
	for _, clients := range []int{1, 3} {
		for _, lasting := range []time.Duration{4 * time.Second, 20 * time.Second} {
			for frames := -200; frames < 14; frames = max(0, frames+1) { // from the Close to the outage
				t.Run(fmt.Sprint(clients, " clients, ", lasting, " at frame ", frames), func(t *testing.T) {
					inLab(t, func(l *lab) {
						p := l.party(migrating, clients, netsim.Link{Delay: 20 * time.Millisecond})
						inherited, back := keepHoard(l, p, 5000), time.Now().Add(lasting)
						if frames < 0 {
							l.isolate(p[0])
							l.run(time.Duration(-frames) * frame)
						}
						l.rig.StartLeaving(p[0].node)
						l.run(time.Duration(frames) * frame)
						l.outage(time.Until(back), p[0])
						l.follow(p[1], 5*time.Second, p[2:]...)
						// After 5 s a majority does not wait for the state.
						if inherited[1] != 5000 && (clients == 1 || lasting < 5*time.Second) {
							l.Errorf("the heir has %d bytes", inherited[1])
						}
					})
				})
			}
		}
	}
}

func TestStateGoesToTheNextHeirIfTheFirstDies(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 2, lan)
		inherited := keepHoard(l, p, 100<<10)
		p[0].conn.SetLink(narrow)
		l.rig.StartLeaving(p[0].node)
		l.run(2 * time.Second)
		l.crash(p[1])
		l.follow(p[2], 30*time.Second)
		if inherited[2] != 100<<10 {
			l.Errorf("the second heir has %d bytes", inherited[2])
		}
	})
}

func TestSessionGoesOnIfTheHostDiesWhileHandingOver(t *testing.T) {
	for clients := 1; clients <= 2; clients++ {
		inLab(t, func(l *lab) {
			p := l.party(migrating, clients, lan)
			keepHoard(l, p, 1<<20)
			p[0].conn.SetLink(narrow)
			l.rig.StartLeaving(p[0].node)
			l.run(2 * time.Second)
			l.crash(p[0])
			l.follow(p[1], 35*time.Second, p[2:]...)
		})
	}
}

func TestNamedHeirWhoseGameHangsIsPassedOver(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 2, lan)
		p[1].stalled = true
		must(l, l.quit(p[0]))
		l.follow(p[2], 30*time.Second)
		l.run(time.Minute)
		p[1].stalled = false
		l.follow(p[2], time.Second, p[1])
	})
}

func TestCloseSaysSoIfNoHeirGotTheState(t *testing.T) {
	for _, lead := range []time.Duration{0, 30 * frame} { // before the pause is answered, and while the state travels
		inLab(t, func(l *lab) {
			p := l.party(migrating, 1, lan)
			keepHoard(l, p, 1<<20)
			p[0].conn.SetLink(narrow)
			closed := l.rig.StartLeaving(p[0].node)
			l.run(lead)
			l.outage(time.Minute, p[0])
			if err := <-closed; !errors.Is(err, p2pnet.ErrNotDelivered) {
				l.Errorf("Close returned %v", err)
			}
		})
	}
}

// slowHeirAndMutePlayer returns a host, an heir that needs long to get its state, and a player whom nobody hears.
func (l *lab) slowHeirAndMutePlayer() []*peer {
	p := l.party(migrating, 2, lan)
	keepHoard(l, p, 1<<20)
	p[1].conn.SetLink(narrow)
	l.net.Tap(func(from, _ netip.AddrPort, _ []byte) bool { return !among(p[2:], from) })
	return p
}

func TestCloseSaysSoIfAHandoverDidNotWaitForThisPlayer(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.slowHeirAndMutePlayer()
		must(l, chat.RaiseToAll(p[2].Session, "too late"))
		l.run(4 * time.Second)
		l.rig.StartLeaving(p[0].node)
		l.run(time.Second)
		l.heal()
		if err := l.quit(p[2]); !errors.Is(err, p2pnet.ErrNotDelivered) {
			l.Errorf("Close returned %v, and the heir heard %q", err, p[1].log)
		}
	})
}

// The player's last message and its goodbye reach the old host before that has repeated its "pause".
func TestCloseSaysSoIfThisPlayerNeverHeardOfTheHandover(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.slowHeirAndMutePlayer()
		l.run(4 * time.Second)
		l.rig.Split(p[2].node)
		l.rig.StartLeaving(p[0].node)
		l.run(time.Second / 2)
		l.rig.Heal()
		must(l, chat.RaiseToAll(p[2].Session, "too late"))
		if err := l.quit(p[2]); !errors.Is(err, p2pnet.ErrNotDelivered) {
			l.Errorf("Close returned %v, and the heir heard %q", err, p[1].log)
		}
	})
}

func TestCloseSaysSoIfItHeldMessagesForAPlayerWhoNeverCame(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 3, lan)
		l.rig.Split(p[3].node)
		l.run(4 * time.Second)
		_ = l.quit(p[0]) // it could not reach p[3] either
		l.follow(p[1], 10*time.Second, p[2])
		must(l, chat.RaiseToAll(p[1].Session, "held"))
		if err := l.quit(p[1]); !errors.Is(err, p2pnet.ErrNotDelivered) {
			l.Errorf("Close returned %v", err)
		}
	})
}

func TestCloseSaysSoIfThePlayersElectedAnotherHost(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 3, lan)
		l.rig.Split(p[0].node)
		closed := l.rig.StartLeaving(p[0].node)
		l.follow(p[1], 10*time.Second, p[2:]...)
		l.rig.Heal()
		l.until("Close to return", time.Minute, func() bool { return len(closed) > 0 })
		if err := <-closed; !errors.Is(err, p2pnet.ErrNotDelivered) {
			l.Errorf("Close returned %v, and the host ended with %v", err, p[0].Err())
		}
	})
}

func TestHandoverReturnsToAnHeirThatWasPassedOver(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 2, lan)
		inherited := keepHoard(l, p, 100<<10)
		p[0].conn.SetLink(narrow)
		l.rig.StartLeaving(p[0].node)
		l.run(time.Second)
		l.outage(4*time.Second, p[1]) // so the state goes to peer 3
		must(l, l.quit(p[2]))
		l.follow(p[1], 30*time.Second)
		if inherited[1] != 100<<10 {
			l.Errorf("the heir has %d bytes", inherited[1])
		}
	})
}

func TestFollowerWhoseWelcomeIsLateLosesNothing(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 3, lan)
		p[1].OnHostChange(func(p2pnet.PeerID) { must(l, chat.RaiseToOthers(p[1].Session, "first words")) })
		const encrypted = 0x80
		var deafUntil time.Time // peer 3 hears nothing of the heir, from its welcome on
		l.net.Tap(func(from, to netip.AddrPort, datagram []byte) bool {
			if !among(p[1:2], from) || !among(p[2:3], to) {
				return true
			}
			if deafUntil.IsZero() && datagram[0] >= encrypted {
				deafUntil = time.Now().Add(10 * time.Second)
			}
			return time.Now().After(deafUntil)
		})
		must(l, l.quit(p[0]))
		l.follow(p[1], 20*time.Second, p[2:]...)
		if !slices.Contains(p[2].log, "2: first words") {
			l.Errorf("it was told %q", p[2].log)
		}
	})
}
