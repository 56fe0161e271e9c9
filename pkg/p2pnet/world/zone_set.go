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
	Keep   bool                       `cbor:"keep,omitempty"`
	Peers  map[p2pnet.PeerID]presence `cbor:"peers,omitempty"`
}

func (r *zoneRecord) definition() Zone {
	z := Zone{Name: r.Name, Parent: r.Parent, Keep: r.Keep}
	if r.Box != nil {
		z.Box = &geom.Box{Min: r.Box[0].vec3(), Max: r.Box[1].vec3()}
	}
	return z
}

func (z *zone) record() zoneRecord {
	r := zoneRecord{Name: z.Name, Parent: z.Parent, Keep: z.Keep, Peers: maps.Clone(z.peers)}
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

// setPresence returns the zones, of z and those above it, that peer has joined or left by this.
func (z *zone) setPresence(peer p2pnet.PeerID, p presence) (changed []*zone) {
	step := int(p&entered) - int(z.peers[peer]&entered)
	z.peers[peer] = p
	if p == 0 {
		delete(z.peers, peer)
	}
	for ; z != nil; z = z.parent {
		was := z.has(peer)
		tally(z.members, peer, step)
		if z.has(peer) != was {
			changed = append(changed, z)
		}
	}
	return changed
}

// zones is the zones by name, with their members.
type zones map[string]*zone

// add checks a definition against the zones that there are, and adds it to them.
func (zs zones) add(def Zone) (*zone, error) {
	z, err := zs.check(def)
	if err != nil {
		return nil, err
	}
	zs[z.Name] = z
	if z.parent != nil {
		z.parent.children++
	}
	return z, nil
}

func (zs zones) check(def Zone) (*zone, error) {
	if err := checkName("zone", def.Name); err != nil {
		return nil, err
	}
	z := &zone{Zone: def, parent: zs[def.Parent], peers: map[p2pnet.PeerID]presence{}, members: map[p2pnet.PeerID]int{}}
	switch {
	case zs[def.Name] != nil:
		return nil, fmt.Errorf("%w: there is a zone %q already", p2pnet.ErrNameClash, def.Name)
	case len(zs) >= maxZones:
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

func (zs zones) get(name string) (*zone, error) {
	if z := zs[name]; z != nil {
		return z, nil
	}
	return nil, fmt.Errorf("%w: %.128q", ErrUnknownZone, name)
}

// records returns the zones, each after its parent.
func (zs zones) records() []zoneRecord {
	var records []zoneRecord
	for _, z := range slices.SortedFunc(maps.Values(zs), func(a, b *zone) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.Name, b.Name))
	}) {
		records = append(records, z.record())
	}
	return records
}

func (zs zones) remove(z *zone) {
	delete(zs, z.Name)
	if z.parent != nil {
		z.parent.children--
	}
}

// crossed returns the zones whose box a peer's avatar, which may be nil, has gone into, and then those that
// it has gone out of. If it enters and leaves in that order, it stays a member of their common parent.
func (zs zones) crossed(peer p2pnet.PeerID, avatar *Object) []*zone {
	var crossed []*zone
	for _, z := range zs {
		if z.Box == nil {
			continue
		}
		if isIn := avatar != nil && z.Box.Contains(avatar.position()); isIn != (z.peers[peer]&inside != 0) {
			crossed = append(crossed, z)
		}
	}
	slices.SortFunc(crossed, func(a, b *zone) int {
		return cmp.Or(cmp.Compare(a.peers[peer]&inside, b.peers[peer]&inside), cmp.Compare(a.Name, b.Name))
	})
	return crossed
}

// replace takes the zones of a checked section, and returns the memberships that have ended and then those that have begun.
func (zs zones) replace(records []zoneRecord) []membership {
	old := maps.Clone(zs)
	clear(zs)
	for i := range records {
		if z, err := zs.add(records[i].definition()); err == nil {
			for peer, p := range records[i].Peers {
				z.setPresence(peer, p)
			}
		}
	}
	return append(old.missingFrom(zs, false), zs.missingFrom(old, true)...)
}

// missingFrom returns the memberships that these zones have and the others lack.
func (zs zones) missingFrom(others zones, member bool) (missing []membership) {
	for _, name := range slices.Sorted(maps.Keys(zs)) {
		for _, peer := range zs[name].sortedMembers() {
			if !others[name].has(peer) {
				missing = append(missing, membership{name, peer, member})
			}
		}
	}
	return missing
}

// follow applies a host's message about a zone. It returns the zone that it has added or removed, if any.
func (zs zones) follow(m *message, setPresence func(*zone, p2pnet.PeerID, presence) []*zone) *zone {
	switch z := zs[m.Name]; {
	case m.Op == opZone:
		z, _ = zs.add(m.Zone.definition()) // a zone that this peer has, or that makes no sense, is skipped
		return z
	case z == nil:
	case m.Op == opMember:
		if len(z.peers) < maxZonePeers && len(z.root().members) < maxZonePeers || m.Presence == 0 {
			setPresence(z, m.Peer, m.Presence)
		}
	case z.children == 0:
		for _, peer := range slices.Sorted(maps.Keys(z.peers)) {
			setPresence(z, peer, 0)
		}
		zs.remove(z)
		return z
	}
	return nil
}

func (r *replica) followZone(m *message) {
	if z := r.zones.follow(m, r.setPresence); z != nil && m.Op == opZone {
		r.journal.noteZone(z)
	} else if z != nil {
		r.journal.noteUnzone(z.Name)
	}
}
