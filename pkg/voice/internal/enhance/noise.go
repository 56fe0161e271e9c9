package enhance

import "math"

const (
	noiseStartBlocks = 10
	// The least recent power looks back 1.2 to 1.5 s.
	noiseSpans      = 5
	noiseSpanBlocks = 30
	steadyBlocks    = 40
	leastBias       = 1.3 // noise is stronger than its least by more than this, but hum is not

	noiseRate = 0.015 // the weight of a block that is surely noise
)

// noiseTracker estimates the steady noise in each bin. It averages the power, weighted by the chance that the bin
// holds nothing else (Gerkmann and Hendriks, 2012). That is precise but slow, so when a fan starts or stops,
// the least recent power pulls the estimate along.
type noiseTracker struct {
	power    powers
	smoothed powers
	least    [noiseSpans]powers
	blocks   int64
	silent   int64 // blocks of digital silence, which the others leave out
	steady   int   // blocks in a row in which little stood above least
}

// update takes the next spectrum, how much of it may be echo, and how likely a voice is, from 0 to 1.
func (n *noiseTracker) update(now, echo *powers, voice float64) {
	if sum(now[:]) < quietest {
		// A muted or starting microphone says nothing about the room. But after a long
		// silence the first sound may well be a word, which must not become the noise.
		n.silent++
		if n.silent == 2*noiseStartBlocks {
			n.blocks = max(n.blocks, noiseStartBlocks)
		}
		for k, p := range &n.power {
			n.power[k] = max(p, quietest)
		}
		return
	}
	if n.steady == steadyBlocks {
		voice = 0
	}
	span, fresh := &n.least[n.blocks/noiseSpanBlocks%noiseSpans], n.blocks%noiseSpanBlocks == 0
	n.blocks++
	for k, p := range now {
		p += quietest
		n.smoothed[k] += max(0.15, 1/float64(n.blocks)) * (p - n.smoothed[k])
		if fresh || n.smoothed[k] < span[k] {
			span[k] = n.smoothed[k]
		}
		if n.blocks <= noiseStartBlocks {
			if n.blocks == 1 || n.smoothed[k] < n.power[k] || echo[k] < n.power[k] {
				n.power[k] = n.smoothed[k]
			}
			continue
		}
		if p < n.power[k] || echo[k] < n.power[k] {
			snr := now.around(k) / n.power.around(k)
			// The chance passes a half at 5 dB above the noise.
			chance := 1 / (1 + 60*math.Exp(-min(snr*1.3, 30)))
			trust := (1 - chance) * (1 - 0.85*voice) * n.power[k] / (n.power[k] + echo[k])
			n.power[k] += noiseRate * trust * (p - n.power[k])
		}
		n.power[k] = min(n.power[k], 4*n.smoothed[k])
	}
	n.catchUp()
}

// catchUp raises the estimate to the least recent power. That is too high in a long sentence, so it waits for steady sound.
func (n *noiseTracker) catchUp() {
	least, moving := n.least[0], 0
	for k := range least {
		for i := range n.least {
			least[k] = min(least[k], n.least[i][k])
		}
		if k < voiceBins && n.smoothed[k] > 5*least[k] {
			moving++
		}
	}
	n.steady = min(n.steady+1, steadyBlocks)
	if moving > voiceBins/5 {
		n.steady = 0
	}
	if n.steady == steadyBlocks {
		for k, p := range &least {
			n.power[k] = max(n.power[k], leastBias*p)
		}
	}
}
