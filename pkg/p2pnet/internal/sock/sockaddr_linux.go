package sock

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// portBytes is the port of either family's address, in network order.
func portBytes(name *unix.RawSockaddrInet6) []byte {
	return (*[2]byte)(unsafe.Pointer(&name.Port))[:]
}

func asInet4(name *unix.RawSockaddrInet6) *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(name))
}

func parseName(name *unix.RawSockaddrInet6, zones *zoneCache) netip.AddrPort {
	port := binary.BigEndian.Uint16(portBytes(name))
	if name.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4(asInet4(name).Addr), port)
	}
	ip := netip.AddrFrom16(name.Addr).Unmap()
	if name.Scope_id != 0 {
		ip = ip.WithZone(zones.nameOf(name.Scope_id))
	}
	return netip.AddrPortFrom(ip, port)
}

// putName returns the length of what it wrote: 0 if the family cannot hold addr.
func putName(name *unix.RawSockaddrInet6, family int, addr netip.AddrPort, zones *zoneCache) uint32 {
	*name = unix.RawSockaddrInet6{Family: uint16(family)}
	binary.BigEndian.PutUint16(portBytes(name), addr.Port())
	switch ip := addr.Addr(); {
	case family == unix.AF_INET6 && ip.IsValid():
		name.Addr = ip.As16()
		if zone := ip.Zone(); zone != "" {
			name.Scope_id = zones.indexOf(zone)
		}
		return unix.SizeofSockaddrInet6
	case ip.Unmap().Is4():
		asInet4(name).Addr = ip.As4()
		return unix.SizeofSockaddrInet4
	}
	return 0
}

// zoneCache remembers the interface of the last link-local address, since
// looking one up is slow.
type zoneCache struct {
	name  string
	index uint32
}

func (z *zoneCache) nameOf(index uint32) string {
	if index != z.index {
		z.index, z.name = index, strconv.Itoa(int(index))
		if iface, err := net.InterfaceByIndex(int(index)); err == nil {
			z.name = iface.Name
		}
	}
	return z.name
}

func (z *zoneCache) indexOf(name string) uint32 {
	if name != z.name {
		index, _ := strconv.Atoi(name) // a zone is a name or a number
		if iface, err := net.InterfaceByName(name); err == nil {
			index = iface.Index
		}
		z.name, z.index = name, uint32(index)
	}
	return z.index
}

// parseSegmentSize returns the size of a message's datagrams if the kernel joined several, and otherwise 0.
func parseSegmentSize(control []byte) int {
	if data := findControl(control, unix.SOL_UDP, unix.UDP_GRO); len(data) >= 4 {
		return int(binary.NativeEndian.Uint32(data))
	}
	return 0
}

func appendSegmentSize(control []byte, size int) []byte {
	control, data := appendControl(control, unix.SOL_UDP, unix.UDP_SEGMENT, 2)
	binary.NativeEndian.PutUint16(data, uint16(size))
	return control
}
