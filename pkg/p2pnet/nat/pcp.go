package nat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"
)

// PCP is RFC 6887.
const (
	pcpVersion = 2

	pcpAnnounce = 0 // the opcodes
	pcpMap      = 1

	pcpHeaderSize = 24
	pcpMapSize    = pcpHeaderSize + 36
	pcpMaxSize    = 1100

	protocolUDP = 17
)

var pcpReasons = map[int]string{
	2:  "mapping is turned off, or not allowed for this port",
	3:  "it could not read the request",
	4:  "it does not know the request",
	7:  "it is not connected",
	8:  "it has no room for another mapping",
	9:  "it does not map UDP",
	10: "this machine has too many mappings",
	11: "it has no public port to give",
	12: "there is another NAT between it and this machine",
}

type pcp struct {
	private uint16
	nonce   [12]byte
	timeout time.Duration
}

// newPCP takes whether the router is already known to speak PCP.
func newPCP(private uint16, known bool) *pcp {
	// A router refuses to change a mapping for another nonce. With a random one,
	// a host that had crashed would be locked out of its own port for 20 minutes.
	name, _ := os.Hostname() // the port alone will do
	sum := sha256.Sum256(fmt.Appendln(nil, "p2pnet PCP nonce", name, private))
	p := &pcp{private: private, nonce: [12]byte(sum[:]), timeout: queryTimeout}
	if known {
		p.timeout = changeTimeout
	}
	return p
}

func (*pcp) method() Method { return MethodPCP }

func (p *pcp) query(ctx context.Context, conn net.Conn) (grant, error) {
	return exchange(ctx, conn, pcpHeader(pcpAnnounce, 0, localIP(conn)), queryTimeout,
		func(datagram []byte) (grant, error) { return p.parse(pcpAnnounce, datagram) })
}

func (p *pcp) request(ctx context.Context, conn net.Conn, wanted netip.AddrPort) (grant, error) {
	granted, err := p.change(ctx, conn, wanted, mappingLifetime)
	if err != nil {
		return granted, err
	}
	p.timeout = changeTimeout
	if err := checkPublic(granted.public.Addr()); err != nil {
		_ = p.remove(ctx, conn) // otherwise it runs out
		return grant{}, err
	}
	return granted, nil
}

func (p *pcp) remove(ctx context.Context, conn net.Conn) error {
	_, err := p.change(ctx, conn, netip.AddrPort{}, 0)
	return err
}

func (p *pcp) change(ctx context.Context, conn net.Conn, wanted netip.AddrPort, lifetime time.Duration) (grant, error) {
	request := append(pcpHeader(pcpMap, lifetime, localIP(conn)), p.nonce[:]...)
	request = binary.BigEndian.AppendUint16(append(request, protocolUDP, 0, 0, 0), p.private)
	ip := cmp.Or(wanted.Addr(), netip.IPv4Unspecified()).As16()
	request = append(binary.BigEndian.AppendUint16(request, wanted.Port()), ip[:]...)
	return exchange(ctx, conn, request, p.timeout,
		func(datagram []byte) (grant, error) { return p.parse(pcpMap, datagram) })
}

func pcpHeader(opcode byte, lifetime time.Duration, client netip.Addr) []byte {
	ip := client.As16()
	return append(binary.BigEndian.AppendUint32([]byte{pcpVersion, opcode, 0, 0}, uint32(lifetime/time.Second)), ip[:]...)
}

func (p *pcp) parse(opcode byte, b []byte) (grant, error) {
	switch {
	case len(b) < 4:
		return grant{}, errStray
	case b[0] != pcpVersion || b[3] == unsupportedVersion:
		return grant{}, errOtherVersion
	case len(b) < pcpHeaderSize || b[1] != answerBit|opcode:
		return grant{}, errStray
	}
	answer := grant{lifetime: time.Duration(binary.BigEndian.Uint32(b[4:])) * time.Second, epoch: binary.BigEndian.Uint32(b[8:])}
	body, hasMapping := b[pcpHeaderSize:], opcode == pcpMap && len(b) >= pcpMapSize
	switch {
	case hasMapping && ([12]byte(body) != p.nonce || body[12] != protocolUDP || binary.BigEndian.Uint16(body[16:]) != p.private):
		return grant{}, errStray
	case b[3] != 0:
		return answer, refusal(int(b[3]), pcpReasons)
	case hasMapping:
		answer.public = netip.AddrPortFrom(netip.AddrFrom16([16]byte(body[20:])).Unmap(), binary.BigEndian.Uint16(body[18:]))
	case opcode == pcpMap:
		return grant{}, errStray
	}
	return answer, nil
}
