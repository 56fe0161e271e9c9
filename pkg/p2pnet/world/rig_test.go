package world

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

const frame = 10 * ms

// rig is a sessiontest.Rig whose peers each have a world.
type rig struct {
	*sessiontest.Rig
	t       testing.TB
	cfg     Config
	session p2pnet.Config
	link    netsim.Link // of each client
	prepare func(*player)
	host    *player
	players []*player
	made    int
}

// player is one peer's game.
type player struct {
	*World
	*replica
	s          *p2pnet.Session
	node       *sessiontest.Peer
	conn       *netsim.Conn
	frozen     bool
	log        []string
	unanswered int

	score, gold *Var[int]
	secret      *Var[string]
	bag         *List[int]
	ping, order *Event[string]
}

func simulate(t *testing.T, cfg Config, test func(*rig), options ...func(*rig)) {
	t.Helper()
	sessiontest.Run(t, func(t *testing.T, sessions *sessiontest.Rig) {
		sessions.Frame = frame
		r := &rig{Rig: sessions, t: t, cfg: cfg, link: netsim.Link{Delay: 20 * ms}}
		for _, option := range options {
			option(r)
		}
		r.startHost()
		test(r)
	})
}

func migrating(r *rig) { r.session.Migrate = true }

func over(preset string) func(*rig) {
	return func(r *rig) { r.link = must(netsim.ParseLink(preset)) }
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) fails(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (r *rig) listen() (*netsim.Conn, p2pnet.Config) {
	r.made++
	conn := r.Listen(netsim.Link{})
	cfg := r.session
	cfg.Name, cfg.Transports = fmt.Sprint("p", r.made), []net.PacketConn{conn}
	return conn, cfg
}

func (r *rig) startHost() {
	conn, cfg := r.listen()
	r.host = r.play(must(p2pnet.Host(cfg)), conn)
}

// connect joins a player, who asks for the snapshot in the next frame.
func (r *rig) connect(options ...func(*p2pnet.Config)) *player {
	r.t.Helper()
	return r.connectTo(r.host.s.Code(), options...)
}

func (r *rig) connectTo(code string, options ...func(*p2pnet.Config)) *player {
	r.t.Helper()
	conn, cfg := r.listen()
	link := r.link
	link.Seed = 1000*link.Seed + uint64(r.made)
	conn.SetLink(link)
	for _, option := range options {
		option(&cfg)
	}
	var s *p2pnet.Session
	var err error
	r.during(func() { s, err = p2pnet.Join(context.Background(), code, cfg) })
	r.ok(err)
	return r.play(s, conn)
}

func (r *rig) join(options ...func(*p2pnet.Config)) *player {
	r.t.Helper()
	p := r.connect(options...)
	r.until("the snapshot", p.s.Synced)
	return p
}

func asTool(c *p2pnet.Config) { c.Tool = true }

func (r *rig) play(s *p2pnet.Session, conn *netsim.Conn) *player {
	w := must(New(s, r.cfg))
	p := &player{
		World: w, replica: w.replica, s: s, node: r.Add(s, conn), conn: conn,
		score: NewVar[int](w, "score"), gold: NewVar[int](w, "gold", HostWrites), secret: NewVar[string](w, "secret", OwnerReads),
		bag: NewList[int](w, "bag"), ping: NewEvent[string](w, "ping"), order: NewEvent[string](w, "order", FromOwner),
	}
	p.node.Loop = func() {
		if !p.frozen {
			s.Update()
		}
	}
	w.OnSpawn(func(o *Object) { p.note("spawn %d", o.ID()) })
	w.OnDespawn(func(o *Object) { p.note("despawn %d", o.ID()) })
	w.OnOwner(func(c OwnerChange) { p.note("owner %d %d>%d", c.Object.ID(), c.Old, c.New) })
	w.OnCorrect(func(o *Object, _ string) { p.note("correct %d", o.ID()) })
	w.OnVar(func(o *Object, name string, value []byte, writer p2pnet.PeerID) {
		if len(value) < 100 { // printing a long list at each edit would take most of the time
			p.note("%s %d=%v by %d", name, o.ID(), decode[any](value), writer)
		}
	})
	for _, e := range []*Event[string]{p.ping, p.order} {
		e.On(func(o *Object, from p2pnet.PeerID, text string) { p.note("event %d %s from %d", o.ID(), text, from) })
	}
	if r.prepare != nil {
		r.prepare(p)
	}
	r.players = append(r.players, p)
	return p
}

// following reports whether the peer has its present host's world.
func (p *player) following() bool { return p.client == nil || p.client.stage == live }

func (p *player) note(format string, args ...any) {
	p.log = append(p.log, fmt.Sprintf(format, args...))
}

// saw checks a player's callbacks since the last check.
func (r *rig) saw(p *player, want ...string) {
	r.t.Helper()
	r.equal(fmt.Sprint("callbacks on peer ", p.self), strings.Join(p.log, "; "), strings.Join(want, "; "))
	p.log = nil
}

// quiet lets everything under way arrive, and forgets the callbacks.
func (r *rig) quiet() {
	r.run(time.Second)
	for _, p := range r.players {
		p.log = nil
	}
}

func (r *rig) tick() { r.Step() }

func (r *rig) run(d time.Duration) { r.each(d, func(float64) {}) }

// each runs frames for d, and calls f before each with the seconds so far.
func (r *rig) each(d time.Duration, f func(seconds float64)) {
	for elapsed := time.Duration(0); elapsed < d; elapsed += frame {
		f(elapsed.Seconds())
		r.tick()
	}
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	r.Until(what, done)
}

func (r *rig) during(f func()) { r.During(f) }

func (r *rig) leave(p *player) {
	r.players = slices.DeleteFunc(r.players, func(q *player) bool { return q == p })
	p.Flush()
	_ = r.Leave(p.node)
}

func (r *rig) crash(p *player) {
	r.players = slices.DeleteFunc(r.players, func(q *player) bool { return q == p })
	r.Crash(p.node)
}

// followHeir waits until every peer has the world of a new host.
func (r *rig) followHeir() {
	r.t.Helper()
	r.until("a new host", func() bool {
		i := slices.IndexFunc(r.players, func(p *player) bool { return p.hosting })
		if i < 0 {
			return false
		}
		r.host = r.players[i]
		return !slices.ContainsFunc(r.players, func(p *player) bool { return !p.following() || p.s.HostID() != r.host.self })
	})
}

// spawn returns p's object once it exists.
func (r *rig) spawn(p *player, spec Spec) *Object {
	r.t.Helper()
	o, err := r.trySpawn(p, spec)
	r.ok(err)
	return o
}

func (r *rig) trySpawn(p *player, spec Spec) (o *Object, err error) {
	r.t.Helper()
	if spec.Kind == "" {
		spec.Kind = "crate"
	}
	err = r.await(func(done func(error)) error {
		_, err := p.Spawn(spec, func(made *Object, err error) { o = made; done(err) })
		return err
	})
	return o, err
}

// await makes a request and returns its outcome.
func (r *rig) await(ask func(done func(error)) error) (outcome error) {
	r.t.Helper()
	answered := false
	if err := ask(func(err error) { answered, outcome = true, err }); err != nil {
		return err
	}
	r.until("an answer", func() bool { return answered })
	return outcome
}

func (p *player) ids() []ObjectID {
	ids := []ObjectID{}
	for _, o := range p.Objects() {
		ids = append(ids, o.ID())
	}
	return ids
}

// difference says how p's world differs from the host's, less what is hidden from p.
func (r *rig) difference(p *player) string {
	var want []ObjectID
	for _, o := range r.host.Objects() {
		if o.Zone() != "" && o.Owner() != p.self && !slices.Contains(r.host.Members(o.Zone()), p.self) {
			continue
		}
		if r.cfg.Radius > 0 && !o.VisibleTo(p.self) {
			continue
		}
		want = append(want, o.ID())
		hosts, copied := o.State(), p.Object(o.ID())
		if copied == nil {
			return fmt.Sprintf("it lacks %+v", hosts)
		}
		if o.Owner() != p.self {
			delete(hosts.Vars, "secret")
		}
		if got := copied.State(); !reflect.DeepEqual(got, hosts) {
			return fmt.Sprintf("it has\n%+v, and the host\n%+v", got, hosts)
		}
		if drawn := copied.Pose(); drawn.Pos != hosts.Pose.Pos || drawn.Rot.Angle(hosts.Pose.Rot) > 1e-9 {
			return fmt.Sprintf("it draws %+v at %+v", hosts, copied.Motion())
		}
	}
	if !slices.Equal(p.ids(), want) {
		return fmt.Sprintf("it has objects %v, want %v", p.ids(), want)
	}
	for _, z := range r.host.Zones() {
		if got, want := p.Members(z.Name), r.host.Members(z.Name); !slices.Equal(got, want) {
			return fmt.Sprintf("zone %s has members %v, want %v", z.Name, got, want)
		}
	}
	return ""
}

func (r *rig) converged() {
	r.t.Helper()
	for _, p := range r.players {
		if p != r.host {
			if d := r.difference(p); d != "" {
				r.t.Fatalf("peer %d: %s", p.self, d)
			}
		}
	}
}

func (r *rig) sawInAnyOrder(p *player, want ...string) {
	r.t.Helper()
	slices.Sort(p.log)
	r.saw(p, slices.Sorted(slices.Values(want))...)
}
