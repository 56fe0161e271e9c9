package p2pnet

import (
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// The two ends of a link exchange addresses for two reasons. Peers that met through a relay
// try to reach each other directly, and the host tells everyone where to find each possible heir.

// mayPunch reports whether the link should look for a direct path beside its relay.
func (l *link) mayPunch() bool {
	return l.paths.Current.Via == endpoint.Relay && !l.env.private() && !l.member.private
}

// offerAddrs tells the other end where else to find us, if it has a use for that.
func (l *link) offerAddrs() {
	e := l.env
	heir := l.toHost && e.rules.Migrate && !e.cfg.Tool
	if !heir && !l.mayPunch() {
		return
	}
	var list wire.AddrList
	if !e.private() && e.own.Socket.UDP {
		list.Own = e.own.Direct(e.rules.Loopback)
	}
	if heir {
		list.Advertised, list.Endpoints = e.own.Advertised(), e.own.Endpoints()
	}
	if e.private() {
		list.Endpoints = endpoint.Hide(list.Endpoints)
	}
	if !l.toHost {
		list.Own = endpoint.Prepend(l.paths.Current.Port.Public, slices.Concat(e.own.Advertised(), list.Own))
	}
	l.sendControl(wire.Control(wire.KindAddrs, list))
}

// punch tries the addresses that the other end has offered, once.
func (l *link) punch(offered []netip.AddrPort) {
	if !l.mayPunch() || l.punched {
		return
	}
	l.punched = true
	origin := l.paths.Current.Origin()
	if !l.toHost {
		offered = endpoint.Prepend(origin, offered)
	}
	l.paths.Punch(l.env.now, l.env.own.Socket.Routes(offered, origin))
}

// heirPlace is where the others should look for a member, should it become host.
func heirPlace(rules *wire.Rules, m *member) endpoint.Place {
	switch {
	case !rules.Migrate || m.tool:
		return endpoint.Place{}
	case rules.Private || m.private:
		return endpoint.Place{Addrs: endpoint.Merge(m.reported.Advertised), Endpoints: endpoint.Hide(m.reported.Endpoints)}
	}
	// The first is what its code will hold. The address where we see it comes last, and must not fall off the end.
	own := endpoint.Merge(m.reported.Advertised, m.reported.Own)
	addrs := endpoint.Merge(own[:min(len(own), wire.MaxAddrs-1)], []netip.AddrPort{m.link.paths.Current.Origin()})
	return endpoint.Place{Addrs: addrs, Endpoints: m.reported.Endpoints}
}

func placeOf(host *wire.OtherHost) endpoint.Place {
	return endpoint.Place{Addrs: host.Addrs, Endpoints: host.Endpoints}
}
