package voicechat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// Proximity is the channel that every player is in, and in which voices fade with distance.
const Proximity = "proximity"

const (
	maxChannels = 16 // for one player, beside Proximity
	maxName     = 32 // bytes
)

var errReleasedHost = fmt.Errorf("%w: the host's release has no voice channels", errors.ErrUnsupported)

// Join asks the host for a place in a channel, whose members hear each other at any distance. This player hears each of
// them through filters that these functions make, such as [voice.NewRadio]. Joining again only replaces the filters.
//
// The request stands until Leave, through changes of host. [Config.Access] decides on it, and [Chat.OnChannel] tells the outcome.
// A name has 1 to 32 bytes, without spaces or commas, and a player can be in 16 channels.
// Under a host whose release has no channels, the error wraps [errors.ErrUnsupported].
func (c *Chat) Join(channel string, filters ...func() voice.Filter) error {
	if err := checkName(channel); err != nil {
		return err
	}
	if c.releasedHost.Load() {
		return errReleasedHost
	}
	return c.member.join(channel, filters)
}

// Leave ends this player's membership of a channel, or its request for one. What it says there from now on goes to nobody.
func (c *Chat) Leave(channel string) error { return c.member.leave(channel) }

// TalkOn chooses where this player's voice goes, in place of the last choice: [Proximity], which is the choice at first,
// and channels that it has joined. A listener whom several of them reach hears it once, by the first that is not Proximity.
// The [Chat.Sender] still decides when to send.
func (c *Chat) TalkOn(channels ...string) error {
	if slices.ContainsFunc(channels, func(name string) bool { return name != Proximity }) && c.releasedHost.Load() {
		return errReleasedHost
	}
	return c.member.talkOn(channels)
}

// OnChannel calls f in Update when the host has let this player into a channel, and when it is no longer in it.
// It returns a func that removes f.
func (c *Chat) OnChannel(f func(channel string, member bool)) (remove func()) {
	return c.onChannel.Add(f)
}

// HeardOn returns the channel by which another player's voice last came. That is [Proximity] until it has come by another.
func (c *Chat) HeardOn(id p2pnet.PeerID) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.players[id]; p != nil && p.heardOn != nil {
		return p.heardOn.Name
	}
	return Proximity
}

// SetHasSound tells the host whether this peer plays voices, as it does at first. Without sound it is sent none,
// and [Chat.OnSpeaking] still says who speaks.
func (c *Chat) SetHasSound(hasSound bool) { c.member.setNoSound(!hasSound) }

// meetHost notes the host's release at a moment when there is a link to ask. While the host changes there is none.
func (c *Chat) meetHost() {
	s := c.session
	c.releasedHost.Store(!s.IsHost() && system.Revision(s, s.HostID()) < channelRevision)
	c.member.tellAgain()
}

func checkName(name string) error {
	unfit := func(r rune) bool { return r == ',' || r == ' ' || !unicode.IsPrint(r) }
	switch {
	case name == Proximity:
		return fmt.Errorf("%w: every player is always in %q", p2pnet.ErrBadName, name)
	case name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit):
		return fmt.Errorf("%w: channel %.40q must have 1 to %d bytes of text, without spaces or commas", p2pnet.ErrBadName, name, maxName)
	}
	return nil
}

// reportChannels calls OnChannel for what has changed.
func (c *Chat) reportChannels() {
	before, now := c.reported, c.member.admitted()
	c.reported = now
	tell := func(these, without []string, member bool) {
		for _, name := range these {
			if slices.Contains(without, name) {
				continue
			}
			for f := range c.onChannel.Each {
				f(name, member)
			}
		}
	}
	tell(before, now, false)
	tell(now, before, true)
}
