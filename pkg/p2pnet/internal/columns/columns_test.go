package columns

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/p2pnet/p2pnet/internal/codec"
)

type unit struct {
	Owner int
	Place [2][3]float64
	Tags  map[string]int
}

func encode[T any](t testing.TB, v T) []byte {
	t.Helper()
	data, err := codec.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func units(owner int) []unit {
	all := make([]unit, 300)
	for i := range all {
		all[i] = unit{owner, [2][3]float64{{float64(i) / 7, 1, 2}}, map[string]int{fmt.Sprint("tag", i): i}}
	}
	return all
}

func roundTrip(t *testing.T, data []byte) (split []byte, sizes []int) {
	t.Helper()
	split, sizes = Split(data)
	joined, err := split, error(nil)
	if sizes != nil {
		joined, err = Join(split, sizes)
	}
	if err != nil || !bytes.Equal(joined, data) || len(sizes) > maxColumns {
		t.Fatalf("%d bytes in %d columns came back as %d: %v", len(data), len(sizes), len(joined), err)
	}
	return split, sizes
}

func TestAFieldThatChangesEverywhereChangesOneStretch(t *testing.T) {
	before, sizes := roundTrip(t, encode(t, units(1)))
	after, _ := roundTrip(t, encode(t, units(2)))
	var differing []int
	for i := range before {
		if before[i] != after[i] {
			differing = append(differing, i)
		}
	}
	if len(differing) != 300 || differing[299]-differing[0] >= 600 {
		t.Errorf("%d bytes differ, from %d to %d; the columns are %v", len(differing), differing[0], differing[len(differing)-1], sizes)
	}
}

func TestTheOrderIsTheSpecifiedOne(t *testing.T) {
	// {"a": [1, [2, 3]], "b": "x"}, twice over in a tuple.
	record := "\xa2\x61a\x82\x01\x82\x02\x03\x61b\x61x"
	split := "\x82\xa2\xa2" + "\x61a\x61b" + "\x82\x01\x82" + "\x02\x03" + "\x61x" + "\x61a\x61b" + "\x82\x01\x82" + "\x02\x03" + "\x61x"
	joined, err := Join([]byte(split), []int{3, 4, 3, 2, 2, 4, 3, 2, 2})
	if err != nil || string(joined) != "\x82"+record+record {
		t.Errorf("got %x, %v", joined, err)
	}
}

func TestOtherDataIsLeftAlone(t *testing.T) {
	whole := encode(t, units(1))
	for name, data := range map[string][]byte{
		"cut short": whole[:len(whole)-1], "two items": slices.Concat(whole, whole), "one string": encode(t, whole),
		"indefinite": slices.Concat([]byte{0x9f}, whole, []byte{0xff}), "too deep": slices.Concat(bytes.Repeat([]byte{0x81}, 40), whole),
		"a vast count": slices.Concat([]byte{0x9b}, bytes.Repeat([]byte{0xff}, 8), whole),
	} {
		if _, sizes := roundTrip(t, data); sizes != nil {
			t.Errorf("%s: it was split into %v", name, sizes)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(encode(f, units(1)[:3]))
	f.Add([]byte("\xc1\xa1\x01\x82\xf9\x7e\x01\x40"))
	f.Fuzz(func(t *testing.T, item []byte) {
		count := minSize/max(len(item), 1) + 1
		roundTrip(t, slices.Concat([]byte{0x99, byte(count >> 8), byte(count)}, bytes.Repeat(item, count)))
	})
}

func FuzzJoin(f *testing.F) {
	f.Add([]byte("\x82\xa1\x01\x61a\x02"), []byte{3, 2, 1})
	f.Fuzz(func(t *testing.T, split, small []byte) {
		var sizes []int
		for _, size := range small {
			sizes = append(sizes, int(int8(size)))
		}
		if joined, err := Join(split, sizes); err == nil && !bytes.Equal(slices.Sorted(slices.Values(joined)), slices.Sorted(slices.Values(split))) {
			t.Fatalf("%x was joined as %x", split, joined)
		}
	})
}
