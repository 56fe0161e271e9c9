package wire

import "encoding/binary"

// HoldsState is the body of a sync from a peer that may have some of the state already.
const HoldsState = 1

// Comparison names one exchange in which a host learns what a peer has of a state. It starts each compare and hashes.
type Comparison struct {
	For  uint8 // as in SnapshotHeader
	Salt uint64
}

// Head encodes the start of a message.
func (c Comparison) Head(kind Kind) []byte {
	return binary.BigEndian.AppendUint64(kind.With(c.For), c.Salt)
}

// ParseComparison splits a message's body.
func ParseComparison(body []byte) (c Comparison, rest []byte, err error) {
	r := Reader{Rest: body}
	c = Comparison{For: r.Byte(), Salt: r.Uint64()}
	return c, r.Rest, r.Err()
}
