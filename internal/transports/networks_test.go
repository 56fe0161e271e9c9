//go:build !js

package transports

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var greeting = p2pnet.NewEvent[int]("greeting")

// A party is one session on three networks, on virtual time. Each peer is described by the
// letters of its networks: u for UDP, r for a radio and s for a service. It joins through the first.
type party struct {
	*sessiontest.Rig
	t        *testing.T
	networks map[rune]*sessiontest.NamedNetwork
	peers    []*guest // by id, from 1
}

type guest struct {
	*sessiontest.Peer
	named map[rune]*sessiontest.NamedConn
	heard map[p2pnet.PeerID]bool
	world *world.World
}

func runParty(t *testing.T, test func(*party)) {
	t.Helper()
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		r.Frame = 50 * time.Millisecond
		test(&party{Rig: r, t: t, networks: map[rune]*sessiontest.NamedNetwork{
			'r': sessiontest.NewNamedNetwork("radio"), 's': sessiontest.NewNamedNetwork("service"),
		}})
	})
}

// start hosts if target is empty, and otherwise joins.
func (p *party) start(networks, target string, config p2pnet.Config) (*guest, error) {
	g := &guest{named: map[rune]*sessiontest.NamedConn{}, heard: map[p2pnet.PeerID]bool{}}
	var udp *netsim.Conn
	for _, letter := range networks {
		if letter == 'u' {
			udp = p.Listen(netsim.Link{Delay: 10 * time.Millisecond})
			config.Transports = slices.Insert(config.Transports, 0, net.PacketConn(udp))
			continue
		}
		g.named[letter] = p.networks[letter].Listen()
		g.named[letter].SetLink(netsim.Link{Delay: 15 * time.Millisecond, Loss: 0.02, Seed: uint64(len(p.peers))})
		config.Transports = append(config.Transports, g.named[letter])
	}
	var s *p2pnet.Session
	var err error
	if target == "" {
		s, err = p2pnet.Host(config)
	} else {
		p.During(func() { s, err = p2pnet.Join(p.t.Context(), target, config) })
	}
	if err != nil {
		return nil, err
	}
	g.Peer, g.world = p.Add(s, udp), must(world.New(s, world.Config{}))
	p.Check(greeting.On(s, func(from p2pnet.PeerID, _ int) { g.heard[from] = true }))
	p.peers = append(p.peers, g)
	return g, nil
}

// gather starts a host on every network, and the players.
func (p *party) gather(config p2pnet.Config, players string) *guest {
	host := must(p.start("urs", "", config))
	for networks := range strings.FieldsSeq(players) {
		target := host.Code()
		if conn := host.named[rune(networks[0])]; conn != nil {
			target = conn.LocalAddr().String()
		}
		must(p.start(networks, target, p2pnet.Config{Rejoin: true}))
	}
	p.For(2 * time.Second)
	return host
}

// cutOff separates one peer from the others on every network.
func (p *party) cutOff(g *guest) {
	p.Split(g.Peer)
	for letter, conn := range g.named {
		p.networks[letter].Split(conn)
	}
}

func (p *party) heal() {
	p.Heal()
	for _, network := range p.networks {
		network.Split()
	}
}

func (p *party) crash(g *guest) {
	if g.Conn != nil {
		g.Conn.SetLink(sessiontest.Blackout)
		_ = g.Conn.Close()
	}
	for _, conn := range g.named {
		conn.SetLink(sessiontest.Blackout)
		_ = conn.Close()
	}
	p.During(func() { <-g.Done() })
}

// outcome waits out every time-out, and returns the one host and those in its session. These must all hear each other.
func (p *party) outcome() (host p2pnet.PeerID, members []p2pnet.PeerID) {
	p.t.Helper()
	p.For(70 * time.Second)
	running := slices.DeleteFunc(slices.Clone(p.peers), func(g *guest) bool { return g.Err() != nil })
	for _, g := range running {
		clear(g.heard)
		members, host = append(members, g.ID()), g.HostID()
		p.Check(greeting.RaiseToAll(g.Session, 1))
	}
	p.For(2 * time.Second)
	for _, g := range running {
		if heard := slices.Sorted(maps.Keys(g.heard)); g.HostID() != host || !slices.Equal(heard, members) || len(g.Peers()) != len(members) {
			p.t.Fatalf("of %v, peer %d follows %d, lists %d and hears %v", members, g.ID(), g.HostID(), len(g.Peers()), heard)
		}
	}
	return host, members
}

