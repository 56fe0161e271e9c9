package doctor

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// A slowSender is a socket with a bottleneck for what it sends, and none for what it receives.
type slowSender struct {
	net.PacketConn
	mu    sync.Mutex
	model *netsim.Model
	start time.Time
}

func slowed(conn net.PacketConn, rate float64) net.PacketConn {
	if rate == 0 {
		return conn
	}
	return &slowSender{PacketConn: conn, model: netsim.NewModel(netsim.Link{Rate: rate, Queue: 200 * time.Millisecond}), start: time.Now()}
}

func (s *slowSender) WriteTo(p []byte, to net.Addr) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, datagram := time.Since(s.start), bytes.Clone(p)
	if arrival, copies := s.model.Send(now, len(p)); copies > 0 {
		time.AfterFunc(arrival-now, func() { _, _ = s.PacketConn.WriteTo(datagram, to) })
	}
	return len(p), nil
}

func TestCapacityIsMeasuredEachWayWithinTheBound(t *testing.T) {
	for _, c := range []struct {
		up, down float64
		link     string
	}{
		{128e3, 128e3, "delay=20ms"}, {500e3, 4e6, "delay=15ms"}, {1e6, 1e6, "delay=1ms"}, {1e6, 10e6, "delay=10ms"}, {8e6, 1e6, "delay=25ms"},
		{2e6, 2e6, "delay=20ms,jitter=3ms,loss=1%"}, {5e6, 5e6, "delay=60ms"}, {20e6, 20e6, "delay=10ms"}, {0, 0, "delay=30ms"}, {0, 0, ""},
	} {
		test := func(t *testing.T, r *sessiontest.Rig) {
			link, err := netsim.ParseLink(c.link)
			r.Check(err)
			host := r.Listen(netsim.Link{})
			h, err := p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{slowed(host, c.down)}})
			r.Check(err)
			r.Add(h, host)
			conn := r.Listen(link)
			var s *p2pnet.Session
			r.During(func() {
				s, err = p2pnet.Join(t.Context(), host.LocalAddr().String(), p2pnet.Config{Tool: true, ManualSync: true, Transports: []net.PacketConn{slowed(conn, c.up)}})
			})
			r.Check(err)
			r.Add(s, conn)
			var up, down capacity
			var took time.Duration
			r.During(func() {
				start := time.Now()
				up, down = measureCapacity(t.Context(), s)
				took = time.Since(start)
			})
			stats := s.Stats()[0]
			t.Logf("%+v: %v up, %v down, in %v and %d bytes", c, up, down, took, stats.BytesOut)
			for _, way := range []struct {
				got  capacity
				want float64
			}{{up, c.up}, {down, c.down}} {
				share := way.got.bits / way.want
				if way.want == 0 && (way.got.bits < 20e6 || !way.got.limited) || way.want > 0 && (share > 1.1 || share < 0.8) {
					t.Errorf("%+v: measured %v for %.0f", c, way.got, way.want)
				}
			}
			if took > capacityTime || stats.BytesOut > capacityBytes*11/10 || stats.BytesIn > stats.BytesOut*11/10 {
				t.Errorf("%+v: took %v, sent %d bytes and got %d", c, took, stats.BytesOut, stats.BytesIn)
			}
		}
		t.Run(fmt.Sprint(c), func(t *testing.T) { sessiontest.Run(t, test) })
	}
}
