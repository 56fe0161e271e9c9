package enhance

import (
	"math"
	"time"
)

// echoHold is for how many blocks after an echo the background may still differ from what it was during it.
const echoHold = 150

// window is applied before the transform and after it. Its square overlaps to one.
var window = func() (w [2]Block) {
	for i := range fftSize {
		w[i/BlockSize][i%BlockSize] = math.Sin(math.Pi * (float64(i) + 0.5) / fftSize)
	}
	return w
}()

// A Cleaner removes echo, steady noise or both. They share one transform, so the sound is one block late in all.
type Cleaner struct {
	canceller   *canceller // nil if echo is left alone
	suppressor  suppressor
	emphasis    emphasis
	previous    Block
	clean, room synthesis
	residual    powers // of the previous block
	echoLeft    int
}

// A Report says what a Cleaner found in a block.
type Report struct {
	// Echoing is true if the loudspeaker is louder than the noise.
	Echoing bool
	// OnlyEcho is true if the loudspeaker is heard or has just been, and nothing else stands above the noise.
	OnlyEcho bool
	// EchoDelay is zero while no echo is found.
	EchoDelay time.Duration
}

// NewCleaner returns a Cleaner. It cancels the echo of what is written to tape, unless that is nil.
func NewCleaner(tape *Tape, denoise bool) *Cleaner {
	c := &Cleaner{suppressor: suppressor{denoise: denoise}}
	if tape != nil {
		c.canceller = newCanceller(tape)
	}
	return c
}

// Clean takes the next block, and replaces it with the one before it, cleaned.
// It sets room to the same sound without the echo but with the noise. That suits a speech detector
// better, because what is left of suppressed noise comes and goes as a voice does.
func (c *Cleaner) Clean(block, room *Block) Report {
	c.emphasis.apply(block[:])
	var echo, residual, heard powers
	if c.canceller != nil {
		c.canceller.cancel(block, c.suppressor.near())
		echo, residual = c.canceller.echo, c.residualEcho()
	}
	s := c.analyse(block)
	heard.set(&s)
	c.suppressor.choose(&heard, &echo, &residual)
	c.clean.next(block, s, &c.suppressor.gain)
	c.room.next(room, s, &c.suppressor.echoGain)

	c.echoLeft = max(c.echoLeft-1, 0)
	if c.suppressor.duck > 0 {
		c.echoLeft = echoHold
	}
	report := Report{Echoing: c.suppressor.echoing, OnlyEcho: c.echoLeft > 0 && !c.suppressor.near()}
	if c.canceller != nil && c.canceller.state == found {
		expected := residual.plus(&c.suppressor.noise.power)
		c.canceller.leak.learn(&heard, &expected)
		report.EchoDelay = time.Duration(max(c.canceller.path.delay-playheadLead, 1)) * time.Second / sampleRate
	}
	return report
}

// residualEcho is the echo to expect in the last two blocks.
func (c *Cleaner) residualEcho() (residual powers) {
	for k, p := range &c.canceller.residual {
		residual[k] = (p + c.residual[k]) / 2
	}
	c.residual = c.canceller.residual
	if c.canceller.alarm.suspect && !c.suppressor.near() {
		// The alarm needs a few blocks to be sure, and even one block of unsuppressed echo is heard.
		spread := 0.1 * sum(c.canceller.echo[:]) / bins
		for k, p := range &c.canceller.echo {
			residual[k] += 4 * (p + spread)
		}
	}
	return residual
}

func (c *Cleaner) analyse(block *Block) (s spectrum) {
	var older, newer Block
	for i, v := range block {
		older[i], newer[i] = c.previous[i]*window[0][i], v*window[1][i]
	}
	c.previous = *block
	s.transform(&older, &newer)
	return s
}

// A synthesis turns overlapping spectra back into sound.
type synthesis struct {
	overlap  Block
	emphasis emphasis
}

// next sets block to the older half of s, with a gain for each bin.
func (y *synthesis) next(block *Block, s spectrum, gain *powers) {
	for k, g := range gain {
		s[k] = scale(s[k], g)
	}
	var older, newer Block
	s.invert(&older, &newer)
	for i := range block {
		block[i], y.overlap[i] = y.overlap[i]+older[i]*window[0][i], newer[i]*window[1][i]
	}
	y.emphasis.undo(block[:])
}
