// Package election decides who hosts: after a host has gone, and when a session finds that it has two.
// It sends nothing. The caller describes what it sees, and does what it is told.
//
// A vote is a handshake with the candidate, who leaves it pending and counts it while it is repeated.
// Each voter gives each player in the succession a turn, and stays with one that answers. So peers that
// started at different times, or with different rosters, still meet at the same candidate.
//
// An epoch names one host's term. It is the number of hosts so far together with the host's id, so a later host has a higher one.
package election

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// SilenceLimit is how long the host must be silent before an election begins.
	SilenceLimit = 5 * time.Second
	// VoteLife is how long a vote counts after its last repeat. That is four of the handshake's retries.
	VoteLife = time.Second
	// MinTimeout keeps a short time-out from ending the session before a second candidate has had its turn.
	MinTimeout = SilenceLimit + quietTurn + fullTurn

	// A turn passes after quietTurn if the candidate does not answer, or nobody votes for it.
	// One that has votes gets fullTurn to collect the rest, and then stands aside for as long.
	quietTurn = 2 * time.Second
	fullTurn  = 6 * time.Second
	// One who has missed the host for doubtAfter holds on to others' votes, since its own election is about to begin.
	doubtAfter = SilenceLimit / 2
	// electionTime is what the others need to elect someone else, if a named heir does not take over.
	electionTime = fullTurn + quietTurn
	minTurn      = 300 * time.Millisecond
)

// View is what a client knows at one moment.
type View struct {
	Now        time.Time
	Self       uint32
	Epoch      wire.Epoch // of the host that it follows
	Succession []uint32   // who could host, by id
	RosterSize int        // players, the host included
	Votes      int        // for this peer, its own included
	Ballot     Ballot

	Silence time.Duration // of the host
	Timeout time.Duration // the silence at which the session ends
	Slack   time.Duration // added to each wait, for a long round trip

	AnySurvivor bool // no majority is needed
	Paused      bool // the host has said that it is leaving
	Unsynced    bool // the game has state to load, and has never loaded any
	Resigned    bool // this peer was the host, and has yielded
}

// Ballot is the state of this peer's vote for another.
type Ballot struct {
	Open      bool // it is being repeated, and has not been refused
	Connected bool // the candidate has finished the handshake, and so may be counting it
	Answered  time.Time
	RTT       time.Duration
}

// Actions are what the client must do next, in this order.
type Actions struct {
	Abandon  bool // the host is back, and the election is over
	Withdraw bool // stop repeating the last vote
	Cast     bool // vote for Candidate, which may be this peer
}

// Election is one client's search for a new host.
type Election struct {
	// Named is the epoch of the old host's choice, who needs no votes. It is 0 if that host went silent.
	Named wire.Epoch
	// Candidate is whose turn it is.
	Candidate uint32

	merge     bool // the named host is the winner of a split, and is hosting already
	alone     bool // this peer named itself, as a last resort
	refused   bool // in this round, someone refused to stand, most likely because it still hears the host
	cast      bool
	turnAt    time.Time // when this peer votes, or voted, for the candidate
	restUntil time.Time
}

// Start begins an election. named is the old host's choice, or 0.
func Start(v *View, named wire.Epoch) (*Election, Actions) {
	e := &Election{Named: named}
	if named == 0 {
		return e, e.startTurn(v, v.nextInLine(0))
	}
	return e, e.startTurn(v, named.Host())
}

// StartMerge begins the move to the host that the old one has yielded to.
func StartMerge(v *View, winner wire.Epoch) (*Election, Actions) {
	e, actions := Start(v, winner)
	e.merge = true
	return e, actions
}

// StartAlone begins an election that this peer wins without votes. See LastResort.
func StartAlone(v *View) (*Election, Actions) {
	e, actions := Start(v, v.Epoch.Next(v.Self))
	e.alone = true
	return e, actions
}

// nextInLine returns the next in the succession, which wraps around.
func (v *View) nextInLine(id uint32) uint32 { return nextOf(v.Succession, id) }

// nextOrWinner is nextInLine with the winner of a split in the line, even if this side had dropped it.
func (e *Election) nextOrWinner(v *View) uint32 {
	line := append([]uint32{e.Named.Host()}, v.Succession...)
	slices.Sort(line)
	return nextOf(line, e.Candidate)
}

func nextOf(line []uint32, id uint32) uint32 {
	if len(line) == 0 {
		return id
	}
	return line[max(0, slices.IndexFunc(line, func(next uint32) bool { return next > id }))]
}

// startTurn first lets the last vote lapse, so that two candidates never count this peer at once.
func (e *Election) startTurn(v *View, candidate uint32) Actions {
	e.Candidate, e.turnAt, e.cast = candidate, v.Now, true
	if v.Ballot.Open && v.Ballot.Connected {
		e.turnAt, e.cast = v.Now.Add(VoteLife+v.Ballot.RTT), false
	}
	return Actions{Withdraw: true, Cast: e.cast}
}

