// Package discovery has what package lan shares with the networks that it runs on: the
// beacons in which peers say what they are doing, and the medium that carries them.
package discovery

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	// MaxBeacon is the size limit of a beacon, in bytes.
	MaxBeacon = 1200
	// MaxInfo is the size limit of [Claim.Info], in bytes.
	MaxInfo = 256

	magic = "p2pL"
)

// A Role says what the sender of a beacon is doing.
type Role uint8

// The roles.
const (
	Gone      Role = iota // has stopped; sent a few times, then nothing
	Browsing              // asks hosts to answer now
	Searching             // takes part in elections
	Hosting
)

// A Claim is what a node says about itself.
type Claim struct {
	Role     Role   `cbor:"4,keyasint,omitempty"`
	Game     string `cbor:"5,keyasint,omitempty"`
	Priority int32  `cbor:"6,keyasint,omitempty"`
	// Willing marks a searcher who hears enough others to host.
	Willing    bool   `cbor:"7,keyasint,omitempty"`
	Port       uint16 `cbor:"8,keyasint,omitempty"`
	Name       string `cbor:"9,keyasint,omitempty"`
	Info       string `cbor:"10,keyasint,omitempty"`
	Players    uint16 `cbor:"11,keyasint,omitempty"`
	MaxPlayers uint16 `cbor:"12,keyasint,omitempty"`
	Open       bool   `cbor:"13,keyasint,omitempty"`
	// Movable marks a lobby that would dissolve into a better one.
	Movable bool `cbor:"14,keyasint,omitempty"`
}

// A Beacon is the only datagram of discovery.
type Beacon struct {
	Version uint32 `cbor:"1,keyasint"`
	ID      uint64 `cbor:"2,keyasint"`
	Seq     uint64 `cbor:"3,keyasint"`
	Claim
}

// Encode returns the datagram.
func (b Beacon) Encode() ([]byte, error) {
	body, err := codec.Marshal(b)
	return append([]byte(magic), body...), err
}

// Decode fails on anything but a valid beacon of this protocol version.
func Decode(datagram []byte) (Beacon, error) {
	var b Beacon
	body, found := bytes.CutPrefix(datagram, []byte(magic))
	if !found || len(datagram) > MaxBeacon {
		return b, errors.New("not a beacon")
	}
	if err := codec.Unmarshal(body, &b); err != nil {
		return b, err
	}
	switch {
	case b.Version != p2pnet.ProtocolVersion:
		return b, fmt.Errorf("beacon of protocol version %d", b.Version)
	case b.ID == 0 || b.Role > Hosting || b.Role == Hosting && b.Port == 0:
		return b, errors.New("beacon with a bad id, role or port")
	case !Fits(b.Name, p2pnet.MaxName) || !Fits(b.Game, p2pnet.MaxName) || !Fits(b.Info, MaxInfo):
		return b, errors.New("beacon with bad text")
	}
	return b, nil
}

// Fits reports whether text is valid UTF-8 of at most limit bytes.
func Fits(text string, limit int) bool { return len(text) <= limit && utf8.ValidString(text) }
