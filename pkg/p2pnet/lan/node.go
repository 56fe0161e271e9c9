package lan

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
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
	discovery.Beacon
	origin      discovery.Origin
	originHeard time.Duration
	heard       time.Duration
}

func (n neighbour) advert() Advert {
	a := Advert{
		ID: n.ID, Endpoint: n.origin.Endpoint, Name: n.Name, Game: n.Game, Info: n.Info,
		Players: int(n.Players), MaxPlayers: int(n.MaxPlayers), Open: n.Open,
	}
	if n.origin.IP.IsValid() {
		a.Addr = netip.AddrPortFrom(n.origin.IP, n.Port)
	}
	return a
}

// expiry is how long the neighbour may be silent before it is forgotten.
func (n neighbour) expiry() time.Duration {
	if n.Role == discovery.Hosting {
		return hostExpiry
	}
	return searcherExpiry
}

// node is one participant in discovery: what it says, when, and what it has heard.
// It has no socket, clock or goroutine.
type node struct {
	self       discovery.Beacon
	anyGame    bool // hears other games too
	slowness   int  // of the medium, as a multiple of a LAN's
	neighbours map[uint64]neighbour
	lastSent   time.Duration
	owed       int // fast beacons still to send
}

func newNode(id uint64, game string) *node {
	return &node{
		self:       discovery.Beacon{Version: p2pnet.ProtocolVersion, ID: id, Claim: discovery.Claim{Game: game}},
		neighbours: map[uint64]neighbour{},
		lastSent:   -fastBeacon,
	}
}

// paced stretches a wait to suit the medium.
func (n *node) paced(d time.Duration) time.Duration { return d * time.Duration(max(n.slowness, 1)) }

// say changes what the node tells the others.
func (n *node) say(c discovery.Claim) {
	c.Game = n.self.Game
	if c != n.self.Claim {
		n.self.Claim, n.owed = c, repeats
	}
}

// hear takes in a datagram, and ignores all but beacons.
func (n *node) hear(now time.Duration, from discovery.Origin, datagram []byte) {
	b, err := discovery.Decode(datagram)
	if err != nil || b.ID == n.self.ID {
		return
	}
	sameGame := b.Game == n.self.Game
	if n.self.Role == discovery.Hosting && (b.Role == discovery.Searching && sameGame || b.Role == discovery.Browsing && (sameGame || b.Game == "")) {
		n.owed = max(n.owed, 1)
	}
	if b.Role == discovery.Browsing || !sameGame && !n.anyGame {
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
	if !found || from == known.origin || known.origin.IP.IsLoopback() && !from.IP.IsLoopback() || now-known.originHeard > hostExpiry {
		known.origin, known.originHeard = from, now
	}
	known.Beacon, known.heard = b, now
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
	maps.DeleteFunc(n.neighbours, func(_ uint64, other neighbour) bool { return now-other.heard > n.paced(other.expiry()) })
	switch quiet := now - n.lastSent; {
	case quiet >= fastBeacon && (n.owed > 0 || n.self.Role == discovery.Searching):
	case quiet >= slowBeacon && n.self.Role == discovery.Hosting:
	default:
		return nil
	}
	n.lastSent, n.owed = now, max(n.owed-1, 0)
	return n.nextBeacon()
}

// goodbye returns a last beacon, or nil if nobody needs one.
func (n *node) goodbye() []byte {
	if n.self.Seq == 0 || n.self.Role == discovery.Browsing {
		return nil
	}
	n.say(discovery.Claim{Role: discovery.Gone})
	return n.nextBeacon()
}

func (n *node) nextBeacon() []byte {
	n.self.Seq++
	datagram, err := n.self.Encode()
	if err != nil {
		return nil
	}
	return datagram
}

// with returns the neighbours in a role, the best first.
func (n *node) with(r discovery.Role) []neighbour {
	var found []neighbour
	for _, other := range n.neighbours {
		if other.Role == r {
			found = append(found, other)
		}
	}
	slices.SortFunc(found, func(a, b neighbour) int { return rank(a.Beacon, b.Beacon) })
	return found
}

// rank is negative if a is the better host: one that will not move, then the
// highest priority, then the lowest id. The number of players has no part in
// it: two lobbies with stale counts could each dissolve into the other.
func rank(a, b discovery.Beacon) int {
	if a.Movable != b.Movable {
		if b.Movable {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID))
}
