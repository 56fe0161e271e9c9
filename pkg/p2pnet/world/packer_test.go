package world

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// packed returns what a host sends to one client that reads batches.
func packed(limit int, messages ...message) (payloads [][]byte) {
	to := []*addressee{{peer: 2, compact: true}}
	var all []outgoing
	for i := range messages {
		all = append(all, outgoing{&messages[i], to})
	}
	newPacker(1, limit).pack(all, func(_ p2pnet.Target, data []byte) { payloads = append(payloads, bytes.Clone(data)) })
	return payloads
}

// fullMessage has every field set, and so will one that gains a field.
func fullMessage() message {
	n := 0
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		n++
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.Array:
			for i := range v.Len() {
				fill(v.Index(i))
			}
		case reflect.Struct:
			for i := range v.NumField() {
				if field := v.Type().Field(i); field.IsExported() && field.Type != reflect.TypeFor[*zoneRecord]() || field.Anonymous {
					fill(v.Field(i))
				}
			}
		case reflect.String:
			v.SetString(fmt.Sprint("text", n))
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Float64:
			v.SetFloat(1 + float64(n)/10)
		case reflect.Int, reflect.Int64:
			v.SetInt(int64(n))
		default:
			v.SetUint(uint64(n%23 + 1))
		}
	}
	var m message
	fill(reflect.ValueOf(&m).Elem())
	m.Op, m.Edits[0].Op = opObject, value.Update
	m.Heir = 0 // only an opPass has one, which is never in a batch
	m.Scene = nil
	m.Attached = nil // a message has that or a record
	return m
}

func TestBatchesCarryEveryField(t *testing.T) {
	want := append(sampleMessages(), fullMessage(), fullMessage())
	var got []message
	var decoder delta.ChangeDecoder
	for _, data := range packed(1<<20, want...) {
		for _, m := range must(decodeChanges(&decoder, data)) {
			if got = append(got, *m); delta.IsBatch(data) != m.hasCompactForm() {
				t.Errorf("%+v came as %x", m, data)
			}
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// The example in docs/spec/world.md.
func TestBatchFormat(t *testing.T) {
	var writes []message
	for i := range 4 {
		writes = append(writes, message{Op: opWrite, ID: ObjectID(20 + i), Name: "hp", Peer: 1, Edits: []edit{{Data: must(codec.Marshal(100 - i))}}})
	}
	const want = "ff d8 02 01 07 7d 03 02 68 70 01 00 c8 01 02 c6 01 e1 c4 01 c2 01"
	if got := fmt.Sprintf("% x", packed(1<<20, writes...)[0]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// Each addressee gets its own messages in order, whatever the mix of audiences, releases and sizes.
func TestPackerKeepsEachAddresseesOrder(t *testing.T) {
	const limit = 1500
	random := rand.New(rand.NewPCG(1, 1))
	var everyone []*addressee
	for i := range 6 {
		everyone = append(everyone, &addressee{peer: p2pnet.PeerID(i), compact: i > 0})
	}
	p, decoders := newPacker(9, limit), make([]delta.ChangeDecoder, len(everyone))
	for round := range 100 { // enough names for the forms to be numbered afresh
		var all []outgoing
		want, got := make([][]*message, len(everyone)), make([][]*message, len(everyone))
		to := everyone
		for range 80 {
			if random.IntN(4) == 0 {
				to = slices.DeleteFunc(slices.Clone(everyone), func(*addressee) bool { return random.IntN(3) == 0 })
			}
			data := must(codec.Marshal(strings.Repeat("x", random.IntN(10)+limit/2*(random.IntN(30)/29))))
			m := &message{Op: opEvent, ID: ObjectID(1 + random.IntN(99)), Name: fmt.Sprint("e", random.IntN(1+50*round)), Data: data}
			all = append(all, outgoing{m, to})
			for _, a := range to {
				want[a.peer] = append(want[a.peer], m)
			}
		}
		p.pack(all, func(target p2pnet.Target, data []byte) {
			if len(data) > limit || !reflect.DeepEqual(target, p2pnet.To(p.peers...)) {
				t.Fatalf("%d bytes for %v", len(data), target)
			}
			for _, peer := range p.peers {
				if delta.IsBatch(data) && !everyone[peer].compact {
					t.Fatal("a batch went to a peer of the first release")
				}
				got[peer] = append(got[peer], must(decodeChanges(&decoders[peer], data))...)
			}
		})
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d differs", round)
		}
	}
}

func TestEqualViewsShareABatch(t *testing.T) {
	a, b, c := &addressee{peer: 2, compact: true}, &addressee{peer: 3, compact: true}, &addressee{peer: 4, compact: true}
	m := &message{Op: opDespawn, ID: 1}
	var got []p2pnet.Target
	p := newPacker(1, 1<<20)
	p.pack([]outgoing{{m, []*addressee{a, b, c}}, {m, []*addressee{b}}, {m, []*addressee{a, b, c}}}, func(p2pnet.Target, []byte) {
		got = append(got, p2pnet.To(slices.Clone(p.peers)...))
	})
	if want := []p2pnet.Target{p2pnet.To(2, 4), p2pnet.To(3)}; !reflect.DeepEqual(got, want) {
		t.Errorf("batches went to %v", got)
	}
}

func TestNamesTravelOnceToThoseWhoMaySeeThem(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		heard := map[*player]string{}
		listen := func(p *player) {
			p.s.OnMessage(func(m p2pnet.Message) { heard[p] += string(m.Data) })
		}
		listen(a)
		listen(b)
		o := r.spawn(r.host, Spec{Owner: a.self})
		write := func() {
			for i := range 5 {
				r.ok(errors.Join(r.host.score.Set(o, i+1), r.host.secret.Set(o, fmt.Sprint(i))))
				r.run(50 * ms)
			}
		}
		write()
		late := r.join()
		listen(late)
		write()
		r.converged()
		r.equal("names", []int{strings.Count(heard[a], "secret"), strings.Count(heard[b], "secret"), strings.Count(heard[late], "score")}, []int{1, 0, 1})
	})
}

func TestABatchLeavesWithoutAnUpdate(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		o := r.spawn(r.host, Spec{})
		r.quiet()
		r.host.frozen = true
		r.ok(errors.Join(r.host.score.Set(o, 1), r.host.ping.Raise(o, ToOthers, "now"), r.host.score.Set(o, 2)))
		r.run(r.link.Delay + 2*frame)
		r.saw(a, "score 1=1 by 1", "event 1 now from 1")
		r.ok(r.host.score.Set(o, 3)) // the frame is not over, so this replaces the write that followed the event
		r.host.frozen = false
		r.run(100 * ms)
		r.saw(a, "score 1=3 by 1")
	})
}

