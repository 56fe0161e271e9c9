package p2pnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// longestWait bounds how long a client's Close waits for a handover whose progress it cannot see.
const longestWait = 10 * time.Minute

var (
	errUnreachableHost = DisconnectError{ReasonEnded, "the session moved to a host that this peer cannot reach"}
	errReplaced        = DisconnectError{ReasonReplaced, "the others chose a new host while this one was silent"}
)

// client is the state of a peer that follows a host, or looks for one. Its parts are the client_*.go files.
type client struct {
	env    *env
	life   *life
	roster *roster
	mail   *mailbox
	calls  *callTable
	door   *door
	claims *claims
	bans   *banList
	out    *sender
	clock  *sessionClock

	up      hostLink
	dials   dialList
	voter   voter
	players playerList
	queries queryTable

	hostPlace endpoint.Place // what the code and the invite hold
}

func newClient(c *core) *client {
	k := &client{env: &c.env, life: &c.life, roster: &c.roster, mail: &c.mail, calls: &c.calls, door: &c.door, claims: &c.claims, bans: &c.bans, out: &c.out, clock: &c.clock}
	k.up = hostLink{env: k.env, roster: k.roster, outbox: &k.out.outbox, lostAt: k.env.now, sync: newSyncer(k.env, k.mail)}
	k.dials = dialList{env: k.env, links: &c.links}
	k.voter = voter{env: k.env, roster: k.roster, mail: k.mail, door: k.door, claims: k.claims, dials: &k.dials, up: &k.up}
	k.players = playerList{env: k.env, roster: k.roster, mail: k.mail, calls: k.calls}
	k.queries = queryTable{env: k.env, clock: k.clock, pending: map[uint64]*query{}}
	k.out.outlet = outlet{hostLink: &k.up}
	return k
}

func (k *client) tick() {
	if k.life.phase == phaseJoining {
		if err := k.dials.joinTimedOut(); err != nil {
			k.life.failJoin(err)
		}
		return
	}
	if k.up.link.open() {
		k.queries.askClock(k.up.link)
	}
	k.voter.tick()
	k.out.releaseBacklog() // the host may be back, or a joiner's changes may have waited long enough
	k.up.tickSync()
	k.watchHost()
}

func (k *client) watchHost() {
	silence, timeout := k.up.silence(), k.voter.timeout()
	if l := k.up.link; silence >= k.env.cfg.Limits.Away && silence < timeout && l.open() && !l.member.Away {
		k.roster.setAway(l.member, true)
	}
	switch {
	case silence < timeout:
	case k.voter.isLastResort():
		k.voter.takeOverAlone()
	case k.voter.resigned:
		k.life.end(errReplaced)
	default:
		k.life.end(DisconnectError{ReasonTimeout, fmt.Sprintf("the host was silent for %v%s", timeout, k.voter.whyNoHeir())})
	}
}

func (k *client) review() { k.voter.review() }

func (k *client) heard(m *member) {
	if m.Away {
		k.roster.setAway(m, false)
	}
}

func (k *client) onPath(*link) {}

// lose ends the session, unless the link only led to a candidate.
func (k *client) lose(l *link, why DisconnectError) {
	if d := k.dials.of(l); d != nil && k.life.running() {
		k.dials.drop(d)
	} else {
		k.life.end(why)
	}
}

func (k *client) onBye(l *link, why DisconnectError) {
	if l == k.up.link || k.life.phase == phaseJoining {
		k.life.end(why)
	}
}

// receiveHandshake takes a host's or a candidate's answer to one of our dials.
func (k *client) receiveHandshake(packet []byte) {
	d, err := k.dials.receive(packet)
	refusal, refused := errors.AsType[*handshake.RefusalError](err)
	switch {
	case err == nil:
	case k.life.phase == phaseJoining && refused:
		k.life.failJoin(refusedError(refusal))
	case k.life.phase == phaseJoining:
		k.life.failJoin(err)
	case refused && refusal.Code == handshake.Denied && d.merge:
		k.life.end(DisconnectError{ReasonReplaced, clip(refusal.Message)})
	case refused && refusal.Code == handshake.Denied:
		k.life.end(DisconnectError{ReasonTimeout, clip(refusal.Message)})
	case refused && refusal.Code == handshake.Busy && k.up.election != nil:
		k.up.election.NoteRefusal()
	}
}

