package p2pnet

import (
	"crypto/rand"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

func TestWakingProcessReadsItsSocketBeforeTimingAnyoneOut(t *testing.T) {
	now := time.Unix(0, 0)
	addrs := []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:1"), netip.MustParseAddrPort("10.0.0.2:1")}
	clock := func() time.Time { return now }
	host := Drive(Config{Timeout: 10 * time.Second}, addrs[0], netip.AddrPort{}, rand.Reader, clock).core
	cores := []*core{host, Drive(Config{Timeout: time.Hour}, addrs[1], addrs[0], rand.Reader, clock).core}

	var buffered [2][][]byte // what waits in each socket
	run := func(d time.Duration, awake ...int) {
		for end := now.Add(d); now.Before(end); now = now.Add(5 * time.Millisecond) {
			for _, i := range awake {
				c := cores[i]
				c.advance(now)
				c.poll() // the timer wins the race against the socket
				for _, datagram := range buffered[i] {
					c.receive(endpoint.Route{Port: c.env.own.Socket, Addr: sock.AddrOfIP(addrs[1-i])}, datagram)
				}
				c.poll()
				buffered[i] = nil
				for _, datagram := range c.env.own.Socket.Out.All() {
					buffered[1-i] = append(buffered[1-i], slices.Clone(datagram))
				}
				c.env.own.Socket.Out.Reset()
			}
		}
	}
	run(2*time.Second, 0, 1)
	host.host.guests.setClosed(true) // so that something is in flight
	run(5*time.Millisecond, 0)
	run(20*time.Second, 1)
	run(100*time.Millisecond, 0, 1)
	for _, c := range cores {
		if stats := c.roster.stats(0); len(stats) != 1 || stats[0].Away || stats[0].RTT > 50*time.Millisecond {
			t.Errorf("peer %d: %+v", c.roster.self, stats)
		}
	}
}
