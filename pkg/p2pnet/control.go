package p2pnet

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
)

// controlKind is the first byte of a message between two sessions' cores. Unknown kinds are skipped.
type controlKind byte

const (
	controlWelcome controlKind = iota + 1
	controlMember
	controlLeft
	controlRules
	controlBye
	controlByeSeen
	controlName
	controlClock
	controlClockReply
	controlProbe
	controlProbeReply
	controlStats
	controlStatsReply
	controlSync
	controlSyncRefused
	controlSnapshot
	controlSnapshotData
	controlChallenge
	controlResponse
	controlAddrs
	controlPause
	controlPaused
	controlMove
	controlDeposed
	controlRestart
	controlRival
	controlMerge
)

var controlNames = [...]string{
	controlWelcome: "welcome", controlMember: "member", controlLeft: "left", controlRules: "rules",
	controlBye: "bye", controlByeSeen: "bye seen", controlName: "name",
	controlClock: "clock", controlClockReply: "clock reply", controlProbe: "probe", controlProbeReply: "probe reply",
	controlStats: "stats", controlStatsReply: "stats reply", controlSync: "sync", controlSyncRefused: "sync refused",
	controlSnapshot: "snapshot", controlSnapshotData: "snapshot data", controlChallenge: "challenge",
	controlResponse: "response", controlAddrs: "addrs", controlPause: "pause", controlPaused: "paused",
	controlMove: "move", controlDeposed: "deposed", controlRestart: "restart",
	controlRival: "rival", controlMerge: "merge",
}

// needsOrder reports whether a kind must come reliably, where flow control also bounds what it can queue.
func (k controlKind) needsOrder() bool {
	switch k {
	case controlBye, controlByeSeen, controlClock, controlClockReply, controlProbe, controlProbeReply,
		controlChallenge, controlResponse, controlMove, controlDeposed, controlMerge:
		return false
	default:
		return k >= controlWelcome && int(k) < len(controlNames)
	}
}

// maxControl bounds a control message; the largest is a welcome with a full roster.
const maxControl = 128 << 10

// features are what a peer can do beyond the first release. Each end names its own in the handshake.
type features uint64

const (
	featureStreamExpiry   features = 1 << iota // it forgets quiet sequenced streams
	featureMerge                               // it can follow a host that yields
	featureSmallPackets                        // it shrinks its packets on a narrow path, and joins fragments
	featureNormalPassword                      // as a host, it accepts its password in NFC and in NFD

	allFeatures = featureStreamExpiry | featureMerge | featureSmallPackets | featureNormalPassword
)

func (f features) has(feature features) bool { return f&feature != 0 }

// greeting is what a host tells a joiner during the handshake: the settings of both ends of the link.
type greeting struct {
	Message   int      `cbor:"1,keyasint"`
	PeerQueue int      `cbor:"2,keyasint"`
	NoRepeats bool     `cbor:"3,keyasint,omitempty"`
	Features  features `cbor:"4,keyasint,omitempty"`
}

// joinRequest is what a joiner tells the host during the handshake.
type joinRequest struct {
	Name    string `cbor:"1,keyasint,omitempty"`
	Game    string `cbor:"2,keyasint,omitempty"`
	Tool    bool   `cbor:"3,keyasint,omitempty"`
	CanHost bool   `cbor:"4,keyasint,omitempty"`
	Private bool   `cbor:"5,keyasint,omitempty"`
	// These are set by a member that votes for, or follows, a new host.
	Session uint64 `cbor:"6,keyasint,omitempty"`
	Epoch   epoch  `cbor:"7,keyasint,omitempty"`
	LastID  PeerID `cbor:"8,keyasint,omitempty"`

	NoRepeats bool     `cbor:"9,keyasint,omitempty"`
	Features  features `cbor:"10,keyasint,omitempty"`

	// Claim makes this no request to join, but a word to a rival host.
	Claim *claim `cbor:"11,keyasint,omitempty"`
	// MergeID is the id of a member whose host has yielded.
	MergeID PeerID `cbor:"12,keyasint,omitempty"`
}

// claim says which host of a split session the sender follows.
type claim struct {
	Session uint64 `cbor:"1,keyasint"`
	Epoch   epoch  `cbor:"2,keyasint"`
	Players int    `cbor:"3,keyasint,omitempty"` // on its side, if the sender is that host
}

// otherHost is the body of rival and merge.
type otherHost struct {
	Epoch epoch            `cbor:"1,keyasint"`
	Key   Key              `cbor:"2,keyasint"`
	Addrs []netip.AddrPort `cbor:"3,keyasint,omitempty"`
}

