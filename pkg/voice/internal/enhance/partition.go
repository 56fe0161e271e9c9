package enhance

// A partition is one block's length of the room's response, to both channels, and how sure the filter is of it.
type partition struct {
	weight   [channels]spectrum
	variance [channels]powers // of each weight's error
	// A voice that is panned to one place teaches only one mix of the two weights.
	// The covariance remembers which, so that a voice from another place is known to be new.
	covariance powers
	untrimmed  bool
}

// A prediction is what a filter expects of one block.
type prediction struct {
	echo       spectrum
	envelope   powers // the echo's power, summed without regard to phase
	doubt      powers // the expected power of the error in echo
	distortion powers // the echo's power, had the loudspeaker played only its distortion
}

// predict adds the echo of x.
//
//go:norace
func (p *partition) predict(x *farBlock, stereo bool, out *prediction) {
	for k, w := range &p.weight[mid] {
		echo, doubt := w*x.spectrum[mid][k], p.variance[mid][k]*norm(x.spectrum[mid][k])
		if stereo {
			m, s := x.spectrum[mid][k], x.spectrum[side][k]
			echo += p.weight[side][k] * s
			doubt = max(doubt+p.variance[side][k]*norm(s)+2*p.covariance[k]*dot(m, s), 0)
		}
		out.echo[k] += echo
		out.envelope[k] += norm(echo)
		out.doubt[k] += doubt
		out.distortion[k] += (norm(w) + p.variance[mid][k]) * x.bentPower[k]
	}
}

// A lesson is the error of one prediction, divided by the power that it was expected to have.
type lesson struct {
	step      spectrum
	certainty powers
	wander    float64 // by what share of its power a weight may have changed since the last block
}

// learn corrects the weights. A weight may wander as if it had the power unseen besides its own.
//
//go:norace
func (p *partition) learn(x *farBlock, stereo bool, l *lesson, unseen float64) {
	p.untrimmed = true
	for k, step := range &l.step {
		m := conj(x.spectrum[mid][k])
		gain := scale(m, p.variance[mid][k])
		if stereo {
			s := conj(x.spectrum[side][k])
			sideGain := scale(s, p.variance[side][k]) + scale(m, p.covariance[k])
			gain += scale(s, p.covariance[k])
			p.weight[side][k] += sideGain * step
			p.covariance[k] -= l.certainty[k]*dot(gain, sideGain) + l.wander*p.covariance[k]
			p.variance[side][k] += l.wander*(norm(p.weight[side][k])+unseen-p.variance[side][k]) - l.certainty[k]*norm(sideGain)
		}
		w := p.weight[mid][k] + gain*step
		p.weight[mid][k] = w
		p.variance[mid][k] += l.wander*(norm(w)+unseen-p.variance[mid][k]) - l.certainty[k]*norm(gain)
	}
}

// trim cuts the response back to one block's length, which learning lets it outgrow.
func (p *partition) trim(stereo bool) {
	var kept, cut, silence Block
	for c := range channels {
		if p.untrimmed && (c == mid || stereo) {
			p.weight[c].invert(&kept, &cut)
			p.weight[c].transform(&kept, &silence)
		}
	}
	p.untrimmed = false
}

// unlearn makes the weights as uncertain as if they had this power more than they do.
func (p *partition) unlearn(power float64) {
	p.covariance = powers{}
	for c := range channels {
		for k, w := range &p.weight[c] {
			p.variance[c][k] = power + norm(w)
		}
	}
}