func TestCallbacksSeeEachChangeOfABatch(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		o := r.spawn(r.host, Spec{})
		r.quiet()
		var seen []int
		a.ping.On(func(o *Object, _ p2pnet.PeerID, _ string) {
			if seen = append(seen, a.score.Get(o)); len(seen) == 1 {
				panic("the game recovers from this")
			}
		})
		after := p2pnet.NewEvent[bool]("after")
		r.ok(after.On(a.s, func(p2pnet.PeerID, bool) { seen = append(seen, -1) }))
		a.node.Loop = func() {
			defer func() { _ = recover() }()
			a.s.Update()
		}
		for i := range 3 {
			r.ok(errors.Join(r.host.score.Set(o, i+1), r.host.ping.Raise(o, ToOthers, "")))
		}
		r.ok(after.RaiseToOthers(r.host.s, true))
		r.quiet()
		r.equal("scores", seen, []int{1, 2, 3, -1})
	})
}

type stats struct {
	Health, Mana int
	Speed        float32
	Stunned      bool
}

// A workload declares what it needs, and returns a function that makes one change to one of the objects.
type workload func(w *World, objects []*Object, random *rand.Rand) func(tick, i int) error

// costCases are the workloads of docs/performance.md. Each tick changes one object in every.
var costCases = []struct {
	name                 string
	every                int
	most, mostFromClient float64 // wire bytes a change
	work                 workload
}{
	{"variable", 1, 7.5, 8.5, func(w *World, objects []*Object, random *rand.Rand) func(int, int) error {
		numbers := []*Var[float32]{NewVar[float32](w, "health"), NewVar[float32](w, "stamina"), NewVar[float32](w, "charge")}
		target := NewVar[[3]float32](w, "target")
		return func(tick, i int) error {
			if k := (tick + i) % 4; k < 3 {
				return numbers[k].Set(objects[i], 100*random.Float32())
			}
			return target.Set(objects[i], [3]float32{random.Float32(), random.Float32(), random.Float32()})
		}
	}},
	{"event", 1, 6, 6, func(w *World, objects []*Object, random *rand.Rand) func(int, int) error {
		pulse := NewEvent[float32](w, "pulse")
		return func(_, i int) error { return pulse.Raise(objects[i], ToOthers, 1e4*random.Float32()) }
	}},
	{"replacement", 15, 36, 40, func(w *World, objects []*Object, random *rand.Rand) func(int, int) error {
		oldest := 0
		return func(int, int) error {
			old, pos := objects[oldest], geom.Vec3{X: random.Float64(), Y: random.Float64(), Z: random.Float64()}
			gone := old.Despawn(nil)
			_, err := w.Spawn(Spec{Kind: "thing", Pose: geom.Pose{Pos: pos.Scale(100)}}, nil)
			oldest++
			return errors.Join(gone, err)
		}
	}},
	{"scattered", 4, 5.5, 6.5, func(w *World, objects []*Object, random *rand.Rand) func(int, int) error {
		var counts []*Var[int]
		for i := range 8 {
			counts = append(counts, NewVar[int](w, fmt.Sprint("count", i)))
		}
		return func(int, int) error {
			return counts[random.IntN(len(counts))].Set(objects[random.IntN(len(objects))], random.IntN(1000))
		}
	}},
	{"struct", 1, 10, 11, func(w *World, objects []*Object, random *rand.Rand) func(int, int) error {
		v := NewVar[stats](w, "stats")
		return func(_, i int) error {
			return v.Set(objects[i], stats{random.IntN(1000), random.IntN(100), random.Float32(), random.IntN(2) == 0})
		}
	}},
	{"list", 1, 6, 7, func(w *World, objects []*Object, random *rand.Rand) func(int, int) error {
		items := NewList[int](w, "items")
		return func(_, i int) error { return items.Append(objects[i], random.IntN(1000)) }
	}},
}

