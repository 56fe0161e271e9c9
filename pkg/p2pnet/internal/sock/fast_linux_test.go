package sock

import (
	"testing"

	"golang.org/x/sys/unix"
)

func openFast(t *testing.T, network, address string) (*fast, Addr) {
	t.Helper()
	conn := listen(t, network, address)
	s, ok := New(conn).(*fast)
	if !ok {
		t.Skip("this kernel refuses batched calls")
	}
	return s, AddrOf(conn.LocalAddr())
}

func TestRefusedOffloadFallsBack(t *testing.T) {
	s, addr := openFast(t, "udp", "127.0.0.1:0")
	// The kernel refuses to segment for a socket without checksums.
	var err error
	_ = s.writer.raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_NO_CHECK, 1) })
	if err != nil {
		t.Skip(err)
	}
	batch := bulk(addr, 10)
	for _, s.writer.offload = range []bool{true, false} {
		s.Write(batch)
		expect(t, s, batch)
	}
}

func TestBuffersGrowOnlyForBulkAndThenNothingIsAllocated(t *testing.T) {
	s, addr := openFast(t, "udp", "127.0.0.1:0")
	addr.Local = addr.Key.IP.Addr()
	batch := batchOf(addr, 100, 200)
	exchange := func() { s.Write(batch); expect(t, s, batch) }
	for range 100 {
		exchange()
	}
	if size := len(s.reader.buffer); size > 8<<10 {
		t.Errorf("light traffic took %d bytes of buffers", size)
	}
	batch = bulk(addr, 50)
	for range 10 {
		exchange()
	}
	if s.writer.offload && s.reader.slotSize != offloadSize {
		t.Error("bulk traffic did not turn receive offload on")
	}
	if allocs := testing.AllocsPerRun(50, exchange); allocs != 0 {
		t.Errorf("%v allocations for a batch", allocs)
	}
}
