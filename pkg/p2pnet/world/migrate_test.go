package world

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestAResumedPlayerGetsItsObjectsBack(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		identity := p2pnet.NewIdentity()
		same := func(c *p2pnet.Config) { c.Identity = identity }
		a, b := r.join(same), r.join()
		o := r.spawn(a, Spec{Avatar: true, Vars: []Initial{a.secret.Initial("ace")}})
		r.ok(o.Teleport(at(1)))
		r.quiet()
		r.crash(a)
		a = r.join(same)
		r.saw(a, "spawn 1")
		r.ok(errors.Join(a.Avatar(a.self).Move(at(2)), a.score.Set(a.Object(1), 3)))
		r.spawn(a, Spec{})
		r.run(time.Second)
		r.sawInAnyOrder(b, "score 1=3 by 2", "spawn 2")
		r.converged()
	})
}

// hideThings gives the host a hidden object and a private variable, and b an avatar.
func (r *rig) hideThings(b *player) {
	r.ok(errors.Join(r.host.AddZone(Zone{Name: "vault"}), r.host.Enter("vault", b.self)))
	r.spawn(r.host, Spec{Vars: []Initial{r.host.secret.Initial("ace")}})
	r.spawn(r.host, Spec{Zone: "vault", Locked: true})
	r.spawn(b, Spec{Avatar: true})
	r.quiet()
}

func TestAHandoverLosesNothing(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, b := r.join(), r.join()
		r.hideThings(b)
		r.host.frozen = true // so that these are under way as it leaves
		avatar := b.Object(3)
		r.ok(errors.Join(b.bag.Append(avatar, 1), avatar.Move(at(4))))
		for _, p := range []*player{heir, b} {
			must(p.Spawn(Spec{Kind: "crate"}, func(_ *Object, err error) { p.note("done %v", err) }))
		}
		r.tick()
		r.leave(r.host)
		r.followHeir()
		r.run(time.Second)

		r.equal("objects", heir.ids(), []ObjectID{1, 2, 3, 4, 5})
		r.equal("secret", heir.secret.Get(heir.Object(1)), "ace")
		r.equal("bag", heir.bag.Get(heir.Object(3)), []int{1})
		r.equal("pose", heir.Object(3).Pose(), at(4))
		r.sawInAnyOrder(b, "bag 3=[1] by 3", "done <nil>", "owner 1 1>2", "owner 2 1>2", "spawn 4", "spawn 5")
		r.converged()
	}, migrating)
}

func TestACrashLosesOnlyWhatTheHeirCouldNotSee(t *testing.T) {
	for _, mirror := range []time.Duration{0, 500 * ms} {
		simulate(t, Config{Mirror: mirror}, func(r *rig) {
			heir, b, c := r.join(), r.join(), r.join()
			r.hideThings(b)
			doomed := r.spawn(r.host, Spec{})
			r.quiet()
			r.ok(errors.Join(doomed.Despawn(nil), r.host.score.Set(r.host.Object(1), 7)))
			r.run(30 * ms)
			heir.conn.SetLink(netsim.Link{Loss: 1})
			r.spawn(r.host, Spec{}) // the heir never hears of it
			r.run(30 * ms)
			r.crash(r.host)
			heir.conn.SetLink(r.link)
			r.ok(b.score.Set(b.Object(3), 9))
			r.quiet()
			if o := r.spawn(c, Spec{}); o.ID() <= 5 {
				t.Errorf("id %d was used again", o.ID())
			}
			r.followHeir()
			r.run(time.Second)

			r.equal("the heir's own view", heir.score.Get(heir.Object(1)), 7)
			r.equal("the unanswered write", heir.score.Get(heir.Object(3)), 9)
			r.equal("what stays gone", heir.Object(4) == nil && heir.Object(5) == nil, true)
			r.equal("the hidden object is there", heir.Object(2) != nil, mirror > 0)
			r.equal("the secret is there", heir.secret.Get(heir.Object(1)) == "ace", mirror > 0)
			r.sawInAnyOrder(c, "despawn 5", "owner 1 1>2", "score 3=9 by 3", "spawn 200001")
			r.converged()
		}, migrating)
	}
}

