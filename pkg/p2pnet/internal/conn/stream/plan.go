package stream

// The layout of a packet's stream frames, which decides how much data fits.
const (
	MaxFrames  = 3
	HeaderSize = 4
	lengthSize = 2 // of every frame but the last
)

// A Plan is the spans of one stream that a packet will carry, a frame each.
type Plan struct {
	spans        spanSet
	room, frames int // that this stream may use
}

// Reset starts the plan for a packet with that many bytes free.
func (p *Plan) Reset(room int) { p.spans, p.room, p.frames = p.spans[:0], room, MaxFrames }

// NextStream empties the plan, and leaves the rest of the packet to another stream.
func (p *Plan) NextStream() {
	for _, s := range p.spans {
		p.room -= HeaderSize + lengthSize + s.Len()
		p.frames--
	}
	p.spans = p.spans[:0]
}

// Spans returns the plan in stream order. It is valid until the next Reset.
func (p *Plan) Spans() []Span { return p.spans }

// free returns how many more bytes fit, either joined to a frame that is planned already or in a new one.
func (p *Plan) free(joined bool) int {
	frames, room := len(p.spans), p.room
	if !joined {
		frames++
	}
	if frames > p.frames {
		return 0
	}
	for _, s := range p.spans {
		room -= s.Len()
	}
	return room - frames*HeaderSize - (frames-1)*lengthSize
}
