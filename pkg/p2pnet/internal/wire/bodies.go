package wire

import (
	"net/netip"
	"slices"
	"time"
)

// Bounds on what a body may hold.
const (
	MaxPlayers = 256
	MaxRoster  = 4 * MaxPlayers // it also lists those whose last messages are still to come
	MaxAddrs   = 8
	MaxPayload = 768
	// MaxClock keeps sums with a host's clock from overflowing.
	MaxClock = 100 * 365 * 24 * time.Hour
)

// Features are what a peer can do beyond the first release. Each end names its own in the handshake.
type Features uint64

// The features.
const (
	StreamExpiry   Features = 1 << iota // it forgets quiet sequenced streams
	Merge                               // it can follow a host that yields
	SmallPackets                        // it shrinks its packets on a narrow path, and joins fragments
	NormalPassword                      // as a host, it accepts its password in NFC and in NFD
	Compact                             // it reads the compact encodings of the world
	Lanes                               // it has more lanes than the first, and obeys fences
	Patches                             // it takes snapshots compressed, and as their differences from what it has
	Traffic                             // as a host, it counts each event's bytes for a tool

	AllFeatures = StreamExpiry | Merge | SmallPackets | NormalPassword | Compact | Lanes | Patches | Traffic
)

// ReceiptEvent is the unreliable event with which the world acknowledges motion, in at most MaxReceipt bytes.
const (
	ReceiptEvent = "p2pnet.world.receipt"
	MaxReceipt   = 12
)

// Has reports whether feature is among f.
func (f Features) Has(feature Features) bool { return f&feature != 0 }

// An Epoch names one host's term: how many hosts there have been, then that host's id.
// So no two peers can ever host the same epoch, whatever each has missed.
type Epoch uint64

// Term counts the hosts so far.
func (e Epoch) Term() uint32 { return uint32(e >> 32) }

// Host is the id of the epoch's host.
func (e Epoch) Host() uint32 { return uint32(e) }

// Next is the epoch in which host takes over from e.
func (e Epoch) Next(host uint32) Epoch { return Epoch(e.Term()+1)<<32 | Epoch(host) }

// Greeting is what a host tells a joiner during the handshake: the settings of both ends of the link.
type Greeting struct {
	Message   int      `cbor:"1,keyasint"`
	PeerQueue int      `cbor:"2,keyasint"`
	NoRepeats bool     `cbor:"3,keyasint,omitempty"`
	Features  Features `cbor:"4,keyasint,omitempty"`
}

// Request is what a joiner tells the host during the handshake.
type Request struct {
	Name    string `cbor:"1,keyasint,omitempty"`
	Game    string `cbor:"2,keyasint,omitempty"`
	Tool    bool   `cbor:"3,keyasint,omitempty"`
	CanHost bool   `cbor:"4,keyasint,omitempty"`
	Private bool   `cbor:"5,keyasint,omitempty"`
	// These are set by a member that votes for, or follows, a new host.
	Session uint64 `cbor:"6,keyasint,omitempty"`
	Epoch   Epoch  `cbor:"7,keyasint,omitempty"`
	LastID  uint32 `cbor:"8,keyasint,omitempty"`

	NoRepeats bool     `cbor:"9,keyasint,omitempty"`
	Features  Features `cbor:"10,keyasint,omitempty"`

	// Claim makes this no request to join, but a word to a rival host.
	Claim *Claim `cbor:"11,keyasint,omitempty"`
	// MergeID is the id of a member whose host has yielded.
	MergeID uint32 `cbor:"12,keyasint,omitempty"`
	// SnapshotLimit is the largest state that it keeps.
	SnapshotLimit int `cbor:"13,keyasint,omitempty"`
	// Payload is for the game's approval.
	Payload []byte `cbor:"14,keyasint,omitempty"`
}

// Valid checks a request.
func (r *Request) Valid() bool { return ValidLabel(r.Name) && len(r.Payload) <= MaxPayload }

// NotASession is the Session of a request with a Claim, which makes a released peer refuse it. True ids are odd.
const NotASession = 2

// Claim says which host of a split session the sender follows.
type Claim struct {
	Session uint64 `cbor:"1,keyasint"`
	Epoch   Epoch  `cbor:"2,keyasint"`
	Players int    `cbor:"3,keyasint,omitempty"` // on its side, if the sender is that host
}

// Rules is the part of the host's settings that an heir carries on.
type Rules struct {
	Game        string `cbor:"1,keyasint,omitempty"`
	Players     int    `cbor:"2,keyasint"`
	Tools       uint8  `cbor:"3,keyasint,omitempty"`
	Migrate     bool   `cbor:"4,keyasint,omitempty"`
	Private     bool   `cbor:"5,keyasint,omitempty"`
	Closed      bool   `cbor:"6,keyasint,omitempty"`
	Loopback    bool   `cbor:"7,keyasint,omitempty"` // the session never leaves one machine
	LastID      uint32 `cbor:"8,keyasint"`
	AnySurvivor bool   `cbor:"9,keyasint,omitempty"`
	// HeirNeeds are the features without which a host would drop some of the session's state.
	HeirNeeds Features `cbor:"10,keyasint,omitempty"`
}

