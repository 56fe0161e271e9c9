package lan

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	fastBeacon = 200 * time.Millisecond // searchers, changes and answers
	slowBeacon = time.Second            // hosts with nothing new to say
	repeats    = 3                      // fast beacons after a change

	searcherExpiry = 2 * time.Second
	hostExpiry     = 5 * time.Second
	maxNeighbours  = 1024
)

// neighbour is the latest beacon of another node.
type neighbour struct {
	beacon
	ip      netip.Addr
	ipHeard time.Duration
	heard   time.Duration
}

func (n neighbour) advert() Advert {
	return Advert{
		ID: n.ID, Addr: netip.AddrPortFrom(n.ip, n.Port), Name: n.Name, Game: n.Game, Info: n.Info,
		Players: int(n.Players), MaxPlayers: int(n.MaxPlayers), Open: n.Open,
	}
}

func (n neighbour) expired(now time.Duration) bool {
	if n.Role == roleHosting {
		return now-n.heard > hostExpiry
	}
	return now-n.heard > searcherExpiry
}

// node is one participant in discovery: what it says, when, and what it has heard.
// It has no socket, clock or goroutine.
type node struct {
	self       beacon
	anyGame    bool // hears other games too
	neighbours map[uint64]neighbour
	lastSent   time.Duration
	owed       int // fast beacons still to send
}

func newNode(id uint64, game string) *node {
	return &node{
		self:       beacon{Version: p2pnet.ProtocolVersion, ID: id, claim: claim{Game: game}},
		neighbours: map[uint64]neighbour{},
		lastSent:   -fastBeacon,
	}
}

// say changes what the node tells the others.
func (n *node) say(c claim) {
	c.Game = n.self.Game
	if c != n.self.claim {
		n.self.claim, n.owed = c, repeats
	}
}

// hear takes in a datagram from the address ip, and ignores all but beacons.
func (n *node) hear(now time.Duration, ip netip.Addr, datagram []byte) {
	b, err := decodeBeacon(datagram)
	if err != nil || b.ID == n.self.ID {
		return
	}
	sameGame := b.Game == n.self.Game
	if n.self.Role == roleHosting && (b.Role == roleSearching && sameGame || b.Role == roleBrowsing && (sameGame || b.Game == "")) {
		n.owed = max(n.owed, 1)
	}
	if b.Role == roleBrowsing || !sameGame && !n.anyGame {
		return
	}
	known, found := n.neighbours[b.ID]
	if b.Seq < known.Seq {
		return // It was overtaken. A goodbye stays in the table, so that a late beacon cannot bring its sender back.
	}
	if !found && len(n.neighbours) >= maxNeighbours {
		n.forgetOldest()
	}
	// A node is heard on each network that it shares with us. Keep one address while it
	// works, and prefer any to loopback, which would be of no use to a friend.
	if !found || ip == known.ip || known.ip.IsLoopback() && !ip.IsLoopback() || now-known.ipHeard > hostExpiry {
		known.ip, known.ipHeard = ip, now
	}
	known.beacon, known.heard = b, now
	n.neighbours[b.ID] = known
}

func (n *node) forgetOldest() {
	var oldest neighbour
	for _, other := range n.neighbours {
		if oldest.ID == 0 || other.heard < oldest.heard {
			oldest = other
		}
	}
	delete(n.neighbours, oldest.ID)
}

// tick forgets those who have vanished, and returns a beacon if one is due.
func (n *node) tick(now time.Duration) []byte {
	maps.DeleteFunc(n.neighbours, func(_ uint64, other neighbour) bool { return other.expired(now) })
	switch quiet := now - n.lastSent; {
	case quiet >= fastBeacon && (n.owed > 0 || n.self.Role == roleSearching):
	case quiet >= slowBeacon && n.self.Role == roleHosting:
	default:
		return nil
	}
	n.lastSent, n.owed = now, max(n.owed-1, 0)
	return n.nextBeacon()
}

// goodbye returns a last beacon, or nil if nobody needs one.
func (n *node) goodbye() []byte {
	if n.self.Seq == 0 || n.self.Role == roleBrowsing {
		return nil
	}
	n.say(claim{Role: roleGone})
	return n.nextBeacon()
}

func (n *node) nextBeacon() []byte {
	n.self.Seq++
	datagram, err := n.self.encode()
	if err != nil {
		return nil
	}
	return datagram
}

// with returns the neighbours in a role, the best first.
func (n *node) with(r role) []neighbour {
	var found []neighbour
	for _, other := range n.neighbours {
		if other.Role == r {
			found = append(found, other)
		}
	}
	slices.SortFunc(found, func(a, b neighbour) int { return rank(a.beacon, b.beacon) })
	return found
}

// rank is negative if a is the better host: one that will not move, then the
// highest priority, then the lowest id. The number of players has no part in
// it: two lobbies with stale counts could each dissolve into the other.
func rank(a, b beacon) int {
	if a.Movable != b.Movable {
		if b.Movable {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID))
}
