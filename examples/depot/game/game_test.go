package game

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// ownMap is a second level that only the first host has. The padding makes its transfer take a while.
var ownMap = append(bytes.Replace(towerMap, []byte("The tower"), []byte("Ada's tower"), 1), bytes.Repeat([]byte(" "), 300_000)...)

// crew is bots on a bad link, in virtual time.
type crew struct {
	*sessiontest.Rig
	t          *testing.T
	seed       uint64
	identities map[string]p2pnet.Identity
	savePath   string
	bots       []*bot
}

type bot struct {
	*Game
	peer *sessiontest.Peer
	idle bool
}

func newCrew(t *testing.T, seed uint64) *crew {
	return &crew{t: t, seed: seed, identities: map[string]p2pnet.Identity{}, savePath: filepath.Join(t.TempDir(), "campaign")}
}

// evening runs one session. Identities and the saved campaign outlast it.
func (c *crew) evening(play func()) {
	sessiontest.Run(c.t, func(t *testing.T, r *sessiontest.Rig) {
		outer := c.t
		defer func() { c.t = outer }()
		c.Rig, c.t, c.bots, r.Frame = r, t, nil, time.Second/TickRate
		play()
	})
}

// Write fails the test on any warning.
func (c *crew) Write(line []byte) (int, error) {
	c.t.Errorf("%s", line)
	return len(line), nil
}

// enter hosts if nobody is there yet, and otherwise joins.
func (c *crew) enter(name string, cfg Config) *bot {
	if _, known := c.identities[name]; !known {
		c.identities[name] = p2pnet.NewIdentity()
	}
	session := SessionConfig(name, c.identities[name], cfg.Campaign)
	session.Logger = slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{Level: slog.LevelWarn}))
	link, err := netsim.ParseLink("bad")
	c.Check(err)
	c.seed += 100
	link.Seed = c.seed

	b := new(bot)
	if len(c.bots) == 0 {
		b.peer = c.Host(session)
	} else {
		b.peer, err = c.Join(c.host().peer, link, session)
		c.Check(err)
	}
	cfg.Save = func(s *p2pnet.Snapshot) { c.Check(s.WriteFile(c.savePath)) }
	b.Game, err = New(b.peer.Session, cfg)
	c.Check(err)
	b.peer.Loop = func() {
		controls := b.BotControls()
		if b.idle {
			controls = Controls{}
		}
		if err := b.Tick(controls); err != nil && slices.Contains(c.bots, b) {
			c.t.Fatalf("%s: %v", name, err)
		}
	}
	c.bots = append(c.bots, b)
	return b
}

func (c *crew) host() *bot {
	if i := slices.IndexFunc(c.bots, func(b *bot) bool { return b.Session.IsHost() }); i >= 0 {
		return c.bots[i]
	}
	return nil
}

func (c *crew) drop(b *bot) *sessiontest.Peer {
	c.bots = slices.DeleteFunc(c.bots, func(other *bot) bool { return other == b })
	return b.peer
}

func (c *crew) until(what string, done func() bool) {
	c.t.Helper()
	if !c.Await(3*time.Minute, done) {
		for _, b := range c.bots {
			c.t.Logf("%s: scene %q, playing %v, at %v", b.Session.Name(), b.World.Scene(), b.Stage.Playing(), b.Hero().Pose().Pos)
			for _, crate := range b.all(KindCrate) {
				c.t.Logf("  crate %d at %v: owner %d, holder %d, parent %d", crate.ID(), crate.Pose().Pos, crate.Owner(), crate.Holder(), crate.Parent().ID())
			}
		}
		c.t.Fatal("waited in vain until", what)
	}
}

func (c *crew) untilAll(what string, done func(*bot) bool) {
	c.t.Helper()
	c.until(what, func() bool { return !slices.ContainsFunc(c.bots, func(b *bot) bool { return !done(b) }) })
}

func (c *crew) untilPlaying(scene string) {
	c.t.Helper()
	c.untilAll("all play "+scene, func(b *bot) bool { return b.World.Scene() == scene && b.Stage.Playing() && b.Hero() != nil })
}

// rest stops all bots, and waits until everyone has heard everything.
func (c *crew) rest(idle bool) {
	for _, b := range c.bots {
		b.idle = idle
	}
	if idle {
		c.For(3 * time.Second)
	}
}

func (b *bot) delivered() int { return b.Delivered.Get(b.World.Root()) }

func (b *bot) bag() string {
	coins, _ := b.Bag.Get(b.Hero(), Coins)
	apples, _ := b.Bag.Get(b.Hero(), Apples)
	return fmt.Sprint(coins, " coins and ", apples, " apples")
}

func TestBotsPlayTheWholeCampaign(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			c, bags := newCrew(t, seed), map[string]string{}
			c.evening(func() { c.firstEvening(bags) })
			if !t.Failed() {
				c.evening(func() { c.secondEvening(bags) })
			}
		})
	}
}

