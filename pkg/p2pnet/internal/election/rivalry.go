package election

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// WitnessLife is how recently a player must have been heard to count for a side.
	WitnessLife = 3 * time.Second
	// A rival must stay ahead for settleTime. After an outage its claim may simply arrive before our own players' packets.
	settleTime = 2 * time.Second
	// A host that nobody follows waits longer. It believes the rival's own count, which may be out of date for WitnessLife.
	loneSettleTime = WitnessLife + time.Second
)

// Witness is a peer that says, by its own connection, that it follows or is the host of another epoch.
type Witness struct {
	Key    [32]byte
	Epoch  wire.Epoch
	Member bool // it is in our roster
	// Players is set if the witness is that host itself. It is how many players it says that it has.
	Players int
	// Stranded is how many players were left with the epoch's host because they cannot reach our side.
	// They cannot be witnesses, so that host's word counts for them.
	Stranded int
}

// Side is what a host knows of its own part of a split session.
type Side struct {
	Epoch      wire.Epoch
	Connected  int // this host, and the players whom it hears and who are no witnesses
	RosterSize int
}

// Rivalry decides whether a host must yield to another host of the same session.
// The side with more players wins, and a tie goes to the higher epoch.
type Rivalry struct {
	leader wire.Epoch
	since  time.Time
}

// Judge returns the epoch to yield to, or 0. trusted gives the key of an epoch's host, if we may yield to it.
func (r *Rivalry) Judge(now time.Time, ours Side, witnesses []Witness, trusted func(wire.Epoch) ([32]byte, bool)) wire.Epoch {
	leader, most := ours.Epoch, ours.Connected
	for _, rival := range epochsOf(witnesses) {
		hostKey, ok := trusted(rival)
		if !ok {
			continue
		}
		players, members, stated := count(witnesses, rival, hostKey)
		if 2*members > ours.RosterSize { // our own side cannot be larger, whoever else turns up
			return rival
		}
		if stated == 0 { // its host has not reached us, so our players might not reach it
			continue
		}
		if ours.Connected == 1 { // nobody follows us, so the rival host's own count will do
			players = max(players, stated)
		}
		if players > most || players == most && rival > leader {
			leader, most = rival, players
		}
	}
	if leader != r.leader {
		r.leader, r.since = leader, now
	}
	settled := now.Sub(r.since) >= loneSettleTime || ours.Connected > 1 && now.Sub(r.since) >= settleTime
	if leader == ours.Epoch || !settled {
		return 0
	}
	return leader
}

func epochsOf(witnesses []Witness) []wire.Epoch {
	var epochs []wire.Epoch
	for _, w := range witnesses {
		epochs = append(epochs, w.Epoch)
	}
	slices.Sort(epochs)
	return slices.Compact(epochs)
}

// count returns an epoch's players, its witnesses who are in our roster, and the number that its host states.
func count(witnesses []Witness, rival wire.Epoch, hostKey [32]byte) (players, members, stated int) {
	stranded := 0
	for _, w := range witnesses {
		if w.Epoch != rival {
			continue
		}
		players++
		if w.Member {
			members++
		}
		if w.Key == hostKey {
			stated, stranded = max(w.Players, 1), w.Stranded
		}
	}
	return max(players, min(players+stranded, stated)), members, stated
}
