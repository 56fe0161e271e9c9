package cmd

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// A doomedSocket panics, on one of the library's goroutines, at the first datagram after its time.
type doomedSocket struct {
	net.PacketConn
	at time.Time
}

func (d doomedSocket) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := d.PacketConn.ReadFrom(p)
	if err == nil && time.Now().After(d.at) {
		panic("a fault")
	}
	return n, from, err
}

func TestPanicInTheLibraryFailsTheCommandAndShowsTheStack(t *testing.T) {
	for _, line := range []string{"join", "watch", "stats", "bots -n 1", "ping -c 100"} {
		synctest.Test(t, func(t *testing.T) {
			sim := newSimulation(t)
			crowdedGame(t, sim)
			a := &app{in: strings.NewReader(""), listenUDP: func(address string) (net.PacketConn, error) {
				socket, err := sim.network.Listen(address)
				return doomedSocket{socket, time.Now().Add(time.Second)}, err
			}}
			var stdout, stderr strings.Builder
			status := a.run(t.Context(), strings.Fields(line+" 127.0.0.1:7777 --bind 127.0.0.1 --json"), &stdout, &stderr)
			if status != exitFailed || scripttest.FindEvent(stdout.String(), "error", "message~doomedSocket") == nil {
				t.Errorf("%s: exit status %d", line, status)
			}
			mustContain(t, &stderr, "a fault", "\ngoroutine ", "doomedSocket.ReadFrom")
		})
	}
}
