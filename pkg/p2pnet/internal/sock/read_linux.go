package sock

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A reader starts with a few kilobytes, and grows with the traffic that it sees.
const (
	firstSlots = 4
	plainSlots = 32
	plainSize  = MaxDatagram + 16 // room to notice a datagram that is too long

	// bulkRun equal datagrams from one sender in one read turn on receive
	// offload, for which every slot must have room for 64 KiB.
	bulkRun      = 16
	offloadSlots = 8
	offloadSize  = 1 << 16
)

type reader struct {
	raw     syscall.RawConn
	receive func(fd uintptr) bool // receiveSome, bound once so that reads do not allocate
	zones   zoneCache

	headers  []mmsghdr
	slots    []slot
	buffer   []byte
	slotSize int

	eager   bool // this read may spin before it sleeps
	spinner spinner

	triedOffload bool
	filled       int // slots, by the last call
	errno        unix.Errno
	datagrams    []Datagram
}

func (r *reader) init(raw syscall.RawConn) {
	r.raw, r.receive = raw, r.receiveSome
	r.resize(firstSlots, plainSize)
}

func (r *reader) resize(slots, size int) {
	r.headers, r.slots = make([]mmsghdr, slots), make([]slot, slots)
	r.buffer, r.slotSize = make([]byte, slots*size), size
	for i := range slots {
		r.slots[i].attach(&r.headers[i], r.buffer[i*size:][:size])
		r.rearm(i)
	}
}

// rearm restores the lengths that the kernel overwrites.
func (r *reader) rearm(i int) {
	r.headers[i].Namelen = unix.SizeofSockaddrInet6
	r.headers[i].SetControllen(len(r.slots[i].control))
}

func (r *reader) read() ([]Datagram, error) {
	for failures := 0; ; {
		r.adapt()
		r.datagrams = r.datagrams[:0]
		if err := r.raw.Read(r.receive); err != nil {
			return nil, err
		}
		if r.errno != 0 {
			failures++
			pauseAfter(failures)
			continue
		}
		for i := range r.filled {
			r.unpack(i)
			r.rearm(i)
		}
		if len(r.datagrams) > 0 {
			return r.datagrams, nil
		}
		failures = 0
	}
}

func (r *reader) receiveSome(fd uintptr) bool {
	if r.poll(fd) {
		return true
	}
	if !r.eager {
		return false
	}
	r.eager = false
	return r.spinner.spin(func() bool {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // the sender may need this core
		return r.poll(fd)
	}, time.Now)
}

func (r *reader) poll(fd uintptr) bool {
	r.filled, r.errno = mmsg(unix.SYS_RECVMMSG, fd, r.headers, false)
	return r.errno != unix.EAGAIN
}

func (r *reader) unpack(i int) {
	header, slot := &r.headers[i], &r.slots[i]
	if header.Flags&unix.MSG_TRUNC != 0 {
		return
	}
	data := r.buffer[i*r.slotSize:][:header.length]
	control := slot.control[:header.Controllen]
	local, size := parseArrival(control), parseSegmentSize(control)
	if size <= 0 {
		size = len(data)
	}
	from := Addr{Key: Key{IP: parseName(&slot.name, &r.zones)}, Local: local}
	for len(data) > 0 {
		n := min(size, len(data))
		if n <= MaxDatagram {
			r.datagrams = append(r.datagrams, Datagram{From: from, Data: data[:n:n]})
		}
		data = data[n:]
	}
}

// adapt grows the buffers if the last read filled them.
func (r *reader) adapt() {
	most := plainSlots
	if r.slotSize == offloadSize {
		most = offloadSlots
	}
	switch {
	case !r.triedOffload && startsWithBulk(r.datagrams):
		r.triedOffload = true
		r.startOffload()
	case r.filled == len(r.slots) && r.filled < most:
		r.resize(2*r.filled, r.slotSize)
	}
}

func startsWithBulk(datagrams []Datagram) bool {
	if len(datagrams) < bulkRun {
		return false
	}
	first := &datagrams[0]
	for i := range bulkRun {
		if d := &datagrams[i]; d.From.Key != first.From.Key || len(d.Data) < MaxDatagram/2 {
			return false
		}
	}
	return true
}

func (r *reader) startOffload() {
	_ = r.raw.Control(func(fd uintptr) { // on a closed socket, the next read fails
		if unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_GRO, 1) == nil {
			r.resize(2, offloadSize)
		}
	})
}
