package world

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type stock = map[string]int

// shops gives each player a map, and keeps a copy of it from nothing but its callbacks.
type shops struct {
	r      *rig
	maps   map[*player]*Map[string, int]
	copies map[*Object]stock
}

func (s *shops) option(r *rig) {
	*s = shops{r, map[*player]*Map[string, int]{}, map[*Object]stock{}}
	r.prepare = func(p *player) {
		m := NewMap[string, int](p.World, "stock")
		s.maps[p], s.copies[p.Root()] = m, stock{}
		p.OnSpawn(func(o *Object) { s.copies[o] = maps.Collect(m.All(o)) })
		m.OnChange(func(o *Object, c MapChange[string, int], _ p2pnet.PeerID) {
			if old, had := s.copies[o][c.Key]; had == c.Added || old != c.Old {
				r.t.Errorf("peer %d was told %+v, and had %v", p.self, c, s.copies[o])
			}
			s.copies[o][c.Key] = c.New
			if c.Deleted {
				delete(s.copies[o], c.Key)
			}
		})
	}
}

func (p *player) objectOrRoot(id ObjectID) *Object {
	if id == rootID {
		return p.Root()
	}
	return p.Object(id)
}

func (s *shops) put(p *player, id ObjectID, key string, n int) {
	s.r.t.Helper()
	s.r.ok(s.maps[p].Put(p.objectOrRoot(id), key, n))
}

func (s *shops) expect(id ObjectID, want stock) {
	s.r.t.Helper()
	for _, p := range s.r.players {
		o := p.objectOrRoot(id)
		s.r.equal(fmt.Sprint("the map on peer ", p.self), maps.Collect(s.maps[p].All(o)), want)
		s.r.equal(fmt.Sprint("the callbacks on peer ", p.self), s.copies[o], want)
		s.r.equal("the length", s.maps[p].Len(o), len(want))
	}
}

func TestMapEditsOfHostAndOwnerBothStand(t *testing.T) {
	for seed := range uint64(6) {
		var s shops
		simulate(t, Config{}, func(r *rig) {
			r.link.Seed = seed
			random := rand.New(rand.NewPCG(seed, 0))
			players := []*player{r.join(), r.join(), r.join(), r.join()}
			owner := players[seed%3] // which is, becomes or never is the heir
			id := r.spawn(owner, Spec{Vars: []Initial{s.maps[owner].Initial(stock{"first": 1})}}).ID()
			r.run(2 * time.Second)
			want := stock{"first": 1}
			edit := func(p *player) {
				key := fmt.Sprint(p.self, "-", random.IntN(20))
				want[key] = random.IntN(3)
				s.put(p, id, key, want[key])
				if random.IntN(3) == 0 {
					delete(want, key)
					r.ok(s.maps[p].Delete(p.Object(id), key))
				}
			}
			both := func(float64) { edit(owner); edit(r.host); edit(owner) }
			r.each(time.Second, both)
			if seed < 3 {
				r.leave(r.host)
			} else {
				r.each(3*time.Second, func(float64) { edit(owner) }) // a crash loses what the host had not sent
				r.crash(r.host)
			}
			for r.host = nil; r.host == nil; r.tick() {
				edit(owner)
				if players[0].hosting {
					r.host = players[0]
				}
			}
			r.each(time.Second, both)
			r.followHeir()
			r.join()
			r.run(3 * time.Second)
			s.expect(id, want)
		}, migrating, over("bad"), s.option)
	}
}

func TestMapSendsOnlyItsEdits(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		owner := r.join()
		m, large := NewMap[int, string](owner.World, "names"), map[int]string{}
		for i := range 2000 {
			large[i-1000] = fmt.Sprint("name ", i)
		}
		o := r.spawn(owner, Spec{Vars: []Initial{m.Initial(large)}})
		r.quiet()
		traffic := func() uint64 { link := owner.s.Stats()[0]; return link.BytesIn + link.BytesOut }
		before := traffic()
		r.ok(errors.Join(m.Put(o, 7, "seven"), m.Delete(o, -1000), m.Delete(o, 5000)))
		r.run(200 * ms)
		if spent := traffic() - before; spent > 400 {
			t.Errorf("two edits took %d bytes", spent)
		}
		r.converged()
		next := -999
		for key, name := range m.All(o) {
			got, found := m.Get(o, key)
			r.equal("an entry", []any{key, got, found}, []any{next, name, true})
			r.ok(m.Delete(o, key))
			next++
		}
		r.quiet()
		r.converged()
		r.equal("what is left", r.host.Object(o.ID()).State().Vars["names"], []byte{0xa0})
	})
}

