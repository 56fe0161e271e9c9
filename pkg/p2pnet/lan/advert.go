// Package lan finds sessions on the local network, and agrees on a host when there is none.
//
// A host calls [Advertise], and a server browser calls [Browse]. A [Matchmaker]
// does both: it joins an open session, or elects a host among those who search.
//
// Discovery uses IPv4 broadcast and multicast on UDP port [Port]. Adverts are
// neither secret nor authenticated; joining still takes the session's password.
package lan

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	// Port is the UDP port of discovery. All programs on a machine share it.
	Port = 7776
	// MaxInfo is the size limit of [Advert.Info], in bytes.
	MaxInfo = 256

	maxBeacon = 1200
	magic     = "p2pL"
)

// Advert describes a session on the local network. Its texts come from another
// machine: they are valid UTF-8, but may hold control characters.
type Advert struct {
	// ID is random, and lasts as long as that host advertises.
	ID uint64
	// Addr is where the session listens.
	Addr netip.AddrPort
	// Name is the host's name, and Game the game's id.
	Name, Game string
	// Info is the game's own text, such as the map and the mode.
	Info string
	// Players is how many are in the session, out of MaxPlayers.
	Players, MaxPlayers int
	// Open says whether the session takes another player.
	Open bool
}

// Code returns the session's join code.
func (a Advert) Code() string {
	code, err := joincode.Encode(a.Addr)
	if err != nil {
		return a.Addr.String()
	}
	return code
}

// role says what the sender of a beacon is doing.
type role uint8

const (
	roleGone      role = iota // has stopped; sent a few times, then nothing
	roleBrowsing              // asks hosts to answer now
	roleSearching             // takes part in elections
	roleHosting
)

// claim is what a node says about itself.
type claim struct {
	Role     role   `cbor:"4,keyasint,omitempty"`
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

// beacon is the only datagram of discovery.
type beacon struct {
	Version uint32 `cbor:"1,keyasint"`
	ID      uint64 `cbor:"2,keyasint"`
	Seq     uint64 `cbor:"3,keyasint"`
	claim
}

func (b beacon) encode() ([]byte, error) {
	body, err := codec.Marshal(b)
	return append([]byte(magic), body...), err
}

func decodeBeacon(datagram []byte) (beacon, error) {
	var b beacon
	body, found := bytes.CutPrefix(datagram, []byte(magic))
	if !found || len(datagram) > maxBeacon {
		return b, errors.New("not a beacon")
	}
	if err := codec.Unmarshal(body, &b); err != nil {
		return b, err
	}
	switch {
	case b.Version != p2pnet.ProtocolVersion:
		return b, fmt.Errorf("beacon of protocol version %d", b.Version)
	case b.ID == 0 || b.Role > roleHosting || b.Role == roleHosting && b.Port == 0:
		return b, errors.New("beacon with a bad id, role or port")
	case !fits(b.Name, p2pnet.MaxName) || !fits(b.Game, p2pnet.MaxName) || !fits(b.Info, MaxInfo):
		return b, errors.New("beacon with bad text")
	}
	return b, nil
}

func fits(text string, limit int) bool { return len(text) <= limit && utf8.ValidString(text) }
