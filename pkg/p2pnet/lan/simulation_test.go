package lan

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// simPlayer drives an elector as a Matchmaker does, with make-believe sessions.
type simPlayer struct {
	*elector
	ip       netip.Addr
	startsAt time.Duration
	started  bool
	host     *simPlayer // itself when it hosts; nil while it searches
	dialling *simPlayer
	answerAt time.Duration
	inbound  *netsim.Model
	inbox    []simDatagram

	settled     bool
	deaf        bool // hears no beacons
	unreachable bool // its session cannot be joined
	seats       uint16
}

type simDatagram struct {
	due  time.Duration
	from netip.Addr
	data []byte
}

// simulation is a LAN on one goroutine.
type simulation struct {
	rng     *rand.Rand
	loss    float64
	now     time.Duration
	players []*simPlayer
	cut     func(a, b *simPlayer) bool
	hosted  int // lobbies that have formed
}

func newSimulation(seed uint64, loss float64) *simulation {
	return &simulation{rng: rand.New(rand.NewPCG(seed, 0)), loss: loss, cut: func(_, _ *simPlayer) bool { return false }}
}

// add starts count players, within 200 ms of now.
func (sim *simulation) add(count int, game string) []*simPlayer {
	for range count {
		link := netsim.Link{Delay: 10 * time.Millisecond, Jitter: 9 * time.Millisecond, Loss: sim.loss, Dup: 0.1, Reorder: 0.05, Seed: sim.rng.Uint64()}
		sim.players = append(sim.players, &simPlayer{
			elector:  newElector(newNode(sim.rng.Uint64()|1, game), 0, 2),
			ip:       netip.AddrFrom4([4]byte{10, 0, 0, byte(len(sim.players) + 1)}),
			startsAt: sim.now + time.Duration(sim.rng.Int64N(int64(200*time.Millisecond))),
			inbound:  netsim.NewModel(link), seats: 16,
		})
	}
	return sim.players[len(sim.players)-count:]
}

func (sim *simulation) run(d time.Duration) {
	for end := sim.now + d; sim.now < end; sim.now += tickEvery {
		for _, p := range sim.players {
			if sim.now >= p.startsAt {
				sim.step(p)
			}
		}
	}
}

func (sim *simulation) step(p *simPlayer) {
	if !p.started {
		p.started = true
		p.search(sim.now, 0)
	}
	p.inbox = slices.DeleteFunc(p.inbox, func(d simDatagram) bool {
		if d.due <= sim.now {
			p.hear(sim.now, discovery.Origin{IP: d.from}, d.data)
		}
		return d.due <= sim.now
	})
	if p.dialling != nil && sim.now >= p.answerAt {
		sim.answer(p)
	}
	sim.decide(p)
	if data := p.tick(sim.now); data != nil {
		for _, other := range sim.players {
			arrival, copies := other.inbound.Send(sim.now, len(data))
			for i := 0; i < copies && other.started && !other.deaf && !sim.cut(p, other); i++ {
				other.inbox = append(other.inbox, simDatagram{arrival, p.ip, data})
			}
		}
	}
}

func (sim *simulation) decide(p *simPlayer) {
	switch {
	case p.host == p:
		players := uint16(len(sim.lobbyOf(p)))
		p.inSession(sim.now, discovery.Claim{Role: discovery.Hosting, Port: 7777, Players: players, MaxPlayers: p.seats, Open: players < p.seats, Movable: !p.settled})
		if targets := p.mergeTargets(sim.now); len(targets) > 0 && p.dialling == nil {
			sim.dial(p, targets[0])
		}
	case p.host != nil:
		p.inSession(sim.now, discovery.Claim{Role: discovery.Gone})
	case p.dialling == nil:
		target, join := p.sessionToJoin(sim.now)
		if elected := p.elected(sim.now); join {
			sim.dial(p, target)
		} else if elected {
			p.host = p
			sim.hosted++
		}
	}
}

func (sim *simulation) dial(p *simPlayer, target neighbour) {
	p.dialling = sim.players[target.origin.IP.As4()[3]-1]
	p.answerAt = sim.now + 50*time.Millisecond
	if p.dialling.unreachable || p.dialling.host != p.dialling {
		p.answerAt = sim.now + connectTimeout
	}
}

func (sim *simulation) answer(p *simPlayer) {
	target := p.dialling
	p.dialling = nil
	switch {
	case target.host != target || target.unreachable:
		p.avoid(target.self.ID, sim.now+briefAvoidance)
	case len(sim.lobbyOf(target)) >= int(target.seats):
		p.avoid(target.self.ID, sim.now+slowBeacon)
	case p.host == nil || p.yieldsTo(sim.now, p.neighbours[target.self.ID]):
		for _, guest := range sim.lobbyOf(p) {
			guest.host = nil
			guest.search(sim.now, target.self.ID)
		}
		p.host = target
	}
}

func (sim *simulation) lobbyOf(host *simPlayer) []*simPlayer {
	return slices.DeleteFunc(slices.Clone(sim.players), func(p *simPlayer) bool { return p.host != host })
}

