package game

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/predict"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

const tick = time.Second / TickRate

// badLink has a round trip of 150 ms.
var badLink = netsim.Link{Delay: 75 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.1}

// match is a whole game on a simulated network, in virtual time.
type match struct {
	*sessiontest.Rig
	t       *testing.T
	players []*player // the first hosts
}

type player struct {
	*Game
	peer *sessiontest.Peer
	play func() Controls
}

func simulate(t *testing.T, test func(*testing.T, *match)) {
	t.Parallel()
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		r.Frame = tick
		test(t, &match{Rig: r, t: t})
	})
}

// Write fails the test on any warning.
func (m *match) Write(line []byte) (int, error) {
	m.t.Errorf("%s", line)
	return len(line), nil
}

func (m *match) join(name string) *player {
	cfg := p2pnet.Config{
		Name: name, Migrate: true,
		Logger: slog.New(slog.NewTextHandler(m, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	p := &player{play: func() Controls { return Controls{} }}
	var err error
	if len(m.players) == 0 {
		p.peer = m.Host(cfg)
	} else {
		link := badLink
		link.Seed = uint64(len(m.players))
		p.peer, err = m.Join(m.players[0].peer, link, cfg)
		m.Check(err)
	}
	p.Game, err = New(p.peer.Session, Config{})
	m.Check(err)
	p.peer.Loop = func() { m.Check(p.Tick(p.play())) }
	m.players = append(m.players, p)
	return p
}

// until waits long enough for bots to play a whole round.
func (m *match) until(what string, done func() bool) {
	m.t.Helper()
	if !m.Await(3*time.Minute, done) {
		m.t.Fatal("waited in vain until", what)
	}
}

// start begins a round of three, in which no gems appear. They stand in a row from left to right.
func (m *match) start() (host, bob, cy *player) {
	host, bob, cy = m.join("Ada"), m.join("Bob"), m.join("Cy")
	for _, p := range m.players {
		p.nextGem = time.Hour
		m.Check(p.Lobby.SetReady(true))
	}
	m.until("all play", func() bool { return len(bob.Fighters()) == 3 && len(cy.Fighters()) == 3 })
	m.place(host, 1, 7.5)
	m.place(bob, 10, 7.5)
	m.place(cy, 17, 7.5)
	return host, bob, cy
}

// truth is the host's copy of a player's fighter.
func (m *match) truth(p *player) *world.Object { return m.players[0].world.Avatar(p.Session.ID()) }

func (m *match) place(p *player, x, z float64) {
	m.Check(m.players[0].bodies.Teleport(m.truth(p), body{Pos: geom.Vec3{X: x, Z: z}}))
	m.For(time.Second)
}

func (p *player) sees(other *player) Fighter { return p.fighter(p.world.Avatar(other.Session.ID())) }

func (p *player) hold(c Controls) { p.play = func() Controls { return c } }

func (p *player) read(text string) bool {
	return slices.ContainsFunc(p.News(), func(n News) bool { return strings.Contains(n.Text, text) })
}

func TestMovingIsInstantAndNeedsNoCorrection(t *testing.T) {
	simulate(t, func(t *testing.T, m *match) {
		host, bob, cy := m.start()
		bob.bodies.OnCorrect(func(c predict.Correction[body]) { t.Errorf("corrected from %v to %v", c.Before, c.After) })
		bob.hold(Controls{X: -127}) // no faster than -1
		m.place(host, 1, 1)
		bob.hold(Controls{X: 1, Z: 1})
		before := bob.sees(bob).Pos
		m.For(tick)
		if bob.sees(bob).Pos.Z <= before.Z {
			t.Error("the fighter did not turn in the first tick")
		}
		if gone := 10 - before.X; gone < speed-1 || gone > speed {
			t.Errorf("it went %.1f m in a second", gone)
		}
		m.For(2 * time.Second) // along a wall
		bob.hold(Controls{})
		m.For(2 * time.Second)
		for _, p := range []*player{host, cy} {
			if got, want := p.sees(bob).Pos, bob.sees(bob).Pos; got.Dist(want) > 0.01 {
				t.Errorf("%s sees Bob at %v, want %v", p.Session.Name(), got, want)
			}
		}
	})
}

func TestShotsHitARunnerWhereItIsDrawn(t *testing.T) {
	for i, name := range []string{"host", "client"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, m *match) {
				host, bob, cy := m.start()
				shooter := m.players[i]
				m.place(bob, 1, 1)
				m.place(shooter, 10, 7.5)
				m.Check(host.health.Set(m.truth(cy), 100))
				ticks, fired := 25, 0
				cy.play = func() Controls { ticks++; return Controls{X: -int8(cy.sees(cy).Pos.X / 17), Z: int8(ticks/50%2*2 - 1)} }
				shooter.play = func() Controls {
					b, _ := shooter.bodies.State(shooter.world.Avatar(shooter.Session.ID()))
					if b.fired() {
						fired++
					}
					return Controls{Fire: fired < 15, Aim: float32(AimOf(shooter.sees(cy).Pos.Sub(b.Pos)))}
				}
				m.For(7 * time.Second)
				if hits := 100 - cy.sees(cy).Health; fired != 15 || hits != fired {
					t.Errorf("%d of %d shots hit", hits, fired)
				}
			})
		})
	}
}

