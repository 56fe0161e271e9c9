package sock

import (
	"net"
	"net/netip"
)

// A controlBuffer holds the control messages of one datagram.
type controlBuffer struct {
	_     [0]uint64 // aligns their headers
	bytes [128]byte
}

// udpSocket moves single UDP datagrams, with the local address of each if the socket has several.
// One goroutine may read it while one writes.
type udpSocket struct {
	conn     *net.UDPConn
	wildcard bool // and the system reports where each datagram arrived
	in, out  controlBuffer
}

func newUDPSocket(conn *net.UDPConn) *udpSocket {
	u := &udpSocket{conn: conn}
	raw, err := conn.SyscallConn()
	if err == nil && AddrOf(conn.LocalAddr()).Key.IP.Addr().IsUnspecified() {
		_ = raw.Control(func(fd uintptr) { u.wildcard = reportArrivals(fd) }) // on a closed socket, the first read fails
	}
	return u
}

func (u *udpSocket) read(p []byte) (int, Addr, error) {
	if !u.wildcard {
		n, from, err := u.conn.ReadFromUDPAddrPort(p)
		return n, AddrOfIP(from), err
	}
	n, controlSize, _, from, err := u.conn.ReadMsgUDPAddrPort(p, u.in.bytes[:])
	if err != nil {
		return 0, Addr{}, err
	}
	addr := AddrOfIP(from)
	addr.Local = parseArrival(u.in.bytes[:controlSize])
	return n, addr, nil
}

// write leaves out a local address that is refused: the machine may have lost it since.
func (u *udpSocket) write(p []byte, to Addr) (int, error) {
	if u.wildcard && canSendFrom(to.Local, to.Key.IP) {
		n, _, err := u.conn.WriteMsgUDPAddrPort(p, appendSource(u.out.bytes[:0], to.Local), to.Key.IP)
		if err == nil {
			return n, nil
		}
	}
	return u.conn.WriteToUDPAddrPort(p, to.Key.IP)
}

func canSendFrom(local netip.Addr, to netip.AddrPort) bool {
	return local.IsValid() && local.Is4() == to.Addr().Is4()
}
