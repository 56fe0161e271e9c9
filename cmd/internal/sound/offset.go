package sound

const (
	// Sound crosses zero within half a period of the lowest audible tone: a fortieth of a second.
	offsetSpansPerSecond = 40
	// leastOffset is about -60 dBFS.
	leastOffset = 0.001
)

// An offsetRemover takes a constant offset out of a recording. Unlike the high-pass filter that a microphone gets,
// it leaves a recording that has none exactly as it is.
type offsetRemover struct {
	span   int // samples
	offset float32
	run    int // samples in a row on one side of offset
	sum    float32
	out    []float32
}

// WithoutOffset returns a func that passes samples of that rate on to write, less their constant offset.
func WithoutOffset(rate int, write func([]float32)) func([]float32) {
	r := &offsetRemover{span: rate / offsetSpansPerSecond}
	return func(samples []float32) {
		r.out = r.out[:0]
		for _, v := range samples {
			r.out = append(r.out, r.next(v))
		}
		write(r.out)
	}
}

func (r *offsetRemover) next(v float32) float32 {
	v -= r.offset
	if !(v*r.sum > 0) {
		r.run, r.sum = 0, 0
	}
	r.run, r.sum = r.run+1, r.sum+v
	if r.run == r.span {
		if mean := r.sum / float32(r.span); max(mean, -mean) > leastOffset {
			r.offset += mean
		}
		r.run, r.sum = 0, 0
	}
	return v
}
