package cmd

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type listeningEvent struct {
	Code      string           `json:"code"`
	Address   netip.AddrPort   `json:"address"`
	Peer      p2pnet.PeerID    `json:"peer"`
	Invite    string           `json:"invite"`
	Addresses []netip.AddrPort `json:"addresses"`
}

type connectedEvent struct {
	Peer p2pnet.PeerID `json:"peer"`
	Host p2pnet.PeerID `json:"host"`
}

// announce prints a session's first line.
func (r *runner) announce() {
	s := r.session
	if !s.IsHost() {
		whose := ui.Text("the")
		if host, _ := s.Peer(s.HostID()); strings.TrimSpace(host.Name) != "" {
			whose = ui.Accent(host.Name) + "'s"
		}
		r.out.Event("connected", connectedEvent{s.ID(), s.HostID()}, ui.Sprintf("%s to %s session as peer %d", ui.Good("Connected"), whose, s.ID()))
		return
	}
	e := listeningEvent{Code: joinCode(s), Peer: s.ID(), Invite: s.Invite(), Addresses: s.Addrs()}
	if len(e.Addresses) == 0 {
		e.Address, _ = netip.ParseAddrPort(e.Code)
		e.Addresses = []netip.AddrPort{e.Address}
		r.out.Event("listening", e, ui.Sprintf("Listening on %s\nOthers run: p2pnet join '%s'", ui.Bold(e.Code), e.Code))
		r.out.Warnf("no join code can hold this address; after a %%, each player names the interface of their own machine")
		return
	}
	e.Address = e.Addresses[0]
	text := ui.Sprintf("Join code: %s  (%v)", ui.Bold(e.Code), e.Address)
	for _, other := range e.Addresses[min(1, len(e.Addresses)):] {
		if code, err := encodeAddress(other, false); err == nil && other.Addr().Is4() {
			text += "\n" + ui.Dim(fmt.Sprintf("       or: %s  (%v)", code, other))
		} else {
			text += "\n" + ui.Dim(fmt.Sprintf("       or: %v", other))
		}
	}
	r.out.Event("listening", e, text+ui.Sprintf("\nOthers run: p2pnet join %s", e.Code))
	if e.Address.Addr().IsLoopback() && !r.network.bind.IsLoopback() && r.config.Advertise == nil {
		r.out.Warnf("no network was found; this loopback code works only on this machine")
	}
}

// joinCode returns what others join with: the code or, where none can hold the host's address, that address.
func joinCode(s *p2pnet.Session) string {
	if code := s.Code(); code != "" || !s.IsHost() {
		return code
	}
	return s.LocalAddr().String()
}

func (r *runner) name(id p2pnet.PeerID) ui.Text { return nameIn(r.session, id) }

// nameIn returns what to call a peer or a tool.
func nameIn(s *p2pnet.Session, id p2pnet.PeerID) ui.Text {
	peer, _ := s.Peer(id)
	return peerName(id, peer.Name)
}

func peerName(id p2pnet.PeerID, name string) ui.Text {
	if strings.TrimSpace(name) == "" {
		name = fmt.Sprint("peer ", id)
	}
	return ui.Accent(name)
}

type peerEvent struct {
	Peer    p2pnet.PeerID `json:"peer"`
	Name    string        `json:"name"`
	Reason  p2pnet.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
}

type pathEvent struct {
	Peer p2pnet.PeerID `json:"peer"`
	Via  p2pnet.Via    `json:"via"`
}

type hostChangedEvent struct {
	Host p2pnet.PeerID `json:"host"`
	Code string        `json:"code"`
}

var departures = map[p2pnet.Reason]string{
	p2pnet.ReasonTimeout:  "timed out",
	p2pnet.ReasonKicked:   "was kicked",
	p2pnet.ReasonReplaced: "was replaced by a new connection",
	p2pnet.ReasonTooSlow:  "was removed for holding others up",
	p2pnet.ReasonProtocol: "was removed for breaking the rules",
}

// rosterFeature reports who comes and goes, and adds /peers, /kick and /invite.
func rosterFeature() feature {
	return feature{attach: func(_ context.Context, r *runner) error {
		r.reportRoster()
		r.console.Add(
			console.Define("peers", "list the players", r.listPeers),
			console.Define("invite", "show the join code and the long invite", r.showInvite),
			console.Define("kick", "remove a player (host only)", func(_ *console.Call, args kickArgs) error {
				return r.session.Kick(args.Peer, args.Reason)
			}),
		)
		return nil
	}}
}

