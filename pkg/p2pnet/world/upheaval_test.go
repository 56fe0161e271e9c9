package world

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A settlement is a world at rest that mixes owners, zones, parents, maps and Persistent objects at random.
type settlement struct {
	*rig
	identities map[*player]p2pnet.Identity
}

func settle(r *rig, seed uint64) *settlement {
	s, dice := &settlement{r, map[*player]p2pnet.Identity{r.host: r.session.Identity}}, rand.New(rand.NewPCG(seed, 0))
	for range 3 {
		identity := p2pnet.NewIdentity()
		s.identities[r.join(withIdentity(identity))] = identity
	}
	zones, shelf := []string{"", "", "bank", "park"}, NewMap[string, int](r.host.World, "shelf")
	r.ok(errors.Join(r.host.AddZone(Zone{Name: "bank"}), r.host.AddZone(Zone{Name: "park"}), shelf.Put(r.host.Root(), "day", 3)))
	for _, p := range r.players {
		if zone := zones[dice.IntN(4)]; zone != "" {
			r.ok(r.host.Enter(zone, p.self))
		}
	}
	var objects []*Object
	for i := range 20 {
		o := r.spawn(r.host, Spec{
			Owner: r.players[i%4].self, Avatar: i < 4, Persistent: i < 4 || dice.IntN(3) == 0, Locked: dice.IntN(4) == 0,
			Pose: place(dice.Float64()*30, 0, 0),
		})
		r.ok(errors.Join(o.SetZone(zones[dice.IntN(4)]), shelf.Put(o, "rope", i), r.host.secret.Set(o, fmt.Sprint(i))))
		objects = append(objects, o)
	}
	for range 25 {
		_ = objects[dice.IntN(20)].Attach(objects[dice.IntN(20)], nil) // a cycle or a zone may forbid it
	}
	r.run(3 * time.Second)
	return s
}

// census returns each object's state, and whose it is if it is Persistent.
func (s *settlement) census() (states map[ObjectID]State, lastsFor map[ObjectID]p2pnet.Key) {
	states, lastsFor = map[ObjectID]State{}, map[ObjectID]p2pnet.Key{}
	for _, o := range s.host.Objects() {
		states[o.id] = o.State()
		if owner, _ := s.host.s.Peer(o.Owner()); o.traits.Persistent {
			lastsFor[o.id] = owner.Key
		}
	}
	return states, lastsFor
}

func (s *settlement) replaceHost(lose func(*player)) (wentAway []p2pnet.Identity) {
	identity := s.identities[s.host]
	lose(s.host)
	s.followHeir()
	s.quiet()
	s.join(withIdentity(identity))
	return []p2pnet.Identity{identity}
}

func (s *settlement) continueElsewhere() (wentAway []p2pnet.Identity) {
	saved := s.host.s.Snapshot()
	for _, p := range s.players {
		wentAway = append(wentAway, s.identities[p])
		s.Crash(p.node)
	}
	s.players, s.session.Identity = nil, wentAway[1]
	s.startHost()
	s.ok(s.host.s.Restore(saved))
	for _, i := range []int{3, 0, 2} {
		s.join(withIdentity(wentAway[i]))
	}
	return wentAway
}

func (s *settlement) splitAndMerge() (wentAway []p2pnet.Identity) {
	loser := s.host
	s.Split(loser.node)
	s.run(40 * time.Second)
	s.Heal()
	s.until("the merge", func() bool { return !loser.hosting })
	s.followHeir()
	return []p2pnet.Identity{s.identities[loser]}
}

// clientsAgree is converged for a world in which zones hide the descendants of their objects.
func (s *settlement) clientsAgree() {
	for _, p := range s.players {
		if len(p.Root().State().Vars) != 1 {
			s.t.Fatalf("peer %d has the root %+v", p.self, p.Root().State())
		}
		for _, o := range s.host.Objects() {
			copied := p.Object(o.id)
			sees := p == s.host || o.Owner() == p.self || o.VisibleTo(p.self) && !s.host.host.interest.shutOut(o, p.self)
			if sees != (copied != nil) || sees && copied.Parent().ID() != o.Parent().ID() {
				s.t.Fatalf("peer %d has %+v, and the host %+v", p.self, copied.State(), o.State())
			}
		}
	}
}

func TestAWorldAtRestOutlastsEachUpheaval(t *testing.T) {
	for name, upheaval := range map[string]func(*settlement) []p2pnet.Identity{
		"handover": func(s *settlement) []p2pnet.Identity { return s.replaceHost(s.leave) },
		"crash":    func(s *settlement) []p2pnet.Identity { return s.replaceHost(s.crash) },
		"restore":  (*settlement).continueElsewhere,
		"merge":    (*settlement).splitAndMerge,
	} {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				simulate(t, Config{Mirror: time.Second, Radius: float64(seed%2) * 10}, func(r *rig) {
					s := settle(r, seed)
					before, lastedFor := s.census()
					away := map[p2pnet.Key]bool{}
					for _, identity := range upheaval(s) {
						away[identity.Key()] = true
					}
					r.run(2 * time.Second)
					after, lastsFor := s.census()
					r.equal("the Persistent objects' owners", lastsFor, lastedFor)
					for id, was := range before {
						is, own, parents := after[id], lastedFor[id], lastedFor[was.Parent]
						r.equal(fmt.Sprint("object ", id), []any{is.ID, is.Zone, is.Avatar, is.Vars}, []any{id, was.Zone, was.Avatar, was.Vars})
						r.near(fmt.Sprint("object ", id), is.Pose.Pos, was.Pose, 1e-6)
						parted := own != parents && (away[own] || away[parents])
						shutOut := r.host.host.interest.shutOut(r.host.Object(was.Parent), is.Owner) && is.Owner != r.host.self
						if !parted && !shutOut {
							r.equal(fmt.Sprint("the parent of object ", id), is.Parent, was.Parent)
						}
					}
					s.clientsAgree()
				}, migrating, func(r *rig) { r.session.Rejoin, r.session.Identity = true, p2pnet.NewIdentity() })
			})
		}
	}
}