func TestTheHeirIsOneThatTheOthersCanReach(t *testing.T) {
	t.Parallel()
	for players, want := range map[string]string{
		"r r r":      "2 [2 3 4]",
		"r u ur":     "4 [2 3 4]",
		"r s rs s":   "4 [2 3 4 5]",
		"s u u u":    "3 [3 4 5]",
		"u r r r":    "3 [3 4 5]",
		"ru u u":     "3 [2 3 4]", // the first came by radio, so its UDP socket may be out of reach
		"r r s s s":  "4 [4 5 6]",
		"u u r r ru": "6 [2 3 4 5 6]",
	} {
		for _, how := range []string{"leaves", "crashes"} {
			t.Run(players+" "+how, func(t *testing.T) {
				runParty(t, func(p *party) {
					host := p.gather(p2pnet.Config{Migrate: true}, players)
					crate := must(host.world.Spawn(world.Spec{Kind: "crate"}, nil)).ID()
					p.For(time.Second)
					if how == "leaves" {
						p.Check(p.Leave(host.Peer))
					} else {
						p.crash(host)
					}
					heir, members := p.outcome()
					if got := fmt.Sprint(heir, members); got != want {
						p.t.Fatalf("the host and its players are %s, want %s", got, want)
					}
					for _, g := range p.peers[1:] {
						if err := g.Err(); err != nil && !strings.Contains(err.Error(), "reach") {
							p.t.Errorf("peer %d is told only: %v", g.ID(), err)
						}
					}
					p.checkNewcomerSees(p.peers[heir-1], crate)
				})
			})
		}
	}
}

func (p *party) checkNewcomerSees(host *guest, object world.ObjectID) {
	p.t.Helper()
	networks := "u"
	if host.Conn == nil {
		networks = "rs"
	}
	late, err := p.start(networks, host.Invite(), p2pnet.Config{})
	p.Check(err)
	p.Until("a newcomer has the world", func() bool { return late.world.Object(object) != nil })
}

// Whatever the players' networks, trouble never leaves two sessions, and an outage loses nobody who may rejoin.
func TestSoakOfRandomNetworksEndsWithOneHost(t *testing.T) {
	t.Parallel()
	kinds := []string{"u", "r", "s", "ur", "ru", "us", "su", "rs", "sru"}
	seeds, _ := strconv.ParseUint(cmp.Or(os.Getenv("P2PSOAK_SEEDS"), "12"), 10, 64)
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		var players string
		for range 2 + random.IntN(4) {
			players += kinds[random.IntN(len(kinds))] + " "
		}
		t.Run(fmt.Sprint(seed, " ", players), func(t *testing.T) {
			runParty(t, func(p *party) {
				host := p.gather(p2pnet.Config{Migrate: true, Rejoin: true}, players)
				switch seed % 3 {
				case 0:
					p.crash(host)
					p.outcome()
				case 1:
					p.Check(p.Leave(host.Peer))
					heir, _ := p.outcome()
					if heir == 0 {
						p.t.Fatal("a handover ended the session")
					}
					p.crash(p.peers[heir-1])
					p.outcome()
				case 2:
					p.cutOff(host)
					p.For(time.Duration(6+random.IntN(10)) * time.Second)
					p.heal()
					if _, members := p.outcome(); len(members) < 2 || host.Err() != nil {
						p.t.Fatalf("after an outage the session has %v, and its first host: %v", members, host.Err())
					}
				}
			})
		})
	}
}

func TestInvitesHoldEndpointsOnlyWhereThereAreAny(t *testing.T) {
	t.Parallel()
	runParty(t, func(p *party) {
		for networks, want := range map[string]string{"u": "P1 1 0", "ur": "P2 1 1", "rs": "P2 0 2"} {
			host := must(p.start(networks, "", p2pnet.Config{}))
			invite := must(joincode.Parse(host.Invite()))
			if got := fmt.Sprint(host.Invite()[:2], " ", len(invite.Addrs), len(invite.Endpoints)); got != want {
				p.t.Errorf("on %s the version, addresses and endpoints are %s, want %s", networks, got, want)
			}
			_, err := p.start("r", host.Invite(), p2pnet.Config{})
			if (networks == "u") != errors.Is(err, p2pnet.ErrBadTarget) || networks != "u" && err != nil {
				p.t.Errorf("joining %s by radio: %v", networks, err)
			}
		}
	})
}

func TestWrongPasswordsWithoutIPAddressesLockOutOnlyTheGuesser(t *testing.T) {
	t.Parallel()
	runParty(t, func(p *party) {
		host := must(p.start("r", "", p2pnet.Config{Password: "right"}))
		guesser := p.networks['r'].Listen()
		try := func(password string, want p2pnet.Refusal) {
			var err error
			p.During(func() {
				_, err = p2pnet.Join(p.t.Context(), host.Code(), p2pnet.Config{Password: password, Transports: []net.PacketConn{guesser}})
			})
			guesser = p.networks['r'].Reopen(guesser)
			if refused, ok := errors.AsType[*p2pnet.RefusedError](err); !ok || refused.Reason != want {
				p.t.Fatalf("the %s password: %v, want the refusal %s", password, err, want)
			}
		}
		for range 5 {
			try("wrong", p2pnet.RefusedPassword)
		}
		try("right", p2pnet.RefusedBusy)
		_, err := p.start("r", host.Code(), p2pnet.Config{Password: "right"})
		p.Check(err)
	})
}
