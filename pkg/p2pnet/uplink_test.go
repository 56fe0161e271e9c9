package p2pnet_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var (
	filler = p2pnet.NewEvent[[]byte]("filler", p2pnet.Unreliable, p2pnet.LowPriority)
	speech = p2pnet.NewEvent[[]byte]("speech", p2pnet.Unreliable)
)

// A home is a host whose players all share its uplink. It streams to each of them as much as SendBudget allows.
type home struct {
	*lab
	host    *peer
	players []*peer
	demand  float64 // the most that it wants to send to one player, in bytes a second
	tokens  []float64
	got     []float64       // bytes of filler, in the last play
	late    []time.Duration // how long each piece of speech took
}

func linkOf(t testing.TB, spec string) netsim.Link {
	l, err := netsim.ParseLink(spec)
	must(t, err)
	return l
}

func atHome(t *testing.T, uplink string, links []string, test func(*home)) {
	t.Parallel()
	inLab(t, func(l *lab) {
		h := &home{lab: l, host: l.host(p2pnet.Config{}), demand: 100e3}
		h.setUplink(uplink)
		for i, spec := range links {
			h.add(l.join(h.host, linkOf(t, fmt.Sprintf("%s,seed=%d", spec, i)), p2pnet.Config{}))
		}
		l.run(time.Second)
		test(h)
	})
}

func (h *home) add(p *peer) {
	i := len(h.players)
	h.players, h.tokens, h.got = append(h.players, p), append(h.tokens, 0), append(h.got, 0)
	must(h, filler.On(p.Session, func(_ p2pnet.PeerID, data []byte) { h.got[i] += float64(len(data)) }))
	must(h, speech.On(p.Session, func(_ p2pnet.PeerID, data []byte) {
		h.late = append(h.late, time.Since(time.Unix(0, int64(binary.BigEndian.Uint64(data)))))
	}))
}

func (h *home) setUplink(spec string) { h.host.node.Conn.SetLink(linkOf(h, spec)) }

// play streams for d. It returns each player's bytes a second, and the worst share of packets lost.
func (h *home) play(d time.Duration) (rates []float64, loss float64) {
	clear(h.got)
	h.late = nil
	before := h.host.Stats()
	for n := range d / frame {
		for i, p := range h.players {
			h.tokens[i] += min(h.demand, 0.75*float64(h.host.SendBudget(p.ID()))) * frame.Seconds()
			for h.tokens[i] >= 200 {
				size := min(int(h.tokens[i]), 1000)
				h.tokens[i] -= float64(size)
				must(h, filler.RaiseToPeer(h.host.Session, p.ID(), make([]byte, size)))
			}
		}
		if n%8 == 0 {
			must(h, speech.RaiseToOthers(h.host.Session, binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixNano()))))
		}
		h.step()
	}
	for i, s := range h.host.Stats() {
		rates = append(rates, h.got[i]/d.Seconds())
		loss = max(loss, float64(s.PacketsLost-before[i].PacketsLost)/float64(s.PacketsOut-before[i].PacketsOut))
	}
	return rates, loss
}

func (h *home) speechP95() time.Duration {
	slices.Sort(h.late)
	return h.late[len(h.late)*95/100]
}

func sum(rates []float64) (total float64) {
	for _, r := range rates {
		total += r
	}
	return total
}

func several(n int, spec string) []string { return slices.Repeat([]string{spec}, n) }

