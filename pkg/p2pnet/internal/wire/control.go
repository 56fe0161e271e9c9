package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/p2pnet/p2pnet/internal/codec"
)

// Kind is the first byte of a control message, which is for the other session and not for its game.
// A peer skips the kinds that it does not know.
type Kind byte

// The kinds of control message.
const (
	KindWelcome Kind = iota + 1
	KindMember
	KindLeft
	KindRules
	KindBye
	KindByeSeen
	KindName
	KindClock
	KindClockReply
	KindProbe
	KindProbeReply
	KindStats
	KindStatsReply
	KindSync
	KindSyncRefused
	KindSnapshot
	KindSnapshotData
	KindChallenge
	KindResponse
	KindAddrs
	KindPause
	KindPaused
	KindMove
	KindDeposed
	KindRestart
	KindRival
	KindMerge
	KindFence
	KindCompare
	KindHashes
	KindBans
	KindHealth
	KindTraffic
	KindTrafficReply
)

var kindNames = map[Kind]string{
	KindWelcome: "welcome", KindMember: "member", KindLeft: "left", KindRules: "rules",
	KindBye: "bye", KindByeSeen: "bye seen", KindName: "name",
	KindClock: "clock", KindClockReply: "clock reply", KindProbe: "probe", KindProbeReply: "probe reply",
	KindStats: "stats", KindStatsReply: "stats reply", KindSync: "sync", KindSyncRefused: "sync refused",
	KindSnapshot: "snapshot", KindSnapshotData: "snapshot data", KindChallenge: "challenge",
	KindResponse: "response", KindAddrs: "addrs", KindPause: "pause", KindPaused: "paused",
	KindMove: "move", KindDeposed: "deposed", KindRestart: "restart", KindRival: "rival", KindMerge: "merge",
	KindFence: "fence", KindCompare: "compare", KindHashes: "hashes", KindBans: "bans", KindHealth: "health",
	KindTraffic: "traffic", KindTrafficReply: "traffic reply",
}

// MaxControl bounds a control message. The largest is a welcome with a full roster.
const MaxControl = 128 << 10

func (k Kind) String() string {
	if name, known := kindNames[k]; known {
		return name
	}
	return fmt.Sprintf("control %d", byte(k))
}

// NeedsOrder reports whether a kind must come reliably, where flow control also bounds what it can queue.
func (k Kind) NeedsOrder() bool {
	switch k {
	case KindBye, KindByeSeen, KindClock, KindClockReply, KindProbe, KindProbeReply,
		KindChallenge, KindResponse, KindMove, KindDeposed, KindMerge, KindHealth:
		return false
	default:
		return kindNames[k] != ""
	}
}

// With returns a message of this kind whose body is the given bytes, if any.
func (k Kind) With(body ...byte) []byte { return append([]byte{byte(k)}, body...) }

// AppendNumbers encodes the frequent control messages, which must not allocate.
func AppendNumbers(b []byte, kind Kind, numbers ...uint64) []byte {
	b = append(b, byte(kind))
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// Marshal encodes one of this package's bodies.
func Marshal[T any](body T) []byte {
	b, err := codec.Marshal(body)
	if err != nil {
		panic(err) // every body is a plain struct
	}
	return b
}

// Control encodes a control message with a body.
func Control[T any](kind Kind, body T) []byte { return kind.With(Marshal(body)...) }

// Unmarshal decodes a body, and checks it if it has a method Valid.
func Unmarshal[T any](data []byte) (*T, error) {
	body := new(T)
	if codec.Unmarshal(data, body) != nil {
		return nil, ErrMalformed
	}
	if checked, ok := any(body).(interface{ Valid() bool }); ok && !checked.Valid() {
		return nil, ErrMalformed
	}
	return body, nil
}

// Handle decodes a body and passes it on.
func Handle[T any](data []byte, handle func(*T) error) error {
	body, err := Unmarshal[T](data)
	if err != nil {
		return err
	}
	return handle(body)
}

// TooLate is the body of a "bye seen" from a host that had saved its state for an heir before the peer's last events came.
const TooLate = 1