func TestWallsStopShots(t *testing.T) {
	simulate(t, func(t *testing.T, m *match) {
		_, bob, cy := m.start()
		m.place(bob, 11, 3)
		m.place(cy, 17, 3)
		bob.hold(Controls{Fire: true})
		m.until("Cy sees a shot", func() bool { return len(cy.Shots()) > 0 })
		if shot := cy.Shots()[0]; shot.Hit || math.Abs(shot.To.X-13) > 0.1 {
			t.Errorf("the shot went %+v", shot)
		}
	})
}

func TestAFighterCannotVanishToHeal(t *testing.T) {
	simulate(t, func(t *testing.T, m *match) {
		_, bob, _ := m.start()
		fighter := m.truth(bob)
		var answer error
		m.Check(bob.world.Avatar(bob.Session.ID()).Despawn(func(err error) { answer = err }))
		m.until("the host answers", func() bool { return answer != nil || !fighter.Exists() })
		if !errors.Is(answer, world.ErrDenied) {
			t.Errorf("the host answered %v", answer)
		}
	})
}

func TestGemsAreDroppedSeenLateAndPickedUp(t *testing.T) {
	simulate(t, func(t *testing.T, m *match) {
		host, bob, cy := m.start()
		m.place(cy, 13, 7.5)
		m.Check(host.gems.Set(m.truth(cy), 5))
		first := m.truth(cy)
		bob.hold(Controls{Fire: true})
		m.until("Cy is shot down", func() bool { return !first.Exists() })
		bob.hold(Controls{})
		m.until("Cy hears of it", func() bool { return cy.read("Bob shot Cy down") })

		late := m.join("Di")
		m.until("the latecomer plays", func() bool { return len(late.Fighters()) == 4 })
		if f := late.sees(cy); len(late.Gems()) != 5 || f.Gems != 0 || f.Health != MaxHealth {
			t.Fatalf("the latecomer sees %d gems, and %+v", len(late.Gems()), f)
		}
		gem := late.Gems()[0]
		m.place(late, gem.X, gem.Z)
		if held := bob.sees(late).Gems; held == 0 || held+len(bob.Gems()) != 5 {
			t.Errorf("%d gems are held and %d lie around", held, len(bob.Gems()))
		}
	})
}

func TestVoicesCarryOnlyNearby(t *testing.T) {
	simulate(t, func(t *testing.T, m *match) {
		host, bob, cy := m.start()
		cy.Voice.Sender().SetTalk(true)
		var left, right float64
		tone, heard := make([]float32, voice.SampleRate/20), make([]float32, 2*voice.SampleRate/20)
		for i := range tone {
			tone[i] = float32(math.Sin(float64(i)*math.Pi/20) / 2)
		}
		for range 20 {
			cy.Voice.Sender().Write(tone)
			m.For(3 * tick)
			host.Voice.Mixer().Read(heard)
			if slices.Max(heard) > 0 {
				t.Fatal("a voice carried 16 m")
			}
			bob.Voice.Mixer().Read(heard)
			for i := 0; i < len(heard); i += 2 {
				left, right = left+math.Abs(float64(heard[i])), right+math.Abs(float64(heard[i+1]))
			}
		}
		if !bob.Speaking(cy.Session.ID()) || right <= 2*left {
			t.Errorf("Bob hears Cy, who is to his right, with %.1f on the left and %.1f on the right", left, right)
		}
	})
}

func TestBotsFinishARoundAfterTheHostLeaves(t *testing.T) {
	simulate(t, func(t *testing.T, m *match) {
		host, bob, cy := m.join("Ada"), m.join("Bob"), m.join("Cy")
		for i, p := range m.players {
			p.play = NewBot(p.Game, uint64(i)).Play
		}
		m.until("Bob has a gem", func() bool { me, _ := bob.Me(); return me.Gems > 0 })
		m.players = m.players[1:]
		_ = m.Leave(host.peer)
		host.peer.Stalled = true
		m.until("Cy knows the new host", func() bool { return cy.read("is now the host") })
		if !cy.Playing() {
			t.Fatal("the round ended with its host")
		}
		m.until("somebody wins", func() bool { return cy.read("wins the round") })
		m.until("the arena is cleared", func() bool { return !cy.Playing() && len(cy.Fighters())+len(cy.Gems()) == 0 })
		m.until("the next round", func() bool { return len(cy.Fighters()) == 2 })
	})
}

func TestEveryoneSeesARunnerMoveSmoothly(t *testing.T) {
	simulate(t, func(t *testing.T, m *match) {
		host, bob, cy := m.start()
		m.place(bob, 1, 1)
		bob.hold(Controls{X: 1})
		m.For(time.Second)
		for range 2 * TickRate {
			before := []geom.Vec3{host.sees(bob).Pos, cy.sees(bob).Pos}
			m.For(tick)
			for i, p := range []*player{host, cy} {
				if v := p.sees(bob).Pos.Dist(before[i]) * TickRate; v < speed*0.5 || v > speed*1.5 {
					t.Fatalf("%s sees a frame at %.1f m/s, want about %d", p.Session.Name(), v, speed)
				}
			}
		}
	})
}
