package delta

import "math"

// Both ends must predict exactly the same on any machine. So this file uses integers, whose overflow is
// the same everywhere, and one square root, which IEEE 754 defines to the last bit.

// A curve is one way to carry the baselines on. The sender tries each, and names the one that comes nearest.
type curve uint8

const (
	hold     curve = iota // it stays at the newest baseline
	straight              // it keeps its speed
	easing                // it keeps half of its acceleration
	bending               // it keeps all of its acceleration
	curves

	curveBits = 2
)

const (
	weightBits = 12
	maxSpan    = 1 << 18 // milliseconds; longer ones are cut to this, so that a weight cannot overflow

	// A set of parts has a bit for each axis of the position, and one for the rotation.
	axisParts = 0b0111
	rotPart   = 0b1000
	partBits  = 4
)

// predictor extrapolates from up to three baselines, newest first, by Newton's divided differences.
type predictor struct {
	from [maxBaselines]*point
	weights
}

// weights say how much each step between the baselines counts. They depend only on times, which objects
// that move in the same frames have in common, and working them out takes four divisions.
type weights struct {
	gaps               [maxBaselines]int64 // the milliseconds from each sample back to the next baseline
	speed, near, older int64
}

// aim readies p for a sample at that time.
func (p *predictor) aim(baselines []*point, millis int64) {
	if len(baselines) == 0 {
		*p = predictor{from: [...]*point{&origin, &origin, &origin}}
		return
	}
	for i := range p.from {
		p.from[i] = baselines[min(i, len(baselines)-1)]
	}
	gaps := [...]int64{millis - p.from[0].millis, p.from[0].millis - p.from[1].millis, p.from[1].millis - p.from[2].millis}
	if gaps != p.gaps {
		p.weights = weightsFor(gaps)
	}
}

func weightsFor(gaps [maxBaselines]int64) weights {
	w := weights{gaps: gaps}
	ahead, first, second := span(gaps[0]), span(gaps[1]), span(gaps[2])
	if first > 0 {
		w.speed = ahead << weightBits / first
	}
	if first > 0 && second > 0 {
		bend := ahead * (ahead + first) << weightBits / (first + second)
		w.near, w.older = bend/first, bend/second
	}
	return w
}

// span returns the time between two samples in thirds of a millisecond. Most games step in sixtieths of a second,
// which whole milliseconds cannot hold, so a span that is within rounding of some sixtieths is taken to be that.
func span(millis int64) int64 {
	const sixtieth = 50
	thirds := 3 * min(max(millis, 0), maxSpan)
	if off := (thirds+2)%sixtieth - 2; off <= 2 {
		return thirds - off
	}
	return thirds
}

// moving returns the parts that differ between the baselines.
func (p *predictor) moving() (parts uint8) {
	return differingParts(p.from[0], p.from[1]) | differingParts(p.from[1], p.from[2])
}

func differingParts(a, b *point) (parts uint8) {
	for i := range a.pos {
		parts |= uint8(bitOf(a.pos[i] != b.pos[i])) << i
	}
	if a.rot != b.rot || a.largest != b.largest {
		parts |= rotPart
	}
	return parts
}

// trend is how one number has been changing, scaled to the time of the sample that is predicted.
type trend struct{ value, step, bend int64 }

// trendOf takes a number's values at the baselines.
func (p *predictor) trendOf(v0, v1, v2 int64) trend {
	return trend{v0, (v0-v1)*p.speed + 1<<(weightBits-1), (v0-v1)*p.near - (v1-v2)*p.older}
}

// along carries the number on.
func (t trend) along(c curve) int64 {
	if c == hold {
		return t.value
	}
	return t.value + (t.step+t.bend*int64(c-straight)>>1)>>weightBits
}

func (p *predictor) position(axis int) trend {
	return p.trendOf(p.from[0].pos[axis], p.from[1].pos[axis], p.from[2].pos[axis])
}

// spin is the trends of a quaternion's components.
type spin [4]trend

func (p *predictor) rotation(s *spin) {
	r0, r1, r2 := &p.from[0].rot, &p.from[1].rot, &p.from[2].rot
	sign1 := agreement(r0, r1) // q and -q are the same rotation
	sign2 := sign1 * agreement(r1, r2)
	for i := range s {
		s[i] = p.trendOf(int64(r0[i]), sign1*int64(r1[i]), sign2*int64(r2[i]))
	}
}

// along returns a quaternion of about unit length, in steps.
func (s *spin) along(c curve) (q [4]int64) {
	const limit = 1 << 20
	var squared int64
	for i := range q {
		q[i] = min(max(s[i].along(c), -limit), limit)
		squared += q[i] * q[i]
	}
	if c == hold || squared == 0 {
		return q
	}
	scale := int64(math.Sqrt(float64(unitSquared << 32 / squared)))
	for i := range q {
		q[i] = (q[i]*scale + 1<<15) >> 16
	}
	return q
}

// nearest returns the curve that points most nearly at a rotation. It does not scale each to unit length,
// which would take most of a sender's time. Only the sender chooses, so it need not be exact.
func (s *spin) nearest(to *[4]int16) (best curve) {
	x, y, z, w := float64(to[0]), float64(to[1]), float64(to[2]), float64(to[3])
	closest := -1.0
	for c := range curves {
		a, b, d, e := float64(s[0].along(c)), float64(s[1].along(c)), float64(s[2].along(c)), float64(s[3].along(c))
		dot := a*x + b*y + d*z + e*w
		if closeness := dot * dot / (a*a + b*b + d*d + e*e); closeness > closest {
			best, closest = c, closeness
		}
	}
	return best
}

func agreement(a, b *[4]int16) int64 {
	var dot int64
	for i := range a {
		dot += int64(a[i]) * int64(b[i])
	}
	return dot>>63 | 1
}

func widen(q [4]int16) [4]int64 {
	return [...]int64{int64(q[0]), int64(q[1]), int64(q[2]), int64(q[3])}
}

func largestOf(q [4]int64) (largest uint8) {
	for i := range uint8(4) {
		if q[i]*q[i] > q[largest]*q[largest] {
			largest = i
		}
	}
	return largest
}

// smallestThree returns the components of q other than largest, with the sign that makes that one positive.
func smallestThree(q [4]int64, largest uint8) (three [3]int64) {
	sign := q[largest]>>63 | 1
	for i := range uint8(3) {
		three[i] = sign * q[i+uint8(bitOf(i >= largest))]
	}
	return three
}
