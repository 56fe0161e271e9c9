package p2pnet

import (
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// bluetoothDialTime allows for two of the candidate's advertisements, which Linux sends 1.28 s apart.
const bluetoothDialTime = 3 * time.Second

// voter carries out an election: it shows package election what this peer sees, casts the votes
// that it is told to, and counts those that it receives. The election itself is hostLink.election.
type voter struct {
	env    *env
	roster *roster
	mail   *mailbox
	door   *door
	claims *claims
	dials  *dialList
	up     *hostLink

	vote        *dial
	winner      *wire.OtherHost // whom the old host has yielded to, if it has
	resigned    bool            // this peer was that host
	takeOverDue bool            // a noticeTakeOver for this election is in the inbox
}

// mayElect rules out two players, of whom one is no majority, unless any survivor will do.
func (v *voter) mayElect() bool {
	enough := v.roster.count(hasVote) > 2 || v.env.rules.AnySurvivor
	return v.up.election != nil || !v.env.cfg.Tool && enough && len(v.candidates()) > 0
}

// candidates is the succession. If no heir has taken over in time, which they may not have survived to do, the reserves stand too.
func (v *voter) candidates() []*member {
	switch {
	case v.up.silence() < election.MinTimeout:
		return v.roster.succession()
	case v.env.rules.AnySurvivor:
		return v.roster.candidates(election.Heir, election.Reserve, election.Stranded)
	}
	return v.roster.candidates(election.Heir, election.Reserve)
}

// whyNoHeir returns a clause for the error of a session that should have outlived its host, or "".
func (v *voter) whyNoHeir() string {
	self := v.roster.get(v.roster.self)
	switch {
	case !v.env.rules.Migrate || self == nil:
		return ""
	case !self.canHost() || !hasVote(self) || v.roster.count(hasVote) <= 2 && v.roster.count(isListed) > 2:
		return ", and this peer can reach no player who could take over"
	}
	return ""
}

// timeout is the silence of the host at which the session ends.
func (v *voter) timeout() time.Duration {
	if v.env.cfg.Timeout < election.MinTimeout && v.mayElect() {
		return election.MinTimeout
	}
	return v.env.cfg.Timeout
}

func (v *voter) view() *election.View {
	r := v.roster
	view := &election.View{
		Now: v.env.now, Self: uint32(r.self), Epoch: r.epoch, RosterSize: r.count(hasVote), Votes: r.count(v.votesForUs),
		Silence: v.up.silence(), Timeout: v.timeout(), Slack: v.up.slack() + v.dialTime(),
		AnySurvivor: v.env.rules.AnySurvivor, Paused: v.up.paused, Resigned: v.resigned,
		Unsynced: v.env.hasProviders && !v.up.sync.everDone,
	}
	for _, m := range v.candidates() {
		view.Succession = append(view.Succession, uint32(m.ID))
	}
	if d := v.vote; slices.Contains(v.dials.all, d) {
		view.Ballot = election.Ballot{Open: true, Connected: d.link != nil, Answered: d.answered()}
		if d.link != nil {
			view.Ballot.RTT = d.link.conn.RTT()
		}
	}
	return view
}

// dialTime is how long a vote may wait for a connection to the candidate. It is the same
// for all voters, so that their turns stay in step.
func (v *voter) dialTime() time.Duration {
	onBluetooth := func(m *member) bool {
		return hasVote(m) && slices.ContainsFunc(m.at.Endpoints, func(e wire.Endpoint) bool { return e.Network == endpoint.Bluetooth })
	}
	if v.roster.count(onBluetooth) > 0 {
		return bluetoothDialTime
	}
	return 0
}

func (v *voter) votesForUs(m *member) bool {
	r := v.roster
	if !hasVote(m) && !v.env.rules.AnySurvivor {
		return false
	}
	return m.ID == r.self || slices.ContainsFunc(v.door.applicants, func(a *applicant) bool {
		return a.Remote == m.Key && a.Session == r.session && PeerID(a.Epoch.Host()) == r.self && v.env.now.Sub(a.Heard) < election.VoteLife
	})
}

func (v *voter) tick() {
	if e := v.up.election; e != nil {
		v.apply(e.Tick(v.view()))
		return
	}
	v.dials.dropIf(func(d *dial) bool { return v.env.now.After(d.lapses) })
	if v.up.silence() < election.SilenceLimit {
		return
	}
	if v.mayElect() {
		v.start(0)
	}
	if v.up.sync.receiver.inheritedFrom == FromHandover && v.isLastResort() { // we have the state, but "move" never came
		v.takeOverAlone()
	}
}

// start begins an election. named is the old host's choice, or 0.
func (v *voter) start(named wire.Epoch) {
	v.vote, v.winner = nil, nil
	v.begin(election.Start(v.view(), named))
}

func (v *voter) startMerge(winner *wire.OtherHost) {
	for _, l := range slices.Clone(v.dials.links.all) {
		if l.deposing() { // the winner may be the host that we deposed
			l.table.remove(l)
		}
	}
	v.vote, v.winner = nil, winner
	v.begin(election.StartMerge(v.view(), winner.Epoch))
}

func (v *voter) isLastResort() bool { return election.LastResort(v.up.election, v.view()) }

// takeOverAlone names this peer as the next host, unless it is that already.
func (v *voter) takeOverAlone() {
	if e := v.up.election; e == nil || PeerID(e.Named.Host()) != v.roster.self {
		v.vote, v.winner = nil, nil
		v.begin(election.StartAlone(v.view()))
	}
}

func (v *voter) begin(e *election.Election, first election.Actions) {
	v.up.election, v.takeOverDue = e, false
	v.claims.withdraw()
	v.apply(first)
}

func (v *voter) apply(do election.Actions) {
	if do.Abandon {
		v.up.election = nil
	}
	if do.Withdraw {
		v.withdraw()
	}
	if do.Cast {
		v.cast(PeerID(v.up.election.Candidate))
	}
}

// withdraw lets our votes lapse. One may have been counted already, so we still listen for its welcome.
func (v *voter) withdraw() {
	v.vote = nil
	for _, d := range v.dials.all {
		d.lapses = v.env.now.Add(election.SilenceLimit)
	}
}

func (v *voter) cast(candidate PeerID) {
	r := v.roster
	v.env.log(slog.LevelInfo, "looking for a new host", peerAttr(candidate))
	if candidate == r.self {
		v.door.startKnocking(r)
		v.countVotes()
		return
	}
	request := v.env.request()
	request.Session, request.Epoch, request.LastID = r.session, v.up.election.Epoch(r.epoch), uint32(r.lastID)
	var key Key
	var at endpoint.Place
	if v.winner != nil && request.Epoch == v.winner.Epoch {
		key, at, request.MergeID = v.winner.Key, r.otherHost(v.winner), uint32(r.self)
	} else if m := r.get(candidate); m != nil {
		key, at = m.Key, m.at
		if v.resigned { // whoever hosts now has dropped this peer
			request.MergeID = uint32(r.self)
		}
	}
	// An earlier vote may have elected the candidate, whose welcome and first messages are then on their way.
	// A new connection would replace that one and lose them, so the earlier vote is taken up again.
	v.vote = v.dials.resume(request)
	if v.vote != nil {
		return
	}
	v.dials.dropIf(func(d *dial) bool { return PeerID(d.epoch.Host()) == candidate })
	if targets := r.routes(at); len(targets) > 0 {
		v.vote = v.dials.start(targets, key, request)
	}
}

// review leaves the votes for this peer pending, and refuses everyone else who dials it.
func (v *voter) review() {
	v.door.review(func(a *applicant) {
		switch {
		case a.Claim != nil:
			refuseClaim(v.door, v.roster, a, false)
		case a.Session != v.roster.session || v.roster.withKey(a.Remote) == nil:
			v.door.refuse(a, handshake.Closed, "that address is a player's, not the host's")
		case election.ShouldRefuse(v.up.election, v.view(), a.Epoch, a.since):
			v.door.refuse(a, handshake.Busy, "that player is not standing for host")
		}
	})
	v.countVotes()
}

// countVotes queues the takeover once this peer has won, and all of the old host's messages are ahead of it in the inbox.
func (v *voter) countVotes() {
	e, old := v.up.election, v.up.link
	if e != nil && !v.takeOverDue && e.Won(v.view()) && (!old.open() || old.waiting < maxWaiting) {
		v.takeOverDue = true
		v.mail.notify(&notice{kind: noticeTakeOver, election: e})
	}
}

// confirm is called as Update takes the notice. It reports whether the election is still won.
func (v *voter) confirm(e *election.Election) bool {
	if e != v.up.election {
		return false
	}
	v.takeOverDue = false
	return e.Won(v.view())
}

// settle ends the votes once there is a host. If another candidate was elected unknown to us, the higher epoch wins.
func (v *voter) settle() {
	v.withdraw()
	v.winner, v.resigned = nil, false
	epoch, hosting := v.roster.epoch, v.roster.hostID() == v.roster.self
	v.dials.dropIf(func(d *dial) bool {
		switch {
		case d.link == v.up.link: // it has become the link to the host
		case d.epoch > epoch && !hosting:
			return false // its welcome would still be followed
		case d.epoch < epoch && d.link != nil && d.link.state <= linkOpen:
			d.link.depose(epoch, election.SilenceLimit)
			d.link = nil // it outlives the dial
		}
		return true
	})
}
