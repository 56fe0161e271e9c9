package sock

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"

	"github.com/p2pnet/p2pnet/internal/detour"
)

type countingConn struct {
	net.PacketConn
	reads, writes atomic.Int64
}

func (c *countingConn) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := c.PacketConn.ReadFrom(p)
	c.reads.Add(1)
	return n, from, err
}

func (c *countingConn) WriteTo(p []byte, to net.Addr) (int, error) {
	c.writes.Add(1)
	return c.PacketConn.WriteTo(p, to)
}

func TestDetourSeesEveryLaterDatagramAndLosesNone(t *testing.T) {
	conn := detour.New(listen(t, "udp", "127.0.0.1:0"))
	near := New(conn)
	defer near.Close()
	far, farAddr := open(t, New, "127.0.0.1:0")
	const burst = 48 // enough to turn on receive offload, which a plain reader could not take apart
	exchange := func() {
		var in, out Batch
		for i := range burst {
			in.Add(AddrOf(conn.LocalAddr()), bytes.Repeat([]byte{byte(i)}, 1000))
			out.Add(farAddr, []byte{byte(i)})
		}
		far.Write(&in)
		expect(t, near, &in)
		near.Write(&out)
		expect(t, far, &out)
	}
	for range 3 {
		exchange()
	}
	counter := new(countingConn)
	conn.Reroute(func(inner net.PacketConn) net.PacketConn {
		counter.PacketConn = inner
		return counter
	})
	exchange()
	exchange()
	if reads, writes := counter.reads.Load(), counter.writes.Load(); reads != 2*burst || writes != 2*burst {
		t.Errorf("the wrapper saw %d reads and %d writes of %d", reads, writes, 2*burst)
	}
}
