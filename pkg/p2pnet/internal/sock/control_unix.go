//go:build linux || darwin

package sock

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct in_pktinfo.
const (
	localOffset       = 4 // ipi_spec_dst
	destinationOffset = 8 // ipi_addr
)

// reportArrivals asks for the address at which each datagram arrives, and says whether the system agreed.
func reportArrivals(fd uintptr) bool {
	// The first also reports IPv4 arrivals, as mapped addresses. It fails on a socket that has only IPv4.
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1) == nil ||
		unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_PKTINFO, 1) == nil
}

// parseArrival finds the address that a datagram arrived on.
func parseArrival(control []byte) netip.Addr {
	if data := findControl(control, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO); len(data) >= unix.SizeofInet6Pktinfo {
		return netip.AddrFrom16([16]byte(data)).Unmap()
	}
	data := findControl(control, unix.IPPROTO_IP, unix.IP_PKTINFO)
	if len(data) < unix.SizeofInet4Pktinfo {
		return netip.Addr{}
	}
	if local := netip.AddrFrom4([4]byte(data[localOffset:])); !local.IsUnspecified() {
		return local
	}
	return netip.AddrFrom4([4]byte(data[destinationOffset:])) // macOS fills in only this
}

// appendSource uses the IPv4 message for an IPv4 address on any socket, since macOS ignores the other there.
// It names no interface, because macOS would then ignore the address.
func appendSource(control []byte, local netip.Addr) []byte {
	if local.Is4() {
		control, data := appendControl(control, unix.IPPROTO_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo)
		*(*[4]byte)(data[localOffset:]) = local.As4()
		return control
	}
	control, data := appendControl(control, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.SizeofInet6Pktinfo)
	*(*[16]byte)(data) = local.As16()
	return control
}

// findControl returns the data of a control message, or nil.
func findControl(control []byte, level, kind int32) []byte {
	for len(control) >= unix.SizeofCmsghdr {
		header, data, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		if header.Level == level && header.Type == kind {
			return data
		}
		control = rest
	}
	return nil
}

// appendControl adds a zeroed control message within control's capacity, and returns its data too.
func appendControl(control []byte, level, kind int32, size int) (grown, data []byte) {
	start := len(control)
	grown = control[:start+unix.CmsgSpace(size)]
	clear(grown[start:])
	header := (*unix.Cmsghdr)(unsafe.Pointer(&grown[start]))
	header.Level, header.Type = level, kind
	header.SetLen(unix.CmsgLen(size))
	return grown, grown[start+unix.CmsgLen(0):]
}
