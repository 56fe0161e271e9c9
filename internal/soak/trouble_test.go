package soak

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	// leadTime passes between the planning of a round's trouble and its main event, so that other things can come first.
	leadTime = 4 * time.Second
	// longestOutage is well within the time-out, so it must cost nobody their session.
	longestOutage = 12 * time.Second
	timeout       = 30 * time.Second
)

// mainEvents are what a round is about. One that is listed twice is twice as likely.
var mainEvents = []func(*round){
	(*round).hostLeaves, (*round).hostLeaves, (*round).hostLeaves, (*round).twoHostsLeave,
	(*round).hostCrashes, (*round).hostCrashes, (*round).hostCrashesAsItLeaves,
	(*round).hostIsCutOff, (*round).partition, (*round).longPartition, (*round).clientComesOrGoes,
}

// planTrouble sets the cues for a main event, and for up to three other things that happen around it.
func (r *round) planTrouble() {
	if r.settings.marathon && r.number%10 != 9 {
		r.lull = time.Now().Add(time.Minute)
		r.after(30*time.Second, func() {}) // A change of host would start new links, with their counters at 0.
		return
	}
	event := pick(r.dice, mainEvents...)
	r.after(leadTime, func() { event(r) })
	for range pick(r.dice, 0, 1, 1, 1, 2) {
		r.around(r.disturb)
	}
	if r.dice.oneIn(3) {
		r.around(r.clientComesOrGoes)
	}
}

// around does something before the main event, as it begins, as the next host takes over, or just after that.
func (r *round) around(do func()) {
	const inTransit = 300 * ms
	r.sideEvents++
	switch r.dice.IntN(5) {
	case 0:
		r.after(r.dice.between(0, leadTime), do)
	case 1:
		r.after(leadTime+r.dice.between(-inTransit, inTransit), do)
	case 2:
		r.after(leadTime+r.dice.between(0, 7*time.Second), do) // An election begins after 5 s.
	case 3:
		r.atNextHost(0, do)
	case 4:
		r.atNextHost(r.dice.between(0, pick(r.dice, inTransit, 2*time.Second)), do)
	}
}

// atNextHost does something after the next player takes over, or after a while if none does.
func (r *round) atNextHost(delay time.Duration, do func()) {
	giveUp := time.Now().Add(leadTime + 10*time.Second)
	r.when(func() bool { return r.newHost() != nil || time.Now().After(giveUp) }, func() {
		if delay == 0 {
			do()
		} else {
			r.after(delay, do)
		}
	})
}

func (r *round) newHost() *player {
	return r.cast.latest(func(p *player) bool { return p != r.firstHost && p.isPresent() && p.IsHost() })
}

// heir returns the player who has taken over, or else the one who is next in line, or nil.
func (r *round) heir() *player {
	if host := r.newHost(); host != nil {
		return host
	}
	if clients := r.clients(); len(clients) > 0 {
		return slices.MinFunc(clients, func(a, b *player) int { return int(a.ID()) - int(b.ID()) })
	}
	return nil
}

func (r *round) clients() []*player {
	return slices.DeleteFunc(r.cast.present(), func(p *player) bool { return p.IsHost() })
}

// disturb cuts one player off for a while, in one direction or both, or stalls its game.
func (r *round) disturb() {
	victim := pick(r.dice, r.firstHost, r.heir(), r.heir(), pick(r.dice, r.starters...))
	length := r.dice.between(100*ms, pick(r.dice, 2*time.Second, longestOutage, longestOutage))
	switch n := r.dice.IntN(8); {
	case victim == nil || victim.Err() != nil:
	case n == 0 && victim.isPresent():
		r.stall(victim, length)
	default:
		r.cutOff(pick(r.dice, bothWays, bothWays, bothWays, inbound, outbound), length, victim)
	}
}

