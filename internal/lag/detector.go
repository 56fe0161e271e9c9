package lag

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A Sample is one peer's Session.Stats at one moment. One a second is enough.
type Sample struct {
	Time       time.Duration // from any origin
	Self, Host p2pnet.PeerID // whose statistics these are, and who hosted
	Links      []p2pnet.Stats
}

// A Finding blames one peer: the host for HostUplink, and otherwise whoever has the trouble.
type Finding struct {
	Peer   p2pnet.PeerID
	Cause  Cause
	Detail string  // the figures behind it, with no text from a peer
	Level  float64 // 1 is just felt
}

// A Verdict is what is wrong now. The host's findings come first.
type Verdict []Finding

// On returns the findings that blame a peer.
func (v Verdict) On(peer p2pnet.PeerID) Verdict {
	return slices.DeleteFunc(slices.Clone(v), func(f Finding) bool { return f.Peer != peer })
}

// Causes returns why a player lags: its own causes, and the host's uplink, which everyone feels.
// An outage is no lag, and is left out.
func (v Verdict) Causes(player p2pnet.PeerID) []Cause {
	causes := []Cause{}
	for _, f := range v {
		if f.Peer == player && f.Cause != Outage || f.Cause == HostUplink {
			causes = append(causes, f.Cause)
		}
	}
	return causes
}

// Extremes returns a link's least and worst round trip. Where none has been reported, the average stands in.
func Extremes(s p2pnet.Stats) (least, worst time.Duration) {
	return min(cmp.Or(s.MinRTT, s.RTT), s.RTT), max(s.MaxRTT, s.RTT)
}

// A Detector follows a session's links. The zero Detector is ready for use.
type Detector struct {
	links     []*link
	host      p2pnet.PeerID
	at        time.Duration // of the last sample that was used
	pauses    []pause       // of the sampling peer, within the window
	congested bool
	verdict   Verdict
	log       incidentLog
}

type pause struct{ end, length time.Duration }

// Add takes the next sample. One that follows the last too closely gets the same verdict.
func (d *Detector) Add(s Sample) Verdict {
	switch {
	case s.Host != d.host: // every link is new
		d.links, d.pauses, d.host = nil, nil, s.Host
	case len(d.links) > 0 && s.Time < d.at+shortestInterval:
		return d.verdict
	}
	d.at, d.verdict = s.Time, nil
	d.follow(s)
	all := companyOf(d.links)
	if d.congested && !all.congested() { // or the link that remembers it longest would get the blame
		for _, l := range d.links {
			l.forget(d.at)
		}
		all = companyOf(d.links)
	}
	d.congested = all.congested()
	d.judgeHost(&all)
	d.judgeSelf(s.Self)
	for _, l := range d.links {
		d.judgePlayer(l, &all)
	}
	return d.verdict
}

// Incidents returns all that have begun so far, by their start.
func (d *Detector) Incidents() []Incident { return d.log.list() }

// follow gives each link its sample, and drops those that have ended.
func (d *Detector) follow(s Sample) {
	known := make(map[p2pnet.PeerID]*link, len(d.links))
	for _, l := range d.links {
		known[l.last.Peer] = l
	}
	d.links = d.links[:0]
	var paused time.Duration
	for _, stats := range s.Links {
		l, onClient := known[stats.Peer], s.Self != s.Host
		delete(known, stats.Peer)
		switch {
		case l == nil && onClient:
			l = &link{player: s.Self}
		case l == nil:
			l = &link{player: stats.Peer}
		case l.continues(&stats):
			paused = max(paused, stats.Paused-l.last.Paused)
		}
		l.add(s.Time, stats, onClient)
		d.links = append(d.links, l)
	}
	d.pauses = slices.DeleteFunc(d.pauses, func(p pause) bool { return p.end <= s.Time-window })
	if paused > 0 {
		d.pauses = append(d.pauses, pause{s.Time, paused})
	}
}

// judgeHost names the first symptom that comes from the host's connection.
func (d *Detector) judgeHost(all *company) {
	for s := range symptoms {
		if !all.blamesHost(s) {
			continue
		}
		typical := d.links[slices.IndexFunc(d.links, func(l *link) bool { return l.levels[s] == all.typical[s] })]
		f := Finding{d.host, HostUplink, sharedDetail(s, typical), all.typical[s]}
		if s == outage {
			f.Cause = Outage
		}
		start, end := typical.span(d.at, s)
		d.find(f, start, end)
		// The players who felt it first were blamed too soon.
		d.log.retract(start-window, func(i *Incident) bool {
			l := slices.IndexFunc(d.links, func(l *link) bool { return l.player == i.Peer })
			was := symptom(slices.Index(causeOf[:], i.Cause))
			return l >= 0 && all.explains(was, d.links[l].levels[was])
		})
		return
	}
}

func (d *Detector) judgeSelf(self p2pnet.PeerID) {
	var total time.Duration
	for _, p := range d.pauses {
		total += p.length
	}
	if total >= feltStandstill {
		first, last := d.pauses[0], d.pauses[len(d.pauses)-1]
		d.find(Finding{self, Freezing, stoodStillFor(total), ratio(total, feltStandstill)}, first.end-first.length, last.end)
	}
}

func (d *Detector) judgePlayer(l *link, all *company) {
	for s := range symptoms {
		if l.levels[s] < 1 || all.explains(s, l.levels[s]) {
			continue
		}
		f := Finding{l.player, causeOf[s], l.detail(s), l.levels[s]}
		if s == freezing {
			f.Peer = l.last.Peer // on a client, that is the host
		}
		start, end := l.span(d.at, s)
		d.find(f, start, end)
		d.log.retract(start-window, func(i *Incident) bool {
			switch {
			case i.Peer != l.player:
				return false
			case i.Cause == Jitter: // a queue looks like that while it grows
				return l.queues()
			case i.Cause == Saturated: // the sender notices a delay before the window does
				return s != saturated && l.onlySlowed(d.at, i.level)
			}
			// A frozen peer looks like an outage until it is back.
			return i.Cause == Outage && s == freezing && l.recent.outage == 0 && i.Start >= start-missingAfter
		})
	}
}

func (d *Detector) find(f Finding, start, end time.Duration) {
	d.verdict = append(d.verdict, f)
	if end >= start {
		d.log.note(f, max(start, 0), end)
	}
}
