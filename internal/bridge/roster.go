package bridge

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// FirstEvent returns Listening or Connected.
func FirstEvent(s *p2pnet.Session) events.Event {
	if !s.IsHost() {
		return events.Connected{Peer: s.ID(), Host: s.HostID()}
	}
	e := events.Listening{Code: joinCode(s), Peer: s.ID(), Invite: s.Invite(), Addresses: s.Addrs(), Endpoints: endpoints(s)}
	if len(e.Addresses) == 0 {
		bound, _ := netip.ParseAddrPort(e.Code) // zero on a transport without IP addresses
		e.Addresses = []netip.AddrPort{bound}
	}
	e.Address = e.Addresses[0]
	return e
}

// joinCode returns what others join with: the code or, where none can hold the host's address, that address.
func joinCode(s *p2pnet.Session) string {
	if code := s.Code(); code != "" || !s.IsHost() {
		return code
	}
	return s.LocalAddr().String()
}

func endpoints(s *p2pnet.Session) (targets []string) {
	for _, e := range s.Endpoints() {
		targets = append(targets, e.Address)
	}
	return targets
}

type kickArgs struct {
	Peer   peerRef `json:"peer" arg:"PEER"`
	Reason string  `json:"reason" arg:"[REASON...]"`
}

// FeedRoster reports who comes and goes.
func FeedRoster(s *p2pnet.Session, emit func(events.Event)) {
	s.OnJoin(func(p p2pnet.Peer) { emit(events.PeerJoined{Peer: p.ID, Name: p.Name}) })
	s.OnAway(func(p p2pnet.Peer) { emit(events.PeerAway{Peer: p.ID, Name: p.Name}) })
	s.OnBack(func(p p2pnet.Peer) { emit(events.PeerBack{Peer: p.ID, Name: p.Name}) })
	s.OnRestart(func(p p2pnet.Peer) { emit(events.PeerRestarted{Peer: p.ID, Name: p.Name}) })
	s.OnMerge(func() { emit(events.Merged{}) })
	s.OnLeave(func(p p2pnet.Peer, why p2pnet.DisconnectError) {
		emit(events.PeerLeft{Peer: p.ID, Name: p.Name, Reason: why.Reason, Message: why.Message})
	})
	s.OnPath(func(id p2pnet.PeerID, via p2pnet.Via) { emit(events.Path{Peer: id, Via: via}) })
	s.OnHostChange(func(host p2pnet.PeerID) { emit(events.HostChanged{Host: host, Code: joinCode(s)}) })
}

// attachRoster reports who comes and goes, and adds peers, invite and kick.
func attachRoster(d *command.Dispatcher, s *p2pnet.Session) {
	FeedRoster(s, d.Emit)
	d.Add(
		d.Query("peers", "list the players", func() events.Event { return listPeers(s) }),
		d.Query("invite", "show the join code and the long invite", func() events.Event {
			return events.Invite{Code: joinCode(s), Invite: s.Invite(), Endpoints: endpoints(s)}
		}),
		command.Define("kick", "remove a player (host only)", func(_ *command.Call, args kickArgs) error {
			id, err := args.Peer.in(s)
			if err != nil {
				return err
			}
			return s.Kick(id, args.Reason)
		}),
	)
}

func listPeers(s *p2pnet.Session) (e events.Peers) {
	for _, p := range s.Peers() {
		e.Peers = append(e.Peers, events.Peer{
			Peer: p.ID, Name: p.Name, Key: p.Key.String(), Host: p.ID == s.HostID(), Self: p.ID == s.ID(), Away: p.Away, Dedicated: p.Dedicated,
		})
	}
	return e
}

// watchSync reports trouble with the session's state. One that is only late is no
// reason to give up: a host that is loading a level will still send it.
func watchSync(s *p2pnet.Session, timeout time.Duration, emit func(events.Event), fail func(error)) {
	s.OnSync(func(snapshot *p2pnet.Snapshot, err error) {
		if snapshot == nil && s.Err() == nil {
			fail(fmt.Errorf("could not get the session's state: %w", err))
		} else if snapshot != nil && err != nil {
			emit(events.Warning(fmt.Sprint("part of the session's state is missing: ", err)))
		}
	})
	var warned bool
	Every(s, timeout, func() {
		if got, _ := s.SyncProgress(); got == 0 && !s.Synced() && !warned {
			warned = true
			emit(events.Warning("the host has not sent the session's state yet; still waiting"))
		}
	})
}

// attachStats adds the command stats, and reports at each interval unless that is 0.
func attachStats(d *command.Dispatcher, w *world.World, interval time.Duration) {
	var detector lag.Detector
	session, start := w.Session(), time.Now()
	sample := func() events.StatsReport {
		s := lag.Sample{Time: time.Since(start), Self: session.ID(), Host: session.HostID(), Links: session.Stats()}
		return events.StatsReport{Sample: s, Verdict: detector.Add(s)}
	}
	Every(session, time.Second, func() { sample() }) // a verdict needs the seconds before the question
	report := func(asked bool) events.Event {
		r := sample()
		r.Asked = asked
		for _, link := range r.Links {
			d.Emit(r.Describe(link, time.Now()))
		}
		for _, s := range w.Stats() {
			e := events.Scheduler{
				Peer: s.Peer, Visible: s.Visible, Waiting: s.Waiting, Budget: s.Budget, Sent: s.Sent, Replaced: s.Replaced, Refused: s.Refused, Bytes: s.Bytes,
			}
			r.Motion = append(r.Motion, e)
			d.Emit(e)
		}
		return r
	}
	if interval > 0 {
		Every(session, interval, func() { d.Emit(report(false)) })
	}
	d.Add(d.Query("stats", "show each link's statistics", func() events.Event { return report(true) }))
}
