// Package handshake takes two peers from an address to shared keys. Dialer and
// Acceptor have no socket, clock or goroutine. docs/spec/protocol.md has the format.
package handshake

import (
	"encoding/binary"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Version is the only protocol version that this build speaks.
const Version = 1

// RetryInterval is how often a Dialer repeats its last packet.
const RetryInterval = 250 * time.Millisecond

// ForAcceptor reports whether a joiner sends packets of this kind.
func ForAcceptor(packet []byte) bool {
	return len(packet) >= headerSize && (packet[0] == wire.Hello || packet[0] == wire.Init || packet[0] == wire.Finish)
}

const (
	magic      = "P2PN"
	headerSize = 1 + 8 // the kind and the attempt's id
	tagSize    = 16
	saltSize   = 16
	cookieSize = 4 + 16

	proposalSize = len(magic) + 2 + 4   // magic, lowest and highest version, features
	termsSize    = 1 + 4 + 1 + saltSize // version, features, flags, salt

	// A hello is padded, so that no answer to an unproved address is larger than it.
	helloSize = 64
	offerSize = headerSize + termsSize + cookieSize
	initSize  = headerSize + proposalSize + termsSize + cookieSize + 32 + tagSize
	// A shorter reply is dropped before Noise sees it, since Noise cannot undo reading half a message.
	leastReplySize = headerSize + 32 + 32 + 2*tagSize

	flagPassword = 1
)

type attempt [8]byte

func attemptOf(packet []byte) attempt { return attempt(packet[1:headerSize]) }

func header(kind byte, id attempt) []byte { return append([]byte{kind}, id[:]...) }

// proposal is the joiner's half of the cleartext negotiation.
func proposal() []byte {
	return binary.BigEndian.AppendUint32(append([]byte(magic), Version, Version), 0)
}

// terms is the host's half of the cleartext negotiation.
func terms(secret Secret) []byte {
	b := binary.BigEndian.AppendUint32([]byte{Version}, 0)
	if secret.Set {
		return append(append(b, flagPassword), secret.Salt[:]...)
	}
	return append(b, make([]byte, 1+saltSize)...)
}

func prologue(id attempt, proposal, terms []byte) []byte {
	return append(append(id[:], proposal...), terms...)
}

// Code is the reason in a refusal. Codes that a build does not know mean Denied.
type Code byte

// The refusals.
const (
	WrongVersion Code = iota + 1
	WrongPassword
	Full
	WrongGame
	Denied
	Closed
	NoTools
	Busy
)

// RefusalError is a host's refusal.
type RefusalError struct {
	Code    Code
	Message string
}

func (r *RefusalError) Error() string { return r.Message }

// Keys are what one end of a finished handshake needs for session packets.
type Keys struct {
	LocalID, RemoteID uint32
	Send, Receive     [32]byte
	Remote            [32]byte // the other end's static key
	Hash              [32]byte // Noise's handshake hash, which is the same at both ends
	RTT               time.Duration
}
