package world

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestASavedWorldDecodesAndRestoresAsTheHosts(t *testing.T) {
	var saved *p2pnet.Snapshot
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		r.run(time.Minute) // so that its times are far ahead of the next session's
		r.ok(errors.Join(r.host.AddZone(Zone{Name: "cave"}), r.host.Enter("cave", a.self)))
		r.spawn(a, Spec{Kind: "hero", Avatar: true, Pose: at(1.5), Vars: []Initial{a.secret.Initial("ace")}})
		r.spawn(a, Spec{Zone: "cave"})
		r.ok(r.host.score.Set(must(r.host.Register("door", Spec{Kind: "door"})), 4))
		r.ok(r.spawn(r.host, Spec{}).Despawn(nil))
		saved = r.host.s.Snapshot()
		section, _ := saved.Section(Section)
		r.equal("the first object", must(Decode(section.Data))[0],
			State{ID: 1, Kind: "hero", Owner: 2, Avatar: true, Pose: at(1.5), Vars: map[string][]byte{"secret": []byte("\x63ace")}})
		for cut := range section.Data {
			_, err := Decode(section.Data[:cut])
			r.fails(err, ErrInvalid)
		}
	})
	simulate(t, Config{}, func(r *rig) {
		door := must(r.host.Register("door", Spec{Kind: "door"}))
		a := r.join()
		r.spawn(a, Spec{})
		r.ok(r.host.s.Restore(saved))
		r.equal("the door", []int{int(door.ID()), r.host.score.Get(door)}, []int{3, 4})
		for _, o := range r.host.Objects() {
			r.equal("the host's", o.Mine() && !o.IsAvatar(), true)
		}
		r.ok(r.host.Object(1).Move(at(2)))
		r.equal("the next id", r.spawn(a, Spec{}).ID(), ObjectID(5))
		r.quiet()
		r.equal("the client's objects", a.ids(), []ObjectID{1, 3, 5})
		r.converged()
	})
}

func TestTheSectionIsPlainDeterministicCBOR(t *testing.T) {
	furnished(t, func(r *rig, _ *player) {
		r.ok(r.host.bag.Append(r.host.Object(1), 3))
		r.ok(r.host.gold.Set(r.host.Object(1), 4))
		section, _ := r.host.s.Snapshot().Section(Section)
		plain := decode[struct{ Objects []map[string]any }](section.Data).Objects
		r.equal("variables", plain[0]["vars"], map[any]any{"bag": []any{uint64(1), uint64(2), uint64(3)}, "gold": uint64(4), "secret": "ace"})
		r.equal("rules", plain[0]["access"], map[any]any{"gold": uint64(HostWrites), "secret": uint64(OwnerReads)})
		r.equal("a bare object's keys", slices.Sorted(maps.Keys(plain[2])), []string{"id", "kind", "name", "owner", "pose"})
		r.equal("encoded again", must(codec.Marshal(decode[any](section.Data))), section.Data)
	})
}
