package render

import (
	"cmp"
	"net/netip"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func (p *Printer) serverText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.Banned:
		return ui.Sprintf("* Banned %s%s", banText(e), either(e.Reason != "", ": "+e.Reason, ""))
	case events.Unbanned:
		return ui.Sprintf("* Lifted the ban on %s", banText(events.Banned(e)))
	case events.Bans:
		return banTable(e.Bans)
	case events.Saved:
		return ui.Sprintf("* %s the world as %s", ui.Good("Saved"), ui.Bold(e.Path))
	case events.Admin:
		who := ui.Sprintf("peer %d%s", e.Peer, at(e.Address))
		if e.Error != "" {
			return ui.Sprintf("* %s %s as admin: %s", ui.Warn("Refused"), who, e.Error)
		}
		return ui.Sprintf("* Admin (%s) ran %s", who, e.Line)
	}
	return ""
}

func at(address netip.AddrPort) string { return either(address.IsValid(), " at "+address.String(), "") }

func banText(e events.Banned) ui.Text {
	return ui.Sprintf("%s (key %.8s%s)", ui.Accent(cmp.Or(e.Name, "a player")), e.Key, either(e.Address.IsValid(), ", address "+e.Address.String(), ""))
}

func banTable(bans []events.Banned) ui.Text {
	if len(bans) == 0 {
		return "Nobody is banned."
	}
	table := ui.NewTable("KEY", "NAME", "ADDRESS", "REASON")
	for _, ban := range bans {
		table.Row(ban.Key[:8], ui.Accent(ban.Name), either(ban.Address.IsValid(), ban.Address.String(), ""), ban.Reason)
	}
	return table.Text()
}

// isTraffic reports whether players cause the event at any rate that they like, which would bury a server's log.
func isTraffic(e events.Event) bool {
	switch e := e.(type) {
	case events.RPC, events.Chat, events.Speaking, events.Ready, events.Property, events.Zone,
		events.Spawn, events.Despawn, events.Var, events.Owner, events.Parent, events.Holder, events.Correction, events.Stopped:
		return true
	case events.Transfer:
		return !e.Done
	}
	return false
}

// addressBook remembers where each player came from, since the session has forgotten it when the player has left.
type addressBook struct {
	known map[p2pnet.PeerID]netip.AddrPort
}

// annotate adds the address to an event that says who came or went.
func (b *addressBook) annotate(s *p2pnet.Session, e events.Event) events.Event {
	located := func(e events.PeerLeft) events.PeerLeft {
		if b.known == nil {
			b.known = map[p2pnet.PeerID]netip.AddrPort{}
		}
		e.Address = cmp.Or(s.PeerAddr(e.Peer), b.known[e.Peer])
		b.known[e.Peer] = e.Address
		return e
	}
	switch e := e.(type) {
	case events.PeerJoined:
		return events.PeerJoined(located(events.PeerLeft(e)))
	case events.PeerAway:
		return events.PeerAway(located(events.PeerLeft(e)))
	case events.PeerBack:
		return events.PeerBack(located(events.PeerLeft(e)))
	case events.PeerRestarted:
		return events.PeerRestarted(located(events.PeerLeft(e)))
	case events.PeerLeft:
		e = located(e)
		delete(b.known, e.Peer)
		return e
	}
	return e
}
