package discovery

import (
	"net"
	"net/netip"
)

// A Medium carries beacons to and from everyone nearby. One goroutine may send while another receives.
type Medium interface {
	Traits() Traits
	Send(datagram []byte)
	// Receive blocks. It fails only once the medium is closed.
	Receive(buf []byte) (int, Origin, error)
	// Maintain is called often, by the goroutine that sends.
	Maintain()
	Close()
}

// Traits say how a medium differs from an IP network, whose traits are all zero.
type Traits struct {
	// ID is what this peer's beacons must have as their id, on a medium with no room for a random one.
	ID uint64
	// Port stands in for the UDP port of a session.
	Port uint16
	// Slowness multiplies every wait of discovery and of the election.
	Slowness int
	// MaxPlayers is how many fit into a session that is on this network alone.
	MaxPlayers int
}

// An Origin is where a beacon came from. It has one of its fields.
type Origin struct {
	IP       netip.Addr
	Endpoint string // as Join takes it
}

// A Network is a place without IP addresses in which sessions can be found.
type Network interface {
	// Name is the Network of its addresses.
	Name() string
	// Speak opens a medium for a host or a searcher of game.
	Speak(game string) (Medium, error)
	// Browse opens a medium that hears the hosts of game, or of every game if that is empty.
	Browse(game string) (Medium, error)
	// Listen opens a session's transport.
	Listen() (net.PacketConn, error)
}
