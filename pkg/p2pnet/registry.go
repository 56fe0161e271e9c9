package p2pnet

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// registration is what this peer knows of one name. It is never changed once published.
type registration struct {
	id       uint32
	name     string
	rules    Rule
	handlers []func(*message)
	answer   func(*message) // handles it as a call
	filter   func(from, to PeerID) bool
	// The sender picks the channel, and must not get to pick the filter's goroutine with it.
	filterNeedsUpdate bool
}

var unregistered = &registration{}

// A registry is read for every message and seldom written, so readers take no lock.
type registry struct {
	writing sync.Mutex
	byID    atomic.Pointer[registrations]
}

// maxNames bounds the events, and the providers, that one peer can register.
const maxNames = wire.MaxNames

const quickSlots = 64

type registrations struct {
	every map[uint32]*registration
	quick [quickSlots]*registration // by the id's low bits, the latest winning; spares most messages the map
}

// find never returns nil. An empty name, which an unreliable message may have, matches by id alone.
func (g *registry) find(id uint32, name string) *registration {
	all := g.byID.Load()
	if all == nil {
		return unregistered
	}
	r := all.quick[id%quickSlots]
	if r == nil || r.id != id {
		r = all.every[id]
	}
	if r == nil || name != r.name && name != "" {
		return unregistered
	}
	return r
}

// ensure registers an event on its first use.
func (g *registry) ensure(spec *eventSpec) (*registration, error) {
	r := g.find(spec.id, spec.name)
	if r != unregistered && spec.name != "" && spec.rules&^r.rules == 0 && spec.channel <= UnreliableSequenced {
		return r, spec.checkLane(r.rules)
	}
	if err := g.edit(spec, func(*registration) {}); err != nil {
		return nil, err
	}
	return g.find(spec.id, spec.name), nil
}

func (g *registry) edit(spec *eventSpec, change func(*registration)) error {
	if err := spec.check(); err != nil {
		return err
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	all := registrations{every: map[uint32]*registration{}}
	if old := g.byID.Load(); old != nil {
		all = registrations{maps.Clone(old.every), old.quick}
	}
	r := registration{id: spec.id, name: spec.name}
	switch old := all.every[spec.id]; {
	case old == nil && len(all.every) >= maxNames:
		return fmt.Errorf("%w: a session has at most %d event names", ErrLimit, maxNames)
	case old != nil && old.name != spec.name:
		return clashError(old.name, spec.name)
	case old != nil:
		r = *old
	}
	r.rules |= spec.rules
	if err := spec.checkLane(r.rules); err != nil {
		return err
	}
	change(&r)
	all.every[spec.id], all.quick[spec.id%quickSlots] = &r, &r
	g.byID.Store(&all)
	return nil
}

func (spec *eventSpec) check() error {
	switch {
	case spec.channel > UnreliableSequenced:
		return fmt.Errorf("%w: event %q is on unknown %v", ErrBadConfig, spec.name, spec.channel)
	case spec.rules&Background != 0 && spec.channel == ReliableOrdered:
		return fmt.Errorf("%w: event %q runs in the background, so it needs an unreliable channel", ErrBadConfig, spec.name)
	case spec.rules&LowPriority != 0 && spec.channel == ReliableOrdered:
		return fmt.Errorf("%w: event %q has low priority, so it needs an unreliable channel; a reliable one takes a Lane", ErrBadConfig, spec.name)
	}
	return checkName(spec.name)
}

func clashError(first, second string) error {
	return fmt.Errorf("%w: %q and %q share the hash %#08x; rename one", ErrNameClash, first, second, wire.Hash(first))
}
