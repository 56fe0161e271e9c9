package world

import (
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const surveyInterval = 100 * time.Millisecond

// viewer is a client that follows the host's changes.
type viewer struct {
	recipient
	addressee *addressee
	backlog   backlog
	full      bool      // it sees hidden state too
	near      objectSet // what it sees, kept only with a radius of interest
	catchUp   *catchUp  // nil once it has this host's snapshot

	// answered has the tickets that the client may ask again when it loads the snapshot, and that have been answered.
	// It is nil for a player who joined under this host.
	answered map[uint64]bool
}

func (v *viewer) has(o *Object) bool { return o.seenBy.has(v.slot) }

func (v *viewer) readsPrivate(o *Object) bool { return v.full || v.peer == o.traits.Owner }

// follows reports whether the client needs to be told how o moves.
func (v *viewer) follows(o *Object) bool { return v.peer != o.traits.Owner || o.traits.HostDriven }

// unsee notes that the client does not have o any more.
func (v *viewer) unsee(o *Object) {
	o.seenBy.remove(v.slot)
	o.waitingAt.remove(v.slot)
	v.stats.Visible--
	delete(v.near, o)
}

// interest keeps, on the host, which client has which object, and decides which it should have.
// Every message about an object goes to the viewers in its seenBy and to no others.
type interest struct {
	store          *store
	zones          zones
	radius, margin float64
	viewers        []*viewer // by slot; nil where one has left
	lastSurvey     time.Duration
}

// all yields the viewers.
func (in *interest) all() iter.Seq[*viewer] {
	return func(yield func(*viewer) bool) {
		for _, v := range in.viewers {
			if v != nil && !yield(v) {
				return
			}
		}
	}
}

// viewersOf yields the viewers that have o.
func (in *interest) viewersOf(o *Object) iter.Seq[*viewer] {
	return func(yield func(*viewer) bool) {
		for i, word := range o.seenBy {
			for ; word != 0; word &= word - 1 {
				if !yield(in.viewers[i<<6+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}

// viewersWhere returns the clients that have o, or those of them that wanted accepts.
func (in *interest) viewersWhere(o *Object, wanted func(*viewer) bool) []*viewer {
	return in.appendViewers(make([]*viewer, 0, o.seenBy.count()), o, wanted)
}

func (in *interest) appendViewers(to []*viewer, o *Object, wanted func(*viewer) bool) []*viewer {
	for v := range in.viewersOf(o) {
		if wanted == nil || wanted(v) {
			to = append(to, v)
		}
	}
	return to
}

func (in *interest) viewer(peer p2pnet.PeerID) *viewer {
	for v := range in.all() {
		if v.peer == peer {
			return v
		}
	}
	return nil
}

// add starts a viewer, and returns the objects that it is taken to have.
func (in *interest) add(v *viewer) []*Object {
	v.slot = slices.Index(in.viewers, nil)
	if v.slot < 0 {
		v.slot, in.viewers = len(in.viewers), append(in.viewers, nil)
	}
	in.viewers[v.slot] = v
	if v.addressee.compact {
		in.store.root.seenBy.add(v.slot)
	}
	shown := make([]*Object, 0, len(in.store.objects))
	for _, o := range in.store.sorted() {
		if in.shows(o, v) {
			in.see(v, o)
			shown = append(shown, o)
		}
	}
	return shown
}

func (in *interest) remove(v *viewer) {
	in.viewers[v.slot] = nil
	in.store.root.seenBy.remove(v.slot)
	for _, o := range in.store.objects {
		o.seenBy.remove(v.slot)
		o.waitingAt.remove(v.slot)
	}
}

// wouldShow reports whether a peer that has nothing yet should get o.
func (in *interest) wouldShow(o *Object, peer p2pnet.PeerID) bool {
	return in.shows(o, &viewer{recipient: recipient{peer: peer, slot: len(in.viewers)}})
}

// shows reports whether v should have o.
func (in *interest) shows(o *Object, v *viewer) bool {
	t := &o.traits
	switch {
	case v.readsPrivate(o):
		return true
	case t.Zone != "" && !in.zones[t.Zone].has(v.peer), o.link != nil && in.shutOut(o.Parent(), v.peer):
		return false
	case in.radius == 0 || t.Global:
		return true
	}
	avatar, reach := in.store.avatars[v.peer], in.radius
	if v.has(o) {
		reach += in.margin
	}
	return avatar != nil && avatar.position().Dist(o.position()) <= reach || o.link != nil && in.showsChild(o, v)
}

func (in *interest) see(v *viewer, o *Object) {
	o.seenBy.add(v.slot)
	v.stats.Visible++
	if in.radius > 0 && !o.traits.Global && !v.full {
		if v.near == nil {
			v.near = objectSet{}
		}
		v.near[o] = struct{}{}
	}
}

// survey reports, now and then, what has come within each avatar's radius and what the avatar has left behind.
func (in *interest) survey(now time.Duration, report func(*viewer, []*Object)) {
	if in.radius == 0 || now-in.lastSurvey < surveyInterval {
		return
	}
	in.lastSurvey = now
	var changed []*Object
	for v := range in.all() {
		changed = changed[:0]
		for o := range v.near {
			if !in.shows(o, v) {
				changed = append(changed, o)
			}
		}
		if avatar := in.store.avatars[v.peer]; avatar != nil {
			in.store.grid.around(avatar.position(), func(o *Object) {
				if !v.has(o) && in.shows(o, v) {
					changed = append(changed, o)
				}
			})
		}
		slices.SortFunc(changed, byID)
		report(v, changed)
	}
}

// slotSet is a set of viewers, by slot.
type slotSet []uint64

func (s slotSet) has(slot int) bool { return slot>>6 < len(s) && s[slot>>6]&(1<<(slot&63)) != 0 }

func (s slotSet) empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

func (s slotSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (s *slotSet) add(slot int) {
	for len(*s) <= slot>>6 {
		*s = append(*s, 0)
	}
	(*s)[slot>>6] |= 1 << (slot & 63)
}

func (s slotSet) remove(slot int) {
	if slot>>6 < len(s) {
		s[slot>>6] &^= 1 << (slot & 63)
	}
}

func (s slotSet) removeAll(other slotSet) {
	for i := range min(len(s), len(other)) {
		s[i] &^= other[i]
	}
}

func (s slotSet) equal(other slotSet) bool {
	n := min(len(s), len(other))
	return slices.Equal(s[:n], other[:n]) && s[n:].empty() && other[n:].empty()
}