type kickArgs struct {
	Peer   p2pnet.PeerID `json:"peer" arg:"PEER"`
	Reason string        `json:"reason" arg:"[REASON...]"`
}

func (r *runner) reportRoster() {
	s := r.session
	report := func(event string, e peerEvent, what string) {
		who := peerName(e.Peer, e.Name)
		if strings.TrimSpace(e.Name) != "" {
			who += ui.Sprintf(" (peer %d)", e.Peer)
		}
		r.out.Event(event, e, ui.Sprintf("* %s %s", who, what))
	}
	s.OnJoin(func(p p2pnet.Peer) {
		what := "joined"
		if !r.synced {
			what = "is here"
		}
		report("peer_joined", peerEvent{Peer: p.ID, Name: p.Name}, what)
	})
	s.OnAway(func(p p2pnet.Peer) { report("peer_away", peerEvent{Peer: p.ID, Name: p.Name}, "has gone silent") })
	s.OnBack(func(p p2pnet.Peer) { report("peer_back", peerEvent{Peer: p.ID, Name: p.Name}, "is back") })
	s.OnLeave(func(p p2pnet.Peer, why p2pnet.DisconnectError) {
		what, unusual := departures[why.Reason]
		if !unusual {
			what = "left"
		} else if why.Message != "" {
			what += ": " + why.Message
		}
		report("peer_left", peerEvent{p.ID, p.Name, why.Reason, why.Message}, what)
	})
	s.OnPath(func(id p2pnet.PeerID, via p2pnet.Via) {
		r.out.Event("path", pathEvent{id, via}, ui.Sprintf("* Path to %s: %s", r.name(id), via))
	})
	s.OnHostChange(func(host p2pnet.PeerID) {
		who := r.name(host) + " is"
		if s.IsHost() {
			who = "You are"
		}
		e, text := hostChangedEvent{host, joinCode(s)}, ui.Sprintf("* %s the host now", who)
		if e.Code != "" {
			text += "; the join code is " + ui.Bold(e.Code)
		}
		r.out.Event("host_changed", e, text)
	})
	s.OnSync(func(snapshot *p2pnet.Snapshot, err error) {
		if snapshot == nil && s.Err() == nil {
			r.stop(fmt.Errorf("could not get the session's state: %w", err))
		} else if snapshot != nil && err != nil {
			r.out.Warnf("part of the session's state is missing: %v", err)
		}
	})
}

type peersEvent struct {
	Peers []peerFields `json:"peers"`
}

type peerFields struct {
	Peer      p2pnet.PeerID `json:"peer"`
	Name      string        `json:"name"`
	Key       string        `json:"key"`
	Host      bool          `json:"host"`
	Self      bool          `json:"self"`
	Away      bool          `json:"away"`
	Dedicated bool          `json:"dedicated"`
}

func (r *runner) listPeers(*console.Call, struct{}) error {
	var event peersEvent
	table := ui.NewTable(">PEER", "NAME", "KEY", "")
	for _, p := range r.session.Peers() {
		f := peerFields{p.ID, p.Name, p.Key.String(), p.ID == r.session.HostID(), p.ID == r.session.ID(), p.Away, p.Dedicated}
		event.Peers = append(event.Peers, f)
		var notes []string
		for i, applies := range []bool{f.Self, f.Dedicated, f.Host, f.Away} {
			if applies {
				notes = append(notes, []string{"you", "dedicated", "host", "away"}[i])
			}
		}
		table.Row(p.ID, ui.Accent(p.Name), f.Key[:8], strings.Join(notes, ", "))
	}
	r.out.Event("peers", event, table.Text())
	return nil
}

type inviteEvent struct {
	Code   string `json:"code"`
	Invite string `json:"invite"`
}

func (r *runner) showInvite(*console.Call, struct{}) error {
	e := inviteEvent{joinCode(r.session), r.session.Invite()}
	if e.Invite == "" {
		r.out.Event("invite", e, ui.Sprintf("No join code or invite can hold the host's address. %s", e.Code))
		return nil
	}
	r.out.Event("invite", e, ui.Sprintf("Join code: %s\nInvite, with every address and the host's key:\n%s", ui.Bold(e.Code), e.Invite))
	return nil
}
