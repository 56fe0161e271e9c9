package sock

import (
	"bytes"
	"errors"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func listen(tb testing.TB, network, address string) net.PacketConn {
	tb.Helper()
	conn, err := net.ListenPacket(network, address)
	if err != nil {
		tb.Skipf("cannot listen on %s: %v", address, err)
	}
	watchdog := time.AfterFunc(time.Minute, func() { _ = conn.Close() })
	tb.Cleanup(func() { watchdog.Stop(); _ = conn.Close() })
	return conn
}

func open(tb testing.TB, adapt func(net.PacketConn) Socket, address string) (Socket, Addr) {
	tb.Helper()
	conn := listen(tb, "udp", address)
	s := adapt(conn)
	tb.Cleanup(func() { _ = s.Close() })
	return s, AddrOf(conn.LocalAddr())
}

func eachKind(t *testing.T, test func(*testing.T, func(net.PacketConn) Socket)) {
	t.Helper()
	t.Run("udp", func(t *testing.T) { test(t, New) })
	t.Run("portable udp", func(t *testing.T) { test(t, func(c net.PacketConn) Socket { return newPortable(c) }) })
	t.Run("wrapped", func(t *testing.T) {
		test(t, func(c net.PacketConn) Socket { return New(struct{ net.PacketConn }{c}) })
	})
}

// expect reads until it has the datagrams of want, in order, and returns the last sender.
func expect(tb testing.TB, s Socket, want *Batch) (from Addr) {
	tb.Helper()
	var got []Datagram
	for _, packet := range want.All() {
		if len(got) == 0 {
			var err error
			if got, err = s.Read(); err != nil {
				tb.Fatal(err)
			}
		}
		if !bytes.Equal(got[0].Data, packet) {
			tb.Fatalf("got %d bytes of %#x, want %d of %#x", len(got[0].Data), got[0].Data[0], len(packet), packet[0])
		}
		from, got = got[0].From, got[1:]
	}
	return from
}

func batchOf(to Addr, sizes ...int) *Batch {
	var b Batch
	for i, size := range sizes {
		b.Add(to, append(b.Tail(), bytes.Repeat([]byte{byte(i)}, size)...))
	}
	return &b
}

func bulk(to Addr, count int) *Batch {
	sizes := make([]int, count)
	for i := range sizes {
		sizes[i] = MaxDatagram
	}
	return batchOf(to, sizes...)
}

func TestDatagramsKeepTheirBoundariesAndOrder(t *testing.T) {
	eachKind(t, func(t *testing.T, adapt func(net.PacketConn) Socket) {
		for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
			t.Run(address, func(t *testing.T) {
				a, addrA := open(t, adapt, address)
				b, addrB := open(t, adapt, address)
				for range 5 { // the reader grows, then turns offload on
					for _, batch := range []*Batch{bulk(addrB, 60), batchOf(addrB, 1, 1, 700, 700, 30, 700, 1200, 5, 5, 4, 4)} {
						a.Write(batch)
						if from := expect(t, b, batch); from.Key != addrA.Key {
							t.Fatalf("from %v, want %v", from, addrA)
						}
					}
				}
			})
		}
	})
}

func TestJunkSizesAreSkipped(t *testing.T) {
	eachKind(t, func(t *testing.T, adapt func(net.PacketConn) Socket) {
		s, addr := open(t, adapt, "127.0.0.1:0")
		sender := listen(t, "udp", "127.0.0.1:0")
		for _, size := range []int{0, 9000, MaxDatagram + 1, 3} {
			if _, err := sender.WriteTo(make([]byte, size), addr.Net()); err != nil {
				t.Fatal(err)
			}
		}
		expect(t, s, batchOf(addr, 3))
	})
}

func TestUnusableAddressDoesNotStopTheBatch(t *testing.T) {
	eachKind(t, func(t *testing.T, adapt func(net.PacketConn) Socket) {
		s, addr := open(t, adapt, "127.0.0.1:0")
		var batch Batch
		batch.Add(AddrOf(&net.UDPAddr{IP: net.IPv6loopback, Port: int(addr.Key.IP.Port())}), []byte{1})
		batch.Add(AddrOf(&net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}), []byte{2})
		batch.Add(addr, []byte{0})
		s.Write(&batch)
		expect(t, s, batchOf(addr, 1))
	})
}