func TestAnOverloadedUplinkIsSharedFairly(t *testing.T) {
	for _, c := range []struct {
		uplink  string
		links   []string
		maxLoss float64
	}{
		{"rate=512kbit,queue=100ms", several(7, "delay=20ms,jitter=5ms"), 0.02},
		{"rate=512kbit,queue=15ms", several(7, "delay=20ms,jitter=5ms"), 0.06},
		{"rate=1mbit,queue=1s", several(4, "delay=20ms"), 0.001},
		{"rate=1mbit", several(4, "wifi"), 0.05},
		{"rate=1mbit", []string{"delay=5ms", "delay=20ms", "delay=100ms"}, 0.02},
		{"rate=1mbit", several(3, "delay=0s"), 0.02},
		{"rate=256kbit,queue=50ms", several(2, "delay=20ms"), 0.04},
		{"rate=256kbit,queue=50ms", several(1, "delay=20ms"), 0.04},
		{"rate=128kbit", several(1, "delay=20ms,jitter=5ms"), 0.04},
	} {
		t.Run(fmt.Sprint(c.uplink, len(c.links), c.links[0]), func(t *testing.T) {
			atHome(t, c.uplink, c.links, func(h *home) {
				h.play(3 * time.Second)
				rates, loss := h.play(10 * time.Second)
				share, used := slices.Min(rates)/slices.Max(rates), 8*sum(rates)/linkOf(t, c.uplink).Rate
				t.Logf("%s: share %.2f, loss %.1f%%, payload %.0f%% of the uplink, speech %v", t.Name(), share, 100*loss, 100*used, h.speechP95())
				if share < 0.8 || loss > c.maxLoss || used < 0.5 || h.speechP95() > linkOf(t, c.links[len(c.links)-1]).Delay+90*time.Millisecond {
					t.Error("the uplink was not shared well")
				}
			})
		})
	}
}

func TestASlowPlayerSlowsNobodyElse(t *testing.T) {
	for _, slow := range []string{"delay=20ms,rate=128kbit,queue=50ms", "delay=20ms,rate=128kbit,queue=1s", "delay=20ms,loss=30%", "awful"} {
		t.Run(slow, func(t *testing.T) {
			atHome(t, "rate=10mbit", []string{"delay=20ms", slow, "delay=30ms"}, func(h *home) {
				h.play(2 * time.Second)
				if rates, _ := h.play(10 * time.Second); min(rates[0], rates[2]) < 0.98*h.demand {
					t.Errorf("the players got %.0f bytes a second", rates)
				}
			})
		})
	}
}

func TestWhatASlowPlayerLeavesGoesToTheOthers(t *testing.T) {
	atHome(t, "rate=1mbit", []string{"delay=20ms", "delay=20ms,rate=100kbit", "delay=20ms"}, func(h *home) {
		h.play(4 * time.Second)
		if rates, _ := h.play(10 * time.Second); min(rates[0], rates[2]) < 38e3 {
			t.Errorf("the players got %.0f bytes a second, of 125000", rates)
		}
	})
}

func TestTheBudgetFollowsTheUplink(t *testing.T) {
	atHome(t, "rate=2mbit,queue=300ms", several(4, "delay=20ms"), func(h *home) {
		h.play(3 * time.Second)
		h.setUplink("rate=400kbit,queue=300ms")
		h.play(3 * time.Second)
		if rates, loss := h.play(5 * time.Second); sum(rates) < 25e3 || loss > 0.02 || h.speechP95() > 150*time.Millisecond {
			t.Errorf("after a fall: %.0f bytes a second, loss %.2f, speech %v", rates, loss, h.speechP95())
		}
		h.setUplink("rate=20mbit")
		h.play(7 * time.Second)
		if rates, _ := h.play(time.Second); slices.Min(rates) < 0.95*h.demand {
			t.Errorf("after a rise: %.0f bytes a second", rates)
		}
	})
}

func TestTroubleThatIsNotOverloadCostsLittle(t *testing.T) {
	for name, phases := range map[string][2]string{
		"an outage":               {"loss=100%", "delay=0s"},
		"a delay spike":           {"delay=150ms", "delay=0s"},
		"another program's queue": {"delay=80ms", "delay=80ms"},
		"random loss":             {"loss=10%", "loss=10%"},
	} {
		t.Run(name, func(t *testing.T) {
			atHome(t, "delay=0s", several(4, "delay=20ms"), func(h *home) {
				h.demand = 20e3
				h.play(3 * time.Second)
				h.setUplink(phases[0])
				h.play(500 * time.Millisecond)
				h.setUplink(phases[1])
				h.play(8 * time.Second) // telling random loss from overload takes several windows of packets
				if rates, _ := h.play(3 * time.Second); slices.Min(rates) < 0.8*(1-linkOf(t, phases[1]).Loss)*h.demand {
					t.Errorf("the players got %.0f bytes a second", rates)
				}
			})
		})
	}
}

