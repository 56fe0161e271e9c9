package delta

import (
	"encoding/binary"
	"errors"
	"maps"
)

// ErrMalformed is the error for a motion message or an acknowledgement that no encoder or decoder writes.
var ErrMalformed = errors.New("malformed motion message")

var errNoBaseline = errors.New("a baseline is missing")

// Decoder reads one sender's motion messages. It keeps the samples itself, so that what the sender takes it
// to have stays true whatever becomes of the objects.
type Decoder struct {
	objects    map[uint64]*received
	maxObjects int
	sweptAt    uint16 // a round

	newest   uint16 // the number of a message
	arrived  uint64 // bit n is for the message n before newest
	lacking  bool   // a message needed a baseline that is not here
	messages int    // since the last acknowledgement
	samples  int
}

type received struct {
	history
	recent bool // it has had a sample since the last sweep
}

// NewDecoder returns a decoder that keeps samples of at most maxObjects objects, at about 1.6 KiB each. It reads
// the samples of further objects too, but does not acknowledge their messages.
func NewDecoder(maxObjects int) *Decoder {
	return &Decoder{objects: map[uint64]*received{}, maxObjects: maxObjects}
}

// Read calls visit for each sample of a message, up to the first that is malformed or whose baseline is missing.
// The second is no error: it takes a message that is very late, or that was meant for an earlier decoder.
func (d *Decoder) Read(data []byte, visit func(id uint64, s Sample)) error {
	if len(data) <= headerBytes {
		return ErrMalformed
	}
	number, round := binary.LittleEndian.Uint16(data), binary.LittleEndian.Uint16(data[2:])
	d.sweep(round)
	r := sampleReader{bitReader: bitReader{data: data[headerBytes:]}, context: newContext(round)}
	keptAll := true
	for ; !r.done(); r.count++ {
		s, past, err := r.next(d.objects)
		if errors.Is(err, errNoBaseline) {
			d.lacking = true
			return nil
		} else if err != nil {
			return err
		}
		keptAll = d.keep(r.id, past, pointOf(s, uint32(r.head.round))) && keptAll
		visit(r.id, s)
	}
	if keptAll {
		d.noteArrival(number)
		d.messages++
		d.samples += r.count
	}
	return nil
}

func (d *Decoder) keep(id uint64, past *received, p point) bool {
	switch {
	case past == nil && len(d.objects) >= d.maxObjects:
		return false
	case past == nil:
		past = new(received)
		d.objects[id] = past
	}
	past.add(p)
	past.recent = true
	return true
}

// sweep forgets the objects whose samples are all too old to be baselines.
func (d *Decoder) sweep(round uint16) {
	if since := int16(round - d.sweptAt); since > -2*maxAge && since < 2*maxAge {
		return
	}
	d.sweptAt = round
	maps.DeleteFunc(d.objects, func(_ uint64, past *received) bool {
		stale := !past.recent
		past.recent = false
		return stale
	})
}

func (d *Decoder) noteArrival(number uint16) {
	if back := d.newest - number; back < ackWindow {
		d.arrived |= 1 << back
	} else {
		d.newest, d.arrived = number, d.arrived<<(number-d.newest)|1
	}
}

// Unacknowledged returns how many samples have been read since the last acknowledgement. It also reports whether
// the next must go at once, because a baseline is missing or because more messages would not fit into it.
func (d *Decoder) Unacknowledged() (samples int, urgent bool) {
	return d.samples, d.lacking || d.messages >= ackWindow/2
}

// AppendAck appends an acknowledgement for [Encoder.Acknowledge]. It may be lost, since each repeats the earlier ones.
func (d *Decoder) AppendAck(dst []byte) []byte {
	d.messages, d.samples = 0, 0
	if d.lacking {
		d.lacking = false
		return dst
	}
	return binary.AppendUvarint(binary.LittleEndian.AppendUint16(dst, d.newest), ^d.arrived)
}

