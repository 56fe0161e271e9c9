package p2pnet

import (
	"bytes"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

var errTooManyBans = errors.New("the ban list is too long")

// banList is the host's list, or a possible heir's copy of it. It outlives a change of role.
type banList struct {
	env    *env
	roster *roster

	byKey map[Key]*banEntry
	parts []wire.Ban // of a whole list that is still arriving
}

type banEntry struct {
	Ban
	secretAddr bool // its player keeps its address from the others
}

// against returns the ban that keeps an applicant out, or nil. An address does not count against a present player.
func (b *banList) against(a *applicant, present bool) *Ban {
	if entry := b.byKey[a.Remote]; entry != nil {
		return &entry.Ban
	}
	from := perip.Network(a.from.Origin().Addr())
	if present || !from.IsValid() {
		return nil
	}
	for _, entry := range b.byKey {
		if from.Contains(entry.Addr) {
			return &Ban{Reason: "this address may not join"} // the reason was about somebody else
		}
	}
	return nil
}

func (b *banList) sorted() []*banEntry {
	return slices.SortedFunc(maps.Values(b.byKey), func(x, y *banEntry) int { return bytes.Compare(x.Key[:], y.Key[:]) })
}

func (b *banList) add(ban Ban) {
	old := b.byKey[ban.Key]
	private := func(m *member) bool { return m.Key == ban.Key && m.private }
	entry := &banEntry{ban, old != nil && old.secretAddr || slices.ContainsFunc(b.roster.members, private)}
	b.byKey[ban.Key] = entry
	b.announce(wire.BansAdd, b.shared(entry))
}

func (b *banList) remove(key Key) {
	if b.byKey[key] != nil {
		delete(b.byKey, key)
		b.announce(wire.BansRemove, wire.Ban{Key: key})
	}
}

// shared returns an entry as the other players may know it.
func (b *banList) shared(entry *banEntry) wire.Ban {
	ban := wire.Ban{Key: entry.Key, Name: entry.Name, Reason: entry.Reason, Addr: entry.Addr}
	if entry.secretAddr || b.env.private() {
		ban.Addr = netip.Addr{}
	}
	return ban
}

// keepsCopy reports whether a member could inherit the list.
func (b *banList) keepsCopy(m *member) bool {
	return b.env.rules.Migrate && m.canHost() && m.link.open() && m.link.features.Has(wire.Compact) && b.byKey[m.Key] == nil
}

func (b *banList) announce(op wire.BanOp, ban wire.Ban) {
	msg := wire.Control(wire.KindBans, wire.BanChange{Op: op, Bans: []wire.Ban{ban}})
	for _, m := range b.roster.members {
		if b.keepsCopy(m) {
			m.link.sendControl(msg)
		}
	}
}

// sendAll replaces the copy of a member that has just connected. Only one that has had another host can have an old copy.
func (b *banList) sendAll(to *member, follower bool) {
	if !b.keepsCopy(to) || len(b.byKey) == 0 && !follower {
		return
	}
	var part []wire.Ban
	for _, entry := range b.sorted() {
		if len(part) == wire.BansInPart {
			to.link.sendControl(wire.Control(wire.KindBans, wire.BanChange{Op: wire.BansPart, Bans: part}))
			part = part[:0]
		}
		part = append(part, b.shared(entry))
	}
	to.link.sendControl(wire.Control(wire.KindBans, wire.BanChange{Op: wire.BansLastPart, Bans: part}))
}

// onChange keeps a client's copy in step with its host's list.
func (b *banList) onChange(change *wire.BanChange) error {
	switch change.Op {
	case wire.BansAdd:
		b.adopt(change.Bans)
	case wire.BansRemove:
		for _, ban := range change.Bans {
			delete(b.byKey, ban.Key)
		}
	case wire.BansPart:
		b.parts = append(b.parts, change.Bans...)
	case wire.BansLastPart:
		clear(b.byKey)
		b.adopt(append(b.parts, change.Bans...))
		b.parts = nil
	}
	if max(len(b.byKey), len(b.parts)) > wire.MaxBans {
		return errTooManyBans
	}
	return nil
}

func (b *banList) adopt(bans []wire.Ban) {
	for _, ban := range bans {
		b.byKey[ban.Key] = &banEntry{Ban: Ban{ban.Key, ban.Name, ban.Reason, ban.Addr}}
	}
}
