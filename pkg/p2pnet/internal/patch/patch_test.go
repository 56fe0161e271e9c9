package patch

import (
	"bytes"
	"compress/flate"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// compare plays both ends of a comparison, and returns the bytes that it took.
func compare(t *testing.T, base, target []byte) (copies []Copy, cost int) {
	t.Helper()
	m := NewMatcher(7, target)
	summary, parts := Summarize(7, base)
	for {
		var question []byte
		var done bool
		var err error
		for _, part := range parts {
			if question, done, err = m.Take(part); err != nil {
				t.Fatal(err)
			}
			cost += len(part) + len(question)
		}
		if done {
			return m.Copies(), cost
		}
		if parts, err = summary.Answer(question); err != nil {
			t.Fatal(err)
		}
	}
}

// send rebuilds target, and returns the bytes that it took.
func send(t *testing.T, base, target []byte, copies []Copy, walls ...int) (cost int) {
	t.Helper()
	b := NewBuilder(base, len(target))
	for _, block := range Pack(target, copies, walls) {
		if err := b.Add(block); err != nil {
			t.Fatal(err)
		}
		cost += len(block)
	}
	if !bytes.Equal(b.Bytes(), target) {
		t.Fatalf("%d bytes were rebuilt as %d others", len(target), len(b.Bytes()))
	}
	return cost
}

func TestCostFollowsWhatDiffers(t *testing.T) {
	const size = 1 << 20
	base := noise(1, size)
	scattered := slices.Clone(base)
	for i := range 100 {
		scattered[i*10_007]++
	}
	for _, c := range []struct {
		name            string
		base, target    []byte
		known, compared int // the most bytes, if the sender has the base and if it must ask
	}{
		{"the same", base, base, 20, 6000},
		{"an insertion", base, slices.Concat(base[:1000], noise(2, 500), base[1000:]), 600, 8000},
		{"halves swapped", base, slices.Concat(base[size/2:], base[:size/2]), 50, 10_000},
		{"100 bytes changed", base, scattered, 1000, 40_000},
		{"nothing shared", base, noise(3, size), size * 101 / 100, size * 105 / 100},
		{"no base", nil, base, size * 101 / 100, size * 101 / 100},
		{"other padding", make([]byte, size), bytes.Repeat([]byte("pad"), size/3), 7000, 12_000},
	} {
		known := send(t, c.base, c.target, Diff(c.base, c.target))
		copies, asking := compare(t, c.base, c.target)
		compared := asking + send(t, c.base, c.target, copies)
		if t.Logf("%s: %d and %d bytes", c.name, known, compared); known > c.known || compared > c.compared {
			t.Errorf("want at most %d and %d", c.known, c.compared)
		}
	}
}

func TestSizeSaysNothingAcrossAWall(t *testing.T) {
	secret := noise(1, 2000)
	right, wrong := send(t, nil, slices.Concat(secret, secret), nil, 2000), send(t, nil, slices.Concat(secret, noise(2, 2000)), nil, 2000)
	if right != wrong {
		t.Errorf("a right guess takes %d bytes, and a wrong one %d", right, wrong)
	}
}

func TestExpansionIsCapped(t *testing.T) {
	bomb := bytes.NewBuffer([]byte{deflated})
	w, _ := flate.NewWriter(bomb, flate.BestCompression)
	_, _ = w.Write(make([]byte, 10<<20)) // as content these are valid steps, which add nothing
	_ = w.Close()
	if err := NewBuilder(nil, 1<<30).Add(bomb.Bytes()); err == nil {
		t.Error("a block inflated past its limit")
	}
	base := noise(1, 1000)
	b := NewBuilder(base, 1999)
	if err := b.Add(Pack(slices.Concat(base, base), []Copy{{0, 0, 1000}, {1000, 0, 1000}}, nil)[0]); err == nil || len(b.Bytes()) > 1999 {
		t.Errorf("copies made %d bytes: %v", len(b.Bytes()), err)
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add([]byte("new"), uint16(100), uint16(9000), uint16(40_000))
	base := slices.Concat(noise(1, 40_000), make([]byte, 26_000))
	f.Fuzz(func(t *testing.T, inserted []byte, from, to, wall uint16) {
		target := slices.Concat(base[:from], inserted, base[to:])
		copies, _ := compare(t, base, target)
		send(t, base, target, copies, int(wall))
		send(t, base, target, Diff(base, target), int(wall))
	})
}

func FuzzBuilder(f *testing.F) {
	base := noise(1, 300)
	target := slices.Concat(base, make([]byte, 500), base)
	f.Add(Pack(target, Diff(base, target), nil)[0])
	f.Add(Pack([]byte("plain"), nil, nil)[0])
	f.Fuzz(func(t *testing.T, block []byte) {
		b := NewBuilder(base, 2000)
		for range 3 {
			if _ = b.Add(block); len(b.Bytes()) > 2000 {
				t.Fatalf("%d bytes", len(b.Bytes()))
			}
		}
	})
}

// Whatever a receiver says that it has, the sender's copies stay inside the target, and can be packed.
func FuzzComparison(f *testing.F) {
	target := noise(1, 60_000)
	base := slices.Concat(target[:20_000], noise(2, 40_000))
	summary, first := Summarize(7, base)
	question, _, _ := NewMatcher(7, target).Take(first[0])
	second, _ := summary.Answer(question)
	f.Add(first[0], second[0], question)
	f.Fuzz(func(t *testing.T, first, second, question []byte) {
		m := NewMatcher(7, target)
		for _, part := range [][]byte{first, second} {
			if _, done, err := m.Take(part); done || err != nil {
				break
			}
		}
		copies, end := m.Copies(), 0
		for _, c := range copies {
			if c.To < end || c.Size < 1 || c.To+c.Size > len(target) {
				t.Fatalf("%+v follows offset %d", c, end)
			}
			end = c.To + c.Size
		}
		Pack(target, copies, nil)
		summary, _ := Summarize(7, base)
		_, _ = summary.Answer(question)
	})
}
