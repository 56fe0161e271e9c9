package relay

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// A registration's version says whether it has an instance.
const (
	versionPlain    = 1
	versionInstance = 2
)

// A kind is a datagram's first byte.
type kind byte

// Between a host and the control port, each followed by the lease's id.
const (
	kindData4    kind = wire.FirstRelay + iota // either way: a visitor's IPv4 address, then a datagram
	kindData6                                  // the same for IPv6
	kindRegister                               // host: take or keep a port
	kindRelease                                // host: give it back
	kindNonce                                  // relay: register again with this nonce
	kindLeased                                 // relay: the port is yours
	kindRefused                                // relay: it is not
	kindUnknown                                // relay: no such lease at your address
)

const (
	headerSize   = 1 + len(leaseID{})
	addrSize     = 16 + 2
	registerSize = headerSize + 2 + len(nonce{}) + 2 + scopeSize + len(key{})
	leasedSize   = headerSize + 2*addrSize

	flagHosting = 1 // in a registration: the sender hosts, and wants a credential for its heirs
)

// A leaseID is chosen by the host, and known only to it and the relay.
type leaseID [8]byte

// An instance is drawn at random by each session. It tells apart two that derive the same leaseID.
type instance [8]byte

// A nonce proves that its holder receives at an address.
type nonce [wire.RelayChallengeSize - 1]byte

type refusal byte

const (
	refusedVersion refusal = 1 + iota
	refusedToken
	refusedFull
	refusedInUse
)

var errInUse = errors.New("another host with this identity has the port")

func (r refusal) err() error {
	switch r {
	case refusedToken:
		return ErrToken
	case refusedFull:
		return ErrFull
	case refusedInUse:
		return errInUse
	default:
		return ErrVersion
	}
}

func appendHeader(dst []byte, k kind, id leaseID) []byte {
	return append(append(dst, byte(k)), id[:]...)
}

func parseHeader(datagram []byte) (k kind, id leaseID, body []byte, ok bool) {
	if len(datagram) < headerSize || kind(datagram[0]) < kindData4 || kind(datagram[0]) > kindUnknown {
		return 0, id, nil, false
	}
	return kind(datagram[0]), leaseID(datagram[1:]), datagram[headerSize:], true
}

func (k kind) isData() bool { return k == kindData4 || k == kindData6 }

func appendAddr(dst []byte, addr netip.AddrPort) []byte {
	ip := addr.Addr().As16()
	return binary.BigEndian.AppendUint16(append(dst, ip[:]...), addr.Port())
}

func parseAddr(b []byte) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(b)).Unmap(), binary.BigEndian.Uint16(b[16:]))
}

func appendData(dst []byte, id leaseID, visitor netip.AddrPort, payload []byte) []byte {
	if !visitor.Addr().Is4() {
		return append(appendAddr(appendHeader(dst, kindData6, id), visitor), payload...)
	}
	ip := visitor.Addr().As4()
	dst = append(appendHeader(dst, kindData4, id), ip[:]...)
	return append(binary.BigEndian.AppendUint16(dst, visitor.Port()), payload...)
}

func parseData(k kind, body []byte) (visitor netip.AddrPort, payload []byte, ok bool) {
	switch {
	case k == kindData4 && len(body) > 6:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(body)), binary.BigEndian.Uint16(body[4:])), body[6:], true
	case k == kindData6 && len(body) > addrSize:
		return parseAddr(body), body[addrSize:], true
	}
	return netip.AddrPort{}, nil, false
}

// A registration asks for a port, or to keep it.
type registration struct {
	id      leaseID
	hosting bool
	nonce   nonce
	port    uint16 // the one it had before, or 0
	scope   scope  // zero if the sender holds the token itself

	instance instance // zero in version 1
}

func (r registration) append(dst []byte, k key) []byte {
	start, flags := len(dst), byte(0)
	if r.hosting {
		flags = flagHosting
	}
	version, tail := byte(versionPlain), []byte(nil)
	if r.instance != (instance{}) {
		version, tail = versionInstance, r.instance[:]
	}
	dst = append(appendHeader(dst, kindRegister, r.id), version, flags)
	dst = binary.BigEndian.AppendUint16(append(dst, r.nonce[:]...), r.port)
	dst = append(r.scope.append(dst), tail...)
	proof := k.derive(labelProof, dst[start:])
	return append(dst, proof[:]...)
}

// group returns the session that the sender belongs to.
func (r registration) group() groupID {
	if r.scope.delegated() {
		return r.scope.group
	}
	return groupOf(r.id, r.instance)
}

// parseRegistration does not check the proof: see [key.proves].
func parseRegistration(datagram []byte) (registration, bool) {
	var from instance
	switch {
	case len(datagram) == registerSize && datagram[headerSize] == versionPlain:
	case len(datagram) == registerSize+len(from) && datagram[headerSize] == versionInstance:
		from = instance(datagram[registerSize-len(key{}):])
	default:
		return registration{}, false
	}
	body := datagram[headerSize:]
	return registration{
		id:      leaseID(datagram[1:]),
		hosting: body[1]&flagHosting != 0,
		nonce:   nonce(body[2:]),
		port:    binary.BigEndian.Uint16(body[18:]),
		scope:   parseScope(body[20:]),

		instance: from,
	}, true
}

// A leased is the answer to a good registration.
type leased struct {
	public netip.AddrPort // an unspecified IP stands for the one that the host dialled
	seen   netip.AddrPort // the host, as the relay sees it
	sealed []byte         // a credential, or nothing
}

func (l leased) append(dst []byte, id leaseID) []byte {
	return append(appendAddr(appendAddr(appendHeader(dst, kindLeased, id), l.public), l.seen), l.sealed...)
}

func parseLeased(body []byte) (leased, bool) {
	if len(body) < leasedSize-headerSize {
		return leased{}, false
	}
	l := leased{public: parseAddr(body), seen: parseAddr(body[addrSize:]), sealed: body[2*addrSize:]}
	return l, l.public.Port() != 0
}
