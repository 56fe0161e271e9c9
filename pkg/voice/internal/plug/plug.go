// Package plug is where package opus hands its codec to package voice, which must not import a codec library.
package plug

// An Encoder codes consecutive frames of one voice.
type Encoder interface {
	// Encode returns how much of dst it filled, or 0 if it failed.
	Encode(dst []byte, frame []int16) int
	Reset()
}

// A Decoder decodes consecutive frames of one voice.
type Decoder interface {
	// Decode fills frame, and reports whether data held one. Without data it moves past a lost frame.
	Decode(frame []int16, data []byte) bool
	Reset()
}

// These are nil unless the program imports package opus.
var (
	NewOpusEncoder func() Encoder
	NewOpusDecoder func() Decoder
)
