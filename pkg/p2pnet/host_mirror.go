package p2pnet

import (
	"log/slog"
	"time"
)

// syncGrace is how long the first mirror waits for a new heir to ask for its snapshot, most of which the mirror would repeat.
const syncGrace = time.Second

// mirror keeps the heir supplied with a recent copy of the hidden state, in case the host crashes.
type mirror struct {
	env    *env
	roster *roster

	heir   *link
	since  time.Time // when that became the heir
	last   *parcel   // nil if the heir of the time could take none
	base   []byte    // the state in last, of which the next mirror sends the differences
	sentTo *link
	sentAt time.Time
}

// begin returns a parcel for the heir, if that has acknowledged its last copy and the copy is older than every.
func (r *mirror) begin(every time.Duration) *parcel {
	heir, now := r.roster.heir(isReachable), r.env.now
	if heir == nil {
		return nil
	}
	if heir.link != r.heir {
		r.heir, r.since = heir.link, now
	}
	same := heir.link == r.sentTo
	switch {
	case heir.holding: // a mirror must follow the messages whose effect it has
		return nil
	case same && (now.Sub(r.sentAt) < every || r.last != nil && !r.last.delivered()):
		return nil
	case !same && !heir.synced && now.Sub(r.since) < syncGrace:
		return nil
	case same && r.base != nil:
		p := newParcel(heir.link, FromMirror, false)
		p.base = r.base
		return p
	}
	return newParcel(heir.link, FromMirror, true)
}

// expire makes the next mirror due now.
func (r *mirror) expire() { r.sentAt = time.Time{} }

func (r *mirror) send(p *parcel) {
	if !p.link.open() {
		return
	}
	if p.link != r.sentTo {
		r.withdraw()
	}
	r.sentTo, r.sentAt = p.link, r.env.now
	if size := len(p.state.data); size > r.env.cfg.Limits.Snapshot || p.link.snapshotLimit > 0 && size > p.link.snapshotLimit {
		r.env.log(slog.LevelWarn, "the state is too large to mirror", slog.Int("bytes", size))
		return
	}
	r.last = p
	if p.packed {
		r.base = p.state.data
	}
	p.send()
}

// withdraw replaces a former heir's copy with an empty one, since it would only grow older.
func (r *mirror) withdraw() {
	r.last, r.base = nil, nil
	if r.sentTo.open() {
		empty := newParcel(r.sentTo, FromMirror, false)
		empty.prepare(new(Snapshot).encode())
		empty.send()
	}
}

// mirror sends the heir all mirrored providers, as often as the most eager of them asks.
func (s *Session) mirror() {
	every := s.providers.mirrorInterval()
	if every == 0 {
		return
	}
	var p *parcel
	s.asHost(func(h *host) {
		if h.handover == nil {
			p = h.mirror.begin(every)
		}
	})
	if p == nil {
		return
	}
	p.prepare(s.providers.gather(Viewer{Full: true}, isMirrored).encode())
	s.asHost(func(h *host) {
		h.out.sendStaged() // the mirror has their effect
		h.mirror.send(p)
	})
}
