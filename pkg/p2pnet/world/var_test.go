package world

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// count returns the running total of bytes in the messages of that name that p receives.
func count(p *player, name string) *int {
	total := new(int)
	p.s.OnMessage(func(m p2pnet.Message) {
		if m.Name == "p2pnet.world."+name {
			*total += len(m.Data)
		}
	})
	return total
}

func TestAFrameSendsOnlyItsLastRealWrite(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		received := count(b, "change")
		for _, writer := range []*player{a, r.host} {
			o := r.spawn(writer, Spec{Vars: []Initial{writer.score.Initial(1)}})
			r.quiet()
			var changes [][3]int
			remove := b.score.OnChange(func(_ *Object, before, after int, by p2pnet.PeerID) {
				changes = append(changes, [3]int{before, after, int(by)})
			})
			r.ok(errors.Join(writer.score.Set(o, 2), writer.score.Set(o, 3)))
			r.equal("the writer's own value", writer.score.Get(o), 3)
			r.quiet()
			*received = 0
			r.ok(writer.score.Set(o, 3))
			r.tick()
			r.ok(errors.Join(writer.score.Set(o, 4), writer.score.Set(o, 3)))
			r.quiet()
			r.equal("bytes for no change", *received, 0)
			r.ok(writer.score.Force(o, 3))
			r.quiet()
			r.equal("changes", changes, [][3]int{{1, 3, int(writer.self)}, {3, 3, int(writer.self)}})
			remove()
		}
	})
}

func TestAListSendsItsEdits(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{Vars: []Initial{a.bag.Initial(make([]int, 500)...)}})
		r.quiet()
		received := count(b, "change")
		changes := map[*player][]ListChange[int]{}
		for _, p := range r.players {
			p.bag.OnChange(func(_ *Object, c ListChange[int], _ p2pnet.PeerID) { changes[p] = append(changes[p], c) })
		}
		r.ok(errors.Join(a.bag.Append(o, 7), a.bag.Insert(o, 0, 8), a.bag.Set(o, 1, 9), a.bag.Set(o, 2, 0), a.bag.Remove(o, 0)))
		r.quiet()
		for _, p := range r.players {
			r.equal("changes", changes[p], []ListChange[int]{{Inserted, 500, 0, 7}, {Inserted, 0, 0, 8}, {Updated, 1, 0, 9}, {Removed, 0, 8, 0}})
		}
		if *received > 60 {
			t.Errorf("four edits took %d bytes", *received)
		}
		r.ok(a.bag.Replace(o, nil))
		for i := range maxEdits + 10 {
			r.ok(a.bag.Append(o, i))
		}
		r.quiet()
		r.equal("items", b.bag.Len(b.Object(1)), maxEdits+10)
		r.converged()
	})
}

func TestAListOfBytesIsStillAList(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		cards := NewList[byte](r.host.World, "cards")
		o := r.spawn(r.host, Spec{Vars: []Initial{cards.Initial(1, 2)}})
		r.ok(cards.Append(o, 3))
		r.equal("cards", cards.Get(o), []byte{1, 2, 3})
	})
}

func TestHostAndOwnerWritingAtOnceEndAlike(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		r.join()
		o := r.spawn(a, Spec{Vars: []Initial{a.bag.Initial(1, 2)}})
		hosts := r.host.Object(1)
		r.ok(errors.Join(a.score.Set(o, 1), a.bag.Append(o, 3), a.bag.Set(o, 2, 4)))
		r.ok(errors.Join(r.host.score.Set(hosts, 2), r.host.bag.Replace(hosts, nil)))
		r.quiet()
		r.equal("the later write", a.score.Get(o), 1)
		r.equal("the edits that still made sense", a.bag.Get(o), []int{3})
		r.converged()
	})
}

func TestPrivateVariablesFollowTheOwner(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{Vars: []Initial{a.secret.Initial("ace")}})
		r.ok(a.secret.Set(o, "king"))
		late := r.join()
		r.quiet()
		r.converged()
		r.ok(o.Give(b.self, nil))
		r.run(time.Second)
		r.saw(a, "secret 1=<nil> by 1", "owner 1 2>3")
		r.saw(b, "secret 1=king by 1", "owner 1 2>3")
		r.saw(late, "owner 1 2>3")
		r.converged()
	})
}

