// Package lagtest plays seeded games of eight players, in each of which one cause of lag is given to one peer.
package lagtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var seeds = flag.Uint64("seeds", 2, "how many games to play for each cause of lag")

// Causes are those that a Game can have.
var Causes = []lag.Cause{
	lag.LossUp, lag.LossDown, lag.Jitter, lag.Distance, lag.Queueing, lag.Saturated, lag.Freezing, lag.HostUplink, lag.Outage,
}

const (
	players = 8
	// The trouble has a beginning and an end, since that is where the wrong peer is most easily blamed.
	secondsBefore, secondsDuring, secondsAfter = 3, 9, 6

	framesPerSecond                = 30
	stateSize, inputSize, shotSize = 500, 40, 60
)

var (
	state = p2pnet.NewEvent[[]byte]("state", p2pnet.Unreliable)
	input = p2pnet.NewEvent[[]byte]("input", p2pnet.Unreliable)
	shot  = p2pnet.NewEvent[[]byte]("shot")
)

// A Game is a host and its players, each behind an ordinary home connection.
type Game struct {
	Rig     *sessiontest.Rig
	Host    *sessiontest.Peer
	Players []*sessiontest.Peer
	Culprit p2pnet.PeerID
	Cause   lag.Cause

	seed   uint64
	random *rand.Rand
	victim *sessiontest.Peer // the player who has the cause, unless the host has
	link   netsim.Link       // the victim's, without it
	gate   *gate             // and its socket
	flood  int               // bytes that it sends in each frame, besides its input
}

// New lets everyone join. An empty cause makes a game with nothing wrong.
func New(r *sessiontest.Rig, cause lag.Cause, seed uint64) *Game {
	r.Frame = time.Second / framesPerSecond
	g := &Game{Rig: r, Cause: cause, seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
	g.Host = r.Host(p2pnet.Config{Name: "Host", Limits: p2pnet.Limits{Players: players + 1}})
	victim := g.random.IntN(players)
	for i := range players {
		link := netsim.Link{
			Delay: g.millis(5, 40), Jitter: g.millis(0, 4), Loss: g.between(0, 0.005), Seed: g.random.Uint64(),
		}
		if i == victim && cause == lag.Distance {
			link.Delay = g.millis(85, 200)
		}
		socket := newGate(r.Listen(link))
		p := g.join(socket, fmt.Sprintf("Player %d", i+1))
		if i == victim {
			g.victim, g.link, g.gate, g.Culprit = p, link, socket, p.ID()
		}
		g.Players = append(g.Players, p)
	}
	if cause == lag.HostUplink {
		g.Culprit = g.Host.ID()
	}
	return g
}

func (g *Game) join(socket *gate, name string) *sessiontest.Peer {
	var s *p2pnet.Session
	var err error
	g.Rig.During(func() {
		s, err = p2pnet.Join(context.Background(), g.Host.Conn.LocalAddr().String(), p2pnet.Config{Name: name, Transports: []net.PacketConn{socket}})
	})
	g.Rig.Check(err)
	return g.Rig.Add(s, socket.Conn)
}

func (g *Game) between(least, most float64) float64 { return least + (most-least)*g.random.Float64() }

func (g *Game) millis(least, most float64) time.Duration {
	return time.Duration(g.between(least, most) * float64(time.Millisecond))
}

// Play runs the game for 18 seconds, and calls eachSecond, unless it is nil, after each.
func (g *Game) Play(eachSecond func()) {
	start, trouble := time.Now(), g.trouble()
	begin := secondsBefore*time.Second + g.millis(0, 1000)
	ended := false
	g.startLoops(func() {
		switch t := time.Since(start) - begin; {
		case t < 0 || ended:
		case t < secondsDuring*time.Second:
			trouble(t)
		default:
			ended = true
			g.heal()
		}
	})
	for second := range secondsBefore + secondsDuring + secondsAfter {
		g.Rig.Await(time.Minute, func() bool { return time.Since(start) >= time.Duration(second+1)*time.Second })
		if eachSecond != nil {
			eachSecond()
		}
	}
}

// startLoops ignores the errors of raises, since a game plays on through a bad link.
func (g *Game) startLoops(eachFrame func()) {
	noise := sessiontest.Noise(byte(g.seed), p2pnet.MaxUnreliable)
	g.Host.Loop = func() {
		eachFrame()
		for _, p := range g.Players {
			_ = state.RaiseToPeer(g.Host.Session, p.ID(), noise[:stateSize])
		}
		g.Host.Update()
	}
	for _, p := range g.Players {
		p.Loop = func() {
			_ = input.RaiseToHost(p.Session, noise[:inputSize])
			if g.random.IntN(framesPerSecond) == 0 {
				_ = shot.RaiseToAll(p.Session, noise[:shotSize])
			}
			if p == g.victim && g.flood > 0 {
				_ = input.RaiseToHost(p.Session, noise[:g.flood])
			}
			p.Update()
		}
	}
}

// Check returns an error unless the culprit and its cause are named, and nobody else is.
func (g *Game) Check(found []lag.Incident) error {
	var wrong []error
	named := g.Cause == ""
	for _, i := range found {
		named = named || i.Peer == g.Culprit && i.Cause == g.Cause
		if i.Peer != g.Culprit || g.Cause == "" {
			wrong = append(wrong, fmt.Errorf("peer %d was blamed for %s at %v (%s)", i.Peer, i.Cause, i.Start, i.Detail))
		}
	}
	if !named {
		wrong = append(wrong, fmt.Errorf("%s of peer %d was not named, only %v", g.Cause, g.Culprit, found))
	}
	return errors.Join(wrong...)
}

// Run plays games for each cause, as many as -seeds says. In 95 of 100, the incidents that trial returns must pass Check.
func Run(t *testing.T, trial func(t *testing.T, g *Game) []lag.Incident) {
	t.Helper()
	for _, cause := range Causes {
		t.Run(string(cause), func(t *testing.T) {
			var passed uint64
			named := map[lag.Cause]int{}
			for seed := range *seeds {
				sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
					g := New(r, cause, seed)
					found := trial(t, g)
					for _, c := range Causes {
						if slices.ContainsFunc(found, func(i lag.Incident) bool { return i.Cause == c }) {
							named[c]++
						}
					}
					if err := g.Check(found); err != nil {
						t.Logf("seed %d: %v", seed, err)
					} else {
						passed++
					}
				})
			}
			t.Logf("right in %d of %d; games in which each cause was named: %v", passed, *seeds, named)
			if 100*passed < 95**seeds {
				t.Fail()
			}
		})
	}
}
