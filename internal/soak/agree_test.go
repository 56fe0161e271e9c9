package soak

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func hostsAmong(players []*player) []*player {
	return slices.DeleteFunc(slices.Clone(players), func(p *player) bool { return !p.IsHost() })
}

// disagreement says how the players are not yet one session at rest, or returns "".
func disagreement(players []*player) string {
	if len(players) == 0 {
		return ""
	}
	hosts := hostsAmong(players)
	if len(hosts) != 1 {
		return fmt.Sprintf("the hosts among %v are %v", players, hosts)
	}
	host := hosts[0]
	if len(host.Peers()) != len(players) {
		return fmt.Sprintf("%v has %d in its roster, but the players are %v", host, len(host.Peers()), players)
	}
	for _, p := range players {
		how := cmp.Or(p.unfinished(), p.sessionDiffers(host), p.keysDiffer(host), p.sceneDiffers(host))
		if how == "" && p != host {
			how = p.worldDiffers(host)
		}
		if how == "" {
			how = p.animationDiffers(host)
		}
		if how != "" {
			return fmt.Sprintf("%v %s", p, how)
		}
	}
	return ""
}

func (p *player) unfinished() string {
	switch {
	case !p.current || !p.Synced():
		return "has no snapshot"
	case p.unanswered != 0:
		return fmt.Sprintf("has %d requests unanswered", p.unanswered)
	case slices.ContainsFunc(p.Peers(), func(peer p2pnet.Peer) bool { return peer.Away }):
		return fmt.Sprintf("misses someone in %v", p.Peers())
	case p.lobby.State().Phase == lobby.CountingDown:
		return "is counting down"
	}
	return ""
}

func (p *player) sessionDiffers(host *player) string {
	switch {
	case p.HostID() != host.ID():
		return fmt.Sprintf("follows peer %d, not %v", p.HostID(), host)
	case !slices.Equal(p.Peers(), host.Peers()):
		return fmt.Sprintf("has the roster %v, and the host %v", p.Peers(), host.Peers())
	case (p.Now() - host.Now()).Abs() > 300*ms:
		return fmt.Sprintf("has the time %v, and the host %v", p.Now(), host.Now())
	}
	if ours, theirs := fmt.Sprintf("%+v", p.lobby.State()), fmt.Sprintf("%+v", host.lobby.State()); ours != theirs {
		return fmt.Sprintf("has the lobby %s, and the host %s", ours, theirs)
	}
	return ""
}

func (p *player) worldDiffers(host *player) string {
	for _, zone := range zones {
		if ours, theirs := p.world.Members(zone.Name), host.world.Members(zone.Name); !slices.Equal(ours, theirs) {
			return fmt.Sprintf("has the members %v in %s, and the host %v", ours, zone.Name, theirs)
		}
	}
	for _, o := range p.world.Objects() {
		if truth := host.world.Object(o.ID()); truth == nil || !p.shouldSee(truth, host) {
			return fmt.Sprintf("should not have %+v", o.State())
		}
	}
	for _, truth := range host.world.Objects() {
		o := p.world.Object(truth.ID())
		switch {
		case !p.shouldSee(truth, host):
		case o == nil:
			return fmt.Sprintf("lacks %+v", truth.State())
		case !reflect.DeepEqual(o.State(), truth.State()):
			return fmt.Sprintf("has\n%s, and the host\n%s", p.describe(o), host.describe(truth))
		}
	}
	if truth := host.world.Avatar(p.ID()); truth != nil {
		ours, _ := p.walkers.State(p.world.Avatar(p.ID()))
		if theirs, _ := host.walkers.State(truth); ours != theirs {
			return fmt.Sprintf("predicts its walker at %d, and the host has it at %d", ours, theirs)
		}
	}
	return ""
}

// shouldSee applies the rules of zones to the host's object. The radius has a margin, so there the host's word counts.
func (p *player) shouldSee(truth *world.Object, host *player) bool {
	switch {
	case truth.Owner() == p.ID():
		return true
	case p.shutOut(truth, host):
		return false
	}
	return truth.Kind() != crate && truth.Kind() != litter || p.game.settings.world.Radius == 0 || truth.VisibleTo(p.ID())
}

func (p *player) describe(o *world.Object) string {
	return fmt.Sprintf("%s %d of peer %d in zone %q at %v with label %v, gold %v and bag %v",
		o.Kind(), o.ID(), o.Owner(), o.Zone(), o.State().Pose, p.label.Get(o), p.gold.Get(o), p.bag.Get(o))
}
