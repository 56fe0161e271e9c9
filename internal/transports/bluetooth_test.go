//go:build !js

package transports

import (
	"net"
	"testing"

	"github.com/p2pnet/p2pnet/internal/btlab"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/bluetooth"
)

func init() {
	transports = append(transports, transport{"bluetooth", p2pnet.ViaBluetooth, hostOver(func(t *testing.T) net.PacketConn {
		adapter := must(bluetooth.Open(btlab.Adapter(t)))
		t.Cleanup(func() { adapter.Close() })
		return must(adapter.Listen())
	})})
}
