package voicechat

import (
	"errors"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// noticeLasts outlasts two lost notices.
const noticeLasts = (3*noticeEvery + 2) * voice.FrameDuration

// listen registers the chat's events. The filters let no frame past the host, whose router forwards them instead.
func (c *Chat) listen() error {
	s, router := c.session, &router{chat: c}
	var b bundle // all three handlers run on the background goroutine
	handler := func(parse func([]byte) error, onHost, onClient func(p2pnet.PeerID, bundle)) func(p2pnet.PeerID, []byte) {
		return func(from p2pnet.PeerID, data []byte) {
			guard.Serve(s, func() {
				if err := parse(data); err != nil {
					c.logDropped(from, err)
				} else if s.IsHost() {
					onHost(from, b)
				} else {
					onClient(from, b)
				}
			})
		}
	}
	ignore := func(p2pnet.PeerID, bundle) {}
	toHost := func(_, to p2pnet.PeerID) bool { return to == s.ID() }
	return errors.Join(
		frameEvent.Filter(s, toHost), frameEvent.On(s, handler(b.parsePlain, router.take, c.play)),
		upEvent.Filter(s, toHost), upEvent.On(s, handler(b.parse, router.take, ignore)),
		downEvent.Filter(s, func(_, _ p2pnet.PeerID) bool { return false }), downEvent.On(s, handler(b.parse, ignore, c.play)),
		wishEvent.On(s, c.seating.takeWish),
		grantEvent.On(s, func(_ p2pnet.PeerID, g grant) {
			c.member.takeGrant(g)
			c.reportChannels()
		}),
		noOpusEvent.On(s, func(p2pnet.PeerID, []byte) { c.member.pauseOpus() }),
	)
}

func (c *Chat) logDropped(from p2pnet.PeerID, err error) {
	c.session.Logger().Debug("voice frame dropped", "from", from, "error", err)
}

func (c *Chat) isFresh(seen *seenFrames, f frame) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh, _ := seen.add(f.number())
	return fresh
}

// play passes a bundle's frames to the mixer.
func (c *Chat) play(from p2pnet.PeerID, b bundle) {
	var by *channel
	if id := b.channels[0]; id != proximityID {
		by = c.member.find(id)
		if by == nil {
			return // this player has just left it
		}
	}
	p := c.player(from)
	if p == nil || from == c.session.ID() {
		return
	}
	if len(b.previous) > 0 && c.isFresh(&p.played, b.previous) {
		c.receive(from, b.previous)
	}
	var noticedUntil time.Duration
	if !b.frame.hasSound() && !b.frame.isLast() {
		noticedUntil = c.session.Now() + noticeLasts
	}
	c.mu.Lock()
	fresh, newest := p.played.add(b.frame.number())
	changed := newest && by != p.heardOn
	if newest {
		p.heardOn, p.noticedUntil = by, noticedUntil
	}
	c.mu.Unlock()
	if changed {
		c.tune(p, by)
	}
	if fresh && b.frame.hasSound() {
		c.receive(from, b.frame)
	}
}

func (c *Chat) receive(from p2pnet.PeerID, f frame) {
	if speaker := c.Speaker(from); speaker != nil {
		if err := speaker.Receive(f); err != nil {
			c.logDropped(from, err)
		}
	}
}

// tune makes a voice sound as it should on a channel, or with nil in proximity.
func (c *Chat) tune(p *player, by *channel) {
	speaker := c.Speaker(p.id)
	if speaker == nil {
		return
	}
	var filters []voice.Filter
	if by != nil {
		for _, newFilter := range by.filters {
			filters = append(filters, newFilter())
		}
	}
	speaker.SetChannel(by != nil, filters...)
}
