package netif

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const maxOldAddresses = 256

// addresses turns to an older call where netlink is denied, as on Android and in some sandboxes. That call knows only IPv4.
func addresses() ([]Address, error) {
	found, netlinkErr := standardAddresses()
	if netlinkErr == nil {
		return found, nil
	}
	found, err := oldAddresses()
	if err != nil {
		return nil, fmt.Errorf("%w, and %w", netlinkErr, err)
	}
	return found, nil
}

// ifreq is the kernel's struct of that name, as SIOCGIFCONF fills it in.
type ifreq struct {
	name [unix.IFNAMSIZ]byte
	addr unix.RawSockaddrInet4
	_    [2*unix.SizeofLong - 8]byte
}

func oldAddresses() ([]Address, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	const size = int32(unsafe.Sizeof(ifreq{}))
	entries := make([]ifreq, maxOldAddresses)
	ifconf := struct {
		bytes int32
		first *ifreq
	}{maxOldAddresses * size, &entries[0]}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCGIFCONF, uintptr(unsafe.Pointer(&ifconf)))
	if errno != 0 {
		return nil, os.NewSyscallError("ioctl", errno)
	}
	var found []Address
	for _, entry := range entries[:ifconf.bytes/size] {
		a, err := describe(fd, unix.ByteSliceToString(entry.name[:]), netip.AddrFrom4(entry.addr.Addr))
		if err != nil {
			return nil, os.NewSyscallError("ioctl", err)
		}
		if a.Interface.Flags&net.FlagUp != 0 {
			found = append(found, a)
		}
	}
	return found, nil
}

var flagBits = map[uint16]net.Flags{
	unix.IFF_UP: net.FlagUp, unix.IFF_RUNNING: net.FlagRunning, unix.IFF_BROADCAST: net.FlagBroadcast,
	unix.IFF_LOOPBACK: net.FlagLoopback, unix.IFF_POINTOPOINT: net.FlagPointToPoint, unix.IFF_MULTICAST: net.FlagMulticast,
}

func describe(fd int, name string, ip netip.Addr) (Address, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return Address{}, err
	}
	_ = request.SetInet4Addr(ip.AsSlice()) // fails only for a wrong length
	netmask, flags, index := *request, *request, *request
	for call, answer := range map[uint]*unix.Ifreq{unix.SIOCGIFNETMASK: &netmask, unix.SIOCGIFFLAGS: &flags, unix.SIOCGIFINDEX: &index} {
		if err := unix.IoctlIfreq(fd, call, answer); err != nil {
			return Address{}, err
		}
	}
	nic := net.Interface{Name: name, Index: int(index.Uint32())}
	for bit, flag := range flagBits {
		if flags.Uint16()&bit != 0 {
			nic.Flags |= flag
		}
	}
	mask, err := netmask.Inet4Addr()
	bits, _ := net.IPMask(mask).Size()
	return Address{nic, netip.PrefixFrom(ip, bits)}, err
}
