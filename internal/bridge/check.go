package bridge

import (
	"net"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// A Checker returns the name of a line's command, and an error if that or its arguments could not run in any session.
type Checker func(line string) (command string, err error)

// NewChecker learns the commands from a session in memory, since each part of a bridge adds its own.
func NewChecker() (Checker, error) {
	conn, err := netsim.NewNetwork().Listen("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s, err := p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{conn}})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	b := New(func(events.Event) {})
	return b.Check, b.Attach(s, Config{})
}
