package soak

import (
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file lists what the manual allows a session to lose. The rules excuse nothing else.

// lostHost reports whether a host was replaced without a handover, or yielded to another.
func (v verdict) lostHost() bool {
	return slices.ContainsFunc(v.takeovers, func(t takeover) bool { return !t.handedOver }) || v.lastMerge() > 0
}

func (v verdict) lastMerge() (at time.Duration) {
	for _, c := range v.conduct {
		at = max(at, c.merged)
	}
	return at
}

// sound reports whether p is still in the session or left it properly, and no host gave up on it in between.
func (v verdict) sound(p *player) bool {
	return !v.of(p).dropped && (p.going || p.Err() == nil)
}

// leftUnheard reports whether p left during a handover that may not have waited for it.
func (v verdict) leftUnheard(p *player) bool {
	return p.going && v.of(p).disturbed && v.of(p).hostChange == 0 && len(v.takeovers) > 0
}

// yielded reports whether p hosted the side that lost a merge.
func (v verdict) yielded(p *player) bool {
	return v.of(p).yielded || endOf(p).Reason == p2pnet.ReasonReplaced
}

// handedToALoser reports whether p handed its side over, and that side then lost a merge.
func (v verdict) handedToALoser(p *player) bool {
	for _, t := range v.takeovers {
		if t.from == p && t.handedOver {
			if p = t.to; v.yielded(p) {
				return true
			}
		}
	}
	return false
}

// lostAsNewHost reports whether p took over in this round, and was replaced before its heir had its snapshot.
func (v verdict) lostAsNewHost(p *player) bool {
	return p != v.firstHost && slices.ContainsFunc(v.takeovers, func(t takeover) bool {
		return t.from == p && !t.handedOver && !slices.Contains(v.of(t.to).syncedBy, p.key)
	})
}

// leftASplit reports whether p hosted one side of a split, and left with nobody to carry that side on.
func (v verdict) leftASplit(p *player) bool {
	return p.going && v.lostHost() && !slices.ContainsFunc(v.takeovers, func(t takeover) bool { return t.from == p })
}

func endOf(p *player) p2pnet.DisconnectError {
	if why, ok := errors.AsType[*p2pnet.DisconnectError](p.Err()); ok {
		return *why
	}
	return p2pnet.DisconnectError{}
}

// acceptedAt returns when a host first saw a.
func acceptedAt(a *act) (at time.Duration, ok bool) {
	for _, s := range a.seen {
		if s.asHost && (!ok || s.at < at) {
			at, ok = s.at, true
		}
	}
	return at, ok
}

// mayLoseChange reports whether a change to the world may be missing at the end of the round.
func (v verdict) mayLoseChange(a *act) bool {
	// Its author went before any host had it.
	if _, accepted := acceptedAt(a); !accepted && (!v.sound(a.by) || v.leftUnheard(a.by)) {
		return true
	}
	// It was made or accepted on the side that yielded.
	if a.at <= v.of(a.by).merged {
		return true
	}
	for p, s := range a.seen {
		if s.asHost && (v.yielded(p) || v.handedToALoser(p) || v.leftASplit(p)) {
			return true
		}
	}
	// Its author took over and sent the list as it was before, and was lost before the edit followed.
	if a.kind == appended && v.lostAsNewHost(a.by) {
		return true
	}
	// A host that was lost had it, and its heir did not.
	return slices.ContainsFunc(v.takeovers, func(t takeover) bool {
		_, old := a.seen[t.from]
		heirs, inherited := a.seen[t.to]
		oldHostWon := t.from == v.host && !v.yielded(t.from)
		return !t.handedOver && !oldHostWon && old && (!inherited || heirs.at > t.at)
	})
}

// mayLoseMessage reports whether a message may have missed one of its recipients.
func (v verdict) mayLoseMessage(a *act, to *player) bool {
	if !v.sound(a.by) || !v.sound(to) || to.going || a.at <= v.lastMerge() {
		return true
	}
	// A call from before a merge has failed already, so its answer goes nowhere.
	if a.request != nil && a.request.at <= v.lastMerge() {
		return true
	}
	// To the winner of a merge, a player of the other side is a joiner.
	if v.of(to).merged > 0 && a.at <= v.of(to).synced {
		return true
	}
	// A new host holds only so much for a player who has not reached it, and does not pass that on to the next host.
	if len(v.takeovers) > 0 && a.at <= v.of(to).synced {
		overflows, hostLeftAgain := v.settings.salvos, len(v.takeovers) > 1
		keptApart := v.of(to).disturbed || v.of(v.takeovers[0].to).disturbed
		if overflows && (v.silence > 0 || hostLeftAgain) || hostLeftAgain && keptApart {
			return true
		}
	}
	// For a player who is away during a handover, that handover is like a crash.
	missedHandover := slices.ContainsFunc(v.takeovers, func(t takeover) bool {
		return v.of(a.by).disturbed || v.of(to).disturbed || v.of(t.from).disturbed || v.of(t.to).disturbed
	})
	// Whatever happened, what a player raises once it has reached the last host must arrive.
	reachedHost := v.of(a.by).hostChange
	return (v.lostHost() || missedHandover) && (a.at <= reachedHost || reachedHost == 0)
}

// mayComeLate reports whether an object's event may have waited for the snapshot, while later acts did not.
// A new host sends it again behind the snapshot, since a player who has missed changes may lack the object.
func (v verdict) mayComeLate(a *act, to *player) bool {
	if a.kind != objectEvent || a.at > v.of(to).synced {
		return false
	}
	onCrate := len(a.audience) == 0 // The last host may have hidden it.
	return onCrate || v.mayMissEarlyChanges(to)
}

// mayComeAgain reports whether a lost host may have shown later without earlier, which was inside a joiner's snapshot
// or on a crate. The writer then repeats both to an heir that had missed them, and only now is earlier seen by itself.
func (v verdict) mayComeAgain(earlier, later *act, to *player) bool {
	accepted, ok := acceptedAt(earlier)
	first := later.seen[to].at
	underTwoHosts := slices.ContainsFunc(v.takeovers, func(t takeover) bool {
		heirs, repeated := earlier.seen[t.to]
		return !t.handedOver && repeated && heirs.at > first && heirs.at <= earlier.seen[to].at
	})
	return underTwoHosts && (earlier.onCrate || ok && accepted <= first && slices.Contains(v.joiners, to))
}

// mayMissItsSnapshot reports whether a new host had earlier, and was lost before its snapshot could bring that to a
// player who had seen later. The writer then repeats it to the next host.
func (v verdict) mayMissItsSnapshot(earlier, later *act, to *player) bool {
	return !earlier.kind.isMessage() && slices.ContainsFunc(v.takeovers, func(t takeover) bool {
		_, had := earlier.seen[t.from]
		unsynced := t.from != v.firstHost && t.from != to && had && !slices.Contains(v.of(to).syncedBy, t.from.key)
		return !t.handedOver && unsynced && later.seen[to].at <= t.at && t.at <= earlier.seen[to].at
	})
}

// mayBePutOff reports whether a spawn may have reached the winner of a merge before that took its author's snapshot.
// A player holds its changes back for only so long, and the winner's game may be stalled for longer.
func (v verdict) mayBePutOff(a *act) bool {
	const snapshotGrace = 2 * time.Second
	c := v.of(a.by)
	return a.kind == spawn && c.merged > 0 && c.merged <= a.at && a.at <= c.synced && c.synced-c.merged >= snapshotGrace
}

// mayMissEarlyChanges reports whether p may have lacked some of what came before a new host's first changes.
func (v verdict) mayMissEarlyChanges(p *player) bool {
	return v.lostHost() || v.settings.salvos || v.of(p).disturbed || slices.Contains(v.joiners, p)
}

// mayEnd reports whether p's session had cause to end by itself.
func (v verdict) mayEnd(p *player) bool {
	reason := endOf(p).Reason
	switch {
	case reason == p2pnet.ReasonTooSlow || v.of(p).tooSlow: // One who is cut off does not hear why.
		return v.settings.salvos
	case reason == p2pnet.ReasonReplaced && p.IsHost():
		return !v.settings.rejoin && len(v.takeovers) > 0
	case reason == p2pnet.ReasonProtocol:
		return false
	case slices.Contains(v.joiners, p) && len(v.takeovers) > 0: // Its join may not have reached the heir.
		return true
	case v.of(p).disturbed && slices.ContainsFunc(v.takeovers, func(t takeover) bool { return slices.Contains(v.joiners, t.to) }):
		return true // It may never have heard of the heir.
	}
	return v.silence > timeout-10*time.Second || !v.settings.anySurvivor && v.lacksMajority()
}

// lacksMajority reports whether a crash may have left too few of the roster to elect a host.
func (v verdict) lacksMajority() bool {
	voters := slices.DeleteFunc(slices.Clone(v.starters), func(p *player) bool { return p.going || v.of(p).tooSlow })
	return v.crashes && 2*len(voters) <= len(v.starters)+v.joins
}
