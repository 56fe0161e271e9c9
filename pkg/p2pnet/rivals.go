package p2pnet

import (
	"slices"
	"time"
)

const (
	// A player counts for a side while it has been heard within witnessLife.
	witnessLife = 3 * time.Second
	// A rival must stay ahead for settleTime. After an outage its word may simply arrive before our own players' packets.
	settleTime = 2 * time.Second
)

// witness is one peer's word, by its own connection, that it follows or is the host of another epoch.
type witness struct {
	key    Key
	epoch  epoch
	member bool // it is in our roster
	// players is set if the witness is that host itself. It is how many players it says that it has.
	players int
}

// side is what a host knows of its own part of the session.
type side struct {
	epoch     epoch
	connected int // this host, and the players whom it hears and who are no witnesses
	roster    int
}

// rivalry decides whether a host must yield to another host of the same session.
type rivalry struct {
	leader epoch
	since  time.Time
}

// judge returns the epoch to yield to, or 0. trusted gives the key of an epoch's host, if we may yield to it.
func (r *rivalry) judge(now time.Time, ours side, witnesses []witness, trusted func(epoch) (Key, bool)) epoch {
	leader, most := ours.epoch, ours.connected
	for _, rival := range epochsOf(witnesses) {
		hostKey, ok := trusted(rival)
		if !ok {
			continue
		}
		players, members, stated := count(witnesses, rival, hostKey)
		if 2*members > ours.roster { // our own side cannot be larger, whoever else turns up
			return rival
		}
		if stated == 0 { // its host has not reached us, so our players might not reach it
			continue
		}
		if ours.connected == 1 { // nobody follows us, so one player's word will do
			players = max(players, stated)
		}
		if players > most || players == most && rival > leader {
			leader, most = rival, players
		}
	}
	if leader != r.leader {
		r.leader, r.since = leader, now
	}
	if leader == ours.epoch || now.Sub(r.since) < settleTime {
		return 0
	}
	return leader
}

func epochsOf(witnesses []witness) []epoch {
	var epochs []epoch
	for _, w := range witnesses {
		epochs = append(epochs, w.epoch)
	}
	slices.Sort(epochs)
	return slices.Compact(epochs)
}

// count returns an epoch's witnesses, those of them who are in our roster, and the number that its host states.
func count(witnesses []witness, rival epoch, hostKey Key) (players, members, stated int) {
	for _, w := range witnesses {
		if w.epoch != rival {
			continue
		}
		players++
		if w.member {
			members++
		}
		if w.key == hostKey {
			stated = max(w.players, 1)
		}
	}
	return players, members, stated
}
