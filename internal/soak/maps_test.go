package soak

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// This file plays with what is held under keys: maps, the root, the lobby's properties and the bans.

// keyed is a player's part in that.
type keyed struct {
	shelf  *world.Map[int, stamp] // each writer has its process's number for a key, so no other may undo its write
	colour string                 // the property that it set last
}

func (p *player) watchShelves() {
	p.shelf = world.NewMap[int, stamp](p.world, "shelf")
	p.world.OnSpawn(func(o *world.Object) {
		for _, s := range p.shelf.All(o) {
			p.journal.saw(p, s, false)
		}
	})
	p.shelf.OnChange(func(_ *world.Object, change world.MapChange[int, stamp], _ p2pnet.PeerID) {
		p.journal.saw(p, change.New, p.current)
	})
}

// writeShelf writes a client's own chest, or on the host anyone's or the root. Negative keys are for all to fight over.
func (p *player) writeShelf() {
	o := p.ownChest()
	if p.IsHost() {
		o = pick(p.dice, p.oneOf(p.objects(chest)), p.world.Root())
	}
	switch shared := -1 - p.dice.IntN(3); {
	case o == nil:
	case o != p.world.Root() && p.dice.oneIn(2):
		p.do(setShelf, o, func(s stamp) error { return p.shelf.Put(o, p.process, s) })
	case p.dice.oneIn(2):
		p.accepted(p.shelf.Delete(o, shared))
	default:
		p.accepted(p.shelf.Put(o, shared, stamp{Serial: p.dice.IntN(9)}))
	}
}

func (p *player) changeLobbyOrBans() {
	colour, stranger := pick(p.dice, "red", "green", "blue"), p2pnet.Key{1, byte(p.dice.IntN(4))}
	switch n := p.dice.IntN(12); {
	case n < 2:
		if p.accepted(p.lobby.SetProperty("colour", colour)) {
			p.colour = colour
		}
	case !p.IsHost():
	case n == 2:
		p.accepted(p.lobby.SetRoomProperty("sky", pick(p.dice, colour, "")))
	case n == 3:
		p.tryAsHost(p.Ban(p2pnet.Ban{Key: stranger, Reason: colour}))
	case n == 4:
		p.tryAsHost(p.Unban(stranger))
	}
}

// tryAsHost is accepted for a call that a host which has just yielded refuses before its game knows.
func (p *player) tryAsHost(err error) {
	if !errors.Is(err, p2pnet.ErrNotHost) {
		p.accepted(err)
	}
}

func (p *player) keysDiffer(host *player) string {
	if ours, theirs := p.world.Root().State(), host.world.Root().State(); !reflect.DeepEqual(ours, theirs) {
		return fmt.Sprintf("has the root %+v, and the host %+v", ours, theirs)
	}
	if ours, theirs := p.Bans(), host.Bans(); !slices.Equal(ours, theirs) {
		return fmt.Sprintf("has the bans %v, and the host %v", ours, theirs)
	}
	for _, peer := range append(host.Peers(), p2pnet.Peer{}) {
		if ours, theirs := p.lobby.Properties(peer.ID), host.lobby.Properties(peer.ID); !maps.Equal(ours, theirs) {
			return fmt.Sprintf("has the properties %v of peer %d, and the host %v", ours, peer.ID, theirs)
		}
	}
	if got := host.lobby.Property(p.ID(), "colour"); p.colour != "" && got != p.colour {
		return fmt.Sprintf("set its colour to %s, and the host has %q", p.colour, got)
	}
	return ""
}