func TestNoEventIsLostOrRepeatedInAHandover(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, b, c := r.join(), r.join(), r.join()
		r.spawn(b, Spec{})
		r.quiet()
		var want []string
		heard := map[*player]map[p2pnet.PeerID][]string{}
		for _, p := range []*player{heir, b, c} {
			heard[p] = map[p2pnet.PeerID][]string{}
			p.ping.On(func(_ *Object, from p2pnet.PeerID, text string) { heard[p][from] = append(heard[p][from], text) })
		}
		stop := c.s.OnUpdate(func() {
			want = append(want, fmt.Sprint(len(want)))
			for _, p := range []*player{heir, b} {
				r.ok(p.ping.Raise(p.Object(1), ToAll, want[len(want)-1]))
			}
		})
		r.run(200 * ms)
		r.leave(r.host)
		r.followHeir()
		r.run(200 * ms)
		stop()
		r.quiet()
		for p, from := range heard {
			r.equal(fmt.Sprint("events on peer ", p.self), from, map[p2pnet.PeerID][]string{heir.self: want, b.self: want})
		}
	}, migrating)
}

func TestAnHeirWithoutASnapshotStillHasItsLevel(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		loading := func(c *p2pnet.Config) { c.ManualSync = true }
		heir, b, c := r.connect(loading), r.connect(loading), r.connect(loading)
		door := must(heir.Register("door", Spec{Kind: "door"}))
		r.quiet()
		r.crash(r.host)
		b.s.Sync()
		c.s.Sync()
		r.followHeir()
		r.quiet()
		r.equal("objects", heir.Objects(), []*Object{door})
		r.converged()
	}, migrating)
}

// duringHandover has the host leave, and calls f once p's messages can no longer reach it.
func (r *rig) duringHandover(p *player, f func()) {
	r.t.Helper()
	old := r.host
	r.players = slices.DeleteFunc(r.players, func(q *player) bool { return q == old })
	r.StartLeaving(old.node)
	r.run(r.link.Delay + frame)
	if p.s.HostID() != old.self {
		r.t.Fatal("the handover is over already, so this tests nothing")
	}
	f()
	r.followHeir()
	r.run(time.Second)
}

func TestAnHeirsUnansweredRequestsAreJudgedAsAClients(t *testing.T) {
	refuse := errors.New("no")
	cfg := Config{
		ApproveSpawn:   func(p2pnet.PeerID, Spec) error { return refuse },
		ApproveDespawn: func(*Object, p2pnet.PeerID) error { return refuse },
	}
	simulate(t, cfg, func(r *rig) {
		heir, b := r.join(), r.join()
		r.spawn(r.host, Spec{Owner: b.self, Avatar: true})
		r.spawn(r.host, Spec{Owner: heir.self})
		r.quiet()
		var denied []bool
		done := func(err error) { denied = append(denied, errors.Is(err, ErrDenied)) }
		r.duringHandover(heir, func() {
			must(heir.Spawn(Spec{Kind: "dragon"}, func(_ *Object, err error) { done(err) }))
			r.ok(errors.Join(heir.Object(1).Take(done), heir.Object(2).MakeAvatar(done), heir.Object(2).Despawn(done)))
		})
		r.equal("denied", denied, []bool{true, true, true, true})
		r.saw(b)
	}, migrating)
}

func TestAnHeirsEventComesBeforeItsOwnLaterDespawn(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir := r.join()
		o := r.spawn(heir, Spec{})
		r.quiet()
		r.duringHandover(heir, func() { r.ok(errors.Join(heir.ping.Raise(o, ToHost, "boom"), o.Despawn(nil))) })
		r.saw(heir, "event 1 boom from 2", "despawn 1")
	}, migrating)
}

func TestAnEventBetweenHostsFollowsTheWriteBeforeIt(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, b := r.join(), r.join()
		o := r.spawn(b, Spec{})
		r.quiet()
		b.s.OnHostChange(func(p2pnet.PeerID) { r.ok(errors.Join(b.score.Set(o, 5), b.ping.Raise(o, ToHost, "look"))) })
		r.duringHandover(b, func() {})
		r.saw(heir, "score 1=5 by 3", "event 1 look from 3")
	}, migrating)
}

