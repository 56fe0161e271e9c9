package world

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

var seeds = flag.Uint64("seeds", 1, "how many random games of each sort to play")

// game is six peers doing things at random.
type game struct {
	*rig
	random     *rand.Rand
	zones      bool
	identities map[*player]p2pnet.Identity
	mu         sync.Mutex             // a leaving host runs its last Updates beside the others
	allowed    map[sighting]time.Time // when it last was
}

type sighting struct {
	peer   p2pnet.PeerID
	object ObjectID
}

func TestRandomGamesConverge(t *testing.T) {
	for _, sort := range []struct {
		name           string
		cfg            Config
		zones, migrate bool
	}{
		{name: "plain"},
		{name: "zones", zones: true},
		{name: "radius and rules", zones: true, cfg: Config{Radius: 15, Budget: 2000, Rules: []Rule{MaxSpeed(20)}}},
		{name: "migration", zones: true, migrate: true, cfg: Config{Mirror: time.Second}},
		{name: "everything", zones: true, migrate: true, cfg: Config{Radius: 15, Budget: 2000, Rules: []Rule{MaxSpeed(20)}, Mirror: time.Second}},
	} {
		for seed := range *seeds {
			t.Run(fmt.Sprint(sort.name, "/", seed), func(t *testing.T) {
				g := &game{random: rand.New(rand.NewPCG(seed, 0)), zones: sort.zones, allowed: map[sighting]time.Time{}, identities: map[*player]p2pnet.Identity{}}
				simulate(t, sort.cfg, func(*rig) { g.play(sort.migrate) }, over("bad,dup=2%,reorder=5%"), func(r *rig) {
					g.rig, r.link.Seed, r.session.Migrate, r.prepare = r, seed, sort.migrate, g.watch
					r.session.ConnectTimeout = 20 * time.Second
				})
			})
		}
	}
}

func (g *game) play(migrate bool) {
	if g.zones {
		g.ok(errors.Join(
			g.host.AddZone(Zone{Name: "a", Box: span(0, 10)}), g.host.AddZone(Zone{Name: "b", Parent: "a"}),
			g.host.AddZone(Zone{Name: "c", Box: span(5, 20)}), g.host.AddZone(Zone{Name: "vault"}),
		))
	}
	for range 5 {
		g.admit(p2pnet.NewIdentity())
	}
	for round := range 4 {
		g.each(2*time.Second, func(float64) {
			for _, p := range g.players {
				g.act(p)
			}
		})
		switch {
		case migrate && round%2 == 0:
			g.leave(g.host)
			g.followHeir()
		case migrate:
			g.crash(g.host)
			g.each(time.Second, func(float64) { g.act(pick(g, g.players)) })
			g.followHeir()
		default:
			g.leave(g.players[1+g.random.IntN(5)])
		}
		g.admit(p2pnet.NewIdentity())
		if round == 2 {
			g.restart()
		}
	}
	g.run(8 * time.Second)
	g.converged()
	g.balanced()
	for _, p := range g.players {
		g.equal("unanswered requests", p.unanswered, 0)
	}
	for _, o := range g.host.Objects() {
		members := g.host.Members(o.Zone())
		if !g.host.isPlayer(o.Owner()) || len(members) > 0 && !slices.Contains(members, o.Owner()) && !o.IsAvatar() && !o.traits.Locked {
			g.t.Errorf("%+v has the wrong owner; members %v", o.State(), members)
		}
	}
	if len(g.host.Objects()) < 10 {
		g.t.Errorf("only %d objects are left to compare", len(g.host.Objects()))
	}
}

func (g *game) admit(identity p2pnet.Identity) {
	p := g.connect(func(c *p2pnet.Config) { c.Identity = identity })
	g.identities[p] = identity
}

// restart kills a client's process, and starts another in its place.
func (g *game) restart() {
	p := g.players[len(g.players)-2]
	g.crash(p)
	g.admit(g.identities[p])
}

func pick[T any](g *game, from []T) T { return from[g.random.IntN(len(from))] }

func (g *game) pose() geom.Pose {
	return geom.Pose{Pos: geom.Vec3{X: g.random.Float64()*40 - 10}, Rot: geom.AxisAngle(geom.Vec3{Y: 1}, g.random.Float64()*7)}
}

// ask counts a request until it is answered.
func (g *game) ask(p *player, request func(done func(error)) error) {
	if request(func(error) { p.unanswered-- }) == nil {
		p.unanswered++
	}
}

// act does one thing, which may well be refused.
func (g *game) act(p *player) {
	objects, n := p.Objects(), g.random.IntN(100)
	if len(objects) == 0 || n < 2 {
		spec := Spec{Kind: "crate", Pose: g.pose(), Temporary: g.random.IntN(3) == 0, Avatar: p.Avatar(p.self) == nil && p.following()}
		spec.Global, spec.OnDemand, spec.Locked = g.random.IntN(6) == 0, g.random.IntN(6) == 0, g.random.IntN(6) == 0
		g.ask(p, func(done func(error)) error {
			_, err := p.Spawn(spec, func(_ *Object, err error) { done(err) })
			return err
		})
		return
	}
	o := pick(g, objects)
	for tries := 0; !o.Mine() && n >= 10 && tries < 4; tries++ {
		o = pick(g, objects)
	}
	switch {
	case n < 6:
		g.ask(p, o.Take)
	case n < 10 && g.zones && p.hosting:
		g.rezone(o)
	case n < 12:
		g.ask(p, o.Despawn)
	case n < 15:
		g.ask(p, func(done func(error)) error { return o.Give(pick(g, g.players).self, done) })
	case n < 16:
		_ = o.SetHostDriven(!o.HostDriven())
	case n < 19:
		_ = o.Teleport(g.pose())
	case n < 45:
		_, _ = o.Move(o.Latest().Pose.Lerp(g.pose(), 0.02)), o.SendPose()
	case n < 70:
		g.write(p, o)
	case n < 71:
		g.ask(p, o.MakeAvatar)
	}
}

