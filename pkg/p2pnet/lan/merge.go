package lan

import (
	"errors"
	"net"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// confirmTime is how long a guest has to say that it can follow a merge.
const confirmTime = 3 * time.Second

var (
	// followEvent tells the host that the sender has a Matchmaker.
	followEvent = p2pnet.NewEvent[[]byte]("p2pnet.lan.follow")
	// mergeEvent names the advert of the session to go to.
	mergeEvent = p2pnet.NewEvent[uint64]("p2pnet.lan.merge", p2pnet.HostOnly)
)

// membership is a Matchmaker's view of the session that it has found. Its fields are guarded by station.mu.
type membership struct {
	m       *Matchmaker
	s       *p2pnet.Session
	settled bool
	// unconfirmed holds the guests who have not said that they can follow, and since when.
	// A guest who joined by code has no Matchmaker to follow with, so it keeps the lobby from merging.
	unconfirmed map[p2pnet.PeerID]time.Time

	// The host joins the other session first, and dissolves its own only once that has worked.
	moving     bool
	target     uint64
	next       *p2pnet.Session
	mergedInto uint64
}

func (m *Matchmaker) enter(s *p2pnet.Session) error {
	ms := &membership{m: m, s: s, unconfirmed: map[p2pnet.PeerID]time.Time{}}
	s.OnJoin(func(p p2pnet.Peer) { ms.locked(func() { ms.unconfirmed[p.ID] = time.Now() }) })
	heard := func(id p2pnet.PeerID) { ms.locked(func() { delete(ms.unconfirmed, id) }) }
	s.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) { heard(p.ID) })
	s.OnHostChange(func(p2pnet.PeerID) {
		ms.locked(func() {
			for id := range ms.unconfirmed {
				ms.unconfirmed[id] = time.Now()
			}
		})
		_ = followEvent.RaiseToHost(s, nil) // failing that, the lobby merely stays where it is
	})
	s.OnUpdate(ms.update)
	err := errors.Join(
		followEvent.On(s, func(from p2pnet.PeerID, _ []byte) { heard(from) }),
		mergeEvent.On(s, func(_ p2pnet.PeerID, target uint64) { ms.locked(func() { ms.mergedInto = target }) }),
	)
	if err != nil {
		return err
	}
	_ = followEvent.RaiseToHost(s, nil)
	ms.locked(func() { m.current = ms })
	return nil
}

func (ms *membership) locked(f func()) { ms.m.station.locked(f) }

func (ms *membership) describe() discovery.Claim {
	c := describe(ms.s, ms.m.station.medium, "")
	if c.Role != discovery.Hosting || ms.mergedInto != 0 {
		return discovery.Claim{Role: discovery.Gone}
	}
	c.Movable = !ms.settled
	for _, since := range ms.unconfirmed {
		if time.Since(since) > confirmTime {
			c.Movable = false
		}
	}
	return c
}

// update runs in each Update, so the lobby cannot start or gain a guest between the decision and the merge.
func (ms *membership) update() {
	if !ms.s.IsHost() {
		return
	}
	var act func()
	ms.locked(func() { act = ms.decide() })
	if act != nil {
		act()
	}
}

// decide returns what must be done outside the lock, if anything.
func (ms *membership) decide() func() {
	m, now := ms.m, ms.m.station.now()
	if m.current != ms || m.ctx.Err() != nil || ms.moving || ms.mergedInto != 0 {
		return nil
	}
	if ms.next == nil {
		if targets := m.elector.mergeTargets(now); len(targets) > 0 && !ms.settled {
			ms.moving, ms.target = true, targets[0].ID
			m.moving.Go(func() { guard.Serve(ms.s, func() { ms.joinTarget(targets[0].advert()) }) })
		}
		return nil
	}
	m.elector.inSession(now, ms.describe())
	target := m.elector.neighbours[ms.target]
	if next := ms.next; target.Role != discovery.Hosting || isDone(next.Done()) || !m.elector.yieldsTo(now, target) {
		ms.next = nil
		m.elector.avoid(ms.target, now+m.elector.paced(slowBeacon))
		m.moving.Go(func() { _ = next.Close() })
		return nil
	}
	if len(ms.unconfirmed) > 0 {
		return nil
	}
	ms.mergedInto = ms.target
	return func() {
		ms.s.SetOpen(false)
		_ = mergeEvent.RaiseToOthers(ms.s, target.ID) // a guest whose queue is full sees the session end
		_ = ms.s.End()
	}
}

func (ms *membership) joinTarget(target Advert) {
	ip, _, _ := net.SplitHostPort(ms.m.cfg.Session.Listen)
	next, err := ms.m.join(ms.m.ctx, net.JoinHostPort(ip, "0"), target) // our own session still has its port
	var abandoned bool
	ms.locked(func() {
		ms.moving, abandoned = false, ms.m.current != ms
		if !abandoned {
			ms.next = next
		}
	})
	if err == nil && abandoned {
		_ = next.Close()
	}
}
