package p2pnet_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var (
	cargo      = p2pnet.NewEvent[[]byte]("cargo")
	oneMegabit = netsim.Link{Delay: 20 * time.Millisecond, Rate: 1e6, Queue: 100 * time.Millisecond}
)

// load queues that many kilobytes from p on a lane.
func (l *lab) load(p *peer, lane p2pnet.Lane, to p2pnet.Target, kilobytes int) {
	l.Helper()
	for range kilobytes {
		must(l, cargo.Lane(lane).Raise(p.Session, to, make([]byte, 1000)))
	}
}

// countByLane counts the cargo that p gets.
func countByLane(p *peer) *[p2pnet.LaneBulk + 1]int {
	var got [p2pnet.LaneBulk + 1]int
	p.OnMessage(func(m p2pnet.Message) {
		if m.Name == "cargo" {
			got[m.Lane]++
		}
	})
	return &got
}

func TestABacklogHoldsUpNoOtherLane(t *testing.T) {
	for _, lanes := range [][2]p2pnet.Lane{{0, 1}, {1, 0}, {0, 6}, {p2pnet.LaneBulk, 0}} {
		inLab(t, func(l *lab) {
			peers := l.party(p2pnet.Config{}, 2, oneMegabit)
			from, to := peers[1], peers[2]
			got := countByLane(to)
			l.load(from, lanes[0], p2pnet.To(to.ID()), 1000)
			l.run(2 * time.Second)
			must(l, chat.Lane(lanes[1]).RaiseToOthers(from.Session, "hi"))
			l.run(250 * time.Millisecond)
			l.expect(to, "2: hi")
			if n := got[lanes[0]]; n < 100 || n > 500 {
				l.Fatalf("lanes %v: %d messages of the backlog had come", lanes, n)
			}
		})
	}
}

func TestBacklogsShareByLaneNumber(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{}, 1, oneMegabit)
		got := countByLane(peers[1])
		for _, lane := range []p2pnet.Lane{p2pnet.LaneBulk, 2, 1, 0} {
			l.load(peers[0], lane, p2pnet.ToOthers, 1000)
		}
		l.until("most of lane 0", time.Minute, func() bool { return got[0] >= 800 })
		if got[1] < 380 || got[1] > 420 || got[2] < 180 || got[2] > 220 || got[p2pnet.LaneBulk] > 5 {
			l.Fatalf("the lanes delivered %v", *got)
		}
		l.until("the rest", time.Minute, func() bool { return *got == [...]int{1000, 1000, 1000, 0, 0, 0, 0, 1000} })
	})
}

func TestEachLaneHasItsOwnQueue(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 64 << 10}}, 1, oneMegabit)
		for _, p := range peers {
			var err error
			for range 100 {
				err = cargo.Lane(3).RaiseToOthers(p.Session, make([]byte, 1000))
			}
			if !errors.Is(err, p2pnet.ErrQueueFull) {
				l.Fatalf("100 kB on one lane: %v", err)
			}
			l.load(p, 0, p2pnet.ToOthers, 50)
			l.during(func() { err = p.WaitRoom(l.Context(), p2pnet.ToOthers, 30_000) })
			must(l, errors.Join(err, cargo.Lane(3).RaiseToOthers(p.Session, make([]byte, 30_000))))
		}
	})
}

func TestLeavingWaitsForAllLanes(t *testing.T) {
	for _, leaver := range []int{0, 1} { // the host hands over, or a client leaves
		inLab(t, func(l *lab) {
			peers := l.party(p2pnet.Config{Migrate: true}, 2, netsim.Link{Delay: 20 * time.Millisecond})
			slow, id := peers[2], peers[leaver].ID()
			slow.conn.SetLink(oneMegabit)
			got, atLeave := countByLane(slow), -1
			slow.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) {
				if p.ID == id {
					atLeave = got[2] + got[p2pnet.LaneBulk]
				}
			})
			l.load(peers[leaver], 2, p2pnet.ToOthers, 200)
			l.load(peers[leaver], p2pnet.LaneBulk, p2pnet.ToOthers, 200)
			must(l, l.quit(peers[leaver]))
			l.until("the departure", time.Minute, func() bool { return atLeave >= 0 })
			if atLeave != 400 {
				l.Fatalf("peer %d left after %d of its 400 messages", id, atLeave)
			}
		})
	}
}

