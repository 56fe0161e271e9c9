package lan

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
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

// AdvertiseOn is [Advertise] on another network, which must be among the transports of s.
// A session can be advertised on several at once.
func AdvertiseOn(network Network, s *p2pnet.Session) (*Advertiser, error) {
	if !slices.ContainsFunc(s.Endpoints(), func(e joincode.Endpoint) bool { return e.Network == network.Name() }) {
		return nil, fmt.Errorf("%w: the session has no %s transport", p2pnet.ErrBadConfig, network.Name())
	}
	m, err := network.Speak(s.Game())
	if err != nil {
		return nil, err
	}
	return advertiseOn(m, s), nil
}

func advertiseOn(m discovery.Medium, s *p2pnet.Session) *Advertiser {
	a := &Advertiser{station: newStation(m, s.Game())}
	a.station.start(func(time.Duration) bool {
		a.station.node.say(describe(s, m, a.info))
		return !isDone(s.Done())
	}, func(cause error) { guard.EndSession(s, cause) })
	return a
}

// SetInfo changes [Advert.Info]. It fails unless info is at most [MaxInfo] bytes of UTF-8.
func (a *Advertiser) SetInfo(info string) error {
	if !discovery.Fits(info, MaxInfo) {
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

// describe returns what this peer has to say about s on a medium: nothing, unless it is the host.
func describe(s *p2pnet.Session, on discovery.Medium, info string) discovery.Claim {
	local, _ := udpAddr(s)
	port := cmp.Or(on.Traits().Port, local.Port())
	if port == 0 || !s.IsHost() || isDone(s.Done()) {
		return discovery.Claim{Role: discovery.Gone}
	}
	c := discovery.Claim{
		Role: discovery.Hosting, Port: port, Name: s.Name(), Info: info,
		MaxPlayers: uint16(s.Limits().Players), Open: s.Joinable(),
	}
	for _, peer := range s.Peers() {
		if !peer.Dedicated {
			c.Players++
		}
	}
	return c
}
