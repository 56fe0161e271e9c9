package world

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// furnished runs test on a small world with a little of everything, and a client that owns objects 1 and 2.
func furnished(t *testing.T, test func(r *rig, client *player)) {
	simulate(t, Config{Radius: 100, Rules: []Rule{MaxSpeed(1000)}}, func(r *rig) {
		a := r.join()
		r.ok(errors.Join(r.host.AddZone(Zone{Name: "cave", Box: span(-1, 1)}), r.host.AddZone(Zone{Name: "pit", Parent: "cave"})))
		r.spawn(a, Spec{Avatar: true, Vars: []Initial{a.bag.Initial(1, 2), a.secret.Initial("ace")}})
		r.spawn(a, Spec{Zone: "cave"})
		for _, p := range r.players {
			must(p.Register("door", Spec{Kind: "door"}))
		}
		r.run(100 * ms)
		test(r, a)
	})
}

// sampleMessages has one message with each op.
func sampleMessages() []message {
	pose := poseOf(Sample{Time: 400 * ms, Pose: at(3)})
	object := &record{ID: 1, traits: traits{Kind: "crate", Owner: 2, Epoch: 1}, Pose: pose, Vars: value.Table{{Name: "bag", Data: []byte{0x80}}}}
	return []message{
		{Op: opWrite, ID: 1, Name: "bag", Edits: []edit{{Op: value.Insert, Index: value.AtEnd, Data: []byte{3}}, {Op: value.Remove}, {Op: value.Update, Data: []byte{4}}}},
		{Op: opPose, ID: 1, Pose: &pose, Cuts: 1}, {Op: opEvent, ID: 1, Name: "ping", Data: []byte{0x60}},
		{Op: opObject, Ticket: 1, Object: object}, {Op: opTraits, Object: object, Velocity: &vector{1}},
		{Op: opOwner, Ticket: 2, ID: 3, Peer: 2}, {Op: opAvatar, Ticket: 3, ID: 2}, {Op: opDespawn, Ticket: 4, ID: 1},
		{Op: opHide, ID: 2, Peer: 1}, {Op: opReply, Ticket: 1, Code: 2}, {Op: opUnwrite, ID: 1, Name: "bag"},
		{Op: opZone, Zone: &zoneRecord{Name: "hall", Parent: "pit"}}, {Op: opMember, Name: "pit", Peer: 2, Presence: entered},
		{Op: opAttach, Ticket: 5, ID: 1, Pose: &pose, Cuts: 1, Attached: &attachment{Parent: 2, Local: pose}},
		{Op: opPose, ID: 2, Pose: &pose, Cuts: 1, Attached: &attachment{Parent: 1, Local: pose}},
		{Op: opGrab, Ticket: 6, ID: 3, Pose: &pose, Epoch: claimEpochs, Cuts: claimCuts(0)}, {Op: opRelease, Ticket: 7, ID: 1},
		{Op: opWrite, ID: 2, Name: "stock", Edits: []edit{value.PutEdit([]byte{1}, []byte{2}), value.DeleteEdit([]byte{1}), value.PutEdit([]byte{0x60}, []byte{0x80})}},
		{Op: opWrite, ID: rootID, Name: "score", Edits: []edit{{Data: []byte{1}}}}, {Op: opEvent, ID: rootID, Name: "ping", Data: []byte{0x60}},
		{Op: opUnzone, Name: "pit"}, {Op: opNextID, ID: 2048},
		{Op: opScene, Scene: &sceneRecord{sceneID: sceneID{1, 1}, Name: "cave", Stage: sceneNew}}, {Op: opLoaded, Scene: &sceneRecord{}},
		{Op: opDespawn, ID: 2, Data: make([]byte, len(identity{}))}, {Op: opForget},
	}
}

// addMessages seeds a target whose input is a sequence of messages.
func addMessages(f *testing.F) {
	var all []byte
	for _, m := range sampleMessages() {
		data := must(codec.Marshal(m))
		f.Add(data)
		all = append(all, data...)
	}
	f.Add(all)
}

func eachMessage(data []byte, handle func([]byte)) {
	for len(data) > 0 {
		var first cbor.RawMessage
		rest, err := cbor.UnmarshalFirst(data, &first)
		if err != nil {
			first, rest = data, nil
		}
		handle(first)
		data = rest
	}
}

// What decodes can be sent on, and means the same there.
func FuzzMessage(f *testing.F) {
	addMessages(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decodeMessage(data)
		if err != nil {
			return
		}
		if m.Object != nil {
			m.Object.Vars = slices.DeleteFunc(m.Object.Vars, func(v value.Entry) bool { return value.Check(v.Data) != nil })
		}
		if again, err := decodeMessage(must(codec.Marshal(m))); err != nil || again.Op != m.Op || again.ID != m.ID {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
		var list value.Value
		for _, e := range m.Edits {
			if e, _, err := list.Target(e); err == nil && (e.Op == value.Remove || value.Check(e.Data) == nil) {
				list.Apply(e)
			}
			if size := list.Size(); size != len(list.Bytes()) || size > 0 && cbor.Wellformed(list.Bytes()) != nil {
				t.Fatalf("after %+v the list has %d bytes: %x", e, size, list.Bytes())
			}
		}
	})
}

