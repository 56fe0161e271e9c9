package metrics

import (
	"context"
	"net"
	"testing"
	"testing/synctest"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestHostIsHealthyOnlyWhileItsLoopRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := must(p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{must(netsim.NewNetwork().Listen("10.0.0.1:0"))}}))
		defer s.Close()
		h := NewHost(must(world.New(s, world.Config{})))
		if h.Health() == nil {
			t.Error("a host that is never updated is healthy")
		}
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- s.Run(ctx) }()
		if err := h.Health(); err != nil {
			t.Error(err)
		}
		cancel()
		<-stopped
	})
}

func TestTrafficOutlastsItsLinks(t *testing.T) {
	var sum traffic
	for _, links := range [][]p2pnet.Stats{
		{{Peer: 2, PacketsOut: 5, BytesIn: 100}, {Peer: 3, PacketsOut: 5, BytesIn: 10}},
		{{Peer: 2, PacketsOut: 6, BytesIn: 150}},
		{{Peer: 2, PacketsOut: 1, BytesIn: 1}}, // a new link
		nil,
	} {
		sum.add(links)
	}
	if got := sum.readings()[0]; got.name != "received_bytes_total" || got.value != 161 {
		t.Errorf("got %+v", got)
	}
}