func TestAWriteIsNotSkippedForMatchingAFormerOwnersValue(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		r.join()
		o := r.spawn(a, Spec{})
		a.OnOwner(func(c OwnerChange) {
			if c.New == a.self {
				r.ok(a.score.Set(o, 2))
			}
		})
		// All of this happens on the host while the client's first write is still on its way.
		r.ok(a.score.Set(o, 2))
		hosts := r.host.Object(1)
		r.ok(errors.Join(hosts.Take(nil), r.host.score.Set(hosts, 0), hosts.Give(a.self, nil)))
		r.quiet()
		r.equal("score", r.host.score.Get(hosts), 2)
		r.converged()
	})
}

func TestAFormerOwnersLateUpdatesAreDropped(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		o := r.spawn(a, Spec{})
		r.quiet()
		hosts := r.host.Object(1)
		r.ok(errors.Join(a.score.Set(o, 9), o.Move(at(9)), hosts.Take(nil), hosts.Give(a.self, nil)))
		r.run(time.Second)
		r.saw(b, "owner 1 2>1", "owner 1 1>2")
		r.equal("pose", o.Pose(), at(0))
		r.converged()
	})
}

func TestAClientThatIgnoresTheRulesChangesNothing(t *testing.T) {
	simulate(t, Config{Limits: Limits{Held: 1000}}, func(r *rig) {
		cheat, victim := r.join(), r.join()
		r.ok(r.host.AddZone(Zone{Name: "vault"}))
		r.spawn(cheat, Spec{})
		r.spawn(victim, Spec{Avatar: true})
		r.spawn(r.host, Spec{Zone: "vault"})
		r.spawn(r.host, Spec{Locked: true})
		r.quiet()
		before := r.host.s.Snapshot()

		one, text := []edit{{Data: []byte{1}}}, []byte("\x61x")
		far := poseOf(Sample{Time: cheat.now, Pose: at(50)})
		crate := func(t traits, name string, value []byte) *record {
			t.Kind = "crate"
			r := &record{traits: t}
			r.Vars.Set(name, value)
			return r
		}
		for i, m := range []message{
			{Op: opWrite, ID: 1, Name: "gold", Edits: one},
			{Op: opWrite, ID: 1, Name: "gold", Edits: one, Peer: 1},
			{Op: opWrite, ID: 1, Name: "score", Edits: []edit{{Data: text}}},
			{Op: opWrite, ID: 1, Name: "score", Edits: []edit{{Op: value.Insert, Data: []byte{1}}}},
			{Op: opWrite, ID: 1, Name: "other", Edits: []edit{{Data: []byte{0xff}}}},
			{Op: opWrite, ID: 1, Name: "secret", Edits: []edit{{Data: must(cheat.secret.decl.encode(strings.Repeat("x", 1000)))}}},
			{Op: opWrite, ID: 2, Name: "score", Edits: one, Peer: victim.self},
			{Op: opPose, ID: 2, Pose: &far, Peer: victim.self},
			{Op: opEvent, ID: 2, Name: "order", Data: text, Peer: victim.self},
			{Op: opEvent, ID: 3, Name: "ping", Data: text},
			{Op: opDespawn, ID: 2}, {Op: opAvatar, ID: 4}, {Op: opHide, ID: 2},
			{Op: opOwner, ID: 2, Peer: cheat.self}, {Op: opOwner, ID: 3, Peer: cheat.self},
			{Op: opOwner, ID: 4, Peer: cheat.self}, {Op: opOwner, ID: 4, Peer: victim.self},
			{Op: opMember, Name: "vault", Peer: cheat.self, Presence: entered},
			{Op: opObject, Object: crate(traits{Owner: victim.self}, "score", []byte{1})},
			{Op: opObject, Object: crate(traits{Zone: "vault"}, "score", []byte{1})},
			{Op: opObject, Object: crate(traits{}, "gold", []byte{1})},
		} {
			for _, m.Ticket = range []uint64{0, uint64(i + 1)} { // the host's own requests have none
				must(sendToHost(cheat.s, &m))
			}
		}
		moved := delta.Sample{Millis: far.Millis, Pos: [3]int64{50_000}, Rot: delta.Identity}
		var forged batch
		forged.add(appendSample(nil, 2, moved), far.Millis)
		r.ok(motionEvent.RaiseToOthers(cheat.s, forged.data))
		var source delta.Source
		var trail delta.Trail
		var due delta.Due
		source.Add(&trail, moved)
		due.Reset(&source)
		due.Add(2, &trail)
		data, _ := delta.NewEncoder(0).Write(&due, 0, p2pnet.MaxUnreliable)
		r.ok(deltaEvent.RaiseToOthers(cheat.s, data))
		r.run(time.Second)

		for _, p := range r.players {
			r.saw(p)
		}
		r.equal("the host's world", r.host.s.Snapshot(), before)
		r.converged()

		must(sendToHost(cheat.s, &message{Op: opEvent, ID: 1, Name: "ping", Data: text, Peer: victim.self}))
		r.run(time.Second)
		r.saw(victim, "event 1 x from 2")
	})
}

