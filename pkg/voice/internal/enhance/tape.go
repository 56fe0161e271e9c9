package enhance

import "sync"

const tapeLength = 1 << 16 // 4 s

// Stereo is kept as the mean of left and right, and half their difference. Sound in the middle then costs no more than mono.
const (
	mid = iota
	side
	channels
)

// A Tape keeps the last seconds of what a loudspeaker was given. It is safe from any goroutine, and its zero value is ready.
type Tape struct {
	mu      sync.Mutex
	samples [channels][tapeLength]float32
	written int64
}

// Write adds as many samples for each side. For mono, pass the same ones twice.
func (t *Tape) Write(left, right []float32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, l := range left {
		at := t.written % tapeLength
		t.samples[mid][at], t.samples[side][at] = (l+right[i])/2, (l-right[i])/2
		t.written++
	}
}

func (t *Tape) length() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written
}

// read fills dst from a position on. What is before oldest, overwritten or not yet written reads as silence.
//
//go:norace
func (t *Tape) read(dst []float64, channel int, from, oldest int64) {
	clear(dst)
	t.mu.Lock()
	defer t.mu.Unlock()
	for at := max(from, oldest, t.written-tapeLength, 0); at < min(from+int64(len(dst)), t.written); at++ {
		dst[at-from] = float64(t.samples[channel][at%tapeLength])
	}
}
