package soak

import (
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// A verdict judges the record of a round.
type verdict struct {
	*round
	*record
	host *player // whose world is the outcome; nil if every session has ended
}

type pair struct{ sender, receiver *player }

func (v verdict) judge(agreed bool) {
	v.nobodyEndsWithoutCause()
	v.calmHandoversCarryTheState()
	v.theLargerSideWins()
	v.actsAreSeenInOrder()
	if !v.lostHost() {
		for _, f := range v.suspicions {
			v.journal.fail(f.rule, "%s", f.detail)
		}
	}
	if !agreed || v.host == nil {
		return
	}
	v.messagesArrive()
	v.aCrashLeavesOneGap()
	v.spawnsAndDespawnsLast()
	v.objectsBelongToTheirScene()
	v.diariesStayWithTheirAuthors()
	v.bookmarksStayInTheirDiaries()
	v.lastWritesWin()
	for _, o := range v.host.objects(chest) {
		v.bagKeepsItsItems(o)
	}
	v.inputsAndWishesArrive()
	v.restartsAreAnnounced()
}

func (v verdict) nobodyEndsWithoutCause() {
	for _, p := range slices.Concat(v.starters, v.joiners) {
		if !p.going && p.Err() != nil && !v.mayEnd(p) {
			v.journal.fail("no session ends without cause", "%v: %v", p, p.Err())
		}
	}
}

// calmHandoversCarryTheState keeps the excuses honest: they apply to a lost host, so none may be lost without cause.
func (v verdict) calmHandoversCarryTheState() {
	if v.lostHost() && !v.crashes && v.silence < 2*time.Second {
		v.journal.fail("no host is lost without cause", "the round had no crash, and only %v of outages", v.silence)
	}
}

func (v verdict) theLargerSideWins() {
	if v.smallerSide == nil || v.sideEvents > 0 || v.settings.salvos {
		return
	}
	for _, p := range v.starters {
		if !slices.Contains(v.smallerSide, p) && (v.of(p).merged > 0 || p.Err() != nil) {
			v.journal.fail("the larger side wins", "%v gave way to %v", p, v.smallerSide)
		}
	}
}

// actsAreSeenInOrder is the rule that whatever one peer does is seen in that order by everyone.
func (v verdict) actsAreSeenInOrder() {
	previous := map[pair]*act{}
	for _, a := range v.acts {
		for receiver, s := range a.seen {
			if !s.live && (!s.early || v.mayMissEarlyChanges(receiver)) || v.mayComeLate(a, receiver) || v.mayBePutOff(a) {
				continue
			}
			key := pair{a.by, receiver}
			if earlier := previous[key]; earlier != nil && earlier.seen[receiver].place > s.place &&
				!v.mayComeAgain(earlier, a, receiver) && !v.mayMissItsSnapshot(earlier, a, receiver) {
				rule := "acts are seen in order: " + overtaking(a, earlier)
				v.journal.fail(rule, "%v saw %v\nbefore %v", receiver, a, earlier)
			}
			previous[key] = a
		}
	}
}

// overtaking sorts a fault of order by its likely cause, so that a game reports one of each.
func overtaking(later, earlier *act) string {
	layer := func(a *act) string {
		if a.kind == sessionEvent || a.kind == call || a.kind == answer {
			return "a session's message"
		}
		return "a change to the world"
	}
	return fmt.Sprintf("%s passed %s", layer(later), layer(earlier))
}

func (v verdict) messagesArrive() {
	for _, a := range v.acts {
		for _, to := range a.audience {
			if _, got := a.seen[to]; !got && !v.mayLoseMessage(a, to) && v.chestLasted(a) {
				v.journal.fail("no message is lost: "+string(a.kind), "%v never got %v", to, a)
			}
		}
	}
}

// aCrashLeavesOneGap checks that each change of host costs a recipient one unbroken run of a sender's events at most.
func (v verdict) aCrashLeavesOneGap() {
	if v.settings.salvos || v.lastMerge() > 0 {
		return
	}
	gaps, inGap := map[pair]int{}, map[pair]bool{}
	for _, a := range v.acts {
		for _, to := range a.audience {
			if a.kind != sessionEvent {
				continue
			}
			key := pair{a.by, to}
			_, got := a.seen[to]
			if got && inGap[key] {
				gaps[key]++
			}
			inGap[key] = !got
			if gaps[key] > len(v.takeovers) && v.sound(a.by) && v.sound(to) {
				v.journal.fail("a change of host leaves one gap at most", "%v had %d gaps before %v", to, gaps[key], a)
			}
		}
	}
}

// chestLasted reports whether the object of an act, if it has one, is still there. Chests go when the host tidies.
func (v verdict) chestLasted(a *act) bool {
	if a.object == 0 {
		return true
	}
	o := v.host.world.Object(a.object)
	return o != nil && o.Kind() == chest && v.host.birth.Get(o) == a.birth
}

func (v verdict) spawnsAndDespawnsLast() {
	living := map[stamp]bool{}
	for _, o := range v.host.world.Objects() {
		birth := v.host.birth.Get(o)
		if living[birth] && birth != (stamp{}) {
			v.journal.fail("a spawn makes one object", "%v made a second, %s", birth, v.host.describe(o))
		}
		living[birth] = true
	}
	despawned := map[stamp]bool{}
	for _, a := range slices.Backward(v.acts) {
		switch {
		case a.kind == despawn:
			despawned[a.birth] = true
			if living[a.birth] && !v.mayLoseChange(a) {
				v.journal.fail("no despawn is lost", "the rocket outlived %v", a)
			}
		case a.kind == spawn && a.lasting && !living[a.stamp] && !despawned[a.stamp] && !v.mayLoseChange(a):
			v.journal.fail("no spawn is lost", "nothing is left of %v", a)
		}
	}
	for id := range v.kept {
		if v.host.world.Object(id) == nil {
			v.journal.fail("no spawn is lost", "chest %d, which everyone had, is gone", id)
		}
	}
}

// lastWritesWin looks at each writer's last write of each value. It may only have given way to one that reached the
// host later.
func (v verdict) lastWritesWin() {
	type slot struct {
		birth  stamp
		kind   kind
		writer *player
	}
	judged := map[slot]bool{}
	for _, a := range slices.Backward(v.acts) {
		key := slot{a.birth, a.kind, a.by}
		if a.kind == teleport {
			key.kind = move
		}
		if a.object == 0 || judged[key] || !v.chestLasted(a) {
			continue
		}
		judged[key] = true
		value, overwrites := v.host.valueSetBy(a)
		if !overwrites || value == a.stamp || v.mayLoseChange(a) || a.kind.isPose() && !v.movesAreReliable(a) {
			continue
		}
		winner := v.byStamp[value]
		if winner == nil {
			v.journal.fail("no write is lost: "+string(a.kind), "%v gave way to %v, of an earlier round", a, value)
		} else if at, accepted := acceptedAt(winner); winner.by == a.by || accepted && at < a.at {
			v.journal.fail("no write is lost: "+string(a.kind), "%v gave way to the earlier\n%v", a, winner)
		}
	}
}

// valueSetBy returns what p has in the place that a overwrote, and false if a is of another kind.
func (p *player) valueSetBy(a *act) (stamp, bool) {
	switch o := p.world.Object(a.object); a.kind {
	case setLabel:
		return p.label.Get(o), true
	case setGold:
		return p.gold.Get(o), true
	case setShelf:
		value, _ := p.shelf.Get(o, a.Process)
		return value, true
	case setTorch:
		return p.bag.Get(o)[0], true
	case move, teleport:
		return stampAt(o.Latest().Pose), true
	}
	return stamp{}, false
}

// movesAreReliable reports whether a's author stayed to send its final pose, and was the only one to move the chest.
func (v verdict) movesAreReliable(a *act) bool {
	return v.sound(a.by) && !slices.ContainsFunc(v.acts, func(b *act) bool { return b.kind.isPose() && b.object == a.object && b.by != a.by })
}

func (v verdict) bagKeepsItsItems(o *world.Object) {
	items := v.host.bag.Get(o)[1:]
	latest := map[int]int{}
	for _, item := range items {
		if item.Serial <= latest[item.Process] {
			v.journal.fail("a list has each item once, in its writer's order", "%v is out of place in %s", item, v.host.describe(o))
		}
		latest[item.Process] = item.Serial
	}
	var removals, certainRemovals int
	for _, a := range v.acts {
		switch {
		case a.object != o.ID() || !v.chestLasted(a):
		case a.kind == appended && !slices.Contains(items, a.stamp) && !v.mayLoseChange(a):
			v.journal.fail("no list edit is lost", "%v is not in\n%s", a, v.host.describe(o))
		case a.kind == removed:
			removals++
			if v.sound(a.by) && !v.lostHost() {
				certainRemovals++
			}
		}
	}
	gone := slices.DeleteFunc(slices.Clone(v.kept[o.ID()]), func(item stamp) bool { return slices.Contains(items, item) })
	if len(gone) > removals || len(gone) < certainRemovals {
		v.journal.fail("a removal takes one item", "%d removals took %v from\n%s", removals, gone, v.host.describe(o))
	}
}

func (v verdict) inputsAndWishesArrive() {
	state := v.host.lobby.State()
	for _, p := range v.cast.present() {
		if v.lostHost() || !v.sound(p) {
			continue
		}
		if applied := int(p.applied.Load()); applied != p.strides {
			v.journal.fail("each input is applied once and in order", "%v made %d, and the hosts applied %d", p, p.strides, applied)
		}
		if p.wish != nil && state.Phase == lobby.Waiting && slices.Contains(state.Ready, p.ID()) != *p.wish {
			v.journal.fail("the lobby has each player's last word", "%v said ready=%v, and the lobby is %+v", p, *p.wish, state)
		}
	}
}

func (v verdict) restartsAreAnnounced() {
	for _, p := range v.starters {
		told := v.of(p).restarts
		if p.isPresent() && len(v.takeovers) == 0 && told < len(v.restarted) || told > 0 && !v.crashes {
			v.journal.fail("everyone is told of a restart", "%v was told of %d, and there were %d", p, told, len(v.restarted))
		}
	}
}