func (k *client) onControl(l *link, kind wire.Kind, body []byte, how arrival) error {
	switch kind {
	case wire.KindMember:
		return wire.Handle(body, k.players.onMember)
	case wire.KindLeft:
		return wire.Handle(body, k.players.onLeft)
	case wire.KindRestart:
		return wire.Handle(body, k.players.onRestart)
	case wire.KindRules:
		return wire.Handle(body, k.players.onRules)
	case wire.KindBans:
		return wire.Handle(body, k.bans.onChange)
	case wire.KindClockReply:
		return k.queries.onClockReply(body)
	case wire.KindProbeReply, wire.KindStatsReply, wire.KindTrafficReply:
		return k.queries.onReply(body, how.resends)
	case wire.KindSyncRefused:
		return wire.Handle(body, k.up.sync.onRefused)
	case wire.KindSnapshot:
		return wire.Handle(body, func(h *wire.SnapshotHeader) error { return k.up.sync.receiver.onHeader(h, how.lane) })
	case wire.KindSnapshotData:
		return k.up.sync.receiver.onData(body, how.lane)
	case wire.KindCompare:
		return k.up.sync.receiver.onCompare(l, body, how.lane)
	case wire.KindAddrs:
		return wire.Handle(body, func(list *wire.AddrList) error { l.punch(list.Own); return nil })
	case wire.KindPause:
		if k.mayFollow() && !k.up.paused {
			k.up.paused = true
			l.sendAfterAll(wire.KindPaused.With())
		}
	case wire.KindMove:
		return wire.Handle(body, k.onMove)
	case wire.KindRival:
		return wire.Handle(body, k.onRival)
	case wire.KindMerge:
		return wire.Handle(body, k.onMerge)
	default:
	}
	return nil
}

func (k *client) mayFollow() bool { return k.env.rules.Migrate && !k.env.cfg.Tool }

func (k *client) onMove(to *wire.HostChange) error {
	if !k.mayFollow() || to.Epoch <= k.roster.epoch || to.Epoch.Host() == 0 {
		return wire.ErrMalformed
	}
	k.up.leave()
	if heir := k.roster.get(PeerID(to.Epoch.Host())); heir != nil && heir.ID != k.roster.self && len(k.roster.routes(heir.at)) == 0 {
		k.life.end(errUnreachableHost)
	} else {
		k.voter.start(to.Epoch)
	}
	return nil
}

// onRival tells another host of this session that we follow ours.
func (k *client) onRival(rival *wire.OtherHost) error {
	if k.mayFollow() && !k.up.betweenHosts() {
		k.claims.ensure(rival.Key, k.roster.routes(k.roster.otherHost(rival)), wire.Claim{Session: k.roster.session, Epoch: k.roster.epoch}, claimPause)
	}
	return nil
}

func (k *client) onMerge(winner *wire.OtherHost) error {
	if id := PeerID(winner.Epoch.Host()); !k.mayFollow() || id == 0 || id == k.roster.self || id == k.roster.hostID() {
		return wire.ErrMalformed
	}
	k.up.leave()
	if len(k.roster.routes(k.roster.otherHost(winner))) == 0 {
		k.life.end(errUnreachableHost)
	} else {
		k.voter.startMerge(winner)
	}
	return nil
}

