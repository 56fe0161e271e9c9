package bluetooth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	receiveMTUOption = 13 // BT_RCVMTU
	// sendBuffer is small because the system's usual one holds seconds of a slow link's traffic.
	sendBuffer  = 8 << 10
	socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC
	listenQueue = 2 * MaxJoiners
)

// l2cap opens Low Energy sockets on the adapter with an address.
type l2cap struct{ address mac }

// A socket is an *os.File, so that Go's poller waits for it and Close interrupts that.
type socket struct {
	*os.File
	raw syscall.RawConn
}

func newSocket(fd int) (socket, error) {
	file := os.NewFile(uintptr(fd), "l2cap")
	raw, err := file.SyscallConn()
	if err = cmp.Or(err, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, sendBuffer)); err != nil {
		_ = file.Close()
	}
	return socket{file, raw}, err
}

func socketAddress(m mac, port uint16) *unix.SockaddrL2 {
	return &unix.SockaddrL2{PSM: port, Addr: m, AddrType: unix.BDADDR_LE_PUBLIC}
}

// open binds a socket to port, and then calls start with it.
func (l l2cap) open(port uint16, start func(fd int) error) (socket, error) {
	fd, err := unix.Socket(unix.AF_BLUETOOTH, unix.SOCK_SEQPACKET|socketFlags, unix.BTPROTO_L2CAP)
	if err != nil {
		return socket{}, fmt.Errorf("opening an L2CAP socket: %w", err)
	}
	err = unix.Bind(fd, socketAddress(l.address, port))
	if err == nil { // only once it is bound does the socket know that it is Low Energy's
		err = unix.SetsockoptInt(fd, unix.SOL_BLUETOOTH, receiveMTUOption, sock.MaxDatagram)
	}
	if err == nil {
		err = start(fd)
	}
	if err != nil {
		_ = unix.Close(fd)
		return socket{}, err
	}
	return newSocket(fd)
}

func (l l2cap) listen(port uint16) (listener, error) {
	s, err := l.open(port, func(fd int) error { return unix.Listen(fd, listenQueue) })
	if errors.Is(err, unix.EADDRINUSE) {
		err = fmt.Errorf("%w: another session has it", p2pnet.ErrPortInUse)
	}
	return s, err
}

func (s socket) accept() (channel, mac, error) {
	var fd int
	var from unix.Sockaddr
	var err error
	waitErr := s.raw.Read(func(listening uintptr) bool {
		fd, from, err = unix.Accept4(int(listening), socketFlags)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = cmp.Or(waitErr, err); err != nil {
		return nil, mac{}, err
	}
	var caller mac
	if address, ok := from.(*unix.SockaddrL2); ok {
		caller = address.Addr
		slices.Reverse(caller[:]) // package unix reverses an address on the way in, but not on the way out
	}
	accepted, err := newSocket(fd)
	return accepted, caller, err
}

func (l l2cap) dial(ctx context.Context, to mac, port uint16) (channel, error) {
	s, err := l.open(0, func(fd int) error {
		if err := unix.Connect(fd, socketAddress(to, port)); !errors.Is(err, unix.EINPROGRESS) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	err = s.awaitConnection()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s socket) awaitConnection() (err error) {
	waitErr := s.raw.Write(func(fd uintptr) bool {
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		for {
			if _, err = unix.Poll(state, 0); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if state[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			err = unix.ECONNREFUSED
		}
		return err != nil || state[0].Revents != 0
	})
	return cmp.Or(waitErr, err)
}
