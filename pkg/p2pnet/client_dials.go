package p2pnet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// dial is one attempt to reach a host, or a candidate for host.
type dial struct {
	dialer  *handshake.Dialer
	targets []endpoint.Route
	began   time.Time  // or was last resumed
	epoch   wire.Epoch // what it votes for, if anything
	merge   bool       // it leads to the winner of a split, whose epoch may be lower than ours
	hurried bool
	lapses  time.Time // set once it has stopped asking, and only listens for a late welcome

	// These come with the end of the handshake.
	link   *link
	secret handshake.Secret
	terms  wire.Greeting
}

func (d *dial) active() bool {
	return d.lapses.IsZero() && (d.link == nil || d.link.state == linkDialed)
}

// answered is when the other end was last heard. A dial that has only just begun counts as answered.
func (d *dial) answered() time.Time {
	times := []time.Time{d.began, d.dialer.Answered()}
	if d.link != nil {
		times = append(times, d.link.heard)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// describe names the first target on each transport.
func (d *dial) describe() string {
	var names []string
	for i, route := range d.targets {
		if i == 0 || route.Port != d.targets[i-1].Port {
			names = append(names, route.Addr.String())
		}
	}
	return strings.Join(names, " or ")
}

// dialList runs a client's handshakes, until a welcome makes one of them its link to the host.
type dialList struct {
	env   *env
	links *linkTable
	all   []*dial
}

func (ds *dialList) start(targets []endpoint.Route, hostKey Key, request wire.Request) *dial {
	d := &dial{
		dialer: ds.env.newDialer(hostKey, request, len(targets)), targets: targets, began: ds.env.now,
		epoch: request.Epoch, merge: request.MergeID != 0,
	}
	ds.all = append(ds.all, d)
	return d
}

// resume repeats a lapsed vote with the same request again, if its handshake had finished. Otherwise it returns nil.
func (ds *dialList) resume(request wire.Request) *dial {
	for _, d := range ds.all {
		if d.epoch == request.Epoch && d.merge == (request.MergeID != 0) && d.link != nil && d.link.state <= linkOpen {
			d.began, d.lapses = ds.env.now, time.Time{}
			return d
		}
	}
	return nil
}

// of returns the dial that made l, or nil once that link has been welcomed.
func (ds *dialList) of(l *link) *dial {
	if i := slices.IndexFunc(ds.all, func(d *dial) bool { return d.link == l }); i >= 0 {
		return ds.all[i]
	}
	return nil
}

func (ds *dialList) drop(d *dial) {
	if d.link != nil && d.link.member == nil {
		ds.links.remove(d.link)
	}
	ds.all = slices.DeleteFunc(ds.all, func(other *dial) bool { return other == d })
}

func (ds *dialList) dropIf(match func(*dial) bool) {
	for _, d := range slices.Clone(ds.all) {
		if match(d) {
			ds.drop(d)
		}
	}
}

func (ds *dialList) poll() {
	for _, d := range ds.all {
		if d.active() {
			d.dialer.Poll(ds.env.now, func(target int, packet []byte) { ds.env.sendClear(d.targets[target], packet) })
		}
	}
}

// deadline returns when poll next has work, or latest if that is sooner.
func (ds *dialList) deadline(latest time.Time) time.Time {
	for _, d := range ds.all {
		if d.active() {
			latest = earlier(latest, d.dialer.Deadline())
		}
	}
	return latest
}

// receive takes a handshake packet. If that ends a dial, it returns the dial and why.
func (ds *dialList) receive(packet []byte) (*dial, error) {
	for _, d := range ds.all {
		if !d.active() {
			continue
		}
		done, err := d.dialer.Receive(ds.env.now, packet)
		if done != nil {
			err = ds.establish(d, done)
		}
		if err != nil {
			ds.drop(d)
			return d, err
		}
	}
	return nil, nil
}

func (ds *dialList) establish(d *dial, done *handshake.Established) error {
	terms, err := wire.Unmarshal[wire.Greeting](done.Greeting)
	if err == nil {
		limits := ds.env.cfg.Limits
		limits.Message, limits.PeerQueue = terms.Message, terms.PeerQueue
		err = limits.check()
	}
	if err != nil {
		return &DisconnectError{ReasonProtocol, "the host's limits are out of range"}
	}
	if d.link != nil { // the host asked for a fresh start
		ds.links.remove(d.link)
	}
	d.terms, d.secret = *terms, done.Secret
	d.link, err = ds.links.add(done.Keys, d.terms, d.targets[done.Target], true)
	return err
}

// challengedBy reports whether we are dialling a relay that has challenged our address. It dropped our packet, so that is repeated at once.
func (ds *dialList) challengedBy(relay endpoint.Route) (known bool) {
	for _, d := range ds.all {
		if !slices.ContainsFunc(d.targets, relay.Same) {
			continue
		}
		known = true
		if !d.hurried { // only once, or a relay that never accepts would make us spin
			d.hurried = true
			d.dialer.Hurry(ds.env.now)
		}
	}
	return known
}

// joinTimedOut returns Join's error once it is time to give up.
func (ds *dialList) joinTimedOut() error {
	cfg := &ds.env.cfg
	for _, d := range ds.all {
		switch {
		case ds.env.now.Sub(d.answered()) >= cfg.ConnectTimeout:
			return fmt.Errorf("%w from %v after %v%s", ErrNoAnswer, d.describe(), cfg.ConnectTimeout, d.dialer.SizeHint())
		case ds.env.now.Sub(d.began) >= cfg.Limits.Join:
			return fmt.Errorf("%w from %v: it is there, but had not let us in after %v", ErrNoAnswer, d.describe(), cfg.Limits.Join)
		}
	}
	return nil
}
