package voice

import "github.com/p2pnet/p2pnet/pkg/voice/internal/plug"

const (
	maxOpusBytes = 160
	// After a longer gap than this many frames, the decoder's memory is of no use.
	maxOpusGap = 5
)

// opusFrame is a frame that is still coded. Each depends on those before it, so it is decoded only when its turn comes.
type opusFrame struct {
	size  int // 0 for a frame of another codec
	bytes [maxOpusBytes]byte
}

// opusPosition is where a coder is in its stream.
type opusPosition struct {
	next    uint32
	talking bool
}

// moveTo returns how many frames were skipped before this one, or -1 if it starts a new stretch of speech.
func (p *opusPosition) moveTo(number uint32, last bool) int {
	skipped, talking := number-p.next, p.talking
	p.next, p.talking = number+1, !last
	if !talking || skipped > maxOpusGap {
		return -1
	}
	return int(skipped)
}

type opusEncoder struct {
	coder plug.Encoder // made when first needed
	at    opusPosition
}

// encode codes p's frame. Should that fail, the frame goes as ADPCM.
func (e *opusEncoder) encode(p *packet) {
	if e.coder == nil {
		e.coder = plug.NewOpusEncoder()
	}
	if e.at.moveTo(p.number, p.last) < 0 {
		e.coder.Reset()
	}
	p.opus.size = e.coder.Encode(p.opus.bytes[:], p.frame[:])
	if p.opus.size == 0 {
		p.codec = ADPCM
	}
}

type opusDecoder struct {
	coder plug.Decoder // made when first needed
	at    opusPosition
}

// decode fills the slot's frame, with silence if the data is bad.
func (d *opusDecoder) decode(s *slot, number uint32) {
	if d.coder == nil {
		d.coder = plug.NewOpusDecoder()
	}
	skipped := d.at.moveTo(number, s.last)
	if skipped < 0 {
		d.coder.Reset()
	}
	for range skipped {
		d.coder.Decode(s.frame[:], nil)
	}
	if !d.coder.Decode(s.frame[:], s.opus.bytes[:s.opus.size]) {
		clear(s.frame[:])
	}
	if s.last {
		// The sender's own fade is still inside its encoder.
		for i := range gateFade {
			v := &s.frame[FrameSamples-1-i]
			*v = int16(int(*v) * i / gateFade)
		}
	}
}