func TestMapRefusals(t *testing.T) {
	var s shops
	simulate(t, Config{}, func(r *rig) {
		owner, other := r.join(), r.join()
		o := r.spawn(owner, Spec{})
		s.put(owner, o.ID(), "a", 1)
		r.quiet()
		key, text := must(codec.Marshal("b")), must(codec.Marshal("text"))
		r.fails(s.maps[other].Put(other.Object(o.ID()), "a", 2), ErrDenied)
		r.fails(s.maps[owner].Put(o, strings.Repeat("k", 300_000), 2), p2pnet.ErrTooLarge)
		r.fails(s.maps[owner].Put(nil, "a", 2), ErrGone)
		r.fails(o.PutEntry("stock", key, text), ErrInvalid)
		r.fails(o.PutEntry("bag", key, []byte{1}), ErrInvalid)
		r.fails(o.PutEntry("score", key, []byte{1}), ErrInvalid)
		r.fails(o.PutEntry("other", []byte{0xf5}, text), ErrInvalid)

		NewMap[string, int](r.host.World, "prices", HostWrites)
		r.ok(o.PutEntry("prices", key, []byte{1}))
		r.quiet()
		r.converged()
		r.equal("the variables", len(o.State().Vars), 1)
		s.expect(o.ID(), stock{"a": 1})
	}, s.option)
}

func TestRootOutlivesItsHosts(t *testing.T) {
	var s shops
	simulate(t, Config{Radius: 5, Mirror: time.Second}, func(r *rig) {
		first := r.host
		r.join()
		r.join()
		r.join()
		root := first.Root()
		r.ok(errors.Join(first.score.Set(root, 5), first.bag.Append(root, 1), first.secret.Set(root, "hidden")))
		s.put(first, rootID, "a", 1)
		r.equal("the first object's id", r.spawn(first, Spec{}).ID(), ObjectID(1))
		r.quiet()
		for i, end := range []func(*player){r.leave, r.crash} {
			end(r.host)
			r.followHeir()
			s.put(r.host, rootID, "b", i)
			late := r.join()
			r.run(3 * time.Second)
			s.expect(rootID, stock{"a": 1, "b": i})
			root = late.Root()
			r.equal("a joiner's root", []any{late.score.Get(root), late.bag.Get(root), late.secret.Get(root), root.Owner()}, []any{5, []int{1}, "", r.host.self})
			r.equal("the host's secret", r.host.secret.Get(r.host.Root()), "hidden")
			r.equal("a joiner's objects", late.ids(), []ObjectID{})
		}
	}, migrating, over("bad"), s.option)
}

func TestRootTakesOnlyVariablesAndEvents(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		guest, other := r.join(), r.join()
		root := r.host.Root()
		r.fails(guest.score.Set(guest.Root(), 1), p2pnet.ErrNotHost)
		for _, err := range []error{root.Despawn(nil), root.Give(guest.self, nil), guest.Root().Take(nil), root.Move(root.Pose()), root.MakeAvatar(nil)} {
			r.fails(err, ErrInvalid)
		}
		crate := r.spawn(r.host, Spec{})
		r.quiet()
		for _, err := range []error{crate.Attach(root, nil), root.Attach(crate, nil), root.Grab(nil), root.SetZone("")} {
			r.fails(err, ErrInvalid)
		}
		other.ping.OnDrawn(func(*Object, p2pnet.PeerID, string) { other.note("drawn") })
		_, err := sendToHost(guest.s, &message{Op: opWrite, Name: "score", Edits: []edit{{Data: []byte{9}}}})
		r.ok(errors.Join(err, guest.ping.Raise(guest.Root(), ToOthers, "hi")))
		r.run(time.Second)
		r.ok(r.host.score.Set(root, 2))
		r.run(time.Second)
		r.saw(r.host, "event 0 hi from 2", "score 0=2 by 1")
		r.saw(other, "event 0 hi from 2", "drawn", "score 0=2 by 1")

		r.ok(r.host.SetScene("cave", time.Second))
		r.quiet()
		r.equal("the score in the next scene", other.score.Get(other.Root()), 2)
	})
}

func TestRootAndMapsAreSaved(t *testing.T) {
	var s shops
	simulate(t, Config{}, func(r *rig) {
		guest := r.join()
		empty := r.host.s.Snapshot()
		id := r.spawn(r.host, Spec{}).ID()
		s.put(r.host, id, "a", 1)
		s.put(r.host, rootID, "b", 2)
		saved := r.host.s.Snapshot()
		r.ok(r.host.score.Set(r.host.Root(), 3))
		r.quiet()
		r.ok(r.host.s.Restore(empty))
		r.quiet()
		s.expect(rootID, stock{})
		r.ok(r.host.s.Restore(saved))
		r.quiet()
		s.expect(id, stock{"a": 1})
		s.expect(rootID, stock{"b": 2})
		r.equal("a later variable", guest.score.Get(guest.Root()), 0)
	}, s.option)
}
