package soak

import (
	"errors"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func init() { actions = append(actions, (*player).carryCrate) }

// carryCrate grabs crates, stacks them on each other and on walkers, and throws them.
func (p *player) carryCrate() {
	o := p.oneOf(p.objects(crate))
	if o == nil {
		return
	}
	allow := func(err, expected error) {
		if !errors.Is(err, expected) {
			p.accepted(err)
		}
	}
	attach := func() {
		parent := p.oneOf(p.objects(pick(p.dice, crate, walker)))
		allow(p.ask(func(done func(error)) error { return o.Attach(parent, done) }), world.ErrInvalid) // a cycle
	}
	switch n := p.dice.IntN(8); {
	case n < 2:
		allow(p.ask(o.Grab), world.ErrHeld)
		if p.dice.oneIn(2) {
			attach()
		}
		p.accepted(o.Move(p.somewhere()))
	case n < 4:
		attach()
	case n < 5:
		p.accepted(p.ask(o.Detach))
	default:
		allow(p.ask(o.Release), world.ErrHeld)
	}
}

// shutOut reports whether the host's object, or one that carries it, is in a zone that hides it from p.
func (p *player) shutOut(truth *world.Object, host *player) bool {
	for o := truth; o != nil; o = o.Parent() {
		if o.Zone() != "" && o.Owner() != p.ID() && !slices.Contains(host.world.Members(o.Zone()), p.ID()) {
			return true
		}
	}
	return false
}