// What a batch decodes to can be sent on, and means the same there.
func FuzzBatch(f *testing.F) {
	for _, m := range append(sampleMessages(), fullMessage()) {
		f.Add(packed(1<<20, m, m, m)[0])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		changes, err := decodeChanges(new(delta.ChangeDecoder), data)
		if err != nil || !delta.IsBatch(data) {
			return
		}
		for _, m := range changes {
			payloads := packed(1<<20, *m)
			if len(payloads) == 0 || !delta.IsBatch(payloads[0]) { // it is too large
				continue
			}
			// The encodings are compared, since a rotation may hold NaN, which equals nothing.
			again := must(decodeChanges(new(delta.ChangeDecoder), payloads[0]))[0]
			if !bytes.Equal(again.encode(), m.encode()) || !bytes.Equal(packed(1<<20, *again)[0], payloads[0]) {
				t.Fatalf("%+v came back as %+v", m, again)
			}
		}
	})
}

// A value that the host takes, alone or in a list, can be saved and read again.
func FuzzValue(f *testing.F) {
	for _, data := range []string{"\x01", "\x38\x00", "\x19\x01", "\xf8\x01", "\xf9\x7e\x01", "\x3b\xff\xff\xff\xff\xff\xff\xff\xff", "\xa1\x61x\x82\xf5\xf6", "\xc1\x01", "\x9f\x01\xff", "\x81\xc1\xc1\x01", "\xd9\xd9\xf7\x01"} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if value.Check(data) != nil {
			return
		}
		saved := record{ID: 1, traits: traits{Kind: "crate", Owner: 1}, Pose: poseOf(Sample{Pose: at(0)})}
		saved.Vars.Set("alone", data)
		saved.Vars.Set("listed", append([]byte{0x81}, data...))
		s, err := decodeSection(must(codec.Marshal(&section{Next: 2, Objects: []record{saved}})))
		if err != nil || !reflect.DeepEqual(s.Objects[0].Vars, saved.Vars) {
			t.Fatalf("%x came back as %+v, %v", data, s, err)
		}
	})
}

// Whatever a client sends, the next player can join and gets the host's world.
func FuzzRequests(f *testing.F) {
	addMessages(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		furnished(t, func(r *rig, client *player) {
			eachMessage(data, func(m []byte) { r.host.onRequest(client.self, m) })
			late := r.join()
			r.run(2 * time.Second) // long enough for the host to settle an abandoned move
			r.equal("difference", r.difference(late), "")
		})
	})
}

// Whatever a host sends, the client can go on playing, and can take over.
func FuzzChanges(f *testing.F) {
	addMessages(f)
	f.Add(packed(1<<20, sampleMessages()...)[0])
	f.Add(new(message{Op: opPass, Peer: 1, Heir: 2, Pose: new(exactPose), Data: []byte{1, 2, 1, 9}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		furnished(t, func(r *rig, client *player) {
			eachMessage(data, func(m []byte) { client.onChange(r.host.self, m) })
			for _, o := range client.Objects() {
				_, _ = client.bag.Append(o, 1), o.Move(at(1))
				if !o.Pose().IsFinite() || !o.State().Pose.IsFinite() {
					t.Fatalf("%+v cannot be drawn", o.State())
				}
			}
			r.run(50 * ms)
			client.onHostChange(client.self)
		})
	})
}

// A section is either refused or usable.
func FuzzSection(f *testing.F) {
	f.Add(must(codec.Marshal(section{
		Next:   9,
		Scene:  &sceneRecord{sceneID: sceneID{1, 1}, Name: "cave"},
		Absent: []absentee{{Objects: []record{{ID: 2, traits: traits{Kind: "hero", Avatar: true, Persistent: true}}}}},
		Root:   &record{traits: traits{Kind: rootKind}, Vars: value.Table{{Name: "stock", Data: []byte{0xa1, 1, 2}}}},
		Zones:  []zoneRecord{{Name: "a", Box: &[2]vector{{}, {1, 1, 1}}, Peers: map[p2pnet.PeerID]presence{2: entered}}, {Name: "b", Parent: "a"}},
		Objects: []record{
			{ID: 1, traits: traits{Kind: "door", Name: "door", Owner: 1, Zone: "b"}},
			{ID: 3, traits: traits{Kind: "hero", Owner: 2, Avatar: true, Global: true}, Vars: value.Table{{Name: "bag", Data: []byte{0x81, 1}}}},
		},
	})))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, rootErr := DecodeRoot(data)
		states, err := Decode(data)
		if err != nil || rootErr != nil {
			return
		}
		furnished(t, func(r *rig, client *player) {
			if r.host.load(data, p2pnet.FromFile) == nil {
				r.run(200 * ms)
				if s := must(decodeSection(data)); len(s.Keys) == 0 && (s.Scene == nil || s.Scene.Stage <= sceneBuilt) { // or some are put away, or cleared
					r.equal("objects", len(r.host.Objects()), len(states))
				}
				r.equal("ids", client.ids(), visibleIDs(r.host, client))
			}
			r.ok(client.load(data, p2pnet.FromMirror))
			r.ok(client.load(data, p2pnet.FromHost))
			r.equal("objects", len(client.Objects()), len(states))
		})
	})
}

func visibleIDs(host, p *player) []ObjectID {
	ids := []ObjectID{}
	for _, o := range host.Objects() {
		if o.VisibleTo(p.self) {
			ids = append(ids, o.ID())
		}
	}
	return ids
}