func (g *game) write(p *player, o *Object) {
	n := g.random.IntN(3)
	switch g.random.IntN(8) {
	case 0:
		_ = p.score.Set(o, n)
	case 1:
		_ = p.gold.Set(o, n)
	case 2:
		_ = p.secret.Set(o, fmt.Sprint(n))
	case 3, 4:
		_ = p.bag.Append(o, n)
	case 5:
		_ = p.bag.Set(o, n, g.random.IntN(9))
	case 6:
		_ = p.bag.Remove(o, n)
	default:
		_ = p.ping.Raise(o, ToAll, "hello")
	}
}

func (g *game) rezone(o *Object) {
	h, zone := g.host, pick(g, []string{"a", "b", "c"})
	switch n := g.random.IntN(7); {
	case o.Zone() == "vault":
		_ = h.score.Force(o, 1)
	case n < 2:
		_ = h.Enter(zone, pick(g, g.players).self)
	case n < 4:
		_ = h.Leave(zone, pick(g, g.players).self)
	case n < 6:
		_ = o.SetZone(pick(g, []string{zone, zone, ""}))
	default:
		must(h.Spawn(Spec{Kind: "treasure", Zone: "vault", Locked: true}, nil))
	}
}

// watch checks, all through the game, what one peer is sent and what it is told.
func (g *game) watch(p *player) {
	present := map[ObjectID]bool{}
	turn := func(o *Object, to bool) {
		if present[o.ID()] == to {
			g.t.Errorf("peer %d was told twice that object %d is there: %v", p.self, o.ID(), to)
		}
		present[o.ID()] = to
	}
	p.OnSpawn(func(o *Object) { turn(o, true) })
	p.OnDespawn(func(o *Object) { turn(o, false) })
	p.s.OnSync(func(s *p2pnet.Snapshot, _ error) {
		section, _ := s.Section(Section)
		for _, o := range must(decodeSection(section.Data)).Objects {
			g.mayHave(p, &o)
		}
	})
	// The host's changes are ordered, so membership as this peer knows it is membership as it was at sending.
	// That holds for each change of a batch, so they are followed here, one at a time.
	var followed *client
	p.s.OnMessage(func(raw p2pnet.Message) {
		if raw.Name != "p2pnet.world.change" || !p.following() {
			return
		}
		if bytes.Contains(raw.Data, []byte("treasure")) {
			g.t.Errorf("peer %d got %q", p.self, raw.Data)
		}
		c := p.client
		c.unread = must(decodeChanges(&c.decoder, raw.Data))
		for len(c.unread) > 0 {
			g.mayGet(p, c.unread[0])
			p.handle(c.followNext)
		}
		followed, p.client = c, nil // so that the world's own handler, which comes next, skips the message
	})
	g.ok(changeEvent.On(p.s, func(p2pnet.PeerID, []byte) {
		if followed != nil {
			p.client, followed = followed, nil
		}
	}))
	// Samples are not ordered with the changes, so one may have been allowed a trip ago.
	p.s.OnUpdate(func() {
		if !p.hosting || !g.zones {
			return
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, o := range p.sorted() {
			for _, q := range g.players {
				if o.Zone() == "" || o.Owner() == q.self || slices.Contains(p.Members(o.Zone()), q.self) {
					g.allowed[sighting{q.self, o.ID()}] = time.Now()
				}
			}
		}
	})
	// This decoder gets every message that the world's own does, and so has every baseline.
	decoders := map[p2pnet.PeerID]*delta.Decoder{}
	g.ok(deltaEvent.On(p.s, func(from p2pnet.PeerID, data []byte) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if decoders[from] == nil {
			decoders[from] = delta.NewDecoder(maxFromHost)
		}
		g.ok(decoders[from].Read(data, func(id uint64, _ delta.Sample) {
			if g.zones && !p.hosting && time.Since(g.allowed[sighting{p.self, ObjectID(id)}]) > time.Second {
				g.t.Errorf("peer %d got a sample of object %d", p.self, id)
			}
		}))
	}))
}

func (g *game) mayGet(p *player, m *message) {
	if m.Object != nil {
		g.mayHave(p, m.Object)
	}
	if m.Op == opWrite || m.Op == opPose || m.Op == opEvent {
		o := p.Object(m.ID)
		if o == nil || m.Name == "secret" && !o.Mine() {
			g.t.Errorf("peer %d got %+v", p.self, m)
		}
	}
}

func (g *game) mayHave(p *player, r *record) {
	if r.Owner != p.self && (r.Vars.Get("secret") != nil || r.Zone != "" && !slices.Contains(p.Members(r.Zone), p.self)) {
		g.t.Errorf("peer %d got %+v", p.self, r)
	}
}