// Epoch returns the epoch that the candidate would host.
func (e *Election) Epoch(current wire.Epoch) wire.Epoch {
	if e.Candidate == e.Named.Host() {
		return e.Named
	}
	return current.Next(e.Candidate)
}

// NoteRefusal notes that the candidate has refused to stand.
func (e *Election) NoteRefusal() { e.refused = true }

// Tick moves the election on.
func (e *Election) Tick(v *View) Actions {
	switch {
	case e.Named == 0 && v.Silence < SilenceLimit:
		return Actions{Abandon: true, Withdraw: true}
	case e.Named.Host() == v.Self:
		// If the game does not call Update to take over, the others must elect someone before they time out.
		if v.Silence > v.Timeout-electionTime && !LastResort(e, v) {
			e.Named, e.restUntil = 0, v.Now.Add(fullTurn)
			return e.startTurn(v, v.nextInLine(v.Self))
		}
	case !e.cast:
		e.cast = !v.Now.Before(e.turnAt)
		return Actions{Cast: e.cast}
	case e.merge && v.Silence < fullTurn+v.Slack:
		if !v.Ballot.Open && v.Now.Sub(e.turnAt) > minTurn { // the winner was busy
			return e.startTurn(v, e.Named.Host())
		}
	case v.Resigned:
		if e.turnIsOver(v) { // the winner may have gone, and any player may be its heir
			return e.startTurn(v, e.nextOrWinner(v))
		}
	case e.Candidate > v.Self && e.Candidate != e.Named.Host() && mayStand(e, v) && v.Votes > 1:
		return e.startTurn(v, v.Self) // others are voting for this peer, so it gave up its turn too soon
	case e.turnIsOver(v):
		if e.Candidate == v.Self {
			e.refused = false
			if v.Votes > 1 {
				e.restUntil = v.Now.Add(fullTurn)
			}
		}
		return e.startTurn(v, v.nextInLine(e.Candidate))
	}
	return Actions{}
}

func (e *Election) turnIsOver(v *View) bool {
	age, quiet, full := v.Now.Sub(e.turnAt), quietTurn+v.Slack, fullTurn+v.Slack
	switch {
	case age < minTurn:
		return false
	case e.Candidate == v.Self:
		return !mayStand(e, v) || age > full || age > quiet && v.Votes == 1
	case !v.Ballot.Open || v.Now.Sub(v.Ballot.Answered) > quiet:
		return true
	}
	// A named heir that answers may still be getting the state, since older builds send "move" without waiting for that.
	return e.Candidate != e.Named.Host() && age > full+quiet
}

// Won reports whether this peer may take over now.
func (e *Election) Won(v *View) bool {
	switch {
	case e.Candidate != v.Self || !e.cast:
		return false
	case e.Named.Host() == v.Self:
		return true
	case e.Named == 0 && v.Silence < SilenceLimit, !mayStand(e, v):
		return false
	}
	// A named heir may only be out of reach for a moment, so nobody plays on alone sooner than after a crash.
	alone := !e.refused && v.Silence >= SilenceLimit
	return 2*v.Votes > v.RosterSize || v.AnySurvivor && (v.Votes > 1 || alone)
}

// mayStand keeps a peer that has never had the game's state from wiping it, while another could take over.
func mayStand(e *Election, v *View) bool {
	resting := e != nil && v.Now.Before(e.restUntil)
	return !resting && (!v.Unsynced || v.Silence > MinTimeout)
}

// ShouldRefuse reports whether a member that has been voting for this peer since the given time, for the
// given epoch, should try the next in line instead. e is nil if this peer has not begun an election itself.
func ShouldRefuse(e *Election, v *View, votedEpoch wire.Epoch, since time.Time) bool {
	switch {
	case e == nil && v.Paused, e != nil && e.Named.Host() == v.Self:
		return false
	case e == nil && v.Silence < doubtAfter, v.Resigned, !mayStand(e, v), votedEpoch > v.Epoch.Next(v.Self):
		return true
	case e != nil && v.Ballot.Open && v.Ballot.Connected && (e.Candidate < v.Self || e.Candidate == e.Named.Host()):
		return v.Now.Sub(since) > VoteLife // wait a moment, in case our own candidate is about to decline too
	}
	return false
}

// LastResort reports whether this peer should take over without votes, rather than let the session end. That is safe
// for the only other player of a host that has said that it is leaving. With AnySurvivor it is always allowed. e may be nil.
func LastResort(e *Election, v *View) bool {
	if v.Resigned || !slices.Contains(v.Succession, v.Self) {
		return false
	}
	onlyHeir := v.RosterSize <= 2 && (v.Paused || e != nil && e.Named.Host() == v.Self)
	survivor := v.AnySurvivor && e != nil && (e.alone || !e.refused && v.Silence >= v.Timeout)
	return onlyHeir || survivor
}
