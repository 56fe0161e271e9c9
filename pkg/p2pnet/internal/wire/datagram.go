// Package wire encodes what two sessions say to each other: events, control messages and the names
// in them. It also holds the table of the first bytes of datagrams. docs/spec/protocol.md specifies all of it.
package wire

// The first byte of a datagram says whose it is.
const (
	// FirstRelay is the lowest of the eight kinds that pass between a host and its relay.
	FirstRelay = 0x20
	// FirstOurs is the lowest that is for the session. Those below belong to STUN and the relay.
	FirstOurs = 0x40

	Hello          = 0x40
	Offer          = 0x41
	Init           = 0x42
	Reply          = 0x43
	Finish         = 0x44
	Pending        = 0x45
	RelayChallenge = 0x46
	RelayAnswer    = 0x47
	Knock          = 0x48 // opens the sender's router, and is ignored
	Restart        = 0x49
	Version        = 0x4a
	Refusal        = 0x4b

	// FirstEncrypted is the lowest of a connection's own packets.
	FirstEncrypted = 0x80
)

// RelayChallengeSize is the size of a relay's challenge, and of the answer.
const RelayChallengeSize = 17

var datagramNames = map[byte]string{
	Hello: "hello", Offer: "offer", Init: "init", Reply: "reply", Finish: "finish", Pending: "pending",
	RelayChallenge: "relay challenge", RelayAnswer: "relay answer", Knock: "knock",
	Restart: "restart", Version: "version", Refusal: "refusal",
}

// DatagramName names a datagram that is not encrypted, for a trace.
func DatagramName(first byte) string {
	if name, known := datagramNames[first]; known {
		return name
	}
	return "unknown"
}
