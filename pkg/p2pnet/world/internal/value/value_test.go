package value

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Lists and tables hold what the codec finds in the same bytes.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		"f6", "80", "9fff", "980101", "d86480", "85 01 3903e7 fb3ff199999999999a 6161 f820", "83 a1 01 82 02 03 c1 01 5f 4101 4102 ff",
		"9f 9f 01 ff bf 6161 02 ff ff", "a0", "a3 626262 01 6163 f6 6163 80", "bf 7f 6161 6162 ff 01 ff", "a1 01 02", "9b ff",
	} {
		f.Add(must(hex.DecodeString(strings.ReplaceAll(seed, " ", ""))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		most := MostItems(data)
		if bytes.Contains(data, []byte{0xd9, 0xf7}) { // the codec strips this tag
			return
		}
		if list, err := splitList(data); err == nil {
			var want []cbor.RawMessage
			if err := codec.Unmarshal(data, &want); err != nil || list.count != len(want) || most < len(want) {
				t.Fatalf("%d items, at most %d, and the codec finds %d: %v", list.count, most, len(want), err)
			}
			for i, item := range want {
				if !bytes.Equal(list.at(i), item) {
					t.Fatalf("item %d is %x, want %x", i, list.at(i), item)
				}
			}
		}
		var got Table
		var want map[string]cbor.RawMessage
		if codec.Unmarshal(data, &got) != nil || len(got) == 0 || got[0].Name == "" || codec.Unmarshal(data, &want) != nil {
			return
		}
		if expected, err := codec.Marshal(want); err == nil && !bytes.Equal(must(got.MarshalCBOR()), expected) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAnEditedListIsWhatItsEditsSayAndKeepsNoSpareRoom(t *testing.T) {
	const cellMemory, itemMemory = 72, 4 // as the world's quotas count them
	random := rand.New(rand.NewPCG(1, 2))
	var c Value
	want := [][]byte{}
	for step := range 4000 {
		e := Edit{Op: Insert, Index: random.IntN(len(want) + 1)}
		item := make([]byte, random.IntN(30))
		e.Data = must(codec.Marshal(item))
		switch {
		case e.Index == len(want):
			want = append(want, item)
		case step > 1500:
			e.Op, want = Remove, slices.Delete(want, e.Index, e.Index+1)
		case step%3 == 0:
			e.Op, want[e.Index] = Update, item
		default:
			want = slices.Insert(want, e.Index, item)
		}
		if step%100 == 0 && step > 0 {
			c = Of(c.Bytes())
		}
		copied, before := c.Clone(), bytes.Clone(c.Bytes())
		e, _, err := c.Target(e)
		c.Apply(e)
		if err != nil || !bytes.Equal(c.Bytes(), must(codec.Marshal(want))) || !bytes.Equal(copied.Bytes(), before) {
			t.Fatalf("step %d, %+v, spoilt the list or its copy: %v", step, e, err)
		}
		held := 0
		for _, b := range c.items.blocks {
			held += cap(b.data) + itemMemory*cap(b.ends)
		}
		if counted := c.Size() + itemMemory*c.MostItems() + cellMemory; held > 2*counted {
			t.Fatalf("step %d: the list holds %d bytes, and counts as %d", step, held, counted)
		}
	}
}
