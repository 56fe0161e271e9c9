package p2pnet

import (
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
)

const (
	maxPaths      = maxAddrs + 4
	probeInterval = 200 * time.Millisecond
	// Challenges that an unproved path gets: one that a packet came from, and one that the peer only named.
	roamProbes  = 5
	punchProbes = 25
	// A spare path is challenged this often, which also keeps routers and relays from forgetting it.
	spareInterval = 5 * time.Second
	spareLife     = time.Minute
	// Once the path in use has been silent this long, all paths are challenged and any that answers takes over.
	pathDoubt = 1200 * time.Millisecond
)

// path is one way to a peer. Until it has answered a challenge it gets nothing but challenges.
type path struct {
	route
	via    Via
	proved bool
	heard  time.Time // its last answer, or last packet other than a probe
	seen   time.Time // its first packet
	token  [8]byte   // the open challenge, or zero
	probed time.Time
	probes int // left, while unproved
}

// rank orders paths: a LAN beats the internet, which beats a detour.
func (p *path) rank() int {
	switch ip := p.addr.Key.IP.Addr(); {
	case p.via != ViaDirect:
		return 0
	case ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast():
		return 2
	}
	return 1
}

func (l *link) findPath(r route) *path {
	if l.path.same(r) {
		return l.path
	}
	for _, p := range l.paths {
		if p.same(r) {
			return p
		}
	}
	return nil
}

// addPath returns nil if the link knows too many.
func (l *link) addPath(r route, probes int) *path {
	if len(l.paths) >= maxPaths {
		i := -1
		for j, p := range l.paths { // the spare that has been silent longest makes room
			if p != l.path && p.proved && (i < 0 || p.heard.Before(l.paths[i].heard)) {
				i = j
			}
		}
		if i < 0 {
			return nil
		}
		l.paths = slices.Delete(l.paths, i, i+1)
	}
	p := &path{route: r, via: viaOf(r.addr), probes: probes}
	l.paths = append(l.paths, p)
	return p
}

// notePath records where an authentic packet came from.
func (c *core) notePath(l *link, from route, receipt conn.Receipt) {
	p := l.findPath(from)
	if p == nil {
		if !receipt.Newest { // a copy that someone held back proves nothing
			return
		}
		if p = l.addPath(from, roamProbes); p == nil {
			return
		}
	}
	p.addr = from.addr // with the local address to answer from
	if !p.proved {
		if p.seen.IsZero() {
			p.seen, p.probed, p.probes = c.now, time.Time{}, max(p.probes, roamProbes)
			c.challenge(l, p)
		}
	} else if len(receipt.Unreliable) != 1 || !isPathProbe(receipt.Unreliable[0]) {
		p.heard = c.now
	}
}

func isPathProbe(msg []byte) bool {
	return len(msg) > 0 && (controlKind(msg[0]) == controlChallenge || controlKind(msg[0]) == controlResponse)
}

// punch tries a peer's own addresses. Both ends do so at once, which opens their routers.
func (c *core) punch(l *link, candidates []route) {
	for _, r := range candidates {
		if l.findPath(r) == nil {
			if p := l.addPath(r, punchProbes); p != nil {
				c.challenge(l, p)
			}
		}
	}
}

func (c *core) challenge(l *link, p *path) {
	if p.token == [8]byte{} {
		c.fill(p.token[:])
	}
	p.probed, p.probes = c.now, p.probes-1
	c.sendLone(l, p.route, append([]byte{byte(controlChallenge)}, p.token[:]...))
}

func (c *core) onPathProbe(l *link, kind controlKind, token []byte, how arrival) error {
	// A packet full of challenges, from a forged address, would be answered many times over.
	if len(token) != 8 || !how.alone {
		return errMalformed
	}
	if kind == controlChallenge {
		c.sendLone(l, *how.from, append([]byte{byte(controlResponse)}, token...))
		return nil
	}
	for _, p := range l.paths {
		if p.token != [8]byte{} && p.token == [8]byte(token) {
			// The peer has moved if nothing has come the old way since this path first showed.
			moved := !p.proved && !p.seen.IsZero() && !l.path.heard.After(p.seen) && p.rank() >= l.path.rank()
			p.token, p.proved, p.heard = [8]byte{}, true, c.now
			if p != l.path && (moved || p.rank() > l.path.rank() || c.now.Sub(l.path.heard) > pathDoubt+probeInterval) {
				c.usePath(l, p)
			}
			break
		}
	}
	return nil
}

func (c *core) usePath(l *link, p *path) {
	via := l.path.via
	l.path = p
	l.conn.PathChanged(c.now)
	c.touch(l)
	if l.member == nil {
		return
	}
	c.log(slog.LevelInfo, "the path changed", peerAttr(l.member.ID), slog.String("via", string(p.via)), slog.String("to", p.addr.String()))
	if c.hosting && l.addrRate.AllowN(c.now, 1) {
		c.updateReach(l.member)
	}
	if via != p.via && !l.member.tool && l.waiting <= maxWaiting {
		c.notify(&notice{kind: noticePath, peer: l.member.peer(), via: p.via})
	}
}

func (c *core) tickPaths(l *link) {
	if len(l.paths) == 1 {
		return
	}
	inDoubt := c.now.Sub(l.path.heard) > pathDoubt
	l.paths = slices.DeleteFunc(l.paths, func(p *path) bool {
		if !p.proved {
			return p.probes <= 0 && c.now.Sub(p.probed) > l.patience(probeInterval)
		}
		return p != l.path && p.via == ViaDirect && c.now.Sub(p.heard) > spareLife
	})
	for _, p := range l.paths {
		switch since := c.now.Sub(p.probed); {
		case since < probeInterval:
		case !p.proved && p.probes > 0, p.proved && inDoubt, p.proved && p != l.path && since >= spareInterval:
			c.challenge(l, p)
		}
	}
}