func (c *crew) firstEvening(bags map[string]string) {
	ada := c.enter("Ada", Config{Map: ownMap})
	bo, _, _ := c.enter("Bo", Config{}), c.enter("Cy", Config{}), c.enter("Di", Config{})
	c.untilPlaying(SceneFirst)
	c.untilAll("all have the map", func(b *bot) bool { return b.Stage.Map.Here() })

	c.until("a crate is on the lift", func() bool {
		return slices.ContainsFunc(c.bots, func(b *bot) bool { return b.Carried() != nil && b.Hero().Parent() != nil })
	})
	c.rest(true)
	before := bo.bag()
	c.Crash(c.drop(bo))
	bo = c.enter("Bo", Config{})
	bo.idle = true
	c.untilPlaying(SceneFirst)
	if bo.bag() != before || len(ada.all(KindHero)) != 4 {
		c.t.Errorf("after a restart Bo has %s, not %s, and there are %d heroes", bo.bag(), before, len(ada.all(KindHero)))
	}
	c.rest(false)

	c.untilPlaying(SceneSecond)
	c.until("a crate is on its way", func() bool { return slices.ContainsFunc(c.bots, func(b *bot) bool { return b.Carried() != nil }) })
	c.Crash(c.drop(ada))
	c.until("a new host has a crate delivered", func() bool { return c.host() != nil && c.host().delivered() >= 3 })

	c.rest(true)
	c.Check(c.Leave(c.drop(c.host())))
	c.until("the host has handed over", func() bool { return c.host() != nil })
	c.rest(true)
	for _, b := range c.bots {
		bags[b.Session.Name()] = b.bag()
		if b.Stage.Level == nil || b.Stage.Level.Title != "Ada's tower" {
			c.t.Fatalf("%s plays %+v", b.Session.Name(), b.Stage.Level)
		}
	}
	c.host().Save()
}

func (c *crew) secondEvening(bags map[string]string) {
	campaign, err := p2pnet.ReadSnapshotFile(c.savePath)
	c.Check(err)
	for _, name := range []string{"Ada", "Bo", "Cy", "Di"} {
		c.enter(name, Config{Map: ownMap, Campaign: campaign}).idle = true
		campaign = nil
	}
	c.untilPlaying(SceneSecond)
	for _, b := range c.bots {
		if want, saved := bags[b.Session.Name()]; saved && b.bag() != want {
			c.t.Errorf("%s came back with %s, not %s", b.Session.Name(), b.bag(), want)
		}
		if left := len(b.all(KindCrate)); b.delivered() < 3 || b.delivered()+left != 5 {
			c.t.Errorf("%s sees %d crates delivered and %d left, of 5", b.Session.Name(), b.delivered(), left)
		}
	}
	c.rest(false)
	c.untilAll("the campaign ends", func(b *bot) bool {
		return b.World.Scene() == SceneEnd && b.delivered() == 5 && len(b.all(KindHero)) == 4
	})
}

func TestRidersAndCratesAreDrawnWhereTheyStand(t *testing.T) {
	t.Parallel()
	c := newCrew(t, 7)
	c.evening(func() {
		host, _, _ := c.enter("Ada", Config{}), c.enter("Bo", Config{}), c.enter("Cy", Config{})
		c.untilPlaying(SceneFirst)
		riding, rides, contests := map[[2]p2pnet.PeerID]int{}, 0, 0
		c.until("the first level is done", func() bool {
			holders := map[uint64]int{}
			for _, b := range c.bots {
				if crate := b.Carried(); crate != nil {
					holders[uint64(crate.ID())]++
					contests += holders[uint64(crate.ID())] - 1
				}
				for _, hero := range b.all(KindHero) {
					key := [2]p2pnet.PeerID{b.Session.ID(), hero.Owner()}
					if riding[key]++; hero.Parent() == nil {
						riding[key] = 0
					}
					if lift := b.Stage.Lift.Pose().Pos; riding[key] > TickRate/2 && lift.Y > 1 {
						rides++
						if gap := hero.Pose().Pos.Y - lift.Y; math.Abs(gap) > 0.01 {
							c.t.Fatalf("%s draws player %d at %.3f m above the lift", b.Session.Name(), hero.Owner(), gap)
						}
					}
				}
			}
			return host.World.Scene() != SceneFirst
		})
		if rides == 0 || contests == 0 || host.delivered() != 2 {
			c.t.Errorf("%d ticks on the lift, %d in which two reached for one crate, and %d crates delivered", rides, contests, host.delivered())
		}
	})
}

func TestABadMapIsRefused(t *testing.T) {
	for _, data := range []string{"", "[]", `{"Lift":{"Height":0},"Crates":[1]}`, `{"Lift":{"Height":5}}`} {
		if _, err := parseLevel([]byte(data)); err == nil {
			t.Errorf("%q was accepted", data)
		}
	}
}
