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
	// ProbeInterval is the time between two challenges on one path.
	ProbeInterval = 200 * time.Millisecond

	maxPaths = wire.MaxAddrs + 4
	// How many challenges an unproved path gets: one that a packet came from, and one that the peer only named.
	roamProbes  = 5
	punchProbes = 25
	// A spare path is challenged this often, which also keeps routers and relays from forgetting it.
	spareInterval = 5 * time.Second
	spareLife     = time.Minute
	// Once the path in use has been silent this long, all paths are challenged and any that answers takes over.
	doubtAfter = 1200 * time.Millisecond
)

// Token is the content of a challenge, which the response repeats.
type Token [8]byte

// Path is one way to a peer.
type Path struct {
	endpoint.Route
	// Via is the kind of path. A joiner learns from its host that a plain address is in fact a relay's.
	Via string

	proved bool
	heard  time.Time // its last answer, or last packet other than a probe
	seen   time.Time // its first packet
	token  Token     // the open challenge, or zero
	probed time.Time
	probes int // left, while unproved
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
	p := &Path{Route: first, Via: first.Via(), proved: true, heard: now}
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
func (s *Set) add(r endpoint.Route, probes int) *Path {
	if len(s.all) >= maxPaths {
		i := -1
		for j, p := range s.all { // the spare that has been silent longest makes room
			if p != s.Current && p.proved && (i < 0 || p.heard.Before(s.all[i].heard)) {
				i = j
			}
		}
		if i < 0 {
			return nil
		}
		s.all = slices.Delete(s.all, i, i+1)
	}
	p := &Path{Route: r, Via: r.Via(), probes: probes}
	s.all = append(s.all, p)
	return p
}

// Heard notes where an authentic packet came from. Only the newest packet can introduce a
// path, since an older one may be a copy that someone held back. probe says that it holds nothing but a probe.
func (s *Set) Heard(now time.Time, from endpoint.Route, newest, probe bool) {
	p := s.find(from)
	if p == nil && newest {
		p = s.add(from, roamProbes)
	}
	if p == nil {
		return
	}
	p.Addr = from.Addr // which also holds the local address to answer from
	switch {
	case !p.proved && p.seen.IsZero():
		p.seen, p.probes = now, max(p.probes, roamProbes)
		s.challenge(now, p)
	case p.proved && !probe:
		p.heard = now
	}
}

// Punch tries a peer's own addresses. Both ends do so at once, which opens their routers.
func (s *Set) Punch(now time.Time, candidates []endpoint.Route) {
	for _, r := range candidates {
		if s.Has(r) {
			continue
		}
		if p := s.add(r, punchProbes); p != nil {
			s.challenge(now, p)
		}
	}
}

func (s *Set) challenge(now time.Time, p *Path) {
	if p.token == (Token{}) {
		_, _ = s.random.Read(p.token[:]) // neither crypto/rand nor a seeded source fails
	}
	p.probed, p.probes = now, p.probes-1
	s.send(p.Route, p.token)
}

// Respond takes the peer's response to a challenge, and reports whether Current has changed.
func (s *Set) Respond(now time.Time, token Token) bool {
	i := slices.IndexFunc(s.all, func(p *Path) bool { return p.token == token })
	if i < 0 || token == (Token{}) {
		return false
	}
	p, old := s.all[i], s.Current
	// The peer has moved if nothing has come the old way since this path first showed.
	moved := !p.proved && !p.seen.IsZero() && !old.heard.After(p.seen) && p.rank() >= old.rank()
	p.token, p.proved, p.heard = Token{}, true, now
	if moved || p.rank() > old.rank() || now.Sub(old.heard) > doubtAfter+ProbeInterval {
		s.Current = p
	}
	return s.Current != old
}

// Tick sends the challenges that are due, and forgets dead paths. patience is how long a last challenge may take.
func (s *Set) Tick(now time.Time, patience time.Duration) {
	if len(s.all) == 1 {
		return
	}
	inDoubt := now.Sub(s.Current.heard) > doubtAfter
	s.all = slices.DeleteFunc(s.all, func(p *Path) bool {
		if !p.proved {
			return p.probes <= 0 && now.Sub(p.probed) > patience
		}
		return p != s.Current && p.Via == endpoint.Direct && now.Sub(p.heard) > spareLife
	})
	for _, p := range s.all {
		switch since := now.Sub(p.probed); {
		case since < ProbeInterval:
		case !p.proved && p.probes > 0, p.proved && inDoubt, p.proved && p != s.Current && since >= spareInterval:
			s.challenge(now, p)
		}
	}
}
