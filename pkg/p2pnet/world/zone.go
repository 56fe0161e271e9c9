package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Zone is a part of the world whose objects only its members receive, and may own.
// Every peer knows the zones and who is in them; only the host changes either.
type Zone struct {
	Name string
	// Parent names the zone that this one is entered from, such as a house's street.
	// A member of this zone is a member of its parent too.
	Parent string
	// Box makes a player enter the zone when its avatar goes in, and leave when it goes out.
	// It may not overlap the box of a parent, or of theirs. Without one, only Enter and Leave count.
	Box *geom.Box
	// Keep lets the zone, and so those above it, outlive a change of scene.
	Keep bool
}

// Zones returns the zones, each after its parent and otherwise by name.
func (w *World) Zones() []Zone {
	var zones []Zone
	for _, r := range w.replica.zones.records() {
		zones = append(zones, r.definition())
	}
	return zones
}

// Members returns the members of a zone, sorted.
func (w *World) Members(zone string) []p2pnet.PeerID {
	if z := w.replica.zones[zone]; z != nil {
		return z.sortedMembers()
	}
	return nil
}

// AddZone defines a zone. Only the host may.
func (w *World) AddZone(def Zone) error {
	if err := w.hostOnly(); err != nil {
		return err
	}
	z, err := w.replica.zones.add(def)
	if err != nil {
		return err
	}
	if z.Keep {
		w.replica.needCurrentHeir()
	}
	w.replica.journal.noteZone(z)
	r := z.record()
	w.host.announce(&message{Op: opZone, Zone: &r})
	for _, peer := range slices.Sorted(maps.Keys(w.replica.avatars)) {
		if z.Box != nil && z.Box.Contains(w.replica.avatars[peer].position()) {
			w.host.publishPresence(z, peer, inside|entered)
		}
	}
	return nil
}

// RemoveZone forgets a zone that has no objects and is nobody's parent. Only the host may.
func (w *World) RemoveZone(name string) error {
	z, err := w.replica.zones.get(name)
	if err := cmp.Or(w.hostOnly(), err); err != nil {
		return err
	}
	if len(w.replica.inZone[name]) > 0 || z.children > 0 {
		return fmt.Errorf("%w: zone %q still has objects or zones in it", ErrDenied, name)
	}
	w.host.removeZone(z)
	return nil
}

func (h *host) removeZone(z *zone) {
	for _, peer := range slices.Sorted(maps.Keys(z.peers)) {
		h.publishPresence(z, peer, 0)
	}
	h.zones.remove(z)
	h.journal.noteUnzone(z.Name)
	h.announce(&message{Op: opUnzone, Name: z.Name})
}

// Enter makes a player a member of a zone, and sends it the zone's objects. Only the host may.
func (w *World) Enter(zone string, peer p2pnet.PeerID) error {
	return w.setEntered(zone, peer, entered)
}

// Leave ends a player's membership of a zone, and takes the zone's objects from it. Only the host may.
// A player whose avatar is in the zone's box enters again only by going out and back in.
func (w *World) Leave(zone string, peer p2pnet.PeerID) error { return w.setEntered(zone, peer, 0) }

func (w *World) setEntered(name string, peer p2pnet.PeerID, p presence) error {
	z, err := w.replica.zones.get(name)
	if err := cmp.Or(w.hostOnly(), err); err != nil {
		return err
	}
	if !w.replica.isPlayer(peer) {
		return fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, peer)
	}
	w.host.publishPresence(z, peer, z.peers[peer]&inside|p)
	return nil
}

// SetZone attaches the object to a zone, or with "" to none. Only the host may.
// If its owner is not a member, it passes to one.
func (o *Object) SetZone(name string) error {
	if err := o.hostOnly(); err != nil {
		return err
	}
	w := o.world
	if _, err := w.replica.zones.get(name); err != nil && name != "" {
		return err
	}
	w.host.alter(o, func(t *traits) { t.Zone = name })
	return nil
}
