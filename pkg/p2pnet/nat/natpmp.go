package nat

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"time"
)

// NAT-PMP is RFC 6886.
const (
	natpmpVersion = 0

	natpmpAddress = 0 // the opcodes
	natpmpMapUDP  = 1

	// These two are the same in PCP.
	answerBit          = 0x80
	unsupportedVersion = 1
)

var natpmpReasons = map[int]string{
	2: "mapping is turned off, or not allowed for this port",
	3: "it is not connected",
	4: "it has no room for another mapping",
	5: "it does not know the request",
}

type natpmp struct{ private uint16 }

func (natpmp) method() Method { return MethodNATPMP }

func (p natpmp) query(ctx context.Context, conn net.Conn) (grant, error) {
	return exchange(ctx, conn, []byte{natpmpVersion, natpmpAddress}, queryTimeout,
		func(datagram []byte) (grant, error) { return p.parse(natpmpAddress, datagram) })
}

func (p natpmp) request(ctx context.Context, conn net.Conn, wanted netip.AddrPort) (grant, error) {
	outside, err := p.query(ctx, conn)
	if err != nil {
		return grant{}, err
	}
	if err := checkPublic(outside.public.Addr()); err != nil {
		return grant{}, err
	}
	granted, err := p.change(ctx, conn, wanted.Port(), mappingLifetime)
	granted.public = netip.AddrPortFrom(outside.public.Addr(), granted.public.Port())
	return granted, err
}

func (p natpmp) remove(ctx context.Context, conn net.Conn) error {
	_, err := p.change(ctx, conn, 0, 0)
	return err
}

func (p natpmp) change(ctx context.Context, conn net.Conn, external uint16, lifetime time.Duration) (grant, error) {
	request := binary.BigEndian.AppendUint16([]byte{natpmpVersion, natpmpMapUDP, 0, 0}, p.private)
	request = binary.BigEndian.AppendUint16(request, external)
	request = binary.BigEndian.AppendUint32(request, uint32(lifetime/time.Second))
	return exchange(ctx, conn, request, changeTimeout,
		func(datagram []byte) (grant, error) { return p.parse(natpmpMapUDP, datagram) })
}

func (p natpmp) parse(opcode byte, b []byte) (grant, error) {
	switch {
	case len(b) < 4:
		return grant{}, errStray
	case b[0] != natpmpVersion || binary.BigEndian.Uint16(b[2:]) == unsupportedVersion:
		return grant{}, errOtherVersion
	case b[1] != answerBit|opcode:
		return grant{}, errStray
	case binary.BigEndian.Uint16(b[2:]) != 0:
		return grant{}, refusal(int(binary.BigEndian.Uint16(b[2:])), natpmpReasons)
	case opcode == natpmpAddress && len(b) >= 12:
		return grant{epoch: binary.BigEndian.Uint32(b[4:]), public: netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[8:])), 0)}, nil
	case opcode == natpmpMapUDP && len(b) >= 16 && binary.BigEndian.Uint16(b[8:]) == p.private:
		return grant{
			epoch:    binary.BigEndian.Uint32(b[4:]),
			public:   netip.AddrPortFrom(netip.Addr{}, binary.BigEndian.Uint16(b[10:])),
			lifetime: time.Duration(binary.BigEndian.Uint32(b[12:])) * time.Second,
		}, nil
	}
	return grant{}, errStray
}
