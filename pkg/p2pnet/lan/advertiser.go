package lan

import (
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// Advertiser makes a session visible on the local network. It is safe for concurrent use.
type Advertiser struct {
	station *station
	info    string // guarded by station.mu
}

// Advertise announces s for as long as this peer is its host, and keeps the
// advert's player count and openness current. Called on a joiner, it starts
// should that peer inherit the session. It stops when the session ends.
//
// A session that is bound to one address is announced on that network only.
func Advertise(s *p2pnet.Session) (*Advertiser, error) {
	local, ok := udpAddr(s)
	if !ok {
		return nil, fmt.Errorf("%w: only a session on UDP can be advertised", p2pnet.ErrBadConfig)
	}
	m, err := openUDPMedium(local.Addr())
	if err != nil {
		return nil, err
	}
	return advertiseOn(m, s), nil
}

func advertiseOn(m medium, s *p2pnet.Session) *Advertiser {
	a := &Advertiser{station: newStation(m, s.Game())}
	a.station.start(func(time.Duration) bool {
		a.station.node.say(describe(s, a.info))
		return !isDone(s.Done())
	}, func(cause error) { guard.EndSession(s, cause) })
	return a
}

// SetInfo changes [Advert.Info]. It fails unless info is at most [MaxInfo] bytes of UTF-8.
func (a *Advertiser) SetInfo(info string) error {
	if !fits(info, MaxInfo) {
		return fmt.Errorf("%w: an advert's info is at most %d bytes of UTF-8", p2pnet.ErrLimit, MaxInfo)
	}
	a.station.mu.Lock()
	defer a.station.mu.Unlock()
	a.info = info
	return nil
}

// Close withdraws the advert, and leaves the session running.
func (a *Advertiser) Close() error {
	return a.station.close()
}

func udpAddr(s *p2pnet.Session) (netip.AddrPort, bool) {
	udp, ok := s.LocalAddr().(*net.UDPAddr)
	return udp.AddrPort(), ok
}

// describe returns what this peer has to say about s: nothing, unless it is the host.
func describe(s *p2pnet.Session, info string) claim {
	local, ok := udpAddr(s)
	if !ok || !s.IsHost() || isDone(s.Done()) {
		return claim{Role: roleGone}
	}
	c := claim{
		Role: roleHosting, Port: local.Port(), Name: s.Name(), Info: info,
		MaxPlayers: uint16(s.Limits().Players), Open: s.Joinable(),
	}
	for _, peer := range s.Peers() {
		if !peer.Dedicated {
			c.Players++
		}
	}
	return c
}
