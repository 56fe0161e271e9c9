package soak

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// A round is some play with one piece of trouble in it, then quiet, and then the verdict of the rules.
type round struct {
	*game
	dice   dice
	number int

	firstHost *player
	starters  []*player                  // who was present when the trouble began
	kept      map[world.ObjectID][]stamp // each chest's items at the start
	joins     int                        // newcomers that tried, and may be in a roster even if they failed
	joiners   []*player
	restarted []*player // the new processes that took an old one's place

	sideEvents  int           // how many things were planned around the main event
	smallerSide []*player     // of a partition into unequal parts
	crashes     bool          // a process died
	silence     time.Duration // the sum of the round's outages and stalls
}

func newRound(g *game, number int) *round {
	return &round{game: g, dice: newDice(g.seed, 2+uint64(number)), number: number, kept: map[world.ObjectID][]stamp{}}
}

// play reports whether the game can go on.
func (r *round) play() bool {
	r.journal.tell("== round %d", r.number)
	r.firstHost = r.cast.host()
	r.tidy()
	r.playing, r.lull = true, time.Now().Add(busyTime)
	if !r.fillSeats() {
		return false
	}
	r.wait(time.Second)
	r.starters, r.lull = r.cast.present(), time.Now().Add(busyTime)

	r.planTrouble()
	if !r.await(time.Hour, r.noCuesLeft) {
		r.journal.fail("Join and Close return", "one of them is still blocked after an hour")
		return false
	}
	r.lull = time.Now().Add(busyTime)
	r.wait(r.dice.between(0, 4*time.Second))
	r.playing = false

	agreed := r.settle()
	v := verdict{round: r, record: r.journal.turnPage(), host: r.cast.host()}
	v.judge(agreed)
	return agreed && v.host != nil
}

// tidy removes the chests that the host has inherited, notes what the others hold, and opens the lobby again.
func (r *round) tidy() {
	host := r.firstHost
	for _, o := range host.objects(chest) {
		if o.Mine() && o != host.ownChest() {
			r.Check(o.Despawn(nil))
		} else {
			r.kept[o.ID()] = host.bag.Get(o)[1:]
		}
	}
	if host.lobby.State().Phase == lobby.Started {
		r.Check(host.lobby.Reset())
	}
	for _, p := range r.cast.present() {
		p.wish, p.strides = nil, int(p.applied.Load())
	}
}

// fillSeats replaces the players who have gone.
func (r *round) fillSeats() bool {
	taken := map[p2pnet.Key]bool{}
	for range r.settings.players - len(r.cast.present()) {
		r.join(r.firstHost, r.nextIdentity(taken), func(p *player, err error) {
			if err != nil {
				r.journal.fail("a newcomer gets in", "p%d: %v", p.process, err)
			}
		})
	}
	seated := r.await(patience, func() bool {
		present := r.cast.present()
		return r.noCuesLeft() && !slices.ContainsFunc(present, func(p *player) bool { return !p.current || len(p.Peers()) != len(present) })
	})
	if !seated {
		r.journal.fail("a newcomer gets in", "not everyone has a snapshot and a whole roster after %v", patience)
	}
	return seated
}

// settle waits until the peers agree and nothing is under way, and reports whether that came to be.
func (r *round) settle() bool {
	// A second roll call waits for the answers to the calls that came before the first.
	const rollCalls = 2
	var difference string
	for start, quiet := time.Now(), 0; time.Since(start) < patience; {
		r.wait(250 * ms)
		difference = disagreement(r.cast.present())
		switch {
		case difference != "":
			quiet = 0
		case quiet == rollCalls:
			return true
		case r.rollCall():
			quiet++
		default:
			quiet, difference = 0, "a roll call was not heard by all"
		}
	}
	rule := "all peers come to agree"
	if len(hostsAmong(r.cast.present())) != 1 {
		rule = "one host remains"
	}
	r.journal.fail(rule, "%v after play stopped, %s", patience, difference)
	return false
}

// rollCall has every player raise an event behind all that it has queued, and reports whether everyone got them all.
func (r *round) rollCall() bool {
	players := r.cast.present()
	r.rollCalls++
	for _, p := range players {
		p.rollCall, p.heard = r.rollCalls, 0
		p.accepted(rollCallEvent.RaiseToAll(p.Session, r.rollCalls))
	}
	return r.await(timeout, func() bool {
		return !slices.ContainsFunc(players, func(p *player) bool { return p.heard < len(players) })
	})
}
