package voice

import (
	"encoding/binary"
	"fmt"
)

// A packet is a byte of flags, the frame's number and the encoded frame.
const (
	packetHeader = 5
	codecMask    = 0x0f
	heldShift    = 4
	heldMask     = 0x07
	lastFlag     = 0x80
)

type packet struct {
	codec  Codec
	held   int    // how many frames ago it was captured: more than 0 for pre-roll
	last   bool   // the gate closes after it, so the silence that follows is not a loss
	number uint32 // counts captured frames, sent or not
	frame  pcm
	opus   opusFrame // stands in for frame, if that is the codec
}

func (p *packet) append(dst []byte) []byte {
	flags := byte(p.codec) | byte(p.held)<<heldShift
	if p.last {
		flags |= lastFlag
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, flags), p.number)
	if p.codec == Opus {
		return append(dst, p.opus.bytes[:p.opus.size]...)
	}
	return p.codec.encode(dst, &p.frame)
}

func (p *packet) parse(data []byte) error {
	if len(data) < packetHeader {
		return fmt.Errorf("%w: only %d bytes", ErrBadPacket, len(data))
	}
	p.codec = Codec(data[0] & codecMask)
	p.held = int(data[0] >> heldShift & heldMask)
	p.last = data[0]&lastFlag != 0
	p.number = binary.LittleEndian.Uint32(data[1:])
	body := data[packetHeader:]
	if p.codec != Opus || !Opus.Available() {
		return p.codec.decode(&p.frame, body)
	}
	if len(body) == 0 || len(body) > maxOpusBytes {
		return fmt.Errorf("%w: %d bytes of opus, not 1 to %d", ErrBadPacket, len(body), maxOpusBytes)
	}
	p.opus.size = copy(p.opus.bytes[:], body)
	return nil
}
