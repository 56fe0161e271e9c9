package delta

import (
	"math"
	"math/bits"
)

// maxCodings is how many codings of one sample are kept for other receivers.
const maxCodings = 16

// Trail is a sender's record of one object's last samples. The zero value is ready for [Source.Add].
type Trail struct {
	codings []coding // of the newest sample
	history
	source *Source
	newest sampleRef
	rest   bool
}

// coding is a sample coded against one choice of baselines. Every receiver that has those shares it.
type coding struct {
	baselines uint32 // bit n is for the sample n before this one
	irregular bool   // it has no baseline, is at rest, or moves a part that its baselines do not
	flags     uint8  // the parts that are coded and, above them, whether it is at rest
	posWidth  uint8
	rotWidth  uint8
	head      head
	since     int64 // the time of the newest baseline
	body      fields
}

// head is what neighbours in a message tend to have in common.
type head struct {
	millis int64
	round  uint16
	gaps   [maxBaselines]uint16 // the rounds from each sample back to the next baseline; 0 where there is none
}

// fields is a short run of bits, kept in pieces that a bitWriter takes whole.
type fields struct {
	values [4]uint64
	widths [4]uint8
	last   uint8
}

func (f *fields) put(v uint64, width uint8) {
	if f.widths[f.last]+width > 64 {
		f.last++
	}
	f.values[f.last] |= v << f.widths[f.last]
	f.widths[f.last] += width
}

// codingFor returns the newest sample, coded against those baselines.
func (t *Trail) codingFor(baselines uint32) *coding {
	for i := range t.codings {
		if t.codings[i].baselines == baselines {
			return &t.codings[i]
		}
	}
	t.codings = append(t.codings[:min(len(t.codings), maxCodings-1)], coding{baselines: baselines})
	c := &t.codings[len(t.codings)-1]
	t.code(c)
	return c
}

func (t *Trail) code(c *coding) {
	s := t.back(0)
	c.head = head{millis: s.millis, round: uint16(s.round)}
	var found [maxBaselines]*point
	baselines, newer := found[:0], s
	for rest := c.baselines; rest != 0; rest &= rest - 1 {
		b := t.back(bits.TrailingZeros32(rest))
		if b.tag != s.tag || s.round-b.round > maxAge {
			break
		}
		c.head.gaps[len(baselines)] = uint16(newer.round - b.round)
		baselines, newer = append(baselines, b), b
	}
	p := &t.source.predictor
	p.aim(baselines, s.millis)
	c.since = p.from[0].millis

	parts, changed := p.moving(), differingParts(s, p.from[0])
	c.irregular = len(baselines) == 0 || t.rest || changed&^parts != 0
	if c.irregular {
		parts = changed
	}
	c.flags = parts | uint8(bitOf(t.rest))<<partBits
	if len(baselines) == 0 {
		c.body.put(uint64(s.tag), tagBits)
	}
	if parts&axisParts != 0 {
		c.codePosition(p, s, parts)
	}
	if parts&rotPart != 0 {
		c.codeRotation(p, s)
	}
}

func (c *coding) codePosition(p *predictor, s *point, parts uint8) {
	var misses [curves][3]uint64
	for axis, actual := range &s.pos {
		if parts>>axis&1 != 0 {
			moving := p.position(axis)
			for k := range curves {
				misses[k][axis] = foldSign(actual - moving.along(k))
			}
		}
	}
	best, least := hold, uint64(math.MaxUint64)
	for k := range curves {
		if all := misses[k][0] | misses[k][1] | misses[k][2]; all < least {
			best, least = k, all
		}
	}
	c.posWidth = uint8(bits.Len64(least))
	c.body.put(uint64(best), curveBits)
	implied := impliedBit(parts, uint(c.posWidth))
	for axis, miss := range misses[best] {
		if parts>>axis&1 != 0 {
			c.body.put(miss-implied, c.posWidth-uint8(bitOf(implied != 0)))
		}
	}
}

// impliedBit returns the highest bit of a position's difference if it need not be sent, and otherwise 0.
// The width is that of the widest difference, so where only one axis moves that bit is always set.
func impliedBit(parts uint8, width uint) uint64 {
	if bits.OnesCount8(parts&axisParts) > 1 {
		return 0
	}
	return 1 << width >> 1
}

func (c *coding) codeRotation(p *predictor, s *point) {
	var turning spin
	p.rotation(&turning)
	best := turning.nearest(&s.rot)
	guess := turning.along(best)
	guessed, actual := smallestThree(guess, s.largest), smallestThree(widen(s.rot), s.largest)
	x, y, z := foldSign(actual[0]-guessed[0]), foldSign(actual[1]-guessed[1]), foldSign(actual[2]-guessed[2])
	width := uint8(bits.Len64(x | y | z))
	c.rotWidth = width
	if largestOf(guess) == s.largest {
		c.body.put(uint64(best), curveBits+1)
	} else {
		c.body.put(uint64(best)|(uint64(s.largest)<<1|1)<<curveBits, curveBits+3)
	}
	c.body.put(x|y<<width|z<<(2*width), 3*width)
}
