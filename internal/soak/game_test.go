package soak

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	frame = time.Second / 30

	roundsInAGame = 4
	// A marathon is long enough for packet numbers and stream buffers to wrap.
	marathonEvery, roundsInAMarathon = 50, 40

	// busyTime is how long players act in every frame. The rest of a long wait for a time-out would only cost CPU time.
	busyTime = leadTime + 8*time.Second

	// patience is how long the peers may take to agree once the network has healed.
	patience = 4 * time.Minute
)

// settings are what a seed chooses for a whole game.
type settings struct {
	players      int
	marathon     bool
	narrow       bool // every player's link has a bottleneck
	salvos       bool // queues are small, and players overfill them
	smallPackets bool // some links drop datagrams of the usual size
	anySurvivor  bool
	rejoin       bool
	scenes       bool // the host changes the scene, and players come back for their objects
	longestNote  int
	vaultSize    int
	world        world.Config
}

func randomSettings(seed uint64) settings {
	d := newDice(seed, 0)
	s := settings{
		players: pick(d, 2, 3, 3, 3, 4, 4, 5), marathon: seed%marathonEvery == marathonEvery-1,
		narrow: d.oneIn(3), salvos: d.oneIn(4), anySurvivor: d.oneIn(3), rejoin: d.oneIn(2),
		longestNote: pick(d, 500, 3000), vaultSize: pick(d, 0, 0, 0, 0, 50_000, 50_000, 50_000, 2_000_000),
		world: world.Config{Mirror: pick(d, 0, 2*time.Second), Radius: pick(d, 0.0, 0, 12)},
	}
	s.smallPackets = d.oneIn(8)
	s.scenes = seed%3 != 0
	if s.marathon {
		s.players, s.vaultSize, s.narrow = 2+d.IntN(2), 0, false
	}
	return s
}

func (s settings) String() string {
	return fmt.Sprintf("%d players, narrow=%v salvos=%v anySurvivor=%v rejoin=%v scenes=%v vault=%d mirror=%v radius=%v",
		s.players, s.narrow, s.salvos, s.anySurvivor, s.rejoin, s.scenes, s.vaultSize, s.world.Mirror, s.world.Radius)
}

// game directs one session from its start to its end.
type game struct {
	*sessiontest.Rig
	t        *testing.T
	seed     uint64
	verbose  bool
	settings settings
	vault    []byte

	journal   *journal
	cast      cast
	diaries   map[p2pnet.Key]stamp // the birth of each identity's
	marked    map[stamp]bool       // the bookmarks that were in their diaries, by birth
	outages   outages
	cues      []cue
	processes int
	rollCalls int
	playing   bool
	lull      time.Time // from when the players act seldom
}

// A cue is something that a round will do as soon as its moment has come.
type cue struct {
	due func() bool
	do  func()
}

func newGame(t *testing.T, rig *sessiontest.Rig, seed uint64, verbose bool) *game {
	g := &game{Rig: rig, t: t, seed: seed, verbose: verbose, settings: randomSettings(seed), journal: &journal{began: time.Now()}}
	g.vault = randomBytes(newDice(seed, 1), g.settings.vaultSize)
	g.diaries, g.marked = map[p2pnet.Key]stamp{}, map[stamp]bool{}
	rig.Frame = frame
	rig.Network.Tap(g.outages.pass)
	g.journal.turnPage()
	return g
}

func (g *game) play() {
	defer g.report()
	g.startHost()
	rounds := roundsInAGame
	if g.settings.marathon {
		rounds = roundsInAMarathon
	}
	for number := range rounds {
		if !newRound(g, number).play() {
			return
		}
	}
}

func (g *game) report() {
	j := g.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, f := range j.findings {
		g.t.Errorf("broken rule: %s\n%s", f.rule, f.detail)
	}
	history := j.history
	if first := slices.IndexFunc(history, func(line string) bool { return strings.Contains(line, "BROKEN") }); first >= 0 && !g.verbose {
		history = history[max(0, first-100):min(len(history), first+100)]
	}
	if g.t.Failed() || g.verbose {
		g.t.Logf("P2PSOAK_SEED=%d: %v\n%s", g.seed, g.settings, strings.Join(history, "\n"))
	}
}

