package enhance

import "math"

const (
	// maxLag is how many blocks back an echo is looked for.
	maxLag = 64
	// historyBlocks reach to the end of the latest echo that can be found.
	historyBlocks = maxLag + partitions

	// audibleFar is the energy of a block at -70 dBFS. Anything softer has no echo worth learning from.
	audibleFar = 1e-7 * BlockSize

	interpolationTaps   = 32
	interpolationPhases = 256
)

// A farBlock is one block of the loudspeaker's sound. Its spectra and energy cover the block before it too.
type farBlock struct {
	samples  [channels]Block
	spectrum [channels]spectrum
	energy   float64

	// A loudspeaker bends the peaks of loud sound. These are the samples of such an error, and its power.
	bent      Block
	bentPower powers
}

func (b *farBlock) silent() bool { return b.energy < audibleFar/1000 }

// farHistory is what the loudspeaker played, cut into blocks on the microphone's clock.
type farHistory struct {
	tape      *Tape
	playhead  playhead
	blocks    [historyBlocks + 1]farBlock
	newest    int
	stereo    bool // left and right have differed
	unsettled int  // how many of the newest blocks were read before they were fully written
	changed   int  // how many of the newest blocks the last advance read
}

// at returns the block that is age blocks older than the newest.
func (h *farHistory) at(age int) *farBlock { return &h.blocks[(h.newest+age)%len(h.blocks)] }

// advance adds a block, which takes step samples of the tape. Locked is as for a playhead.
func (h *farHistory) advance(step float64, locked bool) {
	h.newest = (h.newest + len(h.blocks) - 1) % len(h.blocks)
	written := h.tape.length()
	jumped := h.playhead.advance(step, written, locked)
	switch {
	case jumped:
		h.changed = int(min((h.playhead.position-float64(h.playhead.oldest))/BlockSize+1, historyBlocks))
	case h.playhead.running:
		h.changed = min(h.unsettled+1, historyBlocks)
	default:
		h.changed = 1
	}
	h.unsettled = 0
	for age := h.changed - 1; age >= 0; age-- {
		end := h.playhead.position - float64(age)*step
		if end+interpolationTaps/2 > float64(written) {
			h.unsettled++
		}
		h.load(h.at(age), h.at(age+1), end-step, step/BlockSize)
	}
}

// load reads a block from the tape.
func (h *farHistory) load(b, before *farBlock, start, speed float64) {
	*b = farBlock{}
	first := math.Floor(start)
	for c := range channels {
		var raw [BlockSize + interpolationTaps + 4]float64
		h.tape.read(raw[:], c, int64(first)-interpolationTaps/2, h.playhead.oldest)
		if sumOfSquares(raw[:]) > 0 {
			h.stereo = h.stereo || c == side
			if c == mid {
				bend(&b.bent, raw[interpolationTaps/2-1:])
			}
			new(emphasis).apply(raw[:])
			interpolate(&b.samples[c], raw[1:], start-first, speed)
		}
		if energy := before.samples[c].energy() + b.samples[c].energy(); energy > 0 {
			b.energy += energy
			b.spectrum[c].transform(&before.samples[c], &b.samples[c])
		}
	}
	if !b.silent() {
		var bent spectrum
		bent.transform(&before.bent, &b.bent)
		b.bentPower.set(&bent)
	}
}

// bend cubes samples, so that the error grows with the level as distortion does. They begin one before the block.
func bend(dst *Block, samples []float64) {
	for i := range dst {
		before, v := samples[i], samples[i+1]
		dst[i] = v*v*v - emphasisPole*before*before*before
	}
}

// interpolate reads between the samples of src, which begin half the taps early.
//
//go:norace
func interpolate(dst *Block, src []float64, start, speed float64) {
	for i := range dst {
		at := int((start+float64(i)*speed)*interpolationPhases + 0.5)
		x, w := (*[interpolationTaps]float64)(src[at/interpolationPhases:]), &interpolation[at%interpolationPhases]
		var even, odd float64
		for j := 0; j < interpolationTaps; j += 2 {
			even += x[j] * w[j]
			odd += x[j+1] * w[j+1]
		}
		dst[i] = even + odd
	}
}

// interpolation holds a windowed sinc for each fraction of a sample.
var interpolation = func() (table [interpolationPhases][interpolationTaps]float64) {
	table[0][interpolationTaps/2-1] = 1
	for phase := 1; phase < interpolationPhases; phase++ {
		for tap := range interpolationTaps {
			t := math.Pi * (float64(tap-interpolationTaps/2+1) - float64(phase)/interpolationPhases)
			turn := 2 * t / interpolationTaps
			table[phase][tap] = math.Sin(t) / t * (0.42 + 0.5*math.Cos(turn) + 0.08*math.Cos(2*turn))
		}
	}
	return table
}()
