package joincode

import (
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"slices"
)

// MaxAddrs is the most addresses that an invite holds.
const MaxAddrs = 8

const (
	inviteMark = 'P' // no code starts with it
	prefixSize = 2   // the mark and the version

	firstVersion    = '1'
	endpointVersion = '2' // written only for an invite with endpoints, since the first release cannot read it

	hasHostKey = 0x80 // in the first byte, beside the number of addresses
	headerSize = 2
	portSize   = 2
)

var (
	inviteEncoding = base32.NewEncoding(digits).WithPadding(base32.NoPadding)
	errMalformed   = invalid("the invite's contents do not match its header")
)

// An Invite says where a host is and, optionally, who it is.
type Invite struct {
	// Addrs are the host's IP addresses, best first: up to [MaxAddrs], and at least one unless there are Endpoints.
	Addrs []netip.AddrPort
	// HostKey is the host's public key, or zero to accept any host.
	HostKey [32]byte
	// Endpoints are the host's addresses on other networks: up to [MaxEndpoints].
	Endpoints []Endpoint
}

// Encode returns the invite as digits and capital letters, with a version and
// a checksum. An IPv6 zone means nothing on another machine and is left out.
func (inv Invite) Encode() (string, error) {
	if n := len(inv.Addrs); n+len(inv.Endpoints) < 1 || n > MaxAddrs {
		return "", invalid("an invite holds 1 to %d addresses, not %d", MaxAddrs, n)
	}
	if n := len(inv.Endpoints); n > MaxEndpoints {
		return "", invalid("an invite holds up to %d endpoints, not %d", MaxEndpoints, n)
	}
	body := []byte{byte(len(inv.Addrs)), 0}
	for i, addr := range inv.Addrs {
		if err := checkAddr(addr); err != nil {
			return "", err
		}
		ip := addr.Addr().Unmap()
		if ip.Is6() {
			body[1] |= 1 << i
		}
		body = append(body, ip.AsSlice()...)
		body = binary.BigEndian.AppendUint16(body, addr.Port())
	}
	version := byte(firstVersion)
	if len(inv.Endpoints) > 0 {
		version, body = endpointVersion, append(body, byte(len(inv.Endpoints)))
	}
	for _, e := range inv.Endpoints {
		var err error
		body, err = appendEndpoint(body, e)
		if err != nil {
			return "", err
		}
	}
	if inv.HostKey != [32]byte{} {
		body[0] |= hasHostKey
		body = append(body, inv.HostKey[:]...)
	}
	return seal(version, body), nil
}

// Parse reads an invite, or a code as an invite with one address and no key.
func Parse(text string) (Invite, error) {
	symbols, err := normalize(text)
	if err != nil {
		return Invite{}, err
	}
	if len(symbols) > codeLength+1 && symbols[0] == inviteMark {
		body, err := unseal(symbols)
		if err != nil {
			return Invite{}, err
		}
		return parseBody(symbols[1], body)
	}
	addr, err := decodeCode(symbols)
	if err != nil {
		return Invite{}, err
	}
	return Invite{Addrs: []netip.AddrPort{addr}}, nil
}

func seal(version byte, body []byte) string {
	summed := binary.BigEndian.AppendUint32(slices.Clip(body), crc32.ChecksumIEEE(body))
	return string([]byte{inviteMark, version}) + inviteEncoding.EncodeToString(summed)
}

func unseal(symbols string) ([]byte, error) {
	version := symbols[1]
	if version != firstVersion && version != endpointVersion {
		return nil, invalid("the invite has version %c and this program reads versions %c and %c: it is mistyped, or needs a newer program",
			version, firstVersion, endpointVersion)
	}
	if err := checkDigits(symbols); err != nil {
		return nil, err
	}
	summed, err := inviteEncoding.DecodeString(symbols[prefixSize:])
	if size := len(summed) - crc32.Size; err == nil && size >= headerSize {
		// Comparing the text also covers the last digit's spare bits.
		if body := summed[:size]; seal(version, body) == symbols {
			return body, nil
		}
	}
	return nil, invalid("the invite's checksum does not match: it is mistyped or cut short")
}

func parseBody(version byte, body []byte) (Invite, error) {
	count, ipv6, rest := int(body[0]&^hasHostKey), body[1], body[headerSize:]
	if count < 1 && version == firstVersion || count > MaxAddrs || ipv6>>count != 0 {
		return Invite{}, errMalformed
	}
	var inv Invite
	for i := range count {
		size := 4
		if ipv6&(1<<i) != 0 {
			size = 16
		}
		if len(rest) < size+portSize {
			return Invite{}, errMalformed
		}
		ip, _ := netip.AddrFromSlice(rest[:size])
		addr := netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(rest[size:]))
		if err := checkAddr(addr); err != nil {
			return Invite{}, err
		}
		inv.Addrs = append(inv.Addrs, addr)
		rest = rest[size+portSize:]
	}
	if version == endpointVersion {
		var err error
		inv.Endpoints, rest, err = parseEndpoints(rest)
		if err != nil {
			return Invite{}, err
		}
	}
	keySize := 0
	if body[0]&hasHostKey != 0 {
		keySize = len(inv.HostKey)
	}
	if len(rest) != keySize {
		return Invite{}, errMalformed
	}
	copy(inv.HostKey[:], rest)
	return inv, nil
}
