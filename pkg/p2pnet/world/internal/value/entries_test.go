package value

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/p2pnet/p2pnet/internal/codec"
)

func encoded[T any](t *testing.T, v T) []byte {
	t.Helper()
	data, err := codec.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEditedMapIsEncodedAsAGoMap(t *testing.T) {
	random, model := rand.New(rand.NewPCG(1, 2)), map[int]int{}
	var v Value
	for step := range 20_000 {
		key := random.IntN(3000) - 1500
		e := PutEdit(encoded(t, key), encoded(t, step))
		_, had := model[key]
		model[key] = step
		if random.IntN(20_000) < step { // it grows, and then shrinks
			e = DeleteEdit(encoded(t, key))
			delete(model, key)
		}
		e, old, err := v.Target(e)
		if err != nil || had != (old != nil) {
			t.Fatalf("step %d displaces %x: %v", step, old, err)
		}
		if step%500 > 0 {
			v.Apply(e)
			continue
		}
		v = Of(v.Bytes())
		v.Get(encoded(t, key))
		copied, before := v.Clone(), v.Get(encoded(t, key))
		v.Apply(e)
		if want := encoded(t, model); !bytes.Equal(v.Bytes(), want) || v.Size() != len(want) || !bytes.Equal(copied.Get(encoded(t, key)), before) {
			t.Fatalf("step %d: the map differs from its model, or a copy has changed", step)
		}
	}
}

func TestAFullMapTakesNoNewKey(t *testing.T) {
	full := map[int]bool{}
	for i := range MaxItems {
		full[i] = true
	}
	v := Of(encoded(t, full))
	_, _, existing := v.Target(PutEdit(encoded(t, 5), encoded(t, false)))
	_, _, fresh := v.Target(PutEdit(encoded(t, -1), encoded(t, false)))
	if existing != nil || !errors.Is(fresh, ErrTooManyKeys) {
		t.Fatalf("an old key: %v; a new one: %v", existing, fresh)
	}
}

func FuzzMapEdit(f *testing.F) {
	f.Add([]byte{0xa2, 0x61, 'b', 1, 0x61, 'a', 2}, []byte{putHead, 0x61, 'a', 0x81, 3}, false)
	f.Add([]byte{0xbf, 0x18, 0x20, 1, cborBreak}, []byte{deleteHead, 0x18, 0x20}, true)
	f.Add([]byte{cborNull}, []byte{putHead, 0x18, 1, 1}, false)
	f.Fuzz(func(t *testing.T, data, entry []byte, remove bool) {
		v, e := Of(data), Edit{Op: Put, Data: entry}
		if remove {
			e.Op = Delete
		}
		e, _, err := v.Target(e)
		if err != nil {
			return
		}
		v.Apply(e)
		key, want := SplitEntry(entry)
		if again := Of(v.Bytes()); !bytes.Equal(again.Get(key), want) && Check(entry) == nil || v.Size() != len(v.Bytes()) {
			t.Fatalf("%x after %x is %x", data, entry, v.Bytes())
		}
	})
}
