package p2pnet

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// host is the state of a peer that hosts. Its parts are the host_*.go files.
type host struct {
	env    *env
	life   *life
	roster *roster
	mail   *mailbox
	door   *door
	out    *sender
	clock  *sessionClock

	router    router
	guests    guestList
	admission admission
	snapshots snapshotServer
	mirror    mirror
	merger    merger
	handover  *handover // nil until the game leaves
}

func newHost(c *core) *host {
	h := &host{env: &c.env, life: &c.life, roster: &c.roster, mail: &c.mail, door: &c.door, out: &c.out, clock: &c.clock}
	h.router = router{roster: h.roster}
	h.guests = guestList{env: h.env, roster: h.roster, mail: h.mail, calls: &c.calls, heirs: heirList{env: h.env, roster: h.roster}}
	h.admission = admission{env: h.env, roster: h.roster, mail: h.mail, door: h.door, links: &c.links, guests: &h.guests, clock: h.clock, bans: &c.bans}
	h.snapshots = snapshotServer{env: h.env, roster: h.roster}
	h.mirror = mirror{env: h.env, roster: h.roster}
	h.merger = merger{env: h.env, roster: h.roster, door: h.door, guests: &h.guests, claims: &c.claims, bans: &c.bans}
	for _, m := range h.roster.members {
		m.guest = guest{since: h.env.now, holding: m.ID != h.roster.self}
	}
	h.out.outlet, h.out.streams, h.out.gameHosts = outlet{router: &h.router}, sentStreams{}, true
	h.door.open()
	return h
}

// wake says that this process was suspended for gap, which is not held against the players.
func (h *host) wake(gap time.Duration) {
	for _, m := range h.roster.members {
		m.since = m.since.Add(gap)
	}
	if h.handover != nil {
		h.handover.drainBy = h.handover.drainBy.Add(gap)
	}
}

// tick returns the host that this one must yield to, if there is one.
func (h *host) tick() *rival {
	h.guests.watchSilence()
	h.guests.reviewHeirs()
	if h.life.running() {
		h.guests.removeSlow(h.snapshots.queueing())
	}
	return h.merger.tick(h.handover == nil)
}

func (h *host) review() {
	h.door.review(func(a *applicant) {
		switch {
		case a.Claim != nil:
			h.merger.review(a)
		case h.handover != nil && (a.Session == 0 || h.out.sealed):
			h.door.refuse(a, handshake.Busy, "the session is moving to another host")
		default:
			admitted := h.admission.review(a)
			if admitted != nil && h.handover != nil {
				admitted.sendControl(wire.KindPause.With())
			}
		}
	})
}

func (h *host) heard(m *member) {
	if m.Away {
		h.guests.setAway(m, false)
	}
}

func (h *host) lose(l *link, why DisconnectError) { h.guests.drop(l.member, why) }

func (h *host) onBye(l *link, why DisconnectError) {
	h.guests.drop(l.member, DisconnectError{ReasonLeft, why.Message}) // a client does not get to claim that it was kicked
}

func (h *host) onPath(l *link) {
	if l.addrRate.AllowN(h.env.now, 1) {
		h.guests.updateAddrs(l.member)
	}
}

func (h *host) onControl(l *link, kind wire.Kind, body []byte, how arrival) error {
	switch kind {
	case wire.KindClock:
		return answerClock(l, body, h.clock.read(h.env.now))
	case wire.KindProbe:
		return answerProbe(l, body, how)
	case wire.KindStats:
		return answerStats(l, body, h.roster)
	case wire.KindTraffic:
		return answerTraffic(l, body, h.roster)
	case wire.KindHealth:
		return l.health.onReport(body)
	case wire.KindSync:
		l.member.holdsState = len(body) > 0 && body[0]&wire.HoldsState != 0
		h.mail.notify(&notice{kind: noticeSyncWanted, member: l.member})
	case wire.KindHashes:
		return l.onHashes(body)
	case wire.KindPaused:
		h.mail.notify(&notice{kind: noticePaused, member: l.member})
	case wire.KindAddrs:
		return wire.Handle(body, func(list *wire.AddrList) error { return h.onAddrs(l, list) })
	case wire.KindDeposed:
		return wire.Handle(body, func(to *wire.HostChange) error {
			if h.env.rules.Migrate && !l.member.tool && to.Epoch > h.roster.epoch && to.Epoch.Host() != 0 {
				l.member.deposedBy = to.Epoch // the merger decides what comes of it
			}
			return nil
		})
	default:
	}
	return nil
}