func TestAHandoverLosesNothingOnAnyLane(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{Migrate: true}, 2, oneMegabit)
		got := countByLane(peers[1])
		l.load(peers[2], 4, p2pnet.ToOthers, 300)
		left := l.rig.StartLeaving(peers[0].node)
		for range 100 {
			l.load(peers[2], 4, p2pnet.ToOthers, 1)
			l.run(4 * frame)
		}
		l.until("all of it", time.Minute, func() bool { return got[4] == 400 && peers[1].IsHost() })
		must(l, <-left)
	})
}

func TestANewcomerIsKnownBeforeItsMessages(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{}, 1, oneMegabit)
		l.load(peers[0], 0, p2pnet.ToOthers, 300)
		newcomer := l.join(peers[0], netsim.Link{}, p2pnet.Config{})
		must(l, chat.Lane(1).RaiseToOthers(newcomer.Session, "hi"))
		l.run(5 * time.Second)
		l.expect(peers[1], "join 3", "3: hi")
	})
}

func TestASnapshotHoldsBackOnlyTheFirstLane(t *testing.T) {
	inLab(t, func(l *lab) {
		host, state := l.host(p2pnet.Config{}), make([]byte, 500_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(state) // so that it does not compress
		provider := p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) { return state, nil }}
		must(l, host.Provide("map", provider))
		joiner := l.join(host, oneMegabit, p2pnet.Config{})
		must(l, joiner.Provide("map", provider))
		l.run(time.Second)
		host.log, joiner.log = nil, nil
		for _, p := range []*peer{host, joiner} {
			must(l, errors.Join(chat.RaiseToAll(p.Session, "later"), chat.Lane(1).RaiseToAll(p.Session, "now")))
		}
		l.run(time.Second / 2)
		l.expect(host, "1: later", "1: now", "2: now")
		l.expect(joiner, "2: now", "1: now")
		l.until("the snapshot", time.Minute, joiner.Synced)
		l.run(time.Second)
		slices.Sort(joiner.log)
		if !slices.Equal(joiner.log, []string{"1: later", "2: later"}) {
			l.Fatalf("after the snapshot came %q", joiner.log)
		}
	})
}

func TestACallIsAnsweredOnItsLane(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{}, 2, oneMegabit)
		double := p2pnet.NewCall[int, int]("double")
		must(l, double.Handle(peers[2].Session, func(_ p2pnet.PeerID, n int) (int, error) { return 2 * n, nil }))
		l.load(peers[2], 0, p2pnet.ToOthers, 1000)
		l.run(time.Second)
		must(l, double.Lane(1).Go(peers[1].Session, 3, 21, time.Second/2, func(n int, err error) { peers[1].note("%d %v", n, err) }))
		l.run(time.Second)
		l.expect(peers[1], "42 <nil>")
	})
}

func TestWaitAckedCoversAllLanes(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{}, 1, oneMegabit)
		got := countByLane(peers[0])
		l.load(peers[1], 5, p2pnet.ToHost, 200)
		var err error
		l.during(func() { err = peers[1].WaitAcked(l.Context()) })
		l.step()
		if err != nil || got[5] != 200 {
			l.Fatalf("%d of 200 had come: %v", got[5], err)
		}
	})
}

func TestLanesThatAreRefused(t *testing.T) {
	inLab(t, func(l *lab) {
		s := l.host(p2pnet.Config{}).Session
		must(l, p2pnet.NewEvent[int]("score", p2pnet.InSnapshot).On(s, nil))
		_, commit := system.Commit(s, chat.Lane(1), p2pnet.ToAll, "")
		for i, err := range []error{
			chat.Lane(8).RaiseToAll(s, ""),
			p2pnet.NewEvent[int]("aim", p2pnet.Unreliable).Lane(1).RaiseToAll(s, 0),
			p2pnet.NewEvent[int]("score").Lane(1).RaiseToAll(s, 0),
			p2pnet.NewCall[int, int]("ask").Lane(200).Go(s, 1, 0, time.Second, nil),
			commit,
		} {
			if !errors.Is(err, p2pnet.ErrBadConfig) {
				l.Errorf("case %d: %v", i, err)
			}
		}
	})
}