// Valid checks the rules.
func (r *Rules) Valid() bool { return r.Players >= 1 && r.Players <= MaxPlayers && ValidLabel(r.Game) }

// Welcome is a host's first message.
type Welcome struct {
	You     uint32        `cbor:"1,keyasint"`
	Host    uint32        `cbor:"2,keyasint"`
	Session uint64        `cbor:"3,keyasint"`
	Epoch   Epoch         `cbor:"4,keyasint"`
	Clock   time.Duration `cbor:"5,keyasint"`
	Via     string        `cbor:"6,keyasint"`
	Rules   Rules         `cbor:"7,keyasint"`
	Members []Entry       `cbor:"8,keyasint"`
}

// Lists reports whether the roster has that id.
func (w *Welcome) Lists(id uint32) bool {
	return slices.ContainsFunc(w.Members, func(e Entry) bool { return e.ID == id })
}

// Valid checks a welcome.
func (w *Welcome) Valid() bool {
	return w.You != 0 && w.You != w.Host && w.Host == w.Epoch.Host() && w.Lists(w.Host) &&
		w.Clock >= 0 && w.Clock <= MaxClock && w.Rules.Valid() &&
		len(w.Members) <= MaxRoster && !slices.ContainsFunc(w.Members, func(e Entry) bool { return !e.Valid() })
}

// Entry is a player as the roster carries it.
type Entry struct {
	ID        uint32           `cbor:"1,keyasint"`
	Name      string           `cbor:"2,keyasint,omitempty"`
	Key       [32]byte         `cbor:"3,keyasint"`
	Away      bool             `cbor:"4,keyasint,omitempty"`
	Dedicated bool             `cbor:"5,keyasint,omitempty"`
	CanHost   bool             `cbor:"6,keyasint,omitempty"`
	Addrs     []netip.AddrPort `cbor:"7,keyasint,omitempty"` // where to reach it should it become host
	Features  Features         `cbor:"8,keyasint,omitempty"`
	// PassedOver is set in place of CanHost while another player is a better heir. Unless Reserve or
	// Stranded says why, that is because it lacks the rules' HeirNeeds.
	PassedOver bool       `cbor:"9,keyasint,omitempty"`
	Endpoints  []Endpoint `cbor:"10,keyasint,omitempty"`
	NoIP       bool       `cbor:"11,keyasint,omitempty"` // it can host, but only on its endpoints
	Reserve    bool       `cbor:"12,keyasint,omitempty"` // fewer can reach it than the heirs
	Stranded   bool       `cbor:"13,keyasint,omitempty"` // it can reach no heir
}

// Valid checks an entry.
func (e *Entry) Valid() bool {
	return e.ID != 0 && ValidLabel(e.Name) && len(e.Addrs) <= MaxAddrs && ValidEndpoints(e.Endpoints)
}

// Farewell is the body of bye and, with a peer, of left.
type Farewell struct {
	Reason  string `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint,omitempty"`
	Peer    uint32 `cbor:"3,keyasint,omitempty"`
}

// Restarted names a player whose process was replaced.
type Restarted struct {
	Peer uint32 `cbor:"1,keyasint"`
}

// AddrList tells the other end where else this one may be reached.
type AddrList struct {
	Own        []netip.AddrPort `cbor:"1,keyasint,omitempty"`
	Advertised []netip.AddrPort `cbor:"2,keyasint,omitempty"`
	Endpoints  []Endpoint       `cbor:"3,keyasint,omitempty"`
}

// Valid checks the endpoints.
func (l *AddrList) Valid() bool { return ValidEndpoints(l.Endpoints) }

// HostChange is the body of move and deposed.
type HostChange struct {
	Epoch Epoch `cbor:"1,keyasint"`
}

// OtherHost is the body of rival and merge.
type OtherHost struct {
	Epoch     Epoch            `cbor:"1,keyasint"`
	Key       [32]byte         `cbor:"2,keyasint"`
	Addrs     []netip.AddrPort `cbor:"3,keyasint,omitempty"`
	Endpoints []Endpoint       `cbor:"4,keyasint,omitempty"`
}

// Valid checks the endpoints.
func (h *OtherHost) Valid() bool { return ValidEndpoints(h.Endpoints) }

// SyncRefusal says why there is no snapshot.
type SyncRefusal struct {
	TooLarge bool   `cbor:"1,keyasint,omitempty"` // otherwise it is worth asking again
	Message  string `cbor:"2,keyasint"`
}

// SnapshotHeader comes before a snapshot's data.
type SnapshotHeader struct {
	For  uint8 `cbor:"1,keyasint"`
	Size int   `cbor:"2,keyasint"`
	// These are set if the data is the blocks of a patch, and not the sections themselves.
	Blocks   int           `cbor:"3,keyasint,omitempty"`
	Checksum uint32        `cbor:"4,keyasint,omitempty"`
	Columns  map[int][]int `cbor:"5,keyasint,omitempty"` // their sizes, for each section that is split, by its place
}