func TestCloseSendsWhatIsQueuedAndEndsRead(t *testing.T) {
	eachKind(t, func(t *testing.T, adapt func(net.PacketConn) Socket) {
		a, _ := open(t, adapt, "127.0.0.1:0")
		b, addrB := open(t, adapt, "127.0.0.1:0")
		ended := make(chan error)
		go func() { _, err := a.Read(); ended <- err }()
		batch := batchOf(addrB, 10, 20, 30)
		a.Write(batch)
		if err := a.Close(); err != nil {
			t.Fatal(err)
		}
		expect(t, b, batch)
		if err := <-ended; !errors.Is(err, net.ErrClosed) {
			t.Fatalf("Read ended with %v", err)
		}
	})
}

// brokenConn fails its first reads, and never finishes a write.
type brokenConn struct {
	net.PacketConn
	failures int
	closed   chan struct{}
}

func (c *brokenConn) ReadFrom(p []byte) (int, net.Addr, error) {
	c.failures--
	if c.failures >= 0 {
		return 0, nil, []error{syscall.ECONNRESET, syscall.EMSGSIZE}[c.failures%2]
	}
	return copy(p, "ok"), &net.UnixAddr{Name: "far"}, nil
}

func (c *brokenConn) WriteTo([]byte, net.Addr) (int, error) { <-c.closed; return 0, net.ErrClosed }
func (c *brokenConn) SetDeadline(time.Time) error           { return errors.ErrUnsupported }
func (c *brokenConn) Close() error                          { close(c.closed); return nil }

func TestReadOutlastsResetsWithoutSpinning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(&brokenConn{failures: 2000, closed: make(chan struct{})})
		defer func() { _ = s.Close() }()
		start := time.Now()
		got, err := s.Read()
		if err != nil || string(got[0].Data) != "ok" || got[0].From.String() != "far" {
			t.Fatalf("got %v, %v", got, err)
		}
		if took := time.Since(start); took < time.Second {
			t.Fatalf("2000 failures in %v is spinning", took)
		}
	})
}

func TestStuckTransportBlocksNeitherWriteNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPortable(&brokenConn{closed: make(chan struct{})})
		batch := bulk(Addr{}, 100)
		for range 100 {
			p.Write(batch)
			synctest.Wait()
		}
		if p.queue.Len() != maxQueued {
			t.Errorf("%d datagrams are queued, want the cap of %d", p.queue.Len(), maxQueued)
		}
		if err := p.Close(); err != nil {
			t.Fatal(err)
		}
	})
}

// Waiting for a lock would keep virtual time from reaching the end of the first call's wait.
func TestTwoCallsOfCloseLetVirtualTimePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPortable(&brokenConn{closed: make(chan struct{})})
		p.Write(bulk(Addr{}, 1))
		first := make(chan error)
		go func() { first <- p.Close() }()
		synctest.Wait()
		start := time.Now()
		if err := p.Close(); !errors.Is(err, net.ErrClosed) || time.Since(start) != closeLinger {
			t.Errorf("the second returned %v after %v", err, time.Since(start))
		}
		if err := <-first; err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkPingPong(b *testing.B) {
	client, _ := open(b, New, "127.0.0.1:0")
	server, addr := open(b, New, "127.0.0.1:0")
	go func() {
		var reply Batch
		for {
			got, err := server.Read()
			if err != nil {
				return
			}
			reply.Reset()
			reply.Add(got[0].From, got[0].Data)
			server.Write(&reply)
		}
	}()
	ping := batchOf(addr, 100)
	b.ReportAllocs()
	for b.Loop() {
		client.Write(ping)
		if _, err := client.Read(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkBulk(b *testing.B) {
	sender, _ := open(b, New, "127.0.0.1:0")
	receiver, addr := open(b, New, "127.0.0.1:0")
	batch := bulk(addr, 50)
	b.SetBytes(int64(batch.Len() * MaxDatagram))
	b.ReportAllocs()
	for b.Loop() {
		sender.Write(batch)
		expect(b, receiver, batch)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Len()), "ns/datagram")
}
