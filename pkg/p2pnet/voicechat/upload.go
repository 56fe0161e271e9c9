package voicechat

import "slices"

// An upload sends this player's frames to the host, once for all their channels. It belongs to the microphone's goroutine.
type upload struct {
	chat *Chat

	channels, previousChannels []channelID
	previous                   frame
	wire                       []byte
}

// send ignores errors: a frame that cannot go now is one more lost frame.
func (u *upload) send(packet []byte) {
	c, s := u.chat, u.chat.session
	var bundles bool
	u.channels, bundles = c.member.nextFrame(u.channels[:0])
	b := bundle{channels: u.channels, frame: packet}
	if !bundles && slices.Contains(b.channels, proximityID) {
		b.channels = []channelID{proximityID}
	}
	// What was said on other channels must not be repeated to these.
	if host := c.player(s.HostID()); bundles && host != nil && host.loss.repeat.Load() && slices.Equal(u.channels, u.previousChannels) {
		b.repeat(u.previous)
	}
	switch {
	case b.isPlain() && s.IsHost():
		_ = frameEvent.RaiseToHost(s, packet)
	case b.isPlain():
		_ = frameEvent.RaiseToOthers(s, packet)
	case bundles && len(b.channels) > 0:
		u.wire = b.append(u.wire[:0])
		_ = upEvent.RaiseToHost(s, u.wire)
	}
	c.sending.Store(true)
	u.previous = append(u.previous[:0], packet...)
	u.channels, u.previousChannels = u.previousChannels, u.channels
}