func (g *game) when(due func() bool, do func()) { g.cues = append(g.cues, cue{due, do}) }

func (g *game) after(delay time.Duration, do func()) {
	at := time.Now().Add(delay)
	g.when(func() bool { return !time.Now().Before(at) }, do)
}

// await plays frames and follows the cues until done, and reports whether that came within limit.
func (g *game) await(limit time.Duration, done func() bool) bool {
	return g.Await(limit, func() bool {
		waiting := g.cues
		g.cues = nil
		for _, c := range waiting {
			if c.due() {
				c.do()
			} else {
				g.cues = append(g.cues, c)
			}
		}
		return done()
	})
}

func (g *game) wait(d time.Duration) { g.await(d, func() bool { return false }) }

func (g *game) noCuesLeft() bool { return len(g.cues) == 0 }

// newProcess returns a player who has no session yet, and the config and socket for one.
func (g *game) newProcess(identity p2pnet.Identity) (*player, p2pnet.Config, *netsim.Conn) {
	g.processes++
	p := &player{
		game: g, journal: g.journal, dice: newDice(g.seed, 1000+uint64(g.processes)),
		process: g.processes, identity: identity, key: identity.Key(), vault: g.vault,
	}
	link, level := randomLink(p.dice, g.settings), slog.LevelWarn
	g.journal.tell("p%d starts behind %v", p.process, link)
	if g.verbose {
		level = slog.LevelDebug
	}
	conn := g.Listen(link)
	cfg := p2pnet.Config{
		Identity: identity, Migrate: true, Transports: []net.PacketConn{conn}, ConnectTimeout: 20 * time.Second,
		Logger: slog.New(slog.NewTextHandler(g.journal, &slog.HandlerOptions{Level: level})).With("process", p.process),
	}
	if g.settings.salvos {
		cfg.Limits.PeerQueue = 32 << 10
	}
	g.settings.allowMerges(&cfg)
	return p, cfg, conn
}

func (g *game) seat(p *player, s *p2pnet.Session, conn *netsim.Conn) {
	p.Peer = g.Add(s, conn)
	p.setUp()
	g.cast.add(p)
	g.journal.tell("%v is in", p)
}

func (g *game) startHost() {
	p, cfg, conn := g.newProcess(p2pnet.NewIdentity())
	s, err := p2pnet.Host(cfg)
	g.Check(err)
	g.seat(p, s, conn)
	for _, zone := range zones {
		zone.Keep = g.settings.scenes
		g.Check(p.world.AddZone(zone))
	}
}

// join starts a process that joins host while the others play on. It calls done with the player, or with Join's error.
func (g *game) join(host *player, identity p2pnet.Identity, done func(*player, error)) {
	p, cfg, conn := g.newProcess(identity)
	var s *p2pnet.Session
	result := make(chan error, 1)
	go func() {
		var err error
		s, err = p2pnet.Join(g.t.Context(), host.Conn.LocalAddr().String(), cfg)
		result <- err
	}()
	g.when(func() bool { return len(result) > 0 }, func() {
		err := <-result
		if err == nil {
			g.seat(p, s, conn)
		} else {
			g.journal.tell("p%d could not join: %v", p.process, err)
		}
		done(p, err)
	})
}

func (g *game) leave(p *player) {
	g.journal.tell("%v leaves", p)
	p.going = true
	p.world.Flush()
	result := g.StartLeaving(p.Peer)
	g.when(func() bool { return len(result) > 0 }, func() {
		err := <-result
		g.journal.tell("%v has closed (error: %v)", p, err)
		if err != nil && !errors.Is(err, p2pnet.ErrNotDelivered) {
			g.journal.fail("fair play gets no other error", "Close on %v: %v", p, err)
		}
		g.journal.edit(func(r *record) { r.of(p).dropped = r.of(p).dropped || err != nil })
	})
}

func (g *game) crash(p *player) {
	g.journal.tell("%v crashes", p)
	p.going = true
	g.journal.edit(func(r *record) { r.of(p).dropped = true })
	g.Crash(p.Peer)
}
