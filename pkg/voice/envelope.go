package voice

import "slices"

const (
	envelopeBlock = 10 * millisecond

	// A click is a block with this many times the energy of the blocks 20 ms before and after it.
	clickRise = 10
	clickFall = 5
	clickFade = 0.95 // a block, which is about 20 dB a second

	// The share of the recent peak's energy that a sound must keep.
	vowelShare     = 0.25
	onsetShare     = 0.25
	consonantShare = 0.1
	begunShare     = 0.03
	// A vowel may be far weaker than the clicks around it, because its pitch speaks for it too.
	vowelClickShare = 0.005
)

// An envelope follows a sound's energy in blocks of 10 ms, to tell sounds that hold from those that
// start at their peak and decay, as a key or a knock does.
type envelope struct {
	blocks [5]float32 // the newest is last
	sample float32    // the last one
	// click is the fading energy of the loudest recent click. Between two keys a keyboard rattles
	// steadily enough for a consonant, but far more weakly than the keys themselves.
	click float32
}

func (e *envelope) add(frame []float32) {
	for ; len(frame) > 0; frame = frame[envelopeBlock:] {
		var energy float32
		for _, v := range frame[:envelopeBlock] {
			slope := v - e.sample // keeps rumble from hiding a click
			energy += slope * slope
			e.sample = v
		}
		copy(e.blocks[:], e.blocks[1:])
		e.blocks[4] = energy
		e.click *= clickFade
		if peak := e.blocks[2]; peak > clickRise*e.blocks[0] && peak > clickFall*energy {
			e.click = max(e.click, peak)
		}
	}
}

// peak is the loudest block of the last 40 ms.
func (e *envelope) peak() float32 { return slices.Max(e.blocks[1:]) }

// holdsLikeVowel looks at the last 20 ms. A click that straddles two blocks fills them both, so the sound must have begun before.
func (e *envelope) holdsLikeVowel() bool {
	return e.blocks[2] > begunShare*e.peak() && slices.Min(e.blocks[3:]) > max(vowelShare*e.peak(), vowelClickShare*e.click)
}

// holds reports whether the last 30 ms kept that share of the recent peak, and are no rattle between clicks.
func (e *envelope) holds(share float32) bool {
	return slices.Min(e.blocks[2:]) > max(share*e.peak(), consonantShare*e.click)
}
