package delta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

// valueChange is the simplest change: an id and a value.
type valueChange struct {
	id   uint64
	data []byte
}

func (c *valueChange) fields(f *Fields) {
	ID(f, 0, &c.id)
	f.Value(&c.data)
}

func batchOfValues(t testing.TB, e *ChangeEncoder, to *KnownForms, values ...[]byte) []byte {
	var indexes []int
	for i, data := range values {
		if !e.Describe((&valueChange{uint64(i + 1), data}).fields) {
			t.Skip("the value is too large")
		}
		indexes = append(indexes, e.Add())
	}
	defer e.Reset()
	return e.AppendBatch(nil, indexes, []*KnownForms{to})
}

func readValueBatch(d *ChangeDecoder, batch []byte) (values [][]byte, err error) {
	err = d.Read(batch, func(f *Fields) {
		var c valueChange
		c.fields(f)
		values = append(values, c.data)
	})
	return values, err
}

func shortestCBOR(t testing.TB, v any) []byte {
	mode, _ := cbor.CoreDetEncOptions().EncMode()
	data, err := mode.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type stack struct {
	Item   string
	Weight float32
}

var sizedValues = []struct {
	value any
	size  int // once its form is known
}{
	{5, 1}, {-1000, 2}, {math.MinInt64, 10}, {uint64(math.MaxUint64), 9}, {true, 1}, {nil, 1}, {"idle", 5},
	{0.5, 2}, {float32(0.3), 4}, {0.3, 8}, {[]float32{0.1, 0, 0.3}, 10}, {[]int{}, 1},
	{stack{"axe", 0.3}, 8},
	{slices.Repeat([]float32{0.3}, 100), 401},
	{slices.Repeat([]stack{{"axe", 0.3}}, 10), 81},
	{slices.Repeat([]stack{{"axe", 0.3}, {"bow", 1}}, 5), 81},
	{[]any{1, "a", 2, "b", 3}, 8},
	{map[string]int{strings.Repeat("k", 600): 1}, 607},
}

func TestValuesLoseTheirStructure(t *testing.T) {
	for _, c := range sizedValues {
		e, known, data := NewChangeEncoder(1<<20), new(KnownForms), shortestCBOR(t, c.value)
		var d ChangeDecoder
		for _, batch := range [][]byte{batchOfValues(t, e, known, data), batchOfValues(t, e, known, data)} {
			if got, err := readValueBatch(&d, batch); err != nil || !bytes.Equal(got[0], data) {
				t.Errorf("%v came back as %x, %v", c.value, got, err)
			}
		}
		const framing = 3 // the mark, the head and the form's number
		if got := len(batchOfValues(t, e, known, data)) - framing; got != c.size {
			t.Errorf("%.60v takes %d bytes, want %d", c.value, got, c.size)
		}
	}
}

// batchWithForm returns a batch of one change, for valueChange.
func batchWithForm(shape, args []byte) []byte {
	batch := binary.AppendUvarint([]byte{batchMark, headNumber << headShift, 1}, uint64(1+len(shape)))
	return slices.Concat(batch, []byte{0}, shape, args)
}

func TestBadBatchesAreRefused(t *testing.T) {
	longKey := slices.Concat([]byte{shapeList, 0xa1}, shortestCBOR(t, strings.Repeat("k", 2000)), []byte{shapeInt})
	many := batchWithForm([]byte{shapeInt}, []byte{0})
	for range maxBatchChanges {
		many = append(many, 0, 0)
	}
	for name, batch := range map[string][]byte{
		"no mark":          {0xa0},
		"an unknown form":  {batchMark, headNumber << headShift, 2},
		"no recent form":   {batchMark, 0},
		"a run at first":   {batchMark, headRun << headShift},
		"a short float":    batchWithForm([]byte{cborDouble}, []byte{1, 2, 3}),
		"an unused shape":  batchWithForm([]byte{shapeInt, shapeInt}, []byte{0}),
		"an empty shape":   batchWithForm([]byte{shapeList, 0x80}, []byte{1, 0}),
		"too deep":         batchWithForm(append(bytes.Repeat([]byte{0x81}, 100), shapeInt), []byte{0}),
		"too many bytes":   batchWithForm(longKey, append(binary.AppendUvarint(nil, 10_000), make([]byte, 10_000)...)),
		"too many changes": many,
	} {
		var d ChangeDecoder
		if _, err := readValueBatch(&d, batch); !errors.Is(err, ErrBadBatch) || cap(d.fields.value) > 2*maxExpanded {
			t.Errorf("%s: got %v, with %d bytes", name, err, cap(d.fields.value))
		}
	}
	if _, err := readValueBatch(new(ChangeDecoder), many[:len(many)-2]); err != nil {
		t.Errorf("a full batch: %v", err)
	}
}

// Any bytes come back as they were.
func FuzzChangeValue(f *testing.F) {
	for _, c := range sizedValues {
		f.Add(shortestCBOR(f, c.value))
	}
	for _, odd := range []string{"", "\x18\x01", "\x9f\x01\xff", "\xc1\x01", "\x01\x02", "\x98\x05\x01\x01\x01\x01\x01", "\x81\x81\x81\x81\x81\x81\x81\x81\x01"} {
		f.Add([]byte(odd))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want := [][]byte{data, {1}, data}
		got, err := readValueBatch(new(ChangeDecoder), batchOfValues(t, NewChangeEncoder(1<<19), new(KnownForms), want...))
		if err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("%x came back as %x, %v", data, got, err)
		}
	})
}