// find returns the sample of that round. It looks at the latest arrivals first, since the numbers of rounds wrap.
func (past *received) find(round uint16) *point {
	for n := 0; past != nil && n < len(past.points); n++ {
		if p := past.back(n); p.round == uint32(round) {
			return p
		}
	}
	return nil
}

// sampleReader reads the samples of one message.
type sampleReader struct {
	bitReader
	context
	count     int
	predictor predictor
}

// next returns a sample, and the earlier ones of its object if there are any.
func (r *sampleReader) next(objects map[uint64]*received) (Sample, *received, error) {
	irregular, flags := r.readHead()
	if r.failed() || r.count == maxSamples {
		return Sample{}, nil, ErrMalformed
	}
	past := objects[r.id]
	var found [maxBaselines]*point
	count := 0
	for round := r.head.round; count < maxBaselines && r.head.gaps[count] != 0; count++ {
		round -= r.head.gaps[count]
		found[count] = past.find(round)
		if found[count] == nil {
			return Sample{}, nil, errNoBaseline
		}
	}
	if r.count == 0 && count > 0 {
		r.head.millis += found[0].millis
	}
	p := &r.predictor
	p.aim(found[:count], r.head.millis)
	if !irregular {
		flags = p.moving()
	}
	s := r.readBody(p, flags, count == 0)
	if r.failed() || s.Millis < 0 || s.Millis > MaxMillis {
		return Sample{}, nil, ErrMalformed
	}
	return s, past, nil
}

func (r *sampleReader) readHead() (irregular bool, flags uint8) {
	r.id++
	if r.flag() {
		return false, 0
	}
	r.id += r.number(0)
	irregular = r.flag()
	if irregular {
		flags = uint8(r.get(partBits + 1))
	}
	if r.flag() {
		r.head.round += uint16(unfoldSign(r.number(0)))
		for i := range r.head.gaps {
			r.head.gaps[i] += uint16(unfoldSign(r.number(0)))
		}
		if r.flag() {
			r.head.millis += unfoldSign(r.number(timeOrder))
		}
	}
	return irregular, flags
}

func (r *sampleReader) readBody(p *predictor, flags uint8, hasTag bool) Sample {
	var posWidth, rotWidth uint
	if flags&axisParts != 0 {
		posWidth = r.posWidth.get(&r.bitReader)
	}
	if flags&rotPart != 0 {
		rotWidth = r.rotWidth.get(&r.bitReader)
	}
	base := p.from[0]
	s := Sample{Millis: r.head.millis, Pos: base.pos, Tag: base.tag, Rest: flags>>partBits != 0}
	if hasTag {
		s.Tag = byte(r.get(tagBits))
	}
	if flags&axisParts != 0 {
		c, implied := curve(r.get(curveBits)), impliedBit(flags, posWidth)
		for axis := range s.Pos {
			if flags>>axis&1 != 0 {
				miss := implied + r.get(posWidth-uint(bitOf(implied != 0)))
				s.Pos[axis] = r.within(MaxCoordinate, p.position(axis).along(c)+unfoldSign(miss))
			}
		}
	}
	guess, largest := widen(base.rot), base.largest
	if flags&rotPart != 0 {
		var turning spin
		p.rotation(&turning)
		guess = turning.along(curve(r.get(curveBits)))
		largest = largestOf(guess)
		if r.flag() {
			largest = uint8(r.get(2))
		}
	}
	s.Rot = uint32(largest)
	for _, part := range smallestThree(guess, largest) {
		s.Rot = s.Rot<<10 | uint32(r.within(RotSteps, part+unfoldSign(r.get(rotWidth)))+RotSteps)
	}
	return s
}

// within returns v, and fails the reader if that is further than limit from zero.
func (r *sampleReader) within(limit, v int64) int64 {
	if v < -limit || v > limit {
		r.fail()
		return 0
	}
	return v
}
