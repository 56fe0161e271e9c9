package sock

import (
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	maxWriteSlots = 64
	longWrite     = 16 // messages, from which a call is worth announcing to the scheduler
)

type writer struct {
	raw    syscall.RawConn
	send   func(fd uintptr) // sendBatch, bound once so that writes do not allocate
	family int

	mu      sync.Mutex
	offload bool // the kernel cuts runs into datagrams
	zones   zoneCache
	batch   *Batch
	headers []mmsghdr
	slots   []slot
	retry   struct {
		header [1]mmsghdr
		slot   slot
	}
}

func (w *writer) init(raw syscall.RawConn, family int, offload bool) {
	w.raw, w.send, w.family, w.offload = raw, w.sendBatch, family, offload
}

func (w *writer) write(batch *Batch) {
	if batch.Len() == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batch = batch
	_ = w.raw.Control(w.send) // a closed socket drops the batch
	w.batch = nil
}

func (w *writer) sendBatch(fd uintptr) {
	runs := w.batch.runs
	if want := min(len(runs), maxWriteSlots); want > len(w.slots) {
		size := min(2*want, maxWriteSlots)
		w.headers, w.slots = make([]mmsghdr, size), make([]slot, size)
	}
	for len(runs) > 0 {
		n := w.prepareRuns(runs)
		if n == 0 {
			w.sendSingly(fd, &runs[0])
			runs = runs[1:]
			continue
		}
		sent, errno := mmsg(unix.SYS_SENDMMSG, fd, w.headers[:n], n >= longWrite)
		if errno == unix.EAGAIN {
			return // the socket's buffer is full
		}
		if sent == 0 {
			if errno == unix.EIO { // the device cannot checksum segments
				w.offload = false
			}
			w.sendSingly(fd, &runs[0])
			sent = 1
		}
		runs = runs[sent:]
	}
}

// prepareRuns fills headers for as many of the first runs as the kernel can take whole.
func (w *writer) prepareRuns(runs []run) int {
	n := min(len(runs), len(w.slots))
	for i := range n {
		r := &runs[i]
		data := w.batch.data[r.start:r.end]
		if len(data) > r.size && !w.offload {
			return i
		}
		if !w.prepare(&w.headers[i], &w.slots[i], r.to.Key.IP, r.to.Local, data, r.size) {
			return i
		}
	}
	return n
}

// sendSingly sends a run without offload, and without its local address if
// that is refused too: the machine may have lost it since.
func (w *writer) sendSingly(fd uintptr, r *run) {
	header, local := w.retry.header[:], r.to.Local
	for data := range slices.Chunk(w.batch.data[r.start:r.end], r.size) {
		for w.prepare(&header[0], &w.retry.slot, r.to.Key.IP, local, data, len(data)) {
			_, errno := mmsg(unix.SYS_SENDMMSG, fd, header, false)
			if errno == 0 || errno == unix.EAGAIN || !local.IsValid() {
				break
			}
			local = netip.Addr{}
		}
	}
}

// prepare reports false if the socket cannot reach that kind of address.
func (w *writer) prepare(header *mmsghdr, slot *slot, to netip.AddrPort, local netip.Addr, data []byte, size int) bool {
	slot.attach(header, data)
	header.Namelen = putName(&slot.name, w.family, to, &w.zones)
	control := slot.control[:0]
	if canSendFrom(local, to) {
		control = appendSource(control, local)
	}
	if len(data) > size {
		control = appendSegmentSize(control, size)
	}
	header.SetControllen(len(control))
	return header.Namelen > 0
}
