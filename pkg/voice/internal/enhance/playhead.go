package enhance

import "math"

const (
	// playheadLead is how far beyond the tape's end a playhead is put.
	playheadLead = BlockSize
	// The two sound cards deliver in bursts, so only what holds for this many blocks counts.
	patience = 30
	// A playhead that stays further than this beyond the tape's end wastes the range of delays.
	maxLead = 10 * BlockSize
	// A playhead that stays further than this behind is moved, even if the echo is cancelled.
	maxBacklog = 100 * BlockSize
)

// A playhead is the place on the tape that goes with the end of the microphone's newest block.
//
// It moves evenly, however unevenly the tape is written, because each jump changes the echo's delay.
// It belongs at or a little beyond the tape's end: sound is written before it is played, so all that
// the microphone can have heard is then behind it.
type playhead struct {
	position float64
	oldest   int64 // what is before this was played before a break in the writing
	running  bool

	blocks      int // since least and most were reset
	least, most float64
}

// advance moves on by step samples, on a tape of which written samples exist. It reports whether it had to jump instead.
// While locked, the echo is being cancelled, which proves the position good.
func (p *playhead) advance(step float64, written int64, locked bool) (jumped bool) {
	if !p.running {
		p.running, p.position = written > p.oldest, float64(written+playheadLead)
		return p.running
	}
	p.position += step
	backlog := float64(written) - p.position
	if p.blocks == 0 {
		p.least, p.most = math.Inf(1), math.Inf(-1)
	}
	p.least, p.most = min(p.least, backlog), max(p.most, backlog)
	p.blocks = (p.blocks + 1) % patience
	switch {
	case p.blocks > 0:
	case p.most < -maxLead && (!locked || p.most < -patience*BlockSize):
		p.running, p.oldest = false, written
	case p.least > 0 && (!locked || p.least > maxBacklog):
		p.position += math.Ceil(p.least) + playheadLead
		return true
	}
	return false
}
