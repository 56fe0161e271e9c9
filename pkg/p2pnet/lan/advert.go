// Package lan finds sessions on the local network, and agrees on a host when there is none.
//
// A host calls [Advertise], and a server browser calls [Browse]. A [Matchmaker]
// does both: it joins an open session, or elects a host among those who search.
//
// Discovery uses IPv4 broadcast and multicast on UDP port [Port], unless it is
// given another [Network], such as Bluetooth. Adverts are
// neither secret nor authenticated; joining still takes the session's password.
package lan

import (
	"cmp"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

const (
	// Port is the UDP port of discovery. All programs on a machine share it.
	Port = 7776
	// MaxInfo is the size limit of [Advert.Info], in bytes.
	MaxInfo = discovery.MaxInfo
)

// A Network is somewhere to find sessions other than the IP network. Package
// bluetooth provides one. Its methods are not for games to call or implement.
type Network interface{ discovery.Network }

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
	// Endpoint takes the place of Addr on a [Network]. It is a target such as "bt:AA:BB:CC:DD:EE:FF".
	Endpoint string
}

// Code returns the session's join code, or its Endpoint if it has one.
func (a Advert) Code() string {
	code, err := joincode.Encode(a.Addr)
	if err != nil {
		return a.target()
	}
	return code
}

func (a Advert) target() string { return cmp.Or(a.Endpoint, a.Addr.String()) }
