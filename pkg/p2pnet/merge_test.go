package p2pnet_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var (
	coop      = p2pnet.Config{AnySurvivor: true}
	rejoining = p2pnet.Config{AnySurvivor: true, Rejoin: true}
)

// splitParty is a party in which every peer has cfg, and notes a merge.
func (l *lab) splitParty(cfg p2pnet.Config, players int, link netsim.Link) []*peer {
	peers := []*peer{l.noteMerges(l.host(cfg))}
	for len(peers) < players {
		link.Seed++
		peers = append(peers, l.noteMerges(l.join(peers[0], link, cfg)))
	}
	l.follow(peers[0], time.Minute, peers...)
	l.run(2 * time.Second)
	return peers
}

func (l *lab) noteMerges(p *peer) *peer {
	p.OnMerge(func() { p.note("merged") })
	p.OnHostChange(func(host p2pnet.PeerID) {
		if _, listed := p.Peer(host); !listed {
			l.Errorf("peer %d was told of host %d, which is not in its roster", p.ID(), host)
		}
	})
	return p
}

// expectOneSession waits until the peers are all of host's roster, and checks that they can talk.
func (l *lab) expectOneSession(host *peer, within time.Duration, peers ...*peer) {
	l.Helper()
	l.follow(host, within, peers...)
	l.until("the rosters agree", 35*time.Second, func() bool {
		return len(host.Peers()) == len(peers) && !slices.ContainsFunc(peers, func(p *peer) bool { return !slices.Equal(p.Peers(), host.Peers()) })
	})
	for _, p := range peers {
		must(l, chat.RaiseToAll(p.Session, "together"))
	}
	l.run(10 * time.Second)
	for _, to := range peers {
		for _, from := range peers {
			if !slices.Contains(to.log, fmt.Sprintf("%d: together", from.ID())) || to.Err() != nil {
				l.Errorf("peer %d did not hear peer %d: %v", to.ID(), from.ID(), to.Err())
			}
		}
	}
}

func (l *lab) expectMerged(want bool, peers ...*peer) {
	l.Helper()
	for _, p := range peers {
		if slices.Contains(p.log, "merged") != want {
			l.Errorf("peer %d was told %q", p.ID(), p.log)
		}
	}
}

func (l *lab) expectEnd(p *peer, want p2pnet.Reason) {
	l.Helper()
	if why, _ := errors.AsType[*p2pnet.DisconnectError](p.Err()); why == nil || why.Reason != want {
		l.Errorf("peer %d ended with %v, want %s", p.ID(), p.Err(), want)
	}
}

func TestHeirThatNobodyReachedYields(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.splitParty(migrating, 5, netsim.Link{Delay: 25 * time.Millisecond})
		l.rig.StartLeaving(p[0].node)
		l.until("the heir takes over", time.Second, p[1].IsHost)
		l.outage(8*time.Second, p[1])
		l.expectOneSession(p[2], 5*time.Second, p[2:]...)
		l.expectEnd(p[1], p2pnet.ReasonReplaced)
	})
}

func TestLargerSideWinsAndATieGoesToTheHigherEpoch(t *testing.T) {
	for _, c := range []struct{ players, withOldHost, winner int }{{2, 1, 1}, {3, 2, 0}, {3, 1, 1}, {4, 2, 2}, {5, 3, 0}, {5, 2, 2}} {
		for _, lasting := range []time.Duration{15 * time.Second, 5 * time.Minute} {
			for _, cfg := range []p2pnet.Config{coop, rejoining} {
				t.Run(fmt.Sprintf("%+v for %v, rejoin %t", c, lasting, cfg.Rejoin), func(t *testing.T) {
					inLab(t, func(l *lab) {
						l.rig.Frame = 100 * time.Millisecond
						p := l.splitParty(cfg, c.players, netsim.Link{Delay: 40 * time.Millisecond, Loss: 0.05})
						winners, losers := p[:c.withOldHost], p[c.withOldHost:]
						if c.winner > 0 {
							winners, losers = losers, winners
						}
						l.outage(lasting, winners...)
						if !losers[0].IsHost() || !winners[0].IsHost() {
							l.Fatal("the session did not split")
						}
						l.run(25 * time.Second)
						if !cfg.Rejoin {
							l.expectEnd(losers[0], p2pnet.ReasonReplaced)
							losers = losers[1:]
						}
						l.expectOneSession(winners[0], time.Second, slices.Concat(winners, losers)...)
						l.expectMerged(true, losers...)
						l.expectMerged(false, winners...)
					})
				})
			}
		}
	}
}

func TestRejoiningHostLoadsTheWinnersStateAndSendsNothingOld(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.splitParty(p2pnet.Config{Migrate: true, Rejoin: true}, 3, lan)
		loser, winner := keepVault(l, p[0], 0), keepVault(l, p[1], 0)
		l.isolate(p[0])
		l.follow(p[1], 6*time.Second, p[2])
		loser.open, winner.open = 1, 2
		order := p2pnet.NewEvent[string]("chat", p2pnet.HostOnly)
		p[0].OnUpdate(func() {
			if p[0].IsHost() {
				must(l, order.RaiseToOthers(p[0].Session, "from the split"))
			}
		})
		p[0].log, p[1].log = nil, nil
		l.heal()
		l.follow(p[1], 3*time.Second, p[0])
		l.expectVault(loser, vault{open: 2})
		l.expect(p[1], "join 1")
		if i := slices.Index(p[0].log, "merged"); i < 0 || p[0].log[i+1] != "host 2" || p[0].IsHost() {
			l.Errorf("the old host was told %q", p[0].log)
		}
	})
}