func (r *round) cutOff(drops direction, length time.Duration, players ...*player) {
	r.journal.tell("%v: %s for %v", players, drops, length)
	r.noteSilence(length, players...)
	r.outages.add(players, drops, length)
	r.after(length, func() { r.journal.tell("%v: no longer %s", players, drops) })
}

func (r *round) stall(p *player, length time.Duration) {
	r.journal.tell("%v stalls for %v", p, length)
	r.noteSilence(length, p)
	p.Stalled = true
	r.after(length, func() { p.Stalled = p.going })
}

func (r *round) noteSilence(length time.Duration, players ...*player) {
	r.silence += length
	r.journal.edit(func(page *record) {
		for _, p := range players {
			page.of(p).disturbed = true
		}
	})
}

func (r *round) hostLeaves() {
	if r.firstHost.isPresent() && len(r.cast.present()) > 1 {
		r.leave(r.firstHost)
	}
}

func (r *round) twoHostsLeave() {
	r.hostLeaves()
	r.atNextHost(r.dice.between(0, time.Second), func() {
		if host := r.newHost(); host != nil && len(r.cast.present()) > 1 {
			r.leave(host)
		}
	})
}

// hostCrashes is a handover instead where the survivors could not elect anyone.
func (r *round) hostCrashes() {
	if len(r.starters) < 3 && !r.settings.anySurvivor {
		r.hostLeaves()
	} else if r.firstHost.isPresent() {
		r.crashes = true
		r.crash(r.firstHost)
	}
}

// hostCrashesAsItLeaves only cuts the host off for good, because its Close is still running.
func (r *round) hostCrashesAsItLeaves() {
	r.hostLeaves()
	if !r.firstHost.going {
		return
	}
	r.after(r.dice.between(0, 500*ms), func() {
		r.journal.tell("%v loses its link for good", r.firstHost)
		r.crashes = true
		r.noteSilence(0, r.firstHost)
		r.outages.add([]*player{r.firstHost}, bothWays, 24*time.Hour)
	})
}

func (r *round) hostIsCutOff() {
	r.cutOff(bothWays, r.dice.between(4*time.Second, longestOutage), r.firstHost)
}

func (r *round) partition() { r.split(r.dice.between(4*time.Second, longestOutage)) }

// longPartition lasts until each side has dropped the other.
func (r *round) longPartition() { r.split(r.dice.between(timeout-5*time.Second, 2*timeout)) }

func (r *round) split(length time.Duration) {
	players := slices.Clone(r.starters)
	r.dice.Shuffle(len(players), func(i, j int) { players[i], players[j] = players[j], players[i] })
	apart := players[:1+r.dice.IntN(max(1, len(players)/2))]
	if 2*len(apart) < len(players) {
		r.smallerSide = apart
	}
	r.cutOff(bothWays, length, apart...)
}

func (r *round) clientComesOrGoes() {
	clients, host := r.clients(), r.cast.host()
	switch n := r.dice.IntN(5); {
	case n < 2 && host != nil:
		r.joins++
		r.join(host, p2pnet.NewIdentity(), r.noteJoiner)
	case len(clients) == 0 || len(r.cast.present()) < 2:
	case n < 3:
		r.leave(pick(r.dice, clients...))
	case n < 4:
		r.crashes = true
		r.crash(pick(r.dice, clients...))
	default:
		r.restart(pick(r.dice, clients...))
	}
}

func (r *round) noteJoiner(p *player, err error) {
	if err == nil {
		r.joiners = append(r.joiners, p)
	}
}

func (r *round) restart(old *player) {
	r.crashes = true
	r.crash(old)
	r.after(r.dice.between(0, 8*time.Second), func() {
		host := r.cast.host()
		if host == nil {
			return
		}
		r.join(host, old.identity, func(p *player, err error) {
			r.noteJoiner(p, err)
			if err == nil && p.ID() == old.ID() {
				r.restarted = append(r.restarted, p)
			}
		})
	})
}
