package p2pnet

import (
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// claimPatience is how long a claim is repeated without an answer.
	claimPatience = 2500 * time.Millisecond
	// claimPause is the least time between two claims to one peer.
	claimPause = time.Second
	// deniedPause keeps us from bothering a peer that will not count us: it is in another session, or its game has not approved us.
	deniedPause = 10 * time.Minute
)

// claims are the handshakes in which this peer tells other hosts whose side it is on. A rival host leaves
// them pending, and counts each for as long as it is repeated. Anyone else refuses. None becomes a connection.
type claims struct {
	env   *env
	dials []*claimDial
}

type claimDial struct {
	key      Key
	claim    wire.Claim
	targets  []endpoint.Route
	dialer   *handshake.Dialer // nil once it has ended
	restFrom time.Time         // the pause before the next claim counts from here
}

// ensure makes a claim to the holder of key, unless the same one is under way or the last ended less than pause ago.
func (cs *claims) ensure(key Key, targets []endpoint.Route, claim wire.Claim, pause time.Duration) {
	i := slices.IndexFunc(cs.dials, func(d *claimDial) bool { return d.key == key })
	if len(targets) == 0 || i < 0 && len(cs.dials) >= wire.MaxRoster {
		return
	}
	if i < 0 {
		i, cs.dials = len(cs.dials), append(cs.dials, &claimDial{key: key})
	}
	d := cs.dials[i]
	if d.dialer != nil && d.claim == claim || d.dialer == nil && cs.env.now.Sub(d.restFrom) < pause {
		return
	}
	d.claim, d.targets = claim, targets
	request := cs.env.request()
	request.Session, request.Claim = wire.NotASession, &d.claim
	d.dialer = cs.env.newDialer(key, request, len(targets))
}

// tick sends what is due. That is often enough, since nothing waits for a claim.
func (cs *claims) tick() {
	now := cs.env.now
	for _, d := range cs.dials {
		switch {
		case d.dialer == nil:
		case now.Sub(d.dialer.Answered()) > claimPatience:
			d.dialer, d.restFrom = nil, now
		default:
			d.dialer.Poll(now, func(target int, packet []byte) { cs.env.sendClear(d.targets[target], packet) })
		}
	}
	cs.dials = slices.DeleteFunc(cs.dials, func(d *claimDial) bool { return d.dialer == nil && now.Sub(d.restFrom) > time.Minute })
}

func (cs *claims) receive(packet []byte) {
	now := cs.env.now
	for _, d := range cs.dials {
		if d.dialer == nil {
			continue
		}
		_, err := d.dialer.Receive(now, packet)
		if err == nil {
			continue
		}
		d.dialer, d.restFrom = nil, now
		if refusal, ok := errors.AsType[*handshake.RefusalError](err); ok && refusal.Code != handshake.Closed && refusal.Code != handshake.Busy {
			d.restFrom = now.Add(deniedPause)
		}
	}
}

func (cs *claims) dialing(to endpoint.Route) bool {
	return slices.ContainsFunc(cs.dials, func(d *claimDial) bool { return d.dialer != nil && slices.ContainsFunc(d.targets, to.Same) })
}

// withdraw ends all claims, for a peer that no longer follows the host that they name.
func (cs *claims) withdraw() { cs.dials = nil }

// refuseClaim turns a claim away unless this peer is a host that could count it.
func refuseClaim(d *door, r *roster, a *applicant, hosting bool) {
	switch {
	case a.Claim.Session != r.session:
		d.refuse(a, handshake.Denied, "that is another session")
	case !hosting || !d.env.rules.Migrate || a.Claim.Epoch == r.epoch:
		d.refuse(a, handshake.Closed, "this peer is not a rival host")
	}
}
