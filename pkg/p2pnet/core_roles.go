package p2pnet

import (
	"encoding/binary"
	"log/slog"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/election"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// A peer becomes the host by founding a session or by taking one over, and stops by yielding.
// Each change builds the state of one role and drops the other's.

// found starts a new session with this peer as its host.
func (c *core) found() {
	e := &c.env
	var seed [8 + 16]byte
	_, _ = e.random.Read(seed[:]) // neither crypto/rand nor a seeded source fails
	e.secret = handshake.Derive(e.cfg.Password, [16]byte(seed[8:]))
	e.rules = wire.Rules{
		Game: e.cfg.Game, Players: e.cfg.Limits.Players, Tools: uint8(e.cfg.Tools), Private: e.cfg.Private,
		Migrate: e.cfg.Migrate || e.cfg.AnySurvivor, AnySurvivor: e.cfg.AnySurvivor, Loopback: e.own.Bound.Addr().IsLoopback(),
	}
	c.roster.session, c.roster.self, c.roster.epoch = binary.BigEndian.Uint64(seed[:])|1, 1, wire.Epoch(0).Next(1)
	c.roster.add(&member{Peer: Peer{ID: 1, Name: e.cfg.Name, Key: e.cfg.Identity.Key(), Dedicated: e.cfg.Dedicated}})
	c.clock.set(e.now, e.cfg.Clock)
	c.life.phase, c.host = phaseRunning, newHost(c)
	if !e.codePlace().Known() {
		e.log(slog.LevelWarn, "no code or invite can hold this host's address")
	}
}

// inheritance is what Update needs to tell the game that this peer is now the host.
type inheritance struct {
	old   departure
	state *Snapshot // nil if it inherits none
	from  Source
}

// takeOver runs in Update, after the old host's last message. It returns nil if the votes have lapsed since.
// local replaces this machine's addresses, since it may have changed networks since it joined.
func (c *core) takeOver(won *election.Election, local []netip.AddrPort) *inheritance {
	k, r := c.client, &c.roster
	c.out.sendStaged()
	if k == nil || !c.life.running() {
		return nil
	}
	stillWon := k.voter.confirm(won)
	if !stillWon {
		return nil
	}
	old := r.get(r.hostID())
	r.epoch, c.env.own.Local = won.Epoch(r.epoch), local
	result := &inheritance{departure{old.Peer, k.up.retire(r.epoch)}, k.up.sync.receiver.inherited, k.up.sync.receiver.inheritedFrom}
	if k.voter.winner != nil { // the old host yielded in vain. It has not left, and keeps its id if it rejoins
		result.old.why = DisconnectError{ReasonTimeout, "it yielded to a host that did not answer"}
	}
	k.players.remove(old, result.old.why)
	c.calls.failTo(old.ID)
	k.voter.settle()
	c.host, c.client = newHost(c), nil
	c.removeBanned() // the old host may have failed between a ban and the departure
	c.host.guests.dropUnreachable(old.ID)
	c.door.startKnocking(r)
	c.host.review()
	c.env.log(slog.LevelInfo, "took over as host", slog.Uint64("term", uint64(r.epoch.Term())))
	return result
}

// yield sends this host's players to the winner of a split. The host then ends, or goes with them as a client.
func (c *core) yield(winner *rival) {
	c.host.merger.yield(winner)
	c.roster.near = winner.near
	leaving := !c.life.closeAt.IsZero()
	if !c.env.cfg.Rejoin || leaving || len(c.roster.routes(winner.at)) == 0 {
		for _, l := range c.links.all {
			if l.deposing() { // it may be the winner, which would keep our place until the time-out, so it gets "bye" instead
				l.goodbye.message = bye(DisconnectError{Reason: ReasonLeft})
			}
		}
		c.life.end(errReplaced)
		c.links.undelivered = leaving // the handover that Close waits for will never happen
		return
	}
	c.door.refuseAll("this peer is no longer the host")
	for _, m := range c.roster.members {
		if m.tool {
			c.host.guests.drop(m, errMovedOn)
		}
		m.link, m.guest = nil, guest{}
	}
	c.host, c.client = nil, newClient(c)
	c.client.up.sync.state, c.client.up.sync.everDone = syncDone, true
	c.client.voter.resigned = true
	c.client.voter.startMerge(&winner.OtherHost)
}
