package voicechat

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// surveyInterval is how often the host asks who can see whom, which takes a look at every pair of players.
const surveyInterval = 100 * time.Millisecond

// avatarPosition is a copy of an avatar's position, for goroutines that may not touch the World.
type avatarPosition struct {
	exists        bool
	drawn, latest geom.Vec3
}

func (c *Chat) inEarshot(speaker, listener *player) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !speaker.avatar.exists:
		return true
	case slices.Contains(speaker.hiddenTo, listener.id):
		// The listener would not know where the voice is, and would play it at full volume.
		return false
	}
	return !listener.avatar.exists || speaker.avatar.latest.Dist(listener.avatar.latest) < c.mixer.Earshot()
}

// followAvatars runs on every peer, so that an heir knows who is where from its first frame as host.
func (c *Chat) followAvatars() {
	w := c.config.World
	own := w.Avatar(c.session.ID())
	if c.config.Listener != nil {
		c.mixer.SetListener(c.config.Listener())
	} else if own != nil {
		c.mixer.SetListener(own.Pose())
	}
	now := c.session.Now()
	survey := c.session.IsHost() && now >= c.nextSurvey
	if survey {
		c.nextSurvey = now + surveyInterval
	}
	for _, p := range c.order {
		var at avatarPosition
		var hiddenTo []p2pnet.PeerID
		if avatar := w.Avatar(p.id); avatar != nil {
			at = avatarPosition{true, avatar.Pose().Pos, avatar.Latest().Pose.Pos}
			if survey {
				hiddenTo = c.survey(avatar)
			}
		}
		c.mu.Lock()
		p.avatar = at
		if survey {
			p.hiddenTo = hiddenTo
		}
		c.hasListener = own != nil || c.config.Listener != nil
		c.place(p)
		c.mu.Unlock()
	}
}

func (c *Chat) survey(avatar *world.Object) (hiddenTo []p2pnet.PeerID) {
	for _, p := range c.order {
		if !avatar.VisibleTo(p.id) {
			hiddenTo = append(hiddenTo, p.id)
		}
	}
	return hiddenTo
}

// place puts a player's voice at its avatar. The caller holds the lock.
func (c *Chat) place(p *player) {
	switch {
	case p.speaker == nil:
	case p.avatar.exists && c.hasListener:
		p.speaker.SetPosition(p.avatar.drawn)
	default:
		p.speaker.ClearPosition()
	}
}
