package conn

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	kindRegular   = wire.FirstEncrypted
	kindOutOfBand = wire.FirstEncrypted + 1 // numbered apart, so that losing one leaves no gap

	headerSize = 1 + 4 + truncatedSize // kind, connection id, packet number
	tagSize    = 16
	// unreliableOverhead is what a packet needs besides a whole unreliable message.
	unreliableOverhead = MaxPacket - MaxUnreliable

	// Packet numbers and stream offsets travel as their low 24 bits.
	truncatedSize  = 3
	truncatedRange = 1 << (8 * truncatedSize)
)

// PeekID returns the connection id of what looks like a session packet.
func PeekID(packet []byte) (uint32, bool) {
	if len(packet) < headerSize+tagSize || len(packet) > MaxPacket || packet[0] < kindRegular {
		return 0, false
	}
	return binary.BigEndian.Uint32(packet[1:]), true
}

func appendHeader(dst []byte, kind byte, id uint32, number uint64) []byte {
	return appendTruncated(binary.BigEndian.AppendUint32(append(dst, kind), id), number)
}

func appendTruncated(dst []byte, n uint64) []byte {
	return append(dst, byte(n>>16), byte(n>>8), byte(n))
}

// expand returns the number nearest to near that ends in the three bytes of b.
func expand(b []byte, near uint64) uint64 {
	low := uint64(b[0])<<16 | uint64(b[1])<<8 | uint64(b[2])
	lowest := near - min(near, truncatedRange/2)
	return lowest + (low-lowest)%truncatedRange
}

// packetCipher protects the packets of one direction.
type packetCipher struct {
	aead  cipher.AEAD
	nonce [12]byte // a local array would escape to the heap
}

func newPacketCipher(key [32]byte) packetCipher {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // the key has a valid length
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // AES has the block size that GCM needs
	}
	return packetCipher{aead: aead}
}

func (p *packetCipher) nonceFor(kind byte, number uint64) []byte {
	p.nonce[3] = kind - kindRegular
	binary.BigEndian.PutUint64(p.nonce[4:], number)
	return p.nonce[:]
}

// seal encrypts the packet that starts at buf[start] and appends its tag.
func (p *packetCipher) seal(buf []byte, start int, number uint64) []byte {
	body := start + headerSize
	return p.aead.Seal(buf[:body], p.nonceFor(buf[start], number), buf[body:], buf[start:body])
}

// open decrypts a packet in place and returns its frames.
func (p *packetCipher) open(packet []byte, number uint64) ([]byte, bool) {
	body := packet[headerSize:]
	frames, err := p.aead.Open(body[:0], p.nonceFor(packet[0], number), body, packet[:headerSize])
	return frames, err == nil
}