func TestNoValueKeepsOthersFromJoining(t *testing.T) {
	for name, value := range map[string][]byte{
		"a list of unknown length": {0x9f, 1, 0xff},
		"text of unknown length":   {0x7f, 0x61, 'x', 0xff},
		"a time that is text":      {0x81, 0xc1, 0x61, 'x'},
		"a tag on a tag":           {0x81, 0xc1, 0xc1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Config{}, func(r *rig) {
				cheat := r.join()
				o := r.spawn(cheat, Spec{})
				spawn := &record{traits: traits{Kind: "crate"}, Pose: poseOf(Sample{Pose: at(0)})}
				spawn.Vars.Set("odd", bytes.Repeat([]byte{0x40 + byte(len(value)-1)}, len(value))) // a stand-in that encodes
				request := must(codec.Marshal(&message{Op: opObject, Ticket: 1, Object: spawn}))
				r.ok(requestEvent.RaiseToHost(cheat.s, bytes.Replace(request, spawn.Vars.Get("odd"), value, 1)))
				must(sendToHost(cheat.s, &message{Op: opWrite, ID: o.id, Name: "odd", Edits: []edit{{Data: value}}}))
				r.run(time.Second)
				r.join()
				r.quiet()
				r.converged()
			})
		})
	}
}

func TestARefusedWriteChangesBack(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		NewVar[int](r.host.World, "rank", HostWrites)
		a := r.join()
		o := r.spawn(a, Spec{})
		r.quiet()
		r.fails(a.gold.Set(o, 1), ErrDenied)
		r.ok(o.SetVar("rank", []byte{5})) // this build does not know the rule
		r.run(time.Second)
		r.saw(a, "rank 1=5 by 2", "rank 1=<nil> by 1")
		r.saw(r.host)
	})
}

func TestAClientThatSendsJunkIsRemoved(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		for _, event := range []p2pnet.Event[[]byte]{requestEvent, motionEvent, deltaEvent, receiptEvent} {
			a := r.join()
			r.ok(event.RaiseToHost(a.s, []byte{0xff}))
			r.run(time.Second)
			if why, ok := errors.AsType[*p2pnet.DisconnectError](a.s.Err()); !ok || why.Reason != p2pnet.ReasonProtocol {
				t.Errorf("ended with %v", a.s.Err())
			}
		}
	})
}

func TestARunOfListEditsReachesOnVarOnce(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, h := r.join(), r.host
		o := r.spawn(h, Spec{})
		r.quiet()
		r.ok(errors.Join(h.bag.Append(o, 1), h.bag.Append(o, 2), h.bag.Replace(o, []int{3}), h.bag.Append(o, 4), h.bag.Append(o, 5)))
		r.run(time.Second)
		r.saw(h, "bag 1=[1 2] by 1", "bag 1=[3] by 1", "bag 1=[3 4 5] by 1")
		r.saw(a, "bag 1=[3] by 1", "bag 1=[3 4 5] by 1")
	})
}

func TestAnOverlongArrayIsNoList(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		h, o := r.host, r.spawn(r.host, Spec{})
		r.fails(h.bag.Replace(o, make([]int, value.MaxItems+1)), p2pnet.ErrLimit)
		long := append(value.AppendArrayHead(nil, value.MaxItems+1), make([]byte, value.MaxItems+1)...)
		r.fails(o.SetVar("bag", long), p2pnet.ErrLimit)
		r.ok(o.SetVar("undeclared", long))
		r.fails(o.write("undeclared", edit{Op: value.Remove}), p2pnet.ErrLimit)
	})
}
