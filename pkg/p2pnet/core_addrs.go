package p2pnet

import (
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

// addresses is where this peer can be reached, and where it reached the host.
type addresses struct {
	bound      netip.AddrPort      // the session's socket; invalid if it has no IP address
	local      []netip.AddrPort    // that address or, for a wildcard, the interfaces', best first
	configured []netip.AddrPort    // Config.Advertise
	lent       []*[]netip.AddrPort // one for each Session.Advertise, the latest first
	advertised []netip.AddrPort    // those, merged
	near       netip.AddrPort      // where this peer last reached a host
	host       []netip.AddrPort    // a client's way to the host
}

func (a *addresses) loopbackOnly() bool { return a.bound.Addr().IsLoopback() }

func (a *addresses) learnHost(dialed sock.Addr, listed []netip.AddrPort, first bool) {
	a.host = nil
	if !first { // newcomers use the new host's own code
		a.host = listed
	}
	if len(a.host) == 0 && dialed.Key.IP.IsValid() {
		a.host = []netip.AddrPort{dialed.Key.IP}
	}
}

func (a *addresses) withPort(addrs []netip.AddrPort) []netip.AddrPort {
	addrs = slices.Clone(addrs)
	for i, addr := range addrs {
		port := addr.Port()
		if port == 0 {
			port = a.bound.Port()
		}
		addrs[i] = netip.AddrPortFrom(addr.Addr().Unmap(), port)
	}
	return addrs
}

// mergeAddrs keeps the first maxAddrs distinct addresses that a datagram may be sent to.
func mergeAddrs(lists ...[]netip.AddrPort) []netip.AddrPort {
	var merged []netip.AddrPort
	for _, addr := range slices.Concat(lists...) {
		ip := addr.Addr().Unmap().WithZone("")
		addr = netip.AddrPortFrom(ip, addr.Port())
		unicast := ip.IsGlobalUnicast() || ip.IsLoopback() || ip.Is4() && ip.IsLinkLocalUnicast()
		if unicast && addr.Port() != 0 && len(merged) < maxAddrs && !slices.Contains(merged, addr) {
			merged = append(merged, addr)
		}
	}
	return merged
}

// ownAddrs are this peer's addresses, apart from those that a relay or a router lent it.
func (c *core) ownAddrs() []netip.AddrPort {
	switch {
	case len(c.own.configured) > 0:
		return c.own.configured
	case c.rules.Loopback && c.own.bound.Addr().IsUnspecified():
		return []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), c.own.bound.Port())}
	}
	return c.own.local
}

func (c *core) private() bool { return c.cfg.Private || c.rules.Private }

// hostAddrs is what the code and the invite hold.
func (c *core) hostAddrs() []netip.AddrPort {
	switch {
	case !c.hosting:
		return slices.Clone(c.own.host)
	case c.private() && len(c.own.advertised) > 0:
		return mergeAddrs(c.own.advertised)
	}
	return mergeAddrs(c.own.advertised, c.ownAddrs())
}

// sharedAddrs is what the host's roster entry holds.
func (c *core) sharedAddrs() []netip.AddrPort {
	if c.private() {
		return mergeAddrs(c.own.advertised)
	}
	return c.hostAddrs()
}

// reachAddrs is where the others should look for a member, should it become host.
func (c *core) reachAddrs(m *member) []netip.AddrPort {
	if !c.rules.Migrate || m.tool {
		return nil
	}
	if c.rules.Private || m.private {
		return mergeAddrs(m.reported.Advertised)
	}
	// The first is what its code will hold. Where we see it must not fall off the end.
	own := mergeAddrs(m.reported.Advertised, m.reported.Own)
	return mergeAddrs(own[:min(len(own), maxAddrs-1)], []netip.AddrPort{originOf(m.link.path.addr)})
}

func (c *core) updateReach(m *member) {
	if addrs := c.reachAddrs(m); !slices.Equal(addrs, m.Addrs) {
		m.Addrs = addrs
		c.announce(control(controlMember, m.entry), nil)
	}
}

func (c *core) advertise(lent []*[]netip.AddrPort) {
	c.own.lent, c.own.advertised = lent, nil
	for _, addrs := range lent {
		c.own.advertised = mergeAddrs(c.own.advertised, *addrs)
	}
	if !c.hosting && c.phase == phaseRunning && c.up.state == linkOpen {
		c.offerAddrs(c.up)
	}
}

// offerAddrs tells the other end where else to find us, if it has a use for that.
func (c *core) offerAddrs(l *link) {
	var list addrList
	punching := l.path.via == ViaRelay && !c.private() && !l.member.private
	heir := !c.hosting && c.rules.Migrate && !c.cfg.Tool
	if (punching || heir) && !c.private() && c.socket.udp {
		list.Own = mergeAddrs(c.ownAddrs())
	}
	if heir {
		list.Advertised = c.own.advertised
	}
	if punching && c.hosting {
		list.Own = mergeAddrs([]netip.AddrPort{l.path.port.public}, c.own.advertised, list.Own)
	}
	if punching || heir {
		c.sendControl(l, control(controlAddrs, list))
	}
}

func (c *core) onAddrs(l *link, list *addrList) error {
	list.Own, list.Advertised = mergeAddrs(list.Own), mergeAddrs(list.Advertised)
	if c.hosting {
		// Each change costs every member a message.
		if !l.addrRate.AllowN(c.now, 1) {
			return errTooManyRequests
		}
		l.member.reported = *list
		c.updateReach(l.member)
	}
	if l.path.via != ViaRelay || c.private() || l.member.private || l.punched || !c.socket.udp {
		return nil
	}
	l.punched = true
	candidates := list.Own
	if c.hosting {
		candidates = mergeAddrs([]netip.AddrPort{originOf(l.path.addr)}, candidates)
	}
	c.punch(l, c.routesTo(candidates, originOf(l.path.addr)))
	return nil
}

const addrChangesPerSecond = 5

// routesTo turns another peer's claims into routes. near is an address known to lead to the session:
// loopback means something only if that is loopback too, and then nothing else is needed.
func (c *core) routesTo(addrs []netip.AddrPort, near netip.AddrPort) []route {
	if !c.socket.udp {
		return nil
	}
	isLoopback := func(addr netip.AddrPort) bool { return addr.Addr().IsLoopback() }
	addrs = mergeAddrs(addrs)
	loopback := isLoopback(near) && slices.ContainsFunc(addrs, isLoopback)
	var routes []route
	for _, addr := range addrs {
		if isLoopback(addr) == loopback {
			routes = append(routes, route{c.socket, sock.AddrOfIP(addr)})
		}
	}
	return routes
}

// originOf is the far end's IP address, even through a relay, or the zero value.
func originOf(addr sock.Addr) netip.AddrPort {
	if other, ok := addr.Other.(interface{ Origin() netip.AddrPort }); ok {
		origin := other.Origin()
		return netip.AddrPortFrom(origin.Addr().Unmap(), origin.Port())
	}
	return addr.Key.IP
}

func viaOf(addr sock.Addr) Via {
	if addr.Other != nil {
		if via := Via(addr.Other.Network()); via == ViaRelay || via == ViaWebSocket {
			return via
		}
	}
	return ViaDirect
}