// cost returns the writer's bytes for one change, with IP and UDP headers.
func cost(r *rig, fromClient bool, count, ticks, every int, work workload) float64 {
	const headers = 28
	client, objects := r.join(), make([]*Object, count)
	writer := r.host
	if fromClient {
		writer = client
	}
	for range objects {
		must(r.host.Spawn(Spec{Kind: "thing", Owner: writer.self}, nil))
	}
	r.run(500 * ms)
	copy(objects, writer.Objects())
	change := work(writer.World, objects, rand.New(rand.NewPCG(1, 2)))
	sent := func() int { return int(writer.s.Stats()[0].BytesOut + headers*writer.s.Stats()[0].PacketsOut) }
	before := sent()
	for tick := range ticks {
		for i := range count / every {
			r.ok(change(tick, i))
		}
		r.run(30 * ms)
	}
	r.run(300 * ms)
	r.equal("difference", r.difference(client), "")
	return float64(sent()-before) / float64(ticks*(count/every))
}

func TestCostOfChanges(t *testing.T) {
	for _, c := range costCases {
		for from, most := range map[string]float64{"host": c.most, "client": c.mostFromClient} {
			t.Run(c.name+" from a "+from, func(t *testing.T) {
				simulate(t, Config{}, func(r *rig) {
					got := cost(r, from == "client", 600, 8, c.every, c.work)
					if t.Logf("%.2f bytes", got); got > most {
						t.Errorf("want at most %v", most)
					}
				})
			})
		}
	}
}

// Batches stay within a small limit on messages, and arrive whole over a bad link.
func TestBatchesFitTheMessageLimit(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, b := r.join(), r.join()
		for i := range 300 {
			o := must(r.host.Spawn(Spec{Kind: fmt.Sprint("kind", i%40), Owner: a.self, Vars: []Initial{r.host.secret.Initial("ace")}}, nil))
			r.ok(errors.Join(r.host.score.Set(o, i), r.host.bag.Append(o, i)))
		}
		r.until("the objects", func() bool { return len(a.Objects()) == 300 && len(b.Objects()) == 300 })
		r.run(2 * time.Second)
		r.converged()
	}, over("wifi"), func(r *rig) { r.session.Limits.Message = 1024 })
}
