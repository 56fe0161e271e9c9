package p2pnet

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

// dial is one attempt to reach a host, or a candidate for host.
type dial struct {
	dialer  *handshake.Dialer
	targets []route
	epoch   epoch // what it votes for, if anything
	merge   bool  // it leads to the winner of a split, whose epoch may be lower than ours
	link    *link
	secret  handshake.Secret
	terms   greeting
	hurried bool
	lapses  time.Time // set once it has stopped asking, and only listens for a late welcome
}

func (d *dial) active() bool {
	return d.lapses.IsZero() && (d.link == nil || d.link.state == linkDialed)
}

func (c *core) join(targets []route, hostKey Key) {
	c.joinBy = c.now.Add(c.limits.Join)
	c.startDial(targets, hostKey, 0, false)
}

func (c *core) joinRequest() joinRequest {
	return joinRequest{
		Name: c.cfg.Name, Game: c.cfg.Game, Tool: c.cfg.Tool,
		CanHost: c.socket.udp, Private: c.cfg.Private, NoRepeats: c.cfg.NoRepeats, Features: allFeatures,
	}
}

func (c *core) dialConfig(hostKey Key, request joinRequest) handshake.DialConfig {
	return handshake.DialConfig{
		Static: c.cfg.Identity.static, Password: c.cfg.Password, Secret: c.secret, HostKey: hostKey,
		Request: marshal(request), Random: c.random, Normalizes: normalizesPassword,
	}
}

// startDial begins a handshake. With an epoch it is a member's vote for a new host.
func (c *core) startDial(targets []route, hostKey Key, ballot epoch, merge bool) *dial {
	request := c.joinRequest()
	if ballot != 0 {
		request.Session, request.Epoch, request.LastID = c.session, ballot, c.rules.LastID
	}
	if merge {
		request.MergeID = c.id
	}
	cfg := c.dialConfig(hostKey, request)
	cfg.Targets = len(targets)
	d := &dial{targets: targets, epoch: ballot, merge: merge, dialer: handshake.NewDialer(cfg, c.now)}
	c.dials = append(c.dials, d)
	return d
}

func normalizesPassword(hostGreeting []byte) bool {
	terms, err := decodeCBOR[greeting](hostGreeting)
	return err == nil && terms.Features.has(featureNormalPassword)
}

func (c *core) pollDial(d *dial) {
	if d.active() {
		d.dialer.Poll(c.now, func(target int, packet []byte) { c.sendClear(d.targets[target], packet) })
	}
}

func (c *core) dropDial(d *dial) {
	if d.link != nil && d.link.member == nil {
		c.removeLink(d.link)
	}
	c.dials = slices.DeleteFunc(c.dials, func(other *dial) bool { return other == d })
}

func (c *core) receiveFromHost(packet []byte) {
	c.claims.receive(c.now, packet)
	for _, d := range c.dials {
		if !d.active() {
			continue
		}
		done, err := d.dialer.Receive(c.now, packet)
		if done != nil {
			err = c.establish(d, done)
		}
		if err != nil {
			c.dialFailed(d, err)
			return
		}
	}
}

func (c *core) establish(d *dial, done *handshake.Established) error {
	terms, err := decodeCBOR[greeting](done.Greeting)
	limits := c.limits
	limits.Message, limits.PeerQueue = terms.Message, terms.PeerQueue
	if err != nil || limits.check() != nil {
		return &DisconnectError{ReasonProtocol, "the host's limits are out of range"}
	}
	if d.link != nil { // the host asked for a fresh start
		c.removeLink(d.link)
	}
	d.terms, d.secret = terms, done.Secret
	if d.link = c.addLink(done.Keys, terms, d.targets[done.Target]); d.link == nil {
		return errors.New("two connections drew the same id; try again")
	}
	d.link.dial = d
	return nil
}

func (c *core) dialFailed(d *dial, err error) {
	c.dropDial(d)
	refusal, refused := errors.AsType[*handshake.RefusalError](err)
	switch {
	case c.phase == phaseJoining && refused:
		c.failJoin(refusedError(refusal))
	case c.phase == phaseJoining:
		c.failJoin(err)
	case refused && refusal.Code == handshake.Denied && d.merge:
		c.end(DisconnectError{ReasonReplaced, clip(refusal.Message)})
	case refused && refusal.Code == handshake.Denied:
		c.end(DisconnectError{ReasonTimeout, clip(refusal.Message)})
	case refused && refusal.Code == handshake.Busy && c.change.election != nil:
		c.change.election.declined = true
	}
}

func (c *core) failJoin(err error) {
	c.joinErr = err
	c.end(DisconnectError{ReasonTimeout, "gave up joining"})
}

func (c *core) tickDials() {
	for _, d := range slices.Clone(c.dials) {
		switch {
		case c.phase != phaseJoining:
			if c.change.election == nil && c.now.After(d.lapses) {
				c.dropDial(d)
			}
		case c.now.Sub(d.answered()) >= c.cfg.ConnectTimeout:
			c.failJoin(fmt.Errorf("%w from %v after %v%s", ErrNoAnswer, d.targets[0].addr, c.cfg.ConnectTimeout, d.dialer.SizeHint()))
		case !c.now.Before(c.joinBy):
			c.failJoin(fmt.Errorf("%w from %v: it is there, but had not let us in after %v", ErrNoAnswer, d.targets[0].addr, c.limits.Join))
		}
	}
}

func (d *dial) answered() time.Time {
	if d.link != nil && d.link.heard.After(d.dialer.Answered()) {
		return d.link.heard
	}
	return d.dialer.Answered()
}

func (c *core) onWelcome(l *link, w *welcome) error {
	first, d := c.phase == phaseJoining, l.dial
	switch {
	case !w.valid(c.cfg.Tool):
		return errMalformed
	case !first && (w.Session != c.session || w.Epoch <= c.epoch && !d.merge || w.You != c.id || w.Host != d.epoch.host() || w.Host == c.hostID):
		return errors.New("a welcome from a host that is not the newest")
	}
	c.adoptRules(w.Rules)
	c.id, c.session, c.epoch, c.secret = w.You, w.Session, w.Epoch, d.secret
	c.limits.Message, c.limits.PeerQueue = d.terms.Message, d.terms.PeerQueue
	if first {
		c.clock.set(c.now, w.Clock+l.conn.RTT()/2)
		c.lastCall = uint64(w.Clock.Microseconds()) // answers to a former process with this id may still come
	} else {
		c.follow(w.Members, d.merge)
	}
	for _, e := range w.Members {
		c.updateMember(e)
	}
	c.phase, c.hostID, c.up = phaseRunning, w.Host, l
	l.member, l.dial = c.member(w.Host), nil
	l.member.link = l
	c.streams = sentStreams{permanent: !l.features.has(featureStreamExpiry)}
	if w.Via == ViaRelay || w.Via == ViaWebSocket {
		l.path.via = w.Via
		c.notify(&notice{kind: noticePath, peer: l.member.peer(), via: w.Via})
	}
	c.settleVotes()
	c.own.near = l.path.addr.Key.IP
	c.own.learnHost(l.path.addr, l.member.Addrs, first)
	if c.rules.Migrate && c.acceptor == nil && !c.cfg.Tool {
		c.startAccepting()
	}
	c.offerAddrs(l)
	c.askClock(l)
	c.log(slog.LevelInfo, "connected", peerAttr(c.id), slog.Uint64("host", uint64(w.Host)), slog.Duration("rtt", l.conn.RTT()))
	return nil
}
