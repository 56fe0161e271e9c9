package sock

import "net"

// A Resolver turns text into an address of its transport.
type Resolver interface {
	Resolve(target string) (net.Addr, error)
}

// ResolverOf returns the resolver of a transport, or of one that it wraps, or nil.
func ResolverOf(conn net.PacketConn) Resolver {
	switch conn := conn.(type) {
	case Resolver:
		return conn
	case interface{ Unwrap() net.PacketConn }:
		return ResolverOf(conn.Unwrap())
	}
	return nil
}

// Named returns the address that a transport prints as name. The resolver is the game's code, so it
// is asked only when a datagram is written, and never by the caller. A name that it refuses loses the datagram.
func Named(network, name string, resolver Resolver) Addr {
	return Addr{Key: Key{Name: name}, Other: &unresolved{network, name, resolver}}
}

type unresolved struct {
	network, name string
	resolver      Resolver
}

func (u *unresolved) Network() string { return u.network }
func (u *unresolved) String() string  { return u.name }

// destination returns what WriteTo takes for a.
func (a Addr) destination() (net.Addr, error) {
	if u, ok := a.Other.(*unresolved); ok {
		return u.resolver.Resolve(u.name)
	}
	return a.Net(), nil
}