func TestBulkGetsWhatAGameLeaves(t *testing.T) {
	atHome(t, "rate=2mbit,queue=200ms", several(4, "delay=20ms"), func(h *home) {
		h.demand = 30e3
		got := [2]*[p2pnet.LaneBulk + 1]int{countByLane(h.players[0]), countByLane(h.players[1])}
		h.load(h.host, p2pnet.LaneBulk, p2pnet.To(h.players[0].ID(), h.players[1].ID()), 1500)
		h.play(2 * time.Second)
		rates, loss := h.play(10 * time.Second)
		first, second := got[0][p2pnet.LaneBulk], got[1][p2pnet.LaneBulk]
		t.Logf("%.0f bytes a second, loss %.2f, speech %v, bulk %d and %d kB", rates, loss, h.speechP95(), first, second)
		if slices.Min(rates) < 0.9*h.demand || loss > 0.02 || h.speechP95() > 70*time.Millisecond || min(first, second) < 400 {
			t.Error("bulk did not take just what was left")
		}
	})
}

func TestAPlayerOnTheSameNetworkIsNotHeldToTheUplink(t *testing.T) {
	atHome(t, "rate=512kbit", several(3, "delay=20ms"), func(h *home) {
		lan := h.socket(netsim.Link{})
		must(h, h.host.AddTransport(lan))
		near, err := h.tryJoin(lan.LocalAddr().String(), h.socket(netsim.Link{}), p2pnet.Config{})
		must(h, err)
		h.add(near)
		h.run(time.Second)
		h.play(3 * time.Second)
		if rates, _ := h.play(5 * time.Second); rates[3] < 0.95*h.demand || rates[0] > 25e3 {
			t.Errorf("the players got %.0f bytes a second", rates)
		}
	})
}

func TestOnlyAnUnreliableEventHasLowPriority(t *testing.T) {
	inLab(t, func(l *lab) {
		err := p2pnet.NewEvent[int]("score", p2pnet.LowPriority).RaiseToAll(l.host(p2pnet.Config{}).Session, 1)
		if !errors.Is(err, p2pnet.ErrBadConfig) {
			t.Errorf("got %v", err)
		}
	})
}

// When Wi-Fi scans, or a process is short of CPU, all acks come late. That looks like a queue that all links share.
func TestAStutteringHostKeepsItsRate(t *testing.T) {
	for _, link := range []string{"delay=0s", "delay=20ms,jitter=10us", "wifi"} { // the jitter orders arrivals by the seed, not by the scheduler
		t.Run(link, func(t *testing.T) {
			atHome(t, "delay=0s", several(4, link), func(h *home) {
				h.demand = 30e3
				h.play(2 * time.Second)
				const stalls, period = 15, 2 * time.Second
				random, arrived := rand.New(rand.NewPCG(1, 2)), 0.0
				for range stalls {
					stall := time.Duration(6+random.IntN(24)) * frame
					h.setUplink(fmt.Sprintf("delay=%dms", 40+random.IntN(100)))
					h.play(stall)
					arrived += sum(h.got)
					h.setUplink("delay=0s")
					h.play(period - stall)
					arrived += sum(h.got)
				}
				share := arrived / (4 * h.demand * (stalls * period).Seconds())
				t.Logf("%s: %.0f%% arrived", link, 100*share)
				if share < 0.6 {
					t.Error("that is too little")
				}
			})
		})
	}
}

func TestAQuietGameOnBadLinksIsNotHeldBack(t *testing.T) {
	for _, players := range []int{3, 15} {
		t.Run(fmt.Sprint(players), func(t *testing.T) {
			atHome(t, "delay=0s", several(players, "bad"), func(h *home) {
				h.demand = 1200
				for second := range 30 {
					h.play(time.Second)
					if budget := h.host.SendBudget(h.players[0].ID()); 0.75*float64(budget) < h.demand {
						t.Fatalf("after %d s the budget is %d", second, budget)
					}
				}
			})
		})
	}
}