func (h *host) onAddrs(l *link, list *wire.AddrList) error {
	if !l.addrRate.AllowN(h.env.now, 1) { // each change costs every member a message
		return errTooManyRequests
	}
	m, couldHost := l.member, l.member.canHost()
	m.reported = wire.AddrList{Own: endpoint.Merge(list.Own), Advertised: endpoint.Merge(list.Advertised), Endpoints: endpoint.Combine(list.Endpoints)}
	h.guests.updateAddrs(m)
	if !couldHost {
		h.admission.bans.sendAll(m, false)
	}
	l.punch(list.Own)
	return nil
}

func (h *host) kick(id PeerID, why DisconnectError) error {
	m := h.roster.get(id)
	switch {
	case id == h.roster.self:
		return errors.New("the host cannot remove itself")
	case m == nil:
		return fmt.Errorf("%w: %d", ErrUnknownPeer, id)
	}
	h.out.sendStaged()
	if m.link != nil {
		m.link.muted.Store(true)
	}
	h.guests.drop(m, why)
	return nil
}

// expelFor removes a member that has broken the protocol, if err says that it has.
func (h *host) expelFor(m *member, err error) {
	if err != nil {
		h.guests.drop(m, DisconnectError{ReasonProtocol, err.Error()})
	}
}

// close ends the session, or begins a handover and reports that Update must see it through.
func (h *host) close() (pending bool) {
	h.guests.reviewHeirs()
	if h.handover == nil && len(h.roster.succession()) > 0 {
		h.handover = startHandover(h.env, h.roster, &h.guests)
	}
	if h.handover == nil {
		h.endWithoutHeir()
	}
	return h.handover != nil
}

// end ends the session for everyone.
func (h *host) end() { h.endAs(DisconnectError{Reason: ReasonEnded}) }

// endWithoutHeir tells the players why, if they had reason to expect the session to go on.
func (h *host) endWithoutHeir() {
	if !h.env.rules.Migrate || h.roster.count(isListed) == 1 {
		h.end()
		return
	}
	h.env.log(slog.LevelWarn, errNoHeir.Message)
	h.endAs(errNoHeir)
}

func (h *host) endAs(why DisconnectError) {
	h.out.sendStaged()
	h.out.outbox.held = false
	h.out.releaseBacklog()
	h.roster.endComparisons()
	h.life.end(why)
}

// sealHandover reports whether the state should be saved now. From then on the host can raise no more.
func (h *host) sealHandover() bool {
	if h.handover == nil || h.out.sealed {
		return false
	}
	h.out.sendStaged()
	h.out.sealed = h.handover.pollDrain(len(h.mail.local.items) > 0)
	return h.out.sealed
}

// handOver starts sending the state that Update has saved.
func (h *host) handOver(state savedState) {
	h.guests.reviewHeirs()
	if len(h.roster.succession()) == 0 {
		h.endWithoutHeir()
		h.life.links.undelivered = h.handover.lostData()
		return
	}
	h.handover.setState(state)
	h.life.endForGame(DisconnectError{Reason: ReasonLeft})
	h.life.phase = phaseHandingOver
	h.pollHandover()
}

func (h *host) pollHandover() {
	h.guests.reviewHeirs() // the only fit heir may have just left
	why := h.handover.poll()
	if why == nil {
		return
	}
	h.life.end(*why)
	h.life.links.undelivered = h.handover.stateLost || h.roster.find(hasHeld) != nil || why.Reason == ReasonEnded && h.handover.lostData()
}
