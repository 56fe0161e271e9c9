package enhance

const (
	// By what share of its power a weight is expected to change in one block.
	steadyWander = 2e-5
	quickWander  = 2e-3

	findEvery = 4 // blocks
	// A path is found at findScore standard deviations. If it then falls below lostScore before it has
	// reached provenScore, it was chance: two voices of one pitch match for a moment.
	lostScore, findScore, provenScore = 4.5, 7, 12
	// searchBlocks of far sound without a trace of it in the microphone mean that there is no echo.
	searchBlocks = 150
)

type echoState uint8

const (
	searching echoState = iota // there may be an echo, at any delay
	found
	absent // as with headphones; the finder still listens, in case they are unplugged
)

// A canceller subtracts the echo that it can predict, and estimates what is left of it.
//
// It runs two filters. The steady one gives the result, and is precise because it expects the room to stay as it is.
// The quick one expects change, and hands its weights over whenever it does clearly better.
type canceller struct {
	far    farHistory
	finder finder
	bound  bound
	drift  drift
	alarm  alarm
	leak   leak

	state         echoState
	path          echoPath
	proven        bool // there has been an echo that the filter could remove
	steady, quick filter
	lead          float64 // by how many dB the quick filter's error has been lower of late
	slip          float64 // samples by which the next block of far sound is longer
	blocks        int

	// These describe the newest block.
	echo     powers // all of the echo
	residual powers // what is left of it
}

func newCanceller(tape *Tape) *canceller {
	c := &canceller{far: farHistory{tape: tape}}
	c.search()
	return c
}

func (c *canceller) search() {
	c.state, c.alarm = searching, alarm{}
	c.finder.forget()
	c.bound.reset()
}

// cancel removes the echo from the microphone's next block. Near says that the local player was talking in the last one.
func (c *canceller) cancel(mic *Block, near bool) {
	c.far.advance(BlockSize+c.slip, c.alarm.helping())
	c.slip = c.drift.rate
	c.finder.hear(mic, &c.far)
	c.blocks = (c.blocks + 1) % findEvery
	if c.blocks == 0 {
		c.consultFinder()
	}
	if c.state == found {
		c.subtract(mic, near)
	}
	if c.state == searching {
		c.bound.update(mic, &c.far)
		c.echo, c.residual = c.bound.power, c.bound.power
		if c.bound.heard > searchBlocks {
			c.state = absent
		}
		// A player who was talking first is not cut off for an echo that there may never be.
		if c.state == absent || near && !c.proven {
			c.echo, c.residual = powers{}, powers{}
		}
	}
}

// consultFinder starts the filters on a newly found path, unless they do well on the one that they have.
func (c *canceller) consultFinder() {
	path, score := c.finder.best()
	c.proven = c.proven || score > provenScore && c.alarm.helping()
	if c.state == found && !c.proven && score < lostScore {
		c.state, c.alarm, c.drift = searching, alarm{}, drift{}
	}
	if score < findScore {
		return
	}
	moved := max(path.delay-c.path.delay, c.path.delay-path.delay) > leadPartitions*BlockSize
	if c.state == found && (!moved || c.alarm.helping()) {
		c.path.gain = path.gain
		return
	}
	c.state, c.path, c.alarm, c.lead = found, path, alarm{}, 0
	c.steady.expect(path)
	c.quick.first, c.quick.parts = c.steady.first, c.steady.parts
	c.drift.reset()
	c.leak.reset()
}

func (c *canceller) subtract(mic *Block, near bool) {
	shift := c.drift.advance(c.path.lag())
	c.steady.predict(mic, &c.far, &shift)
	var echo spectrum
	echo.transform(new(Block), mic)
	for k, e := range &c.steady.error {
		echo[k] -= e
	}
	c.alarm.hear(&echo, &c.steady)
	if c.alarm.ringing(near) {
		c.search()
		return
	}
	c.quick.predict(mic, &c.far, &shift)
	c.slip = c.drift.follow(&echo, &c.steady, c.path.lag())

	*mic, c.echo = c.steady.residual, c.steady.envelope
	for k, doubt := range &c.steady.doubt {
		c.residual[k] = 1.2 * doubt // the filter is a little too sure of itself
	}
	c.leak.add(&c.residual, &c.steady)
	c.drift.add(&c.residual, &c.echo)

	c.steady.learn(&c.far, steadyWander, echoPath{})
	c.quick.learn(&c.far, quickWander, c.path)
	c.keepBetterFilter()
}

func (c *canceller) keepBetterFilter() {
	lead := 0.0
	for b := range bands {
		lead += decibels(sum(c.steady.errorPower.band(b))/sum(c.quick.errorPower.band(b))) / bands
	}
	c.lead += 0.05 * (lead - c.lead)
	switch {
	case c.lead > 1:
		c.steady.parts, c.lead = c.quick.parts, 0
	case c.lead < -3: // a local voice has led the quick filter astray
		for p := range partitions {
			c.quick.parts[p].weight = c.steady.parts[p].weight
		}
		c.lead = 0
	}
}
