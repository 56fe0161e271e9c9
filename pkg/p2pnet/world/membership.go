package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Enter makes a player a member of a zone, and sends it the zone's objects. Only the host may.
func (w *World) Enter(zone string, peer p2pnet.PeerID) error {
	return w.setEntered(zone, peer, entered)
}

// Leave ends a player's membership of a zone, and takes the zone's objects from it. Only the host may.
// A player whose avatar is in the zone's box enters again only by going out and back in.
func (w *World) Leave(zone string, peer p2pnet.PeerID) error { return w.setEntered(zone, peer, 0) }

func (w *World) setEntered(name string, peer p2pnet.PeerID, p presence) error {
	z, err := w.zone(name)
	if err = cmp.Or(w.hostOnly(), err); err != nil {
		return err
	}
	if !w.isPlayer(peer) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, peer)
	}
	w.setPresence(z, peer, z.peers[peer]&inside|p)
	return nil
}

// followAvatar makes a peer enter the zones that its avatar has gone into, and then leave those that it has
// gone out of. In that order, it stays a member of their common parent.
func (w *World) followAvatar(peer p2pnet.PeerID) {
	if len(w.zones) == 0 {
		return
	}
	avatar := w.avatars[peer]
	var crossed []*zone
	for _, z := range w.zones {
		if z.Box == nil {
			continue
		}
		if isIn := avatar != nil && z.Box.Contains(avatar.latest.Pose.Pos); isIn != (z.peers[peer]&inside != 0) {
			crossed = append(crossed, z)
		}
	}
	slices.SortFunc(crossed, func(a, b *zone) int {
		return cmp.Or(cmp.Compare(a.peers[peer]&inside, b.peers[peer]&inside), cmp.Compare(a.Name, b.Name))
	})
	for _, z := range crossed {
		if z.peers[peer]&inside == 0 {
			w.setPresence(z, peer, inside|entered)
		} else {
			w.setPresence(z, peer, 0)
		}
	}
}

// setPresence is how membership changes on any peer.
func (w *World) setPresence(z *zone, peer p2pnet.PeerID, p presence) {
	if z.peers[peer] == p {
		return
	}
	changed := z.setPresence(peer, p)
	for _, z := range changed {
		w.rezoned.fire(w, membership{z.Name, peer, z.has(peer)})
	}
	if !w.hosting {
		return
	}
	w.announce(&message{Op: opMember, Name: z.Name, Peer: peer, Presence: p})
	l := w.viewer(peer)
	for _, z := range changed {
		objects := inOrder(w.inZone[z.Name])
		for _, o := range objects {
			w.publishTraits(o, o.traits, "") // which finds it a rightful owner
		}
		if l != nil {
			w.reviewFor(l, objects)
		}
	}
}

// setPresence returns the zones, of z and those above it, that peer has joined or left by this.
func (z *zone) setPresence(peer p2pnet.PeerID, p presence) (changed []*zone) {
	step := int(p&entered) - int(z.peers[peer]&entered)
	if z.peers[peer] = p; p == 0 {
		delete(z.peers, peer)
	}
	for ; z != nil; z = z.parent {
		was := z.has(peer)
		if tally(z.members, peer, step); z.has(peer) != was {
			changed = append(changed, z)
		}
	}
	return changed
}

func (w *World) followZone(m *message) {
	switch z := w.zones[m.Name]; {
	case m.Op == opZone:
		_, _ = addZone(w.zones, m.Zone.definition()) // a zone that this peer has, or that makes no sense, is skipped
	case z == nil:
	case m.Op == opMember:
		if len(z.peers) < maxZonePeers && len(z.root().members) < maxZonePeers || m.Presence == 0 {
			w.setPresence(z, m.Peer, m.Presence)
		}
	case z.children == 0:
		w.dropZone(z)
	}
}

// adoptZones replaces the zones with those of a checked section.
func (w *World) adoptZones(records []zoneRecord) {
	old := w.zones
	w.zones = map[string]*zone{}
	for i := range records {
		if z, err := addZone(w.zones, records[i].definition()); err == nil {
			for peer, p := range records[i].Peers {
				z.setPresence(peer, p)
			}
		}
	}
	w.reportMembers(old, w.zones, false)
	w.reportMembers(w.zones, old, true)
}

// reportMembers calls OnZone for each membership that these zones have and the others lack.
func (w *World) reportMembers(these, others map[string]*zone, member bool) {
	for _, name := range slices.Sorted(maps.Keys(these)) {
		for _, peer := range these[name].sortedMembers() {
			if !others[name].has(peer) {
				w.rezoned.fire(w, membership{name, peer, member})
			}
		}
	}
}
