package enhance

// leak estimates the echo that the filter cannot predict: a loudspeaker's distortion, and a room that rings
// for longer than the filter is. How much the loudspeaker distorts is learnt for each band.
type leak struct {
	share      [bands]float64
	distortion powers // the learnt estimate
	worst      powers // the most distortion that any loudspeaker is expected to have
	tail       powers
	nearLeft   int // blocks for which errors are put down to a local voice
}

const (
	// A loudspeaker counts as distorting until it has shown otherwise.
	leastShare, firstShare, mostShare = 1e-4, 100, 1e6
	worstDistortion                   = 0.3   // of the echo's power
	leastLeak                         = 0.001 // no room is quite still

	// In each block. The tail's is that of a room that rings for a second.
	distortionDecay = 0.6
	tailDecay       = 0.88

	surelyNear     = 8   // a sum of dB
	surelyNearHold = 100 // blocks
)

func (l *leak) reset() {
	*l = leak{}
	for b := range l.share {
		l.share[b] = firstShare
	}
}

// add adds what the filter's last prediction missed to residual.
func (l *leak) add(residual *powers, f *filter) {
	// Distortion spreads sound to all frequencies.
	spread, worstSpread := 0.1*sum(f.distortion[:])/bins, 0.3*sum(f.envelope[:])/bins
	for b, share := range &l.share {
		for k := bandEdges[b]; k < bandEdges[b+1]; k++ {
			l.worst[k] = max(worstDistortion*(f.envelope[k]+worstSpread), l.worst[k]*distortionDecay, negligible)
			l.distortion[k] = min(max(share*(f.distortion[k]+spread), l.distortion[k]*distortionDecay, negligible), l.worst[k])
			l.tail[k] = tailDecay*(l.tail[k]+f.late[k]) + negligible
			residual[k] += l.distortion[k] + l.tail[k] + leastLeak*f.envelope[k]
		}
	}
}

// learn moves each share towards one that the error seldom exceeds. Expected is all that accounts for what is heard, noise too.
// An error that not even the worst loudspeaker would explain is a local voice, and for a while nothing raises a share.
func (l *leak) learn(heard, expected *powers) {
	most := expected.plus(&l.worst)
	l.nearLeft = max(l.nearLeft-1, 0)
	if heard.above(&most) > surelyNear {
		l.nearLeft = surelyNearHold
	}
	for b := range l.share {
		got, want, estimate := sum(heard.band(b)), sum(expected.band(b)), sum(l.distortion.band(b))
		worst := sum(l.worst.band(b))
		switch {
		case got > 1.5*want && l.nearLeft == 0 && got < worst && estimate < worst/2:
			l.share[b] = min(l.share[b]*min(got/want, 3), mostShare)
		case got < want && estimate > 0.2*want:
			l.share[b] = max(l.share[b]*0.975, leastShare)
		}
	}
}
