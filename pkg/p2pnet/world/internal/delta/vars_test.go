package delta

import (
	"encoding/hex"
	"math"
	"slices"
	"testing"
)

func readAllVars(data []byte) (samples []*VarSample, err error) {
	err = ReadVars(data, func(s VarSample) { samples = append(samples, &s) })
	return samples, err
}

func sameVars(a, b []*VarSample) bool {
	return slices.EqualFunc(a, b, func(x, y *VarSample) bool { return *x == *y })
}

var specVars = []*VarSample{
	{Column: Column{"aim", Float, -10}, ID: 1, Millis: 1000, Parts: [4]int64{1536}},
	{Column: Column{"aim", Float, -10}, ID: 2, Millis: 1000, Parts: [4]int64{-256}},
	{Column: Column{"run", Bool, 0}, ID: 2, Millis: 950, Rest: true, Parts: [4]int64{1}},
}

func TestTheSpecsVars(t *testing.T) {
	const want = "0d4b6b9b8d30107c003cffa172756ea8722e"
	data, _ := AppendVars(nil, specVars, 1000)
	got, err := readAllVars(data)
	if hex.EncodeToString(data) != want || err != nil || !sameVars(got, specVars) {
		t.Fatalf("%x: %v", data, err)
	}
}

func TestVarsAreSplitAtAnyLimit(t *testing.T) {
	samples := slices.Clone(specVars)
	for i := range int64(40) {
		samples = append(samples, &VarSample{
			Column: Column{"head", Rotation, MinExponent}, ID: uint64(1 + i<<50), Millis: MaxMillis - i*i, Parts: [4]int64{math.MinInt64, 0, i, math.MaxInt64},
		})
	}
	for limit := 70; limit < 400; limit++ {
		var got []*VarSample
		for rest := samples; len(rest) > 0; {
			data, count := AppendVars(nil, rest, limit)
			read, err := readAllVars(data)
			if err != nil || count == 0 || len(data) > limit {
				t.Fatalf("limit %d: %d samples in %d bytes: %v", limit, count, len(data), err)
			}
			got, rest = append(got, read...), rest[count:]
		}
		if !sameVars(got, samples) {
			t.Fatalf("limit %d: the samples changed", limit)
		}
	}
}

func FuzzReadVars(f *testing.F) {
	data, _ := AppendVars(nil, specVars, 1000)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		samples, _ := readAllVars(data)
		if len(samples) > 2*len(data) {
			t.Fatalf("%d samples in %d bytes", len(samples), len(data))
		}
		for _, s := range samples {
			again, _ := AppendVars(nil, []*VarSample{s}, 1000)
			if got, err := readAllVars(again); err != nil || !sameVars(got, []*VarSample{s}) {
				t.Fatalf("%+v does not survive: %v", *s, err)
			}
		}
	})
}
