package lobby

import (
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Phase is how far the lobby has come.
type Phase uint8

// The phases, in order.
const (
	// Waiting means that there are too few players, or that some are not ready.
	Waiting Phase = iota
	// CountingDown means that the game starts at [State.StartAt], unless someone cancels.
	CountingDown
	// Started means that the game is on.
	Started
)

// String returns "waiting", "countdown" or "started".
func (p Phase) String() string {
	switch p {
	case CountingDown:
		return "countdown"
	case Started:
		return "started"
	default:
		return "waiting"
	}
}

// State is the lobby as this peer sees it.
type State struct {
	Phase Phase
	// Ready lists the players who are ready, by rising id.
	Ready []p2pnet.PeerID
	// MinPlayers is the host's setting. It is 0 on a joiner until the host's lobby has been heard from.
	MinPlayers int
	// StartAt is the start on the session clock. It is 0 while Waiting.
	StartAt time.Duration
	// Open says whether the host lets new players in.
	Open bool
	// Countdown and CloseOnStart are the host's settings, as MinPlayers is.
	Countdown    time.Duration
	CloseOnStart bool
}

// stage is the host's finer view of the phase.
type stage uint8

const (
	stageWaiting stage = iota
	stageCounting
	// stageLocked can no longer be cancelled. It begins early enough for all to hear of
	// it before StartAt, so each peer starts by its own clock and none starts in vain.
	stageLocked
)

// record is the whole lobby. The host sends it after each change and in snapshots.
type record struct {
	MinPlayers   int             `cbor:"1,keyasint"`
	Countdown    time.Duration   `cbor:"2,keyasint"`
	CloseOnStart bool            `cbor:"3,keyasint,omitempty"`
	Closed       bool            `cbor:"4,keyasint,omitempty"`
	Ready        []p2pnet.PeerID `cbor:"5,keyasint,omitempty"`
	Stage        stage           `cbor:"6,keyasint,omitempty"`
	StartAt      time.Duration   `cbor:"7,keyasint,omitempty"`
	// Attempt counts countdowns, and Round counts resets, so that neither is missed between two records.
	Attempt uint32 `cbor:"8,keyasint,omitempty"`
	Round   uint32 `cbor:"9,keyasint,omitempty"`
}

// section is the lobby in a snapshot. After that, properties travel one by one.
type section struct {
	record
	Properties propertyTable `cbor:"10,keyasint,omitempty"`
}

func (r *record) check() error {
	switch {
	case r.MinPlayers < 1 || r.MinPlayers > maxPlayers || r.Countdown < 0 || r.Countdown > maxCountdown:
		return errors.New("lobby: settings out of range")
	case r.Stage > stageLocked || r.StartAt < 0:
		return errors.New("lobby: bad stage or start time")
	case len(r.Ready) > maxPlayers || !slices.IsSorted(r.Ready) || len(slices.Compact(slices.Clone(r.Ready))) != len(r.Ready):
		return errors.New("lobby: bad list of ready players")
	}
	return nil
}

func (r *record) isReady(id p2pnet.PeerID) bool {
	_, found := slices.BinarySearch(r.Ready, id)
	return found
}

// setReady never edits Ready in place, since copies of the record share it.
func (r *record) setReady(id p2pnet.PeerID, ready bool) (changed bool) {
	i, found := slices.BinarySearch(r.Ready, id)
	switch {
	case found == ready:
		return false
	case ready:
		r.Ready = slices.Insert(slices.Clone(r.Ready), i, id)
	default:
		r.Ready = slices.Delete(slices.Clone(r.Ready), i, i+1)
		r.cancel()
	}
	return true
}

func (r *record) cancel() {
	if r.Stage == stageCounting {
		r.Stage, r.StartAt = stageWaiting, 0
	}
}

// advance applies the rules at the time now. leadTime is how long a record takes to reach everyone.
func (r *record) advance(now, leadTime time.Duration, peers []p2pnet.Peer) (changed bool) {
	before := r.Stage
	switch allReady := r.allReady(peers); {
	case !allReady:
		r.cancel()
	case r.Stage == stageWaiting:
		r.Stage, r.StartAt = stageCounting, now+max(r.Countdown, leadTime)
		r.Attempt++
	}
	if r.Stage == stageCounting && r.StartAt-now <= leadTime {
		r.Stage = stageLocked
		r.StartAt = max(r.StartAt, now+leadTime/2) // moves only if the host's game has stalled
		r.Closed = r.Closed || r.CloseOnStart
	}
	return r.Stage != before
}

// force makes a start at that time final.
func (r *record) force(at time.Duration) (changed bool) {
	if r.Stage == stageLocked {
		return false
	}
	if r.Stage == stageWaiting {
		r.Attempt++
	}
	r.Stage, r.StartAt, r.Closed = stageLocked, at, r.Closed || r.CloseOnStart
	return true
}

func (r *record) configure(rules record) {
	if rules.Countdown != r.Countdown {
		r.cancel()
	}
	if r.Stage == stageLocked && rules.CloseOnStart != r.CloseOnStart {
		r.Closed = rules.CloseOnStart
	}
	r.MinPlayers, r.Countdown, r.CloseOnStart = rules.MinPlayers, rules.Countdown, rules.CloseOnStart
}

func (r *record) allReady(peers []p2pnet.Peer) bool {
	players := 0
	for _, peer := range peers {
		if peer.Dedicated {
			continue
		}
		if peer.Away || !r.isReady(peer.ID) {
			return false
		}
		players++
	}
	return players >= r.MinPlayers
}

func (r *record) reset() {
	r.Stage, r.StartAt, r.Ready = stageWaiting, 0, nil
	r.Closed = r.Closed && !r.CloseOnStart
	r.Round++
}
