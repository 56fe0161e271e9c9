package voice

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/p2pnet/p2pnet/pkg/voice/internal/plug"
)

// A Codec is a way to store a frame. Every frame names its codec, so the speakers of one session need not agree.
type Codec uint8

// The codecs, with their text forms and rates.
const (
	ADPCM Codec = iota // "adpcm": IMA ADPCM, 64 kbit/s
	MuLaw              // "ulaw": G.711 mu-law, 128 kbit/s
	PCM16              // "pcm16": uncompressed, 256 kbit/s
	Opus               // "opus": 16 kbit/s, in a program that imports package opus
)

var codecNames = []string{"adpcm", "ulaw", "pcm16", "opus"}

// Available reports whether this program can encode and decode c.
func (c Codec) Available() bool { return c <= PCM16 || c == Opus && plug.NewOpusEncoder != nil }

func (c Codec) check() error {
	switch {
	case c.Available():
		return nil
	case c == Opus:
		return fmt.Errorf("%w: codec opus needs a program that imports pkg/voice/opus", ErrBadConfig)
	}
	return fmt.Errorf("%w: codec %v", ErrBadConfig, c)
}

// String returns the codec's text form.
func (c Codec) String() string { return nameOf(codecNames, c) }

// MarshalText returns the codec's text form.
func (c Codec) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a text form, in any letter case.
func (c *Codec) UnmarshalText(text []byte) error { return valueOf(codecNames, text, c) }

// pcm is one frame of 16-bit samples.
type pcm [FrameSamples]int16

func (p *pcm) set(samples []float32) {
	for i := range p {
		p[i] = clamp16(int(math.Round(float64(samples[i]) * 32768)))
	}
}

func (p *pcm) get(samples []float32) {
	for i, v := range p {
		samples[i] = float32(v) / 32768
	}
}

func clamp16(v int) int16 { return int16(max(math.MinInt16, min(v, math.MaxInt16))) }

// size is the length of an encoded frame. That of Opus varies.
func (c Codec) size() int {
	return [...]int{ADPCM: adpcmHeader + FrameSamples/2, MuLaw: FrameSamples, PCM16: 2 * FrameSamples}[c]
}

func (c Codec) encode(dst []byte, frame *pcm) []byte {
	switch c {
	case ADPCM:
		dst = appendADPCM(dst, frame)
	case MuLaw:
		for _, v := range frame {
			dst = append(dst, toMuLaw(v))
		}
	case PCM16:
		for _, v := range frame {
			dst = binary.LittleEndian.AppendUint16(dst, uint16(v))
		}
	}
	return dst
}

func (c Codec) decode(frame *pcm, data []byte) error {
	if c > PCM16 {
		return fmt.Errorf("%w: codec %v", ErrBadPacket, c)
	}
	if len(data) != c.size() {
		return fmt.Errorf("%w: %d bytes of %v, not %d", ErrBadPacket, len(data), c, c.size())
	}
	switch c {
	case ADPCM:
		return decodeADPCM(frame, data)
	case MuLaw:
		for i := range frame {
			frame[i] = fromMuLaw(data[i])
		}
	case PCM16:
		for i := range frame {
			frame[i] = int16(binary.LittleEndian.Uint16(data[2*i:]))
		}
	}
	return nil
}

const muLawBias = 0x84

func toMuLaw(sample int16) byte {
	v, sign := int(sample), 0
	if v < 0 {
		v, sign = -v, 0x80
	}
	v = min(v+muLawBias, math.MaxInt16)
	exponent := bits.Len(uint(v)) - 8
	return ^byte(sign | exponent<<4 | v>>(exponent+3)&0x0f)
}

func fromMuLaw(code byte) int16 {
	code = ^code
	v := (int16(code&0x0f)<<3+muLawBias)<<(code>>4&7) - muLawBias
	if code&0x80 != 0 {
		return -v
	}
	return v
}
