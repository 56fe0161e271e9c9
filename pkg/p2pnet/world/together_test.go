package world

import (
	"errors"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// dress gives a player a Persistent hero with a hat on it. Which of the two is older decides the order of their ids.
func (r *rig) dress(p *player, hatFirst bool) (hero, hat ObjectID) {
	r.t.Helper()
	older, newer := r.spawn(p, Spec{Persistent: true}), r.spawn(p, Spec{Persistent: true})
	parent, child := older, newer
	if hatFirst {
		parent, child = newer, older
	}
	r.ok(r.attach(child, parent))
	r.quiet()
	return parent.id, child.id
}

func TestWhatIsPutAwayStaysAttachedThroughACrash(t *testing.T) {
	for _, hatFirst := range []bool{false, true} {
		simulate(t, Config{}, func(r *rig) {
			same := withIdentity(p2pnet.NewIdentity())
			_, b, a := r.join(), r.join(), r.join(same)
			hero, hat := r.dress(a, hatFirst)
			r.leave(a)
			r.quiet()
			r.crash(r.host)
			r.followHeir()
			r.join(same)
			r.quiet()
			r.equal("the hat's parent", b.Object(hat).Parent().ID(), hero)
			r.converged()
		}, migrating)
	}
}

func TestAChildComesBackBehindItsParent(t *testing.T) {
	for _, hatFirst := range []bool{false, true} {
		simulate(t, Config{}, func(r *rig) {
			same := withIdentity(p2pnet.NewIdentity())
			member, outsider, a := r.join(), r.join(), r.join(same)
			hero, hat := r.dress(a, hatFirst)
			r.ok(errors.Join(r.host.AddZone(Zone{Name: "bank"}), r.host.Enter("bank", member.self), r.host.Object(hero).SetZone("bank")))
			r.leave(a)
			r.quiet()
			parents := map[ObjectID]ObjectID{}
			member.OnSpawn(func(o *Object) { parents[o.id] = o.Parent().ID() })
			r.join(same)
			r.run(time.Second)
			r.equal("the parents at OnSpawn", parents, map[ObjectID]ObjectID{hero: 0, hat: hero})
			r.saw(outsider)
		})
	}
}

func TestAZoneHidesThePutAwayChildrenOfItsObjects(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		hero, _ := r.dress(a, false)
		plain := r.spawn(a, Spec{Persistent: true})
		r.ok(errors.Join(r.host.AddZone(Zone{Name: "bank"}), r.host.Object(hero).SetZone("bank")))
		r.leave(a)
		r.quiet()
		var told []ObjectID
		for _, absent := range r.join().absent.oldestFirst() {
			for _, rec := range absent.Objects {
				told = append(told, rec.ID)
			}
		}
		r.equal("what a possible heir is told of", told, []ObjectID{plain.id})
	}, migrating)
}

func TestAMirrorKeepsWhatWasDespawnedAndThenRestored(t *testing.T) {
	simulate(t, Config{Mirror: time.Second}, func(r *rig) {
		heir, _ := r.join(), r.join()
		r.ok(errors.Join(r.host.AddZone(Zone{Name: "cellar"}), r.host.Enter("cellar", heir.self)))
		troll := r.spawn(r.host, Spec{Zone: "cellar"})
		saved := r.host.s.Snapshot()
		r.ok(troll.Despawn(nil))
		r.quiet()
		r.ok(r.host.s.Restore(saved)) // which empties the zone, so only the mirror tells the heir of the troll
		r.run(3 * time.Second)
		r.crash(r.host)
		r.followHeir()
		r.equal("objects", heir.ids(), []ObjectID{troll.id})
	}, migrating)
}

func TestWhatTheLastHostOwnedStaysAttached(t *testing.T) {
	for _, lose := range []func(*rig, *player){(*rig).leave, (*rig).crash} {
		simulate(t, Config{}, func(r *rig) {
			heir, b := r.join(), r.join()
			r.ok(errors.Join(r.host.AddZone(Zone{Name: "dock"}), r.host.Enter("dock", heir.self), r.host.Enter("dock", b.self)))
			// The zone would shut the last host out of the ship and the crane, were it a client.
			parents := []*Object{
				r.shared(r.host, Spec{Kind: "lift"}), r.shared(b, Spec{Kind: "ship", Zone: "dock"}),
				r.shared(r.host, Spec{Kind: "crane", Zone: "dock", Locked: true}),
			}
			want := map[ObjectID]ObjectID{}
			for _, parent := range parents {
				crate := r.spawn(r.host, Spec{})
				r.ok(crate.Attach(r.host.Object(parent.id), nil))
				want[crate.id] = parent.id
			}
			r.quiet()
			lose(r, r.host)
			r.followHeir()
			r.quiet()
			for crate, parent := range want {
				r.equal("the parent of a crate on the "+b.Object(parent).Kind(), b.Object(crate).Parent().ID(), parent)
			}
			r.converged()
		}, migrating)
	}
}
