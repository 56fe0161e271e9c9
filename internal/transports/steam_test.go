//go:build !js

package transports

import (
	"net"
	"testing"

	"github.com/p2pnet/p2pnet/internal/steamtest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/steam"
)

func init() { transports = append(transports, transport{"steam", p2pnet.ViaSteam, hostOnSteam}) }

func hostOnSteam(t *testing.T, config p2pnet.Config) (*p2pnet.Session, joinFunc) {
	network := steamtest.New(t)
	return hostOver(func(t *testing.T) net.PacketConn {
		client := must(steam.Open(steam.Config{Library: network.Account("player").Library}))
		t.Cleanup(func() { client.Close() })
		return must(client.Listen())
	})(t, config)
}