// onWelcome makes l the link to the host, on joining or after a change of host.
func (k *client) onWelcome(l *link, w *wire.Welcome) error {
	first, d, r := k.life.phase == phaseJoining, k.dials.of(l), k.roster
	switch {
	case d == nil || w.Lists(w.You) == k.env.cfg.Tool: // a player is in its own welcome, and a tool is not
		return wire.ErrMalformed
	case first:
		k.clock.set(k.env.now, w.Clock+l.conn.RTT()/2)
		k.calls.last = uint64(w.Clock.Microseconds()) // answers to a former process with this id may still come
	case w.Session != r.session || w.Epoch <= r.epoch && !d.merge || PeerID(w.You) != r.self || w.Host != d.epoch.Host() || w.Host == r.epoch.Host():
		return errors.New("a welcome from a host that is not the newest")
	default:
		if r.get(PeerID(w.Host)) == nil { // the winner of a split that this side had dropped joins before it is announced as host
			k.players.update(w.Members[slices.IndexFunc(w.Members, func(e wire.Entry) bool { return e.ID == w.Host })])
		}
		k.mail.notify(&notice{kind: noticeHostChange, peer: Peer{ID: PeerID(w.Host)}, features: l.features, merged: d.merge})
		k.players.changeHost(w, k.up.retire(w.Epoch), d.merge)
		k.claims.withdraw()
	}
	k.life.phase, k.env.secret = phaseRunning, d.secret
	k.env.cfg.Limits.Message, k.env.cfg.Limits.PeerQueue = d.terms.Message, d.terms.PeerQueue
	k.players.adopt(w)
	k.bans.parts = nil // the last host may have failed halfway through its list
	k.up.attach(l, first)
	k.voter.settle()
	k.out.streams = sentStreams{permanent: !l.features.Has(wire.StreamExpiry)}
	if endpoint.IsIndirect(w.Via) {
		l.paths.Current.Via = w.Via
		k.mail.notify(&notice{kind: noticePath, peer: l.member.Peer, via: Via(w.Via)})
	}
	r.near, k.hostPlace = l.paths.Current.Addr.Key.IP, newcomersPlace(l, first)
	if k.mayFollow() {
		k.door.open()
	}
	l.offerAddrs()
	k.queries.restartClock(l)
	k.env.log(slog.LevelInfo, "connected", peerAttr(r.self), slog.Uint64("host", uint64(w.Host)), slog.Duration("rtt", l.conn.RTT()))
	return nil
}

// newcomersPlace is what a client's code holds: where it has reached its first host, and then each new host's own code.
func newcomersPlace(l *link, first bool) endpoint.Place {
	route := l.paths.Current
	switch {
	case !first && l.member.at.Known():
		return l.member.at
	case route.Addr.Key.IP.IsValid():
		return endpoint.Place{Addrs: []netip.AddrPort{route.Addr.Key.IP}}
	}
	return endpoint.Place{Endpoints: endpoint.Combine([]wire.Endpoint{route.Endpoint()})}
}

// finishFollow runs in Update, as the game hears of the new host.
func (k *client) finishFollow(merged bool) {
	k.out.sendBatch()
	k.out.gameHosts = false
	if merged { // whatever waits was made for the state that lost
		k.out.outbox.drop()
		k.calls.failAll(fmt.Errorf("%w: the session merged before the answer came", ErrNotDelivered))
	}
	k.up.announced()
}

// close leaves the session, or reports that Update must first see a change of host through.
func (k *client) close() (pending bool) {
	if k.up.awaitsHeir() && k.heirIsWorthWaitingFor() {
		return true
	}
	k.up.closing, k.out.outbox.held = true, false
	k.out.releaseBacklog()
	k.life.end(DisconnectError{Reason: ReasonLeft})
	if l := k.up.link; l != nil && l.absence.missedHandover(l) { // the link may have ended already, with "move"
		k.life.links.undelivered = true
	}
	return false
}

// heirIsWorthWaitingFor keeps a closing client a moment, since it may be the heir itself.
// One that holds messages for the heir stays for as long as the handover shows signs of life.
func (k *client) heirIsWorthWaitingFor() bool {
	now := k.env.now
	patience, waited := linger+k.up.slack(), now.Sub(k.life.closeAt)
	alive := k.up.silence() < patience || k.voter.vote != nil && now.Sub(k.voter.vote.answered()) < patience
	return waited < patience || k.out.outbox.waiting() > 0 && alive && waited < longestWait
}
