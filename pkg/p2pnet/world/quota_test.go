package world

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

func (p *player) bulky(bytes int) Spec {
	return Spec{Vars: []Initial{p.secret.Initial(strings.Repeat("x", bytes))}}
}

func (r *rig) refuses(p *player, spec Spec, limit string) {
	r.t.Helper()
	if _, err := r.trySpawn(p, spec); !errors.Is(err, p2pnet.ErrLimit) || !strings.Contains(err.Error(), limit) {
		r.t.Fatalf("got %v, want the limit of %s", err, limit)
	}
}

// balanced checks the running totals against the objects.
func (r *rig) balanced() {
	r.t.Helper()
	for _, p := range r.players {
		var encoded, memory, paid, spawned int
		for _, o := range p.objects {
			for _, c := range o.cells {
				encoded, memory, paid = encoded+cellSize(c.name, c.Size()), memory+c.memory(), paid+int(c.paid)
			}
			spawned += int(min(o.traits.Ticket, 1))
		}
		r.equal("totals", []int{p.encoded, p.memory}, []int{encoded, memory})
		if h := p.host; h != nil {
			r.equal("accounts", []int{h.quotas.writes.total, h.quotas.spawns.total}, []int{paid, spawned})
		}
	}
}

func TestWhatAClientWroteStaysOnItsAccount(t *testing.T) {
	simulate(t, Config{Limits: Limits{Held: 10_000}}, func(r *rig) {
		a, b := r.join(), r.join()
		spawned, written := r.spawn(a, a.bulky(4000)), r.spawn(a, Spec{})
		r.ok(a.secret.Set(written, strings.Repeat("x", 4000)))
		r.ok(errors.Join(spawned.Give(b.self, nil), written.Give(b.self, nil)))
		r.quiet()
		r.refuses(a, a.bulky(4000), "10000 bytes of variables written by one client")
		own := r.spawn(b, b.bulky(9000)) // gifts do not use up the recipient's share

		r.ok(r.await(own.Despawn))
		r.ok(b.secret.Set(b.Object(1), strings.Repeat("y", 4001)))
		r.quiet()
		r.refuses(b, b.bulky(9000), "one client")
		r.ok(r.host.secret.Set(r.host.Object(2), ""))
		r.spawn(a, a.bulky(9000))
		r.balanced()
	})
}

func TestAClientDoesNotPayForWhatTheHostWrote(t *testing.T) {
	simulate(t, Config{Limits: Limits{Held: 100}}, func(r *rig) {
		a := r.join()
		o := r.spawn(r.host, Spec{Owner: a.self, Vars: []Initial{r.host.bag.Initial(make([]int, 1000)...)}})
		r.quiet()
		for range 30 {
			r.ok(a.bag.Append(a.Object(1), 1))
		}
		r.quiet()
		r.equal("items", r.host.bag.Len(o), 1000+100/(1+itemMemory))
		r.converged()
	})
}

func TestSmallVariablesAndItemsCountAsTheMemoryThatTheyTake(t *testing.T) {
	simulate(t, Config{Limits: Limits{Held: 10_000}}, func(r *rig) {
		a := r.join()
		r.refuses(a, Spec{Vars: []Initial{a.bag.Initial(make([]int, 2000)...)}}, "one client")
		o := r.spawn(a, Spec{})
		for i := range value.MaxEntries {
			r.ok(o.SetVar(fmt.Sprintf("%02x", i), []byte{0}))
		}
		r.quiet()
		r.equal("variables", len(o.State().Vars), 10_000/(cellSize("00", 1)+cellMemory))
		r.converged()
	})
}

func TestRejoiningDoesNotUseUpTheShareOfThoseWhoStay(t *testing.T) {
	for _, spec := range []func(*player) Spec{
		func(*player) Spec { return Spec{} },
		func(p *player) Spec { return p.bulky(9000) },
	} {
		simulate(t, Config{Limits: Limits{Objects: 12, Spawned: 2, Held: 10_000}}, func(r *rig) {
			stays := r.join()
			for range 8 {
				visitor := r.join()
				for range 2 {
					_, _ = r.trySpawn(visitor, spec(visitor)) // as much as it can
				}
				r.leave(visitor)
			}
			r.spawn(stays, spec(stays))
			late := r.join()
			r.refuses(late, spec(late), "players who have left")
			for _, o := range r.host.Objects()[:2] {
				r.ok(o.Despawn(nil))
			}
			r.spawn(late, spec(late))
			r.balanced()
		}, func(r *rig) { r.session.Limits.Snapshot = 100_000 })
	}
}

func TestAccountsOutliveTheHost(t *testing.T) {
	simulate(t, Config{Limits: Limits{Held: 10_000}}, func(r *rig) {
		heir, a := r.join(), r.join()
		r.ok(r.spawn(a, a.bulky(9000)).Give(heir.self, nil))
		r.quiet()
		r.leave(r.host)
		r.followHeir()
		r.refuses(a, a.bulky(9000), "one client")
		r.spawn(a, a.bulky(500))
		r.balanced()
	}, migrating)
}

func TestUnansweredSpawnsAreBoundedInBytes(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		spec := a.bulky(40_000)
		spec.Kind = "crate"
		var err error
		for range 10 {
			_, err = a.Spawn(spec, nil)
		}
		r.fails(err, p2pnet.ErrLimit)
		r.quiet()
		r.spawn(a, Spec{})
	}, func(r *rig) { r.session.Limits.Snapshot = 100_000 })
}

func TestAHostCannotSwellAClientWithNamesOrMembers(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, long := r.join(), strings.Repeat("x", p2pnet.MaxName+1)
		tell := func(m message) { a.onChange(r.host.self, must(codec.Marshal(m))) }
		tell(message{Op: opObject, Object: &record{ID: 1, traits: traits{Kind: "crate", Name: long}}})
		tell(message{Op: opObject, Object: &record{ID: 2, traits: traits{Kind: "crate", Zone: long}}})
		r.equal("objects", a.ids(), []ObjectID{})

		zones := []zoneRecord{{Name: "top"}, {Name: "a", Parent: "top"}, {Name: "b", Parent: "top"}}
		for i := range zones {
			tell(message{Op: opZone, Zone: &zones[i]})
			zones[i].Peers = map[p2pnet.PeerID]presence{}
			for peer := p2pnet.PeerID(i * maxZonePeers); len(zones[i].Peers) < maxZonePeers; peer++ {
				zones[i].Peers[peer] = entered
				tell(message{Op: opMember, Name: zones[i].Name, Peer: peer, Presence: entered})
			}
		}
		r.equal("members", len(a.Members("top")), maxZonePeers)
		_, err := Decode(must(codec.Marshal(section{Zones: zones})))
		r.fails(err, ErrInvalid)
	})
}
