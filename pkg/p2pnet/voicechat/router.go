package voicechat

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// noticeEvery is how many frames apart a listener who gets no sound is told that a player still speaks.
const noticeEvery = 10

// routed is a speaker's last frame on the host. It belongs to the session's background goroutine.
type routed struct {
	frame     frame
	listeners []p2pnet.PeerID // sorted: those who were allowed to hear it
}

// A router is the host's forwarding of frames, which it never decodes. It belongs to the session's background goroutine.
// It ignores errors: a frame that cannot go now is one more lost frame.
type router struct {
	chat *Chat

	channels  []string
	listeners []p2pnet.PeerID
	wire      []byte
}

func (r *router) take(from p2pnet.PeerID, b bundle) {
	all := r.chat.seating.seats()
	speaker := all.find(from)
	if speaker == nil || !b.frame.hasSound() {
		return
	}
	r.channels = r.channels[:0]
	for _, id := range b.channels {
		i := slices.IndexFunc(speaker.places, func(p place) bool { return p.ID == id })
		if i >= 0 && speaker.places[i].speak {
			r.channels = append(r.channels, speaker.places[i].Name)
		}
	}
	for _, f := range [...]frame{b.previous, b.frame} {
		if len(f) > 0 && r.chat.isFresh(&speaker.player.uploaded, f) {
			r.route(all, speaker.player, f)
		}
	}
	r.chat.sending.Store(true)
}

func (r *router) route(all seats, speaker *player, f frame) {
	last, listeners, undecodable := &speaker.routed, r.listeners[:0], false
	for _, listener := range all {
		id, reached := r.way(speaker, listener)
		if !reached {
			continue
		}
		to := listener.player
		listeners = append(listeners, to.id)
		_, heardLast := slices.BinarySearch(last.listeners, to.id)
		b := bundle{channels: []channelID{id}, frame: f}
		wanted := listener.wantsSoundOf(speaker.id)
		if wanted && listener.decodes(f) {
			if heardLast && listener.bundles && to.loss.repeat.Load() && listener.decodes(last.frame) {
				b.repeat(last.frame)
			}
			r.send(speaker.id, to.id, b)
			continue
		}
		undecodable = undecodable || wanted
		if listener.bundles && (!heardLast || !last.frame.precedes(f) || f.isLast() || f.number()%noticeEvery == 0) {
			b.frame = f[:frameHeader]
			r.send(speaker.id, to.id, b)
		}
	}
	if undecodable {
		_ = noOpusEvent.RaiseToPeer(r.chat.session, speaker.id, nil)
	}
	last.frame = append(last.frame[:0], f...)
	last.listeners, r.listeners = listeners, last.listeners
}

func (s *seat) decodes(f frame) bool { return s.opus || !f.isOpus() }

// way returns the listener's id for the channel by which it hears the speaker. Proximity comes last, since it may be faint.
func (r *router) way(speaker *player, listener *seat) (channelID, bool) {
	if listener.player == speaker {
		return 0, false
	}
	way, reached := proximityID, false
	for _, name := range r.channels {
		id, hears := listener.hears(name)
		if hears && id != proximityID {
			way, reached = id, true
			break
		}
		reached = reached || hears && r.chat.inEarshot(speaker, listener.player)
	}
	allow := r.chat.config.Allow
	return way, reached && (allow == nil || allow(speaker.id, listener.player.id))
}

func (r *router) send(from, to p2pnet.PeerID, b bundle) {
	s := r.chat.session
	switch {
	case to == s.ID():
		r.chat.play(from, b)
	case b.isPlain():
		_ = frameEvent.Forward(s, from, to, b.frame)
	default:
		r.wire = b.append(r.wire[:0])
		_ = downEvent.Forward(s, from, to, r.wire)
	}
}
