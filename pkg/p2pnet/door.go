package p2pnet

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/paths"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// applicantLife is how long a joiner may stop asking before it is forgotten.
	applicantLife = 5 * time.Second
	knockFor      = 5 * time.Second
)

// applicant is a peer that has finished the handshake and waits for a verdict: a joiner, a voter or a rival's witness.
type applicant struct {
	*handshake.Applicant
	wire.Request
	from      endpoint.Route
	since     time.Time
	needsGame bool // only Config.Approve is left to ask
	asked     bool
	approved  bool
	settled   bool
}

// door answers handshakes and keeps the applicants. It outlives a change of role, since
// the votes that elect a client are the requests that it then admits as the host.
type door struct {
	env        *env
	acceptor   *handshake.Acceptor // nil until this peer could be host
	applicants []*applicant

	knockUntil, knockedAt time.Time
}

func (d *door) open() {
	if e := d.env; d.acceptor == nil {
		d.acceptor = handshake.NewAcceptor(handshake.AcceptConfig{
			Static: e.cfg.Identity.static, Secret: e.secret, Greeting: wire.Marshal(e.greeting()),
			MaxPending: e.cfg.Limits.Handshakes, Random: e.random,
		}, e.now)
	}
}

// receive answers a handshake packet, and reports whether it made a new applicant.
func (d *door) receive(from endpoint.Route, packet []byte) bool {
	if d.acceptor == nil {
		return false
	}
	source := handshake.Source{Path: fmt.Sprint(from.Port.Number, " ", from.Addr), IP: from.Origin().Addr(), Name: from.Name()}
	reply, done := d.acceptor.Receive(d.env.now, source, packet)
	d.env.sendClear(from, reply)
	if done == nil {
		return false
	}
	a := &applicant{Applicant: done, from: from, since: d.env.now}
	request, err := wire.Unmarshal[wire.Request](done.Request)
	switch {
	case err != nil:
		d.refuse(a, handshake.Denied, "the request to join is malformed")
		return false
	case len(d.applicants) >= d.env.cfg.Limits.Handshakes:
		d.refuse(a, handshake.Busy, "too many are waiting to join")
		return false
	}
	a.Request = *request
	for _, older := range d.applicants {
		if a.supersedes(older) {
			d.refuse(older, handshake.Busy, "a later request took its place")
		}
	}
	d.applicants = append(d.applicants, a)
	return true
}

// supersedes keeps one vote and one claim for each key: what is held for a voter must go to its latest connection.
func (a *applicant) supersedes(older *applicant) bool {
	if a.Claim != nil {
		return older.Remote == a.Remote && older.Claim != nil
	}
	return older.Remote == a.Remote && a.Session != 0
}

func (d *door) refuse(a *applicant, code handshake.Code, text string) {
	a.settled = true
	d.env.sendClear(a.from, a.Refuse(code, text))
	if a.Claim == nil {
		d.env.log(slog.LevelInfo, "refused a joiner", slog.String("from", a.from.Addr.String()), slog.String("why", text))
	}
}

func (d *door) refuseAll(text string) {
	for _, a := range d.applicants {
		d.refuse(a, handshake.Closed, text)
	}
	d.applicants = nil
}

// review shows each applicant to judge, which admits it, refuses it or leaves it waiting.
func (d *door) review(judge func(*applicant)) {
	if d.acceptor != nil {
		d.acceptor.Expire(d.env.now)
	}
	for _, a := range d.applicants {
		switch {
		case a.settled:
		case d.env.now.Sub(a.Heard) > applicantLife:
			d.refuse(a, handshake.Busy, "the request to join lapsed")
		default:
			judge(a)
		}
	}
	d.applicants = slices.DeleteFunc(d.applicants, func(a *applicant) bool { return a.settled })
}

// needsGame reports whether Config.Approve has yet to see an applicant.
func (d *door) needsGame() bool {
	return slices.ContainsFunc(d.applicants, func(a *applicant) bool { return a.needsGame && !a.asked })
}

// undecided lists the applicants that wait for Config.Approve.
func (d *door) undecided() []*applicant {
	var list []*applicant
	for _, a := range d.applicants {
		if a.needsGame && !a.approved && !a.settled {
			a.asked = true
			list = append(list, a)
		}
	}
	return list
}

// decide takes the game's verdict. An approved applicant is admitted at the next review.
func (d *door) decide(a *applicant, verdict error) {
	a.approved = verdict == nil
	if !a.approved && !a.settled {
		d.refuse(a, handshake.Denied, verdict.Error())
	}
}

// startKnocking opens this peer's router, for a while, to the players who are about to dial it.
func (d *door) startKnocking(players *roster) {
	d.knockUntil = d.env.now.Add(knockFor)
	d.knock(players)
}

func (d *door) knock(players *roster) {
	now := d.env.now
	if now.After(d.knockUntil) || now.Sub(d.knockedAt) < paths.ChallengeInterval || d.env.private() {
		return
	}
	d.knockedAt = now
	for _, m := range players.members {
		if m.link == nil && m.ID != players.self && !m.gone {
			for _, to := range players.routes(endpoint.Place{Addrs: m.at.Addrs}) {
				d.env.sendClear(to, []byte{wire.Knock})
			}
		}
	}
}
