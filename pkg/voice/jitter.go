package voice

const (
	bufferFrames = 32
	// A frame this far behind is not late: its sender has started again.
	restartFrames = 100
	waitStep      = 5 * millisecond

	// Between these bounds of the wanted lag, speech plays untouched.
	tooEarly = -delayMargin / 2
	tooLate  = 15 * millisecond
	farLate  = 60 * millisecond
)

type slot struct {
	full, last bool
	frame      pcm
	opus       opusFrame
}

// A jitterBuffer turns packets that come late, twice, out of order or never into a steady stream.
// Its clock is the count of samples read. It moves its delay towards what the link needs by
// dropping or repeating single pitch periods, which also absorbs the drift between two sound cards.
type jitterBuffer struct {
	fixedLag int64 // if not zero, the lag, which then never adapts

	now      int64
	slots    [bufferFrames]slot // frames next to next+bufferFrames-1
	stored   int
	next     int64 // the number of the frame to play next
	playing  bool
	transits transits

	space     [FrameSamples + longestPitch]float32
	ready     []float32 // in space: decoded and not yet read
	opus      opusDecoder
	concealer concealer
	untouched int // frames since one was shortened or lengthened
	stats     Stats
}

func (j *jitterBuffer) slot(number int64) *slot { return &j.slots[number%bufferFrames] }

// lag is how far playback trails the sender's clock.
func (j *jitterBuffer) lag() int64 { return j.now + int64(len(j.ready)) - j.next*FrameSamples }

func (j *jitterBuffer) wantedLag() int64 {
	if j.fixedLag != 0 {
		return j.fixedLag
	}
	return j.transits.wanted
}

func (j *jitterBuffer) put(p *packet) {
	number := int64(p.number)
	switch {
	case number < j.next-restartFrames && j.fixedLag == 0:
		j.restartAt(number)
	case number >= j.next+bufferFrames:
		j.makeRoom(number)
	}
	if number >= j.next && j.slot(number).full {
		return
	}
	j.transits.add(j.now, j.now-(number+int64(p.held))*FrameSamples)
	if number < j.next || j.fixedLag != 0 && j.now > number*FrameSamples+j.fixedLag {
		j.stats.Late++
		return
	}
	*j.slot(number) = slot{true, p.last, p.frame, p.opus}
	j.stored++
	j.stats.Received++
}

// makeRoom moves the buffer up to a frame beyond its end.
func (j *jitterBuffer) makeRoom(number int64) {
	if j.stored > 0 {
		// Playback has stalled, so its clock says nothing about the link.
		j.transits = transits{}
	}
	// Leave room for earlier frames that this one overtook, and for later ones.
	from := number - bufferFrames/2
	if j.fixedLag != 0 {
		from = number - bufferFrames + 1
	}
	for j.stored > 0 && j.next < from {
		j.advance()
	}
	j.next, j.playing = from, false
}

func (j *jitterBuffer) restartAt(number int64) {
	clear(j.slots[:])
	j.stored, j.next, j.playing, j.transits = 0, number, false, transits{}
}

// advance passes the next frame, played or not.
func (j *jitterBuffer) advance() {
	if s := j.slot(j.next); s.full {
		s.full = false
		j.stored--
	}
	j.next++
}

func (j *jitterBuffer) read(dst []float32) {
	for len(dst) > 0 {
		if len(j.ready) == 0 {
			j.refill(len(dst))
		}
		n := copy(dst, j.ready)
		dst, j.ready = dst[n:], j.ready[n:]
		j.now += int64(n)
	}
}

// refill makes some samples ready. Silence comes in pieces of no more than need, so that speech can start at any moment.
func (j *jitterBuffer) refill(need int) {
	if !j.playing {
		if wait := j.untilStart(); wait > 0 {
			j.ready = j.space[:min(wait, int64(need), FrameSamples)]
			clear(j.ready)
			return
		}
	}
	// The samples that were concealed while waiting for a lost frame have already filled its time.
	for j.stored > 0 && !j.slot(j.next).full && j.lag()-FrameSamples >= j.wantedLag() {
		j.stats.Lost++
		j.advance()
	}
	if j.slot(j.next).full {
		j.play()
		return
	}
	j.ready = j.space[:waitStep]
	j.concealer.fill(j.ready)
	if j.stored == 0 && j.concealer.filled >= concealEnd {
		j.playing = false
	}
}

// untilStart returns how long to stay silent, or starts to play and returns 0.
func (j *jitterBuffer) untilStart() int64 {
	if j.stored == 0 {
		return FrameSamples
	}
	first := j.next
	for !j.slot(first).full {
		first++
	}
	if wait := first*FrameSamples + j.wantedLag() - j.now; wait > 0 {
		return wait
	}
	j.next, j.playing = first, true
	return 0
}

func (j *jitterBuffer) play() {
	excess := j.lag() - j.wantedLag()
	s := j.slot(j.next)
	frame := j.space[:FrameSamples]
	if s.opus.size > 0 {
		j.opus.decode(s, uint32(j.next))
	}
	s.frame.get(frame)
	j.concealer.heard(frame)
	j.playing = !s.last
	j.advance()
	if j.fixedLag == 0 {
		frame = j.adjust(frame, excess)
	}
	j.ready = frame
}

// adjust shortens or lengthens a frame now and then. It waits a while for a frame in which the change cannot be heard.
func (j *jitterBuffer) adjust(frame []float32, excess int64) []float32 {
	pause, patience := 4, 10
	if excess > farLate || excess < tooEarly {
		pause, patience = 2, 2
	}
	j.untouched++
	if j.untouched < pause || excess >= tooEarly && excess <= tooLate {
		return frame
	}
	period, likeness := findPeriod(frame, 1)
	if likeness < 0.8 && j.untouched < patience {
		return frame
	}
	j.untouched = 0
	// Several short periods at once, so that a high voice catches up as fast as a low one.
	period *= max(1, longestPitch*3/4/period)
	if excess < 0 {
		return repeatPeriod(frame, period)
	}
	return dropPeriod(frame, period)
}
