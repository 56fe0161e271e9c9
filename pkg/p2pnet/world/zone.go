package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	maxZones     = 4096
	maxZonePeers = 1024 // more than a session has, whatever its host says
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
}

// presence is a peer's standing in one zone.
type presence uint8

const (
	entered presence = 1 << iota
	inside           // its avatar was in the box when last seen
)

type zone struct {
	Zone
	parent   *zone
	depth    int
	children int
	peers    map[p2pnet.PeerID]presence
	members  map[p2pnet.PeerID]int // how many of this zone and those below it each has entered
}

type zoneRecord struct {
	Name   string                     `cbor:"name"`
	Parent string                     `cbor:"parent,omitempty"`
	Box    *[2]vector                 `cbor:"box,omitempty"`
	Peers  map[p2pnet.PeerID]presence `cbor:"peers,omitempty"`
}

func (r *zoneRecord) definition() Zone {
	z := Zone{Name: r.Name, Parent: r.Parent}
	if r.Box != nil {
		z.Box = &geom.Box{Min: r.Box[0].vec3(), Max: r.Box[1].vec3()}
	}
	return z
}

func (z *zone) record() zoneRecord {
	r := zoneRecord{Name: z.Name, Parent: z.Parent, Peers: z.peers}
	if z.Box != nil {
		r.Box = &[2]vector{vectorOf(z.Box.Min), vectorOf(z.Box.Max)}
	}
	return r
}

func (z *zone) has(peer p2pnet.PeerID) bool { return z != nil && z.members[peer] > 0 }

// root returns the zone at the top, which counts the members of all those below it.
func (z *zone) root() *zone {
	for z.parent != nil {
		z = z.parent
	}
	return z
}

func (z *zone) sortedMembers() []p2pnet.PeerID { return slices.Sorted(maps.Keys(z.members)) }

func errNotMember(peer p2pnet.PeerID, z *zone) error {
	return fmt.Errorf("%w: peer %d is not a member of zone %q", ErrDenied, peer, z.Name)
}

// addZone checks a definition against the zones that there are, and adds it to them.
func addZone(zones map[string]*zone, def Zone) (*zone, error) {
	z, err := newZone(zones, def)
	if err != nil {
		return nil, err
	}
	zones[z.Name] = z
	if z.parent != nil {
		z.parent.children++
	}
	return z, nil
}

func newZone(zones map[string]*zone, def Zone) (*zone, error) {
	if err := checkName("zone", def.Name); err != nil {
		return nil, err
	}
	z := &zone{Zone: def, parent: zones[def.Parent], peers: map[p2pnet.PeerID]presence{}, members: map[p2pnet.PeerID]int{}}
	switch {
	case zones[def.Name] != nil:
		return nil, fmt.Errorf("%w: there is a zone %q already", p2pnet.ErrNameClash, def.Name)
	case len(zones) >= maxZones:
		return nil, fmt.Errorf("%w: %d zones", p2pnet.ErrLimit, maxZones)
	case def.Parent != "" && z.parent == nil:
		return nil, fmt.Errorf("%w: %.128q", ErrUnknownZone, def.Parent)
	case z.parent != nil:
		z.depth = z.parent.depth + 1
	}
	if def.Box == nil {
		return z, nil
	}
	box := *def.Box
	z.Box = &box
	if !box.Min.IsFinite() || !box.Max.IsFinite() || !box.Contains(box.Min) {
		return nil, fmt.Errorf("%w box for zone %q: its corners must be finite, and Min nowhere above Max", ErrInvalid, def.Name)
	}
	for above := z.parent; above != nil; above = above.parent {
		if above.Box != nil && above.Box.Overlaps(box) {
			return nil, fmt.Errorf("%w zone %q: it overlaps its parent %q", ErrInvalid, def.Name, above.Name)
		}
	}
	return z, nil
}

func (w *World) zone(name string) (*zone, error) {
	if z := w.zones[name]; z != nil {
		return z, nil
	}
	return nil, fmt.Errorf("%w: %.128q", ErrUnknownZone, name)
}

// zoneRecords returns the zones, each after its parent.
func (w *World) zoneRecords() []zoneRecord {
	var records []zoneRecord
	for _, z := range slices.SortedFunc(maps.Values(w.zones), func(a, b *zone) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.Name, b.Name))
	}) {
		records = append(records, z.record())
	}
	return records
}

// Zones returns the zones, each after its parent and otherwise by name.
func (w *World) Zones() []Zone {
	var zones []Zone
	for _, r := range w.zoneRecords() {
		zones = append(zones, r.definition())
	}
	return zones
}

// Members returns the members of a zone, sorted.
func (w *World) Members(zone string) []p2pnet.PeerID {
	if z := w.zones[zone]; z != nil {
		return z.sortedMembers()
	}
	return nil
}

// AddZone defines a zone. Only the host may.
func (w *World) AddZone(def Zone) error {
	if err := w.hostOnly(); err != nil {
		return err
	}
	z, err := addZone(w.zones, def)
	if err != nil {
		return err
	}
	r := z.record()
	w.announce(&message{Op: opZone, Zone: &r})
	for _, peer := range slices.Sorted(maps.Keys(w.avatars)) {
		if z.Box != nil && z.Box.Contains(w.avatars[peer].latest.Pose.Pos) {
			w.setPresence(z, peer, inside|entered)
		}
	}
	return nil
}

// RemoveZone forgets a zone that has no objects and is nobody's parent. Only the host may.
func (w *World) RemoveZone(name string) error {
	z, err := w.zone(name)
	if err = cmp.Or(w.hostOnly(), err); err != nil {
		return err
	}
	if len(w.inZone[name]) > 0 || z.children > 0 {
		return fmt.Errorf("%w: zone %q still has objects or zones in it", ErrDenied, name)
	}
	w.dropZone(z)
	w.announce(&message{Op: opUnzone, Name: name})
	return nil
}

func (w *World) dropZone(z *zone) {
	for _, peer := range slices.Sorted(maps.Keys(z.peers)) {
		w.setPresence(z, peer, 0)
	}
	delete(w.zones, z.Name)
	if z.parent != nil {
		z.parent.children--
	}
}

// SetZone attaches the object to a zone, or with "" to none. Only the host may.
// If its owner is not a member, it passes to one.
func (o *Object) SetZone(name string) error {
	if err := o.hostOnly(); err != nil {
		return err
	}
	w := o.world
	if _, err := w.zone(name); err != nil && name != "" {
		return err
	}
	w.alter(o, func(t *traits) { t.Zone = name })
	return nil
}
