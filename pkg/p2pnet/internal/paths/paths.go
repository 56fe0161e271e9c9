// Package paths keeps the ways to one peer, checks that each really leads there, and picks the best.
//
// Anyone can copy a packet and send it from another address. So a new path gets nothing but a few
// challenges, and carries traffic only after the peer has answered one of them.
package paths

import (
	"io"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// ChallengeInterval is the time between two challenges on one path.
	ChallengeInterval = 200 * time.Millisecond

	maxPaths = wire.MaxAddrs + 4
	// How many challenges an unproved path gets: one that a packet came from, and one that the peer only named.
	roamChallenges  = 5
	punchChallenges = 25
	// A spare path is challenged this often, which also keeps routers and relays from forgetting it.
	spareInterval = 5 * time.Second
	spareLife     = time.Minute
	// Once the path in use has been silent this long, all paths are challenged. One interval later, any that answers takes over.
	doubtAfter = 1200 * time.Millisecond
)

// Token is the content of a challenge, which the response repeats.
type Token [8]byte

// Path is one way to a peer.
type Path struct {
	endpoint.Route
	// Via is the kind of path. A joiner learns from its host that a plain address is in fact a relay's.
	Via string

	proved         bool
	lastHeard      time.Time // its last answer, or last packet other than a challenge or a response
	firstSeen      time.Time // its first packet
	token          Token     // the open challenge, or zero
	lastChallenge  time.Time
	challengesLeft int // while it is unproved
}

// rank orders paths: a LAN beats the internet, which beats a relay.
func (p *Path) rank() int {
	switch ip := p.Addr.Key.IP.Addr(); {
	case p.Via != endpoint.Direct:
		return 0
	case ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast():
		return 2
	}
	return 1
}

// Set is the paths to one peer.
type Set struct {
	// Current is the path in use.
	Current *Path

	all    []*Path
	random io.Reader
	send   func(endpoint.Route, Token)
}

// New starts with the route that the handshake has proved. challenge sends a token by a route.
func New(now time.Time, first endpoint.Route, random io.Reader, challenge func(endpoint.Route, Token)) Set {
	p := &Path{Route: first, Via: first.Via(), proved: true, lastHeard: now}
	return Set{Current: p, all: []*Path{p}, random: random, send: challenge}
}

// Has reports whether r is one of the paths.
func (s *Set) Has(r endpoint.Route) bool { return s.find(r) != nil }

func (s *Set) find(r endpoint.Route) *Path {
	if s.Current.Same(r) {
		return s.Current
	}
	for _, p := range s.all {
		if p.Same(r) {
			return p
		}
	}
	return nil
}

// add returns nil if there are too many paths.
func (s *Set) add(r endpoint.Route, challengesLeft int) *Path {
	if len(s.all) >= maxPaths {
		i := -1
		for j, p := range s.all { // the spare that has been silent longest makes room, but never a relay
			if p != s.Current && p.proved && p.Via == endpoint.Direct && (i < 0 || p.lastHeard.Before(s.all[i].lastHeard)) {
				i = j
			}
		}
		if i < 0 {
			return nil
		}
		s.all = slices.Delete(s.all, i, i+1)
	}
	p := &Path{Route: r, Via: r.Via(), challengesLeft: challengesLeft}
	s.all = append(s.all, p)
	return p
}

// Heard notes where an authentic packet came from. Only the newest packet can introduce a
// path, since an older one may be a copy that someone held back.
// challengeOnly says that the packet held only a challenge or a response, which does not show that traffic flows.
func (s *Set) Heard(now time.Time, from endpoint.Route, newest, challengeOnly bool) {
	p := s.find(from)
	if p == nil && newest {
		p = s.add(from, roamChallenges)
	}
	if p == nil {
		return
	}
	p.Addr = from.Addr // which also holds the local address to answer from
	switch {
	case !p.proved && p.firstSeen.IsZero():
		p.firstSeen, p.challengesLeft = now, max(p.challengesLeft, roamChallenges)
		s.challenge(now, p)
	case p.proved && !challengeOnly:
		p.lastHeard = now
	}
}

// Punch tries a peer's own addresses. Both ends do so at once, which opens their routers.
func (s *Set) Punch(now time.Time, candidates []endpoint.Route) {
	for _, r := range candidates {
		if s.Has(r) {
			continue
		}
		if p := s.add(r, punchChallenges); p != nil {
			s.challenge(now, p)
		}
	}
}

func (s *Set) challenge(now time.Time, p *Path) {
	if p.token == (Token{}) {
		_, _ = s.random.Read(p.token[:]) // neither crypto/rand nor a seeded source fails
	}
	p.lastChallenge, p.challengesLeft = now, p.challengesLeft-1
	s.send(p.Route, p.token)
}

// OnResponse takes the peer's response to a challenge, and reports whether Current has changed.
func (s *Set) OnResponse(now time.Time, token Token) bool {
	i := slices.IndexFunc(s.all, func(p *Path) bool { return p.token == token })
	if i < 0 || token == (Token{}) {
		return false
	}
	p, old := s.all[i], s.Current
	// The peer has moved if nothing has come the old way since this path first showed.
	moved := !p.proved && !p.firstSeen.IsZero() && !old.lastHeard.After(p.firstSeen) && p.rank() >= old.rank()
	p.token, p.proved, p.lastHeard = Token{}, true, now
	if moved || p.rank() > old.rank() || now.Sub(old.lastHeard) > doubtAfter+ChallengeInterval {
		s.Current = p
	}
	return s.Current != old
}

// Tick sends the challenges that are due, and forgets dead paths. patience is how long a last challenge may take.
func (s *Set) Tick(now time.Time, patience time.Duration) {
	if len(s.all) == 1 {
		return
	}
	inDoubt := now.Sub(s.Current.lastHeard) > doubtAfter
	s.all = slices.DeleteFunc(s.all, func(p *Path) bool {
		if !p.proved {
			return p.challengesLeft <= 0 && now.Sub(p.lastChallenge) > patience
		}
		return p != s.Current && p.Via == endpoint.Direct && now.Sub(p.lastHeard) > spareLife
	})
	for _, p := range s.all {
		since := now.Sub(p.lastChallenge)
		due := p.challengesLeft > 0
		if p.proved {
			due = inDoubt || p != s.Current && since >= spareInterval
		}
		if due && since >= ChallengeInterval {
			s.challenge(now, p)
		}
	}
}
