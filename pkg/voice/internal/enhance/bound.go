package enhance

const (
	// loudestEcho is the most that an echo is expected to exceed the sound that was played: 20 dB.
	loudestEcho = 100
	// A room passes some frequencies far better than others, and a loudspeaker adds new ones.
	boundMargin = 8
	boundSpread = 0.03
	boundDecay  = 0.8 // in each block, as the room rings on
)

// A bound is the most echo that there can be while its path is unknown. Whenever the microphone is
// quiet some time after the loudspeaker was loud, that rules out a strong echo at that lag.
// So with headphones the bound soon falls to nothing.
type bound struct {
	gain     [maxLag]float64 // of power, at each lag
	previous float64         // the energy of the microphone's last block
	power    powers
	heard    int // blocks of far sound that was loud enough to show an echo
}

func (b *bound) reset() {
	*b = bound{}
	for lag := range b.gain {
		b.gain[lag] = loudestEcho
	}
}

// update takes the microphone's next block, and sets power.
//
//go:norace
func (b *bound) update(mic *Block, far *farHistory) {
	energy := b.previous + mic.energy()
	b.previous = mic.energy()
	for k := range b.power {
		b.power[k] *= boundDecay
	}
	for lag := range b.gain {
		x := far.at(lag)
		if x.silent() {
			continue
		}
		b.gain[lag] = min(b.gain[lag], boundMargin*energy/x.energy)
		for k := range b.power {
			b.power[k] = max(b.power[k], b.gain[lag]*(norm(x.spectrum[mid][k])+norm(x.spectrum[side][k])+x.energy*boundSpread), negligible)
		}
	}
	if far.at(maxLag-1).energy > 100*audibleFar {
		b.heard++
	}
}