// hostOf fails unless the players, and nobody else, share one lobby.
func (sim *simulation) hostOf(t *testing.T, players []*simPlayer) *simPlayer {
	t.Helper()
	host := players[0].host
	if host == nil || !slices.Equal(sim.lobbyOf(host), players) {
		t.Fatalf("after %v the players are not in one lobby:%v", sim.now, sim)
	}
	return host
}

func (sim *simulation) String() string {
	var text string
	for _, p := range sim.players {
		text += fmt.Sprintf(" %v→%d", p.ip, slices.Index(sim.players, p.host)+1)
	}
	return text
}

func eachSeed(t *testing.T, seeds int, loss float64, test func(*testing.T, *simulation)) {
	t.Helper()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, newSimulation(uint64(seed), loss)) })
	}
}

func best(players []*simPlayer) *simPlayer {
	return slices.MinFunc(players, func(a, b *simPlayer) int {
		return rank(discovery.Beacon{ID: a.self.ID, Claim: discovery.Claim{Priority: a.priority}}, discovery.Beacon{ID: b.self.ID, Claim: discovery.Claim{Priority: b.priority}})
	})
}

func TestEightSearchersAgreeDespiteLoss(t *testing.T) {
	eachSeed(t, 40, 0.2, func(t *testing.T, sim *simulation) {
		players, others := sim.add(8, "chess"), sim.add(2, "go")
		sim.run(searchTime - tickEvery)
		if sim.hosted > 0 {
			t.Fatal("someone hosted before the search time was up")
		}
		sim.run(6*time.Second - sim.now)
		lowest := slices.MinFunc(players, func(a, b *simPlayer) int { return int(a.self.ID>>2) - int(b.self.ID>>2) })
		if sim.hostOf(t, players) != lowest {
			t.Error("the host is not the one with the lowest id")
		}
		sim.hostOf(t, others)
	})
}

func TestPriorityBeatsAnEarlierSearcher(t *testing.T) {
	eachSeed(t, 20, 0.2, func(t *testing.T, sim *simulation) {
		sim.add(1, "chess")
		sim.run(10 * time.Second)
		if sim.hosted > 0 {
			t.Fatal("a lone searcher hosted")
		}
		late := sim.add(1, "chess")[0]
		late.priority = 5
		sim.run(6 * time.Second)
		if sim.hostOf(t, sim.players) != late {
			t.Error("the highest priority does not host")
		}
	})
}

func TestSearchersWhoCannotHostHoldNobodyUp(t *testing.T) {
	for name, hobble := range map[string]func(*simPlayer){
		"wants more players":  func(p *simPlayer) { p.minPlayers = 8 },
		"cannot be joined":    func(p *simPlayer) { p.unreachable = true },
		"hears no one at all": func(p *simPlayer) { p.deaf = true },
	} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 10, 0.2, func(t *testing.T, sim *simulation) {
				players := sim.add(4, "chess")
				players[0].priority = 9
				hobble(players[0])
				sim.run(12 * time.Second)
				if players[0].deaf {
					players = players[1:]
				}
				sim.hostOf(t, players)
			})
		})
	}
}

// split lets three groups of three form a lobby each, then joins their networks.
func (sim *simulation) split(t *testing.T) (groups [][]*simPlayer) {
	t.Helper()
	groups = slices.Collect(slices.Chunk(sim.add(9, "chess"), 3))
	whole := sim.cut
	sim.cut = func(a, b *simPlayer) bool { return slices.Index(sim.players, a)/3 != slices.Index(sim.players, b)/3 }
	sim.run(6 * time.Second)
	for _, group := range groups {
		sim.hostOf(t, group)
	}
	sim.cut = whole
	return groups
}

func TestLobbiesMergeIntoTheBest(t *testing.T) {
	eachSeed(t, 20, 0.2, func(t *testing.T, sim *simulation) {
		sim.split(t)
		sim.run(8 * time.Second)
		if sim.hostOf(t, sim.players) != best(sim.players) {
			t.Error("the best host did not win")
		}
	})
}

func TestStartedGamesNeverMove(t *testing.T) {
	eachSeed(t, 20, 0.2, func(t *testing.T, sim *simulation) {
		groups := sim.split(t)
		first, second := groups[0][0].host, groups[1][0].host
		first.settled, second.settled, first.seats = true, true, 3
		sim.run(8 * time.Second)
		if sim.hostOf(t, groups[0]) != first || sim.hostOf(t, sim.players[3:]) != second {
			t.Errorf("a started game changed its host:%v", sim)
		}
	})
}

func TestLobbiesThatWouldNotFitStayApart(t *testing.T) {
	eachSeed(t, 10, 0, func(t *testing.T, sim *simulation) {
		groups := sim.split(t)
		for _, p := range sim.players {
			p.seats = 5
		}
		sim.run(8 * time.Second)
		for _, group := range groups {
			sim.hostOf(t, group)
		}
	})
}