// rules is the part of the host's settings that an heir carries on.
type rules struct {
	Game     string     `cbor:"1,keyasint,omitempty"`
	Players  int        `cbor:"2,keyasint"`
	Tools    ToolAccess `cbor:"3,keyasint,omitempty"`
	Migrate  bool       `cbor:"4,keyasint,omitempty"`
	Private  bool       `cbor:"5,keyasint,omitempty"`
	Closed   bool       `cbor:"6,keyasint,omitempty"`
	Loopback bool       `cbor:"7,keyasint,omitempty"` // the session never leaves one machine
	LastID   PeerID     `cbor:"8,keyasint"`

	AnySurvivor bool `cbor:"9,keyasint,omitempty"`
}

func (r *rules) valid() bool {
	return r.Players >= 1 && r.Players <= mostPlayers && checkLabel(r.Game) == nil
}

type welcome struct {
	You     PeerID        `cbor:"1,keyasint"`
	Host    PeerID        `cbor:"2,keyasint"`
	Session uint64        `cbor:"3,keyasint"`
	Epoch   epoch         `cbor:"4,keyasint"`
	Clock   time.Duration `cbor:"5,keyasint"`
	Via     Via           `cbor:"6,keyasint"`
	Rules   rules         `cbor:"7,keyasint"`
	Members []entry       `cbor:"8,keyasint"`
}

func (w *welcome) lists(id PeerID) bool {
	return slices.ContainsFunc(w.Members, func(e entry) bool { return e.ID == id })
}

func (w *welcome) valid(tool bool) bool {
	return w.You != 0 && w.You != w.Host && w.Host == w.Epoch.host() && w.lists(w.Host) && w.lists(w.You) != tool &&
		w.Clock >= 0 && w.Clock <= mostClock && w.Rules.valid() &&
		len(w.Members) <= maxRoster && !slices.ContainsFunc(w.Members, func(e entry) bool { return !e.valid() })
}

// entry is a member as the roster carries it.
type entry struct {
	ID        PeerID           `cbor:"1,keyasint"`
	Name      string           `cbor:"2,keyasint,omitempty"`
	Key       Key              `cbor:"3,keyasint"`
	Away      bool             `cbor:"4,keyasint,omitempty"`
	Dedicated bool             `cbor:"5,keyasint,omitempty"`
	CanHost   bool             `cbor:"6,keyasint,omitempty"`
	Addrs     []netip.AddrPort `cbor:"7,keyasint,omitempty"` // where to reach it should it become host
}

func (e *entry) valid() bool {
	return e.ID != 0 && checkLabel(e.Name) == nil && len(e.Addrs) <= maxAddrs
}

func (e *entry) peer() Peer { return Peer{e.ID, e.Name, e.Key, e.Away, e.Dedicated} }

// farewell is the body of bye and, with a peer, of left.
type farewell struct {
	Reason  Reason `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint,omitempty"`
	Peer    PeerID `cbor:"3,keyasint,omitempty"`
}

func (f farewell) why() DisconnectError {
	if f.Reason == ReasonPanic { // only this peer's own library may say so
		f.Reason = ReasonEnded
	}
	return DisconnectError{Reason(clip(string(f.Reason))), clip(f.Message)}
}

// restart names a player whose process was replaced.
type restart struct {
	Peer PeerID `cbor:"1,keyasint"`
}

// addrList tells the other end where else this one may be reached.
type addrList struct {
	Own        []netip.AddrPort `cbor:"1,keyasint,omitempty"`
	Advertised []netip.AddrPort `cbor:"2,keyasint,omitempty"`
}

// hostChange is the body of move and deposed.
type hostChange struct {
	Epoch epoch `cbor:"1,keyasint"`
}

type syncRefusal struct {
	TooLarge bool   `cbor:"1,keyasint,omitempty"` // otherwise worth asking again
	Message  string `cbor:"2,keyasint"`
}

type snapshotHeader struct {
	For  Source `cbor:"1,keyasint"`
	Size int    `cbor:"2,keyasint"`
}

func marshal[T any](body T) []byte {
	b, err := codec.Marshal(body)
	if err != nil {
		panic(err) // every body is a plain struct of this file
	}
	return b
}

func control[T any](kind controlKind, body T) []byte {
	return append([]byte{byte(kind)}, marshal(body)...)
}

// appendNumbers encodes the frequent control messages, which must not allocate.
func appendNumbers(b []byte, kind controlKind, numbers ...uint64) []byte {
	b = append(b, byte(kind))
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// withBody decodes a control message's body and hands it on.
func withBody[T any](c *core, l *link, body []byte, handle func(*core, *link, *T) error) error {
	v, err := decodeCBOR[T](body)
	if err != nil {
		return errMalformed
	}
	return handle(c, l, &v)
}
