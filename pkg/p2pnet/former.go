package p2pnet

import (
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// formerPlayer is one who timed out, and so may be playing on with another host, or one who was kicked.
type formerPlayer struct {
	Peer
	at         endpoint.Place
	kicked     bool
	since      time.Time      // when it was last heard
	near       netip.AddrPort // see endpoint.Port.Routes
	strandedAt PeerID         // see member
}

// formerPlayers remembers the latest wire.MaxPlayers of them.
type formerPlayers struct{ list []formerPlayer }

// add notes a departure, if its reason is one that a merge must know of.
func (f *formerPlayers) add(p formerPlayer, why Reason) {
	if why != ReasonTimeout && why != ReasonTooSlow && why != ReasonKicked {
		return
	}
	p.kicked = why == ReasonKicked
	f.remove(p.Key)
	f.list = append(f.list[max(0, len(f.list)-wire.MaxPlayers+1):], p)
}

func (f *formerPlayers) remove(key Key) {
	f.list = slices.DeleteFunc(f.list, func(p formerPlayer) bool { return p.Key == key })
}

func (f *formerPlayers) find(match func(*formerPlayer) bool) *formerPlayer {
	for i := range f.list {
		if match(&f.list[i]) {
			return &f.list[i]
		}
	}
	return nil
}

// strandedAt counts those who were left with a host because they could not follow its heir.
func (f *formerPlayers) strandedAt(host PeerID) (n int) {
	for _, p := range f.list {
		if p.strandedAt == host && p.ID != host && !p.kicked {
			n++
		}
	}
	return n
}

func (f *formerPlayers) withKey(key Key) *formerPlayer {
	return f.find(func(p *formerPlayer) bool { return p.Key == key })
}
