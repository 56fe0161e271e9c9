package sock

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	headerSize = int(unsafe.Sizeof(windows.WSACMSGHDR{})) // which needs no padding before the data
	info4Size  = int(unsafe.Sizeof(windows.IN_PKTINFO{}))
	info6Size  = int(unsafe.Sizeof(windows.IN6_PKTINFO{}))
)

// reportArrivals asks for the address at which each datagram arrives, and says whether the system agreed.
func reportArrivals(fd uintptr) bool {
	// A socket with both IPv4 and IPv6 needs both options.
	err4 := windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IP, windows.IP_PKTINFO, 1)
	err6 := windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IPV6, windows.IPV6_PKTINFO, 1)
	return err4 == nil || err6 == nil
}

// parseArrival finds the address that a datagram arrived on. Both kinds of message start with it.
func parseArrival(control []byte) netip.Addr {
	for len(control) >= headerSize {
		header := (*windows.WSACMSGHDR)(unsafe.Pointer(&control[0]))
		if header.Len < uintptr(headerSize) || header.Len > uintptr(len(control)) {
			break
		}
		switch data := control[headerSize:header.Len]; {
		case header.Level == windows.IPPROTO_IP && header.Type == windows.IP_PKTINFO && len(data) >= info4Size:
			return netip.AddrFrom4([4]byte(data))
		case header.Level == windows.IPPROTO_IPV6 && header.Type == windows.IPV6_PKTINFO && len(data) >= info6Size:
			return netip.AddrFrom16([16]byte(data)).Unmap()
		}
		control = control[min(padded(int(header.Len)), len(control)):]
	}
	return netip.Addr{}
}

// appendSource adds a message within control's capacity. An IPv4 address takes the IPv4 message on any socket.
func appendSource(control []byte, local netip.Addr) []byte {
	header := windows.WSACMSGHDR{Len: uintptr(headerSize + info6Size), Level: windows.IPPROTO_IPV6, Type: windows.IPV6_PKTINFO}
	if local.Is4() {
		header = windows.WSACMSGHDR{Len: uintptr(headerSize + info4Size), Level: windows.IPPROTO_IP, Type: windows.IP_PKTINFO}
	}
	start := len(control)
	control = control[:start+padded(int(header.Len))]
	clear(control[start:])
	*(*windows.WSACMSGHDR)(unsafe.Pointer(&control[start])) = header
	copy(control[start+headerSize:], local.AsSlice())
	return control
}

// padded is WSA_CMSGHDR_ALIGN.
func padded(size int) int {
	const align = int(unsafe.Alignof(windows.WSACMSGHDR{}))
	return (size + align - 1) / align * align
}