func TestAnObjectStaysVisibleThroughAChangeOfHost(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, b := r.join(), r.join()
		r.hideThings(heir)
		var visible []bool
		heir.s.OnHostChange(func(p2pnet.PeerID) {
			visible = []bool{heir.Object(3).VisibleTo(b.self), heir.Object(2).VisibleTo(b.self)}
		})
		r.duringHandover(b, func() {})
		r.equal("the avatar and the vault's object", visible, []bool{true, false})
	}, migrating)
}

func TestARestartedPlayerWhoAsksForAnAvatarHasOne(t *testing.T) {
	for _, test := range []struct {
		name, kind string
		useFirst   bool
		avatar     ObjectID
		objects    []ObjectID
	}{
		{"the same kind", "hero", false, 1, []ObjectID{1}},
		{"another kind", "ghoul", false, 2, []ObjectID{2}},
		{"after using the old one", "hero", true, 2, []ObjectID{1, 2}},
	} {
		t.Run(test.name, func(t *testing.T) {
			simulate(t, Config{}, func(r *rig) {
				identity := p2pnet.NewIdentity()
				same := func(c *p2pnet.Config) { c.Identity = identity }
				a := r.join(same)
				r.spawn(a, Spec{Kind: "hero", Avatar: true, Pose: at(4), Vars: []Initial{a.score.Initial(9)}})
				r.crash(a)
				a = r.connect(same)
				if test.useFirst {
					r.until("the snapshot", a.s.Synced)
					r.ok(a.score.Set(a.Avatar(a.self), 10))
				}
				o := r.spawn(a, Spec{Kind: test.kind, Avatar: true})
				r.quiet()
				r.equal("the avatar", []ObjectID{o.ID(), r.host.Avatar(a.self).ID()}, []ObjectID{test.avatar, test.avatar})
				r.equal("objects", r.host.ids(), test.objects)
				r.equal("it kept its state", a.score.Get(o) == 9 && o.Pose() == at(4), test.avatar == 1)
				r.equal("a further avatar is new", r.spawn(a, Spec{Kind: test.kind, Avatar: true}) != o, true)
				r.converged()
			})
		})
	}
}

func TestWritesEndWithAnOwnershipThatTheHeirMissed(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, a, _ := r.join(), r.join(), r.join()
		o, n := r.spawn(r.host, Spec{}), 0
		r.quiet()
		heir.conn.SetLink(netsim.Link{Loss: 1})
		r.ok(o.Give(a.self, nil))
		r.run(100 * ms)
		r.crash(r.host)
		heir.conn.SetLink(r.link)
		a.s.OnUpdate(func() {
			if copied := a.Object(1); copied.Mine() {
				n++
				r.ok(a.score.Set(copied, n))
			}
		})
		heir.s.OnMessage(func(p2pnet.Message) { // it passes the object on while a's writes are under way
			if heir.hosting && heir.Object(1).Mine() {
				r.ok(heir.Object(1).Give(4, nil))
			}
		})
		r.followHeir()
		r.quiet()
		r.converged()
	}, migrating)
}

// crashBeforeAnswering lets the host take what act sends, and crashes it before the actor has heard anything more.
func (r *rig) crashBeforeAnswering(actor *player, act func()) {
	host, deaf := r.host.conn.LocalAddr().String(), actor.conn.LocalAddr().String()
	r.Network.Tap(func(from, to netip.AddrPort, _ []byte) bool { return from.String() != host || to.String() != deaf })
	act()
	r.For(time.Second)
	r.Crash(r.host.node)
	r.For(10 * time.Second)
}

func TestAHiddenEditThatTheMirrorHoldsIsNotMadeAgain(t *testing.T) {
	simulate(t, Config{Mirror: 200 * ms}, func(r *rig) {
		heir, owner := r.join(), r.join()
		var hands []*List[int]
		for _, p := range []*player{r.host, heir, owner} {
			hands = append(hands, NewList[int](p.World, "hand", OwnerReads))
		}
		id := must(r.host.Spawn(Spec{Kind: "player", Owner: owner.s.ID()}, nil)).ID()
		r.For(time.Second)
		r.crashBeforeAnswering(owner, func() { r.ok(hands[2].Append(owner.Object(id), 7)) })
		if got := hands[1].Get(heir.Object(id)); !heir.s.IsHost() || !slices.Equal(got, []int{7}) {
			t.Errorf("the heir has %v", got)
		}
	}, migrating)
}

