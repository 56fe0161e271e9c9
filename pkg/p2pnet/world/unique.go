package world

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// ownedKind is what a Unique spawn looks for.
type ownedKind struct {
	owner p2pnet.PeerID
	kind  string
}

// alreadyOwned returns the spawned object that a Unique spawn of r is answered with, or nil.
// That is the owner's avatar if it is of the kind, and otherwise the oldest.
func (s *store) alreadyOwned(r *record) (found *Object) {
	if !r.Unique && (!r.Persistent || !r.Avatar) {
		return nil
	}
	if o := s.avatars[r.Owner]; o != nil && o.traits.Kind == r.Kind {
		return o
	}
	if s.byKind == nil { // a game that never asks does not pay for the index
		s.byKind = groups[ownedKind]{}
		for _, o := range s.objects {
			s.byKind.add(ownedKind{o.traits.Owner, o.traits.Kind}, o)
		}
	}
	for o := range s.byKind[ownedKind{r.Owner, r.Kind}] {
		if o.traits.Name == "" && (found == nil || o.id < found.id) {
			found = o
		}
	}
	return found
}