// The players depose the old host in the name of a winner that has gone by the time that it hears them.
func TestRejoiningHostFindsTheWinnersHeir(t *testing.T) {
	for _, crash := range []bool{false, true} {
		inLab(t, func(l *lab) {
			p := l.splitParty(p2pnet.Config{Migrate: true, Rejoin: true}, 5, netsim.Link{Delay: 50 * time.Millisecond})
			l.isolate(p[0])
			l.follow(p[1], 7*time.Second, p[2:]...)
			if crash {
				l.crash(p[1])
			} else {
				l.rig.StartLeaving(p[1].node)
			}
			l.follow(p[2], 7*time.Second, p[3:]...)
			l.heal()
			l.expectOneSession(p[2], 20*time.Second, p[0], p[2], p[3], p[4])
			l.expectMerged(true, p[0])
		})
	}
}

func TestRejoiningHostFollowsItsOwnPlayersIfTheWinnersGo(t *testing.T) {
	inLab(t, func(l *lab) {
		yielded := &lineWatcher{text: "yielding"}
		cfg, link := rejoining, netsim.Link{Delay: 50 * time.Millisecond}
		cfg.Logger = slog.New(slog.NewTextHandler(yielded, nil))
		p := l.splitParty(cfg, 4, link)
		l.outage(15*time.Second, p[:2]...)
		l.until("the old host yields", 20*time.Second, yielded.seen.Load)
		l.isolate(p[2:]...)
		l.expectOneSession(p[1], 25*time.Second, p[:2]...)
	})
}

// lineWatcher notes when a log has held some text.
type lineWatcher struct {
	text string
	seen atomic.Bool
}

func (w *lineWatcher) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.text) {
		w.seen.Store(true)
	}
	return len(line), nil
}

func TestNewcomersCountAndKeepTheirIDsWhereTheyAreFree(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.splitParty(rejoining, 3, lan)
		old, split := []*peer{p[0], p[1]}, []*peer{p[2]}
		l.cut(old, split)
		l.follow(p[2], 15*time.Second)
		for range 3 {
			split = append(split, l.join(p[2], lan, rejoining)) // 4, 5 and 6
		}
		l.cut(old, split)
		clash := l.join(p[0], lan, rejoining) // 4 again
		l.heal()
		l.expectOneSession(p[2], 15*time.Second, slices.Concat(old, split)...)
		l.expectEnd(clash, p2pnet.ReasonReplaced)
	})
	inLab(t, func(l *lab) {
		p := l.splitParty(rejoining, 5, lan)
		l.cut(p[:4], p[4:])
		l.follow(p[4], 20*time.Second)
		newcomers := []*peer{l.join(p[4], lan, rejoining), l.join(p[4], lan, rejoining)}
		l.heal()
		l.expectOneSession(p[0], 15*time.Second, slices.Concat(p, newcomers)...)
		if next := l.join(p[0], lan, rejoining); next.ID() != 8 {
			l.Errorf("the next player is peer %d", next.ID())
		}
	})
}

func TestHostNeverYieldsToAPlayerThatItKicked(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.splitParty(coop, 4, lan)
		l.isolate(p[0])
		must(l, p[0].Kick(2, "cheating"))
		l.follow(p[1], 10*time.Second, p[2:]...)
		l.heal()
		l.run(time.Minute)
		must(l, p[0].Err())
	})
}

func TestStrangersWhomTheHostWouldNotAdmitDoNotCount(t *testing.T) {
	inLab(t, func(l *lab) {
		approve := true
		host := l.host(p2pnet.Config{AnySurvivor: true, Approve: func(p2pnet.Applicant) error {
			if !approve {
				return errors.New("no ticket")
			}
			return nil
		}})
		loyal, rebel := l.join(host, lan, coop), l.join(host, lan, coop)
		l.run(time.Second)
		approve = false
		l.cut([]*peer{host, loyal}, []*peer{rebel})
		l.follow(rebel, 15*time.Second)
		for range 3 {
			l.join(rebel, lan, coop)
		}
		l.heal()
		l.run(time.Minute)
		must(l, errors.Join(host.Err(), loyal.Err()))
	})
}

func TestOnePlayersWordDoesNotUnseatAHostThatIsFollowed(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.splitParty(migrating, 3, lan)
		deposedByPeer3 := []byte{24, 0xa1, 1, 0x1b, 0, 0, 0, 9, 0, 0, 0, 3}
		p[2].OnUpdate(func() { p2pnet.SendUnchecked(p[2].Session, p2pnet.UnreliableSequenced, deposedByPeer3) })
		l.run(10 * time.Second)
		l.outage(4*time.Second, p[0]) // its word then arrives before the other player's packets
		l.run(10 * time.Second)
		l.expectOneSession(p[0], time.Second, p...)
	})
}

func TestAnySurvivorCarriesOn(t *testing.T) {
	for _, players := range []int{2, 4, 16} {
		inLab(t, func(l *lab) {
			l.rig.Frame = 100 * time.Millisecond
			p := l.party(coop, players-1, lan)
			last := p[players-1]
			for _, dead := range p[:players-1] {
				l.crash(dead)
			}
			l.follow(last, min(31*time.Second, time.Duration(2+2*players)*time.Second))
			l.expectOneSession(last, time.Second, last, l.join(last, lan, p2pnet.Config{}))
		})
	}
}

func TestSurvivorDoesNotTakeOverFromAHostThatAnEarlierPlayerHears(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(coop, 2, lan)
		l.cut(p[:1], p[2:])
		l.run(20 * time.Second)
		l.heal()
		l.run(time.Second)
		l.expect(p[2], "away 1", "back 1")
	})
}
