package sock

import (
	"errors"
	"net"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fast is UDP on Linux: many datagrams a system call, and segmentation offload
// in both directions. Writes go straight to the kernel, on the caller's goroutine.
type fast struct {
	*net.UDPConn
	reader reader
	writer writer
}

// newFast returns nil where the batched calls are refused, as in some sandboxes.
func newFast(conn *net.UDPConn) Socket {
	raw, err := conn.SyscallConn()
	local, ok := conn.LocalAddr().(*net.UDPAddr)
	if err != nil || !ok {
		return nil
	}
	s := &fast{UDPConn: conn}
	usable := false
	err = raw.Control(func(fd uintptr) {
		family, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DOMAIN)
		_, _, sendErr := unix.Syscall6(unix.SYS_SENDMMSG, fd, 0, 0, 0, 0, 0)
		_, _, receiveErr := unix.Syscall6(unix.SYS_RECVMMSG, fd, 0, 0, unix.MSG_DONTWAIT, 0, 0)
		usable = err == nil && sendErr == 0 && receiveErr == 0
		if !usable {
			return
		}
		setOptions(int(fd), local.IP.IsUnspecified())
		_, err = unix.GetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_SEGMENT)
		s.writer.init(raw, family, err == nil)
		s.reader.init(raw)
	})
	if err != nil || !usable {
		return nil
	}
	return s
}

// setOptions asks for what helps; the socket works without any of it.
func setOptions(fd int, wildcard bool) {
	// With privileges, these pass the system's cap on buffer sizes.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, kernelBuffer)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, kernelBuffer)
	if wildcard {
		reportArrivals(uintptr(fd))
	}
}

func (s *fast) Read() ([]Datagram, error) {
	datagrams, err := s.reader.read()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, s.SetReadDeadline(time.Time{})
	}
	return datagrams, err
}

// ReadSoon spins only in an exchange of single datagrams: a stream needs the core for its other work.
func (s *fast) ReadSoon() ([]Datagram, error) {
	s.reader.eager = len(s.reader.datagrams) == 1
	defer func() { s.reader.eager = false }()
	return s.Read()
}

func (s *fast) Interrupt() {
	_ = s.SetReadDeadline(time.Unix(1, 0)) // fails once closed, which ends a Read too
}

func (s *fast) Write(batch *Batch) { s.writer.write(batch) }

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	unix.Msghdr
	length uint32
}

// A slot is the memory that one mmsghdr points to, apart from the data.
type slot struct {
	vector  unix.Iovec // first, which aligns control
	control [96]byte
	name    unix.RawSockaddrInet6
}

func (s *slot) attach(header *mmsghdr, data []byte) {
	s.vector.Base = &data[0]
	s.vector.SetLen(len(data))
	header.Iov = &s.vector
	header.SetIovlen(1)
	header.Name = (*byte)(unsafe.Pointer(&s.name))
	header.Control = &s.control[0]
}

// mmsg calls sendmmsg or recvmmsg, which never wait. Short calls bypass Go's scheduler:
// telling it of a call can wake its monitor thread, which takes longer than the call itself.
func mmsg(call, fd uintptr, headers []mmsghdr, long bool) (int, unix.Errno) {
	first, count := unsafe.Pointer(&headers[0]), uintptr(len(headers))
	for {
		var n uintptr
		var errno unix.Errno
		if long {
			n, _, errno = unix.Syscall6(call, fd, uintptr(first), count, unix.MSG_DONTWAIT, 0, 0)
		} else {
			n, _, errno = unix.RawSyscall6(call, fd, uintptr(first), count, unix.MSG_DONTWAIT, 0, 0)
		}
		if errno == 0 {
			return int(n), 0
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}
