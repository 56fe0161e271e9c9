package bridge

import (
	"strings"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const maxDeparted = 4096

// peerNames lets a condition name a peer. It remembers those who have left, since their events are still awaited.
type peerNames struct {
	mu       sync.Mutex // an event may be emitted, and so be matched, on any goroutine
	names    map[p2pnet.PeerID]string
	departed []p2pnet.PeerID
	host     p2pnet.PeerID
}

// newPeerNames comes before all that emits the session's events.
func newPeerNames(s *p2pnet.Session) *peerNames {
	n := &peerNames{names: map[p2pnet.PeerID]string{}, host: s.HostID()}
	locked := func(f func()) {
		n.mu.Lock()
		defer n.mu.Unlock()
		f()
	}
	learn := func(p p2pnet.Peer) { locked(func() { n.names[p.ID] = p.Name }) }
	learnAll := func() {
		for _, p := range s.Peers() {
			learn(p)
		}
	}
	learnAll()
	s.OnJoin(learn)
	s.OnRestart(learn)
	s.OnHostChange(func(host p2pnet.PeerID) {
		learnAll() // after a merge, this peer may have another id
		locked(func() { n.host = host })
	})
	s.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) { locked(func() { n.depart(p.ID) }) })
	return n
}

func (n *peerNames) depart(id p2pnet.PeerID) {
	n.departed = append(n.departed, id)
	if len(n.departed) > maxDeparted {
		delete(n.names, n.departed[0])
		n.departed = n.departed[1:]
	}
}

func (n *peerNames) is(id uint32, name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if strings.EqualFold(name, "host") {
		return p2pnet.PeerID(id) == n.host
	}
	has, known := n.names[p2pnet.PeerID(id)]
	if !known || has == name || !strings.EqualFold(has, name) {
		return known && has == name
	}
	for _, other := range n.names { // letter case matters only where it tells two names apart
		if other == name {
			return false
		}
	}
	return true
}
