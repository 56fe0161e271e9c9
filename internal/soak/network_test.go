package soak

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// randomLink returns one player's connection to the internet. All of a host's traffic shares it.
func randomLink(d dice, s settings) netsim.Link {
	link := netsim.Link{Delay: d.between(2*ms, 60*ms), Seed: d.Uint64()}
	switch n := d.IntN(5); {
	case n == 0 || s.marathon && n < 4:
		link.Loss, link.Outage = 0.05, 150*ms
	case n == 1:
		link.Jitter, link.Loss = link.Delay/4, 0.02
	case n == 2:
		link.Jitter, link.Loss, link.Burst = link.Delay/3, 0.08*d.Float64(), 3
	case n == 3:
		link.Loss, link.Dup, link.Reorder = 0.1*d.Float64(), 0.05, 0.05
	}
	if s.narrow {
		link.Rate, link.Queue = pick(d, 384e3, 512e3, 1e6), pick(d, 50*ms, 200*ms)
	}
	if s.smallPackets && d.oneIn(2) {
		link.MTU = pick(d, 576, 1000)
	}
	return link
}

// direction says which datagrams an outage drops, as seen by the players who are cut off.
type direction string

const (
	bothWays direction = "cut off"
	inbound  direction = "deaf"
	outbound direction = "mute"
)

// An outage separates some addresses from all the others.
type outage struct {
	inside []netip.AddrPort
	drops  direction
	until  time.Time
}

// outages is the network's tap.
type outages struct {
	mu   sync.Mutex
	list []outage
}

func (o *outages) add(players []*player, drops direction, length time.Duration) {
	next := outage{drops: drops, until: time.Now().Add(length)}
	for _, p := range players {
		next.inside = append(next.inside, p.Conn.LocalAddr().(*net.UDPAddr).AddrPort())
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = append(o.list, next)
}

func (o *outages) pass(from, to netip.AddrPort, _ []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = slices.DeleteFunc(o.list, func(cut outage) bool { return time.Now().After(cut.until) })
	return !slices.ContainsFunc(o.list, func(cut outage) bool {
		leaves, enters := slices.Contains(cut.inside, from), slices.Contains(cut.inside, to)
		return leaves && !enters && cut.drops != inbound || enters && !leaves && cut.drops != outbound
	})
}
