package netsim

import (
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// faultyConn panics in reads, or else in writes.
type faultyConn struct {
	net.PacketConn
	inReads bool
}

func (c faultyConn) ReadFrom(p []byte) (int, net.Addr, error) {
	if c.inReads {
		panic("broken")
	}
	return c.PacketConn.ReadFrom(p)
}

func (faultyConn) WriteTo([]byte, net.Addr) (int, error) { panic("broken") }

func TestAPanicInAWrappedSocketIsTheReadersError(t *testing.T) {
	for _, inReads := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			under, err := NewNetwork().Listen("10.0.0.1:1")
			if err != nil {
				t.Fatal(err)
			}
			c := Wrap(Wrap(faultyConn{under, inReads}, Link{Delay: ms}), Link{}) // the delay makes a timer write
			defer c.Close()
			_, _ = c.WriteTo([]byte{1}, under.LocalAddr())
			if _, _, err := c.ReadFrom(make([]byte, 1)); !guard.IsPanic(err) || !strings.Contains(err.Error(), "faultyConn") {
				t.Errorf("in reads %v: got %v", inReads, err)
			}
		})
	}
}