func TestASpawnWhoseObjectIsGoneIsNotGrantedAgain(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, shooter := r.join(), r.join()
		r.For(time.Second)
		r.host.OnSpawn(func(o *Object) { r.ok(o.Despawn(nil)) })
		var result error
		r.crashBeforeAnswering(shooter, func() { must(shooter.Spawn(Spec{Kind: "bullet"}, func(_ *Object, err error) { result = err })) })
		if !heir.s.IsHost() || len(heir.Objects()) > 0 || !errors.Is(result, ErrGone) {
			t.Errorf("the heir has %d objects, and the spawn ended with %v", len(heir.Objects()), result)
		}
	}, migrating)
}

func TestARequestThatFollowsTheSnapshotIsJudgedOnce(t *testing.T) {
	judged := 0
	refuse := func(*Object, p2pnet.PeerID, p2pnet.PeerID) error { judged++; return errors.New("no") }
	simulate(t, Config{ApproveOwner: refuse}, func(r *rig) {
		_, taker, _ := r.join(), r.join(), r.join()
		crate, own := r.spawn(r.host, Spec{}), r.spawn(taker, Spec{})
		r.quiet()
		// The taker hears only acks. Its spawns overfill its queue, so that the heir gets the request after saving the snapshot.
		host, deaf := r.host.conn.LocalAddr().String(), taker.conn.LocalAddr().String()
		r.Network.Tap(func(from, to netip.AddrPort, p []byte) bool {
			return from.String() != host || to.String() != deaf || len(p) < 100
		})
		for i := range 40 {
			must(taker.Spawn(Spec{Kind: "rock", Vars: []Initial{taker.secret.Initial(fmt.Sprintf("%1000d", i))}}, nil))
			r.tick()
		}
		r.ok(errors.Join(taker.Object(crate.ID()).Take(nil), taker.score.Set(own, 1)))
		r.run(300 * ms)
		r.equal("judgements by the first host", judged, 1)
		r.crash(r.host)
		r.followHeir()
		r.quiet()
		r.equal("judgements by both hosts", judged, 2)
	}, migrating, func(r *rig) { r.session.Limits.PeerQueue = 16 << 10 })
}

func TestASpawnThatItsSpawnerHasSeenIsNotRepeated(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		heir, shooter, _ := r.join(), r.join(), r.join()
		r.quiet()
		heir.conn.SetLink(netsim.Link{Loss: 1})
		shooter.OnSpawn(func(*Object) { // as if the host had crashed between the object and its answer
			if shooter.s.HostID() == firstHost {
				shooter.client.unread = nil
			}
		})
		must(shooter.Spawn(Spec{Kind: "bullet"}, nil))
		r.until("the bullet", func() bool { return len(shooter.Objects()) == 1 })
		r.crash(r.host)
		heir.conn.SetLink(r.link)
		r.ok(shooter.Objects()[0].Despawn(nil))
		r.followHeir()
		r.quiet()
		r.equal("objects", heir.ids(), []ObjectID{})
	}, migrating)
}

// The heir has missed two changes of owner, so the owner's write names a term that the heir does not know.
func TestAWriteInATermThatTheHeirNeverSawIsUndone(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		r.ok(r.host.AddZone(Zone{Name: "vault"}))
		heir, owner := r.join(), r.join()
		crate := r.shared(owner, Spec{})
		r.ok(r.host.Enter("vault", owner.self))
		r.quiet()
		heir.conn.SetLink(netsim.Link{Loss: 1})
		r.ok(r.await(r.host.Object(crate.id).Take))
		r.run(time.Second)
		r.ok(r.await(crate.Take))
		r.crash(r.host)
		heir.conn.SetLink(r.link)
		r.until("the owner follows", func() bool { return owner.s.HostID() == heir.self })
		r.ok(heir.Object(crate.id).SetZone("vault")) // which tells the owner of the heir's term, ahead of the snapshot
		r.tick()
		r.ok(owner.score.Set(crate, 7))
		r.followHeir()
		r.quiet()
		r.equal("the score", owner.score.Get(crate), heir.score.Get(heir.Object(crate.id)))
	}, migrating)
}
