// Package voicechat carries voices between the players of a session, by distance between their avatars and on channels.
//
// Sound does not wait for the game: frames are sent from the goroutine that writes the microphone's
// samples, forwarded by the host's network goroutine, and played by whoever reads the mixer.
// Only positions, membership and the callbacks go through Update.
package voicechat

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// Config holds a Chat's settings. With the zero value everyone hears everyone, in mono at 16 kHz.
type Config struct {
	// World, if set, has the avatars from which voices come.
	World *world.World
	// Sender is for this player's voice, and Mixer for the others'. The host's Mixer.Far is the earshot
	// beyond which it forwards nothing. Without a Reference, Sender.EchoCancel cancels what the Mixer plays.
	Sender voice.SenderConfig
	Mixer  voice.MixerConfig
	// Listener, if set, gives the pose of the ears in each Update, such as a camera's. The default is this
	// player's avatar. The host measures earshot between avatars either way.
	Listener func() geom.Pose
	// Access, if set, says what a player may do in [Proximity] and in each channel that it has asked to join. The host
	// calls it in Update, ten times a second, so it may read the world. Without it, anyone may join any channel.
	Access func(id p2pnet.PeerID, channel string) (speak, hear bool)
	// Allow, if set, is a further rule that the host applies to each frame, on every channel.
	// It runs on network goroutines, and must not block.
	Allow func(from, to p2pnet.PeerID) bool
}

// A Chat is one peer's part in a session's voice chat. It lasts as long as the session, through changes of host.
// Its methods are safe from any goroutine.
type Chat struct {
	session      *p2pnet.Session
	config       Config
	sender       *voice.Sender
	mixer        *voice.Mixer
	onSpeaking   hooks.List[func(p2pnet.PeerID, bool)]
	onChannel    hooks.List[func(string, bool)]
	member       *member
	seating      seating
	releasedHost atomic.Bool
	sending      atomic.Bool // frames have left since the links were last looked at

	mu          sync.Mutex // also guards the first group of each player's fields
	players     map[p2pnet.PeerID]*player
	hasListener bool // the listener has a place, so voices can have one

	// These belong to Update.
	order         []*player
	nextSurvey    time.Duration
	nextLossCheck time.Duration
	muted         []p2pnet.PeerID // scratch
	reported      []string        // the channels that OnChannel has announced
}

type player struct {
	id p2pnet.PeerID

	speaker          *voice.Speaker // made when first needed
	avatar           avatarPosition
	hiddenTo         []p2pnet.PeerID // on the host: who may not see the avatar
	uploaded, played seenFrames
	heardOn          *channel      // nil for proximity
	noticedUntil     time.Duration // it speaks until then, though its sound is not sent here

	speaking bool      // as last reported
	loss     lossWatch // of the link to it
	routed   routed
}

// New joins the voice chat of s. Call it on every peer before the first Update, on a host that
// has no sound too: without it, the host forwards every voice to everyone.
func New(s *p2pnet.Session, config Config) (*Chat, error) {
	c := &Chat{session: s, config: config, players: map[p2pnet.PeerID]*player{}}
	c.seating = seating{session: s, access: config.Access, requests: map[p2pnet.PeerID]*request{}}
	var senderErr, mixerErr error
	c.mixer, mixerErr = voice.NewMixer(config.Mixer)
	if mixerErr == nil && config.Sender.EchoCancel && config.Sender.Reference == nil {
		config.Sender.Reference = c.mixer.Reference()
	}
	c.sender, senderErr = voice.NewSender(config.Sender, (&upload{chat: c}).send)
	if err := errors.Join(senderErr, mixerErr); err != nil {
		return nil, err
	}
	c.member = newMember(c.sender, config.Sender.Codec)
	c.meetHost()
	for _, peer := range s.Peers() {
		c.add(peer)
	}
	if err := c.listen(); err != nil {
		return nil, err
	}
	s.OnJoin(c.add)
	s.OnLeave(func(peer p2pnet.Peer, _ p2pnet.DisconnectError) { c.remove(peer.ID) })
	s.OnRestart(c.restart)
	s.OnHostChange(c.changeHost)
	s.OnSync(func(*p2pnet.Snapshot, error) { c.meetHost() })
	s.OnUpdate(c.update)
	return c, nil
}

// Sender takes this player's microphone samples, and has the talk and mute switches.
func (c *Chat) Sender() *voice.Sender { return c.sender }

// Mixer gives the samples to play.
func (c *Chat) Mixer() *voice.Mixer { return c.mixer }

// Speaker returns another player's voice, to set its gain, mute or filters, or to read it apart from the mix.
// It is nil for this peer and for an id that is not in the session. With a World, the Chat sets its position.
func (c *Chat) Speaker(id p2pnet.PeerID) *voice.Speaker {
	if id == c.session.ID() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.players[id]
	if p == nil {
		return nil
	}
	if p.speaker == nil {
		p.speaker = c.mixer.Add()
		c.place(p)
	}
	return p.speaker
}

// OnSpeaking calls f in Update when this player starts or stops sending, or another's voice starts or stops playing.
// That includes a voice which is muted here. It returns a func that removes f.
func (c *Chat) OnSpeaking(f func(id p2pnet.PeerID, speaking bool)) (remove func()) {
	return c.onSpeaking.Add(f)
}

func (c *Chat) player(id p2pnet.PeerID) *player {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.players[id]
}

func (c *Chat) add(peer p2pnet.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.players[peer.ID] == nil {
		p := &player{id: peer.ID}
		c.players[peer.ID], c.order = p, append(c.order, p)
		c.nextSurvey, c.seating.stale = 0, true
	}
}

// restart is for a player who is back as a new process, which has joined nothing and counts its frames from 0.
func (c *Chat) restart(peer p2pnet.Peer) {
	c.seating.forget(peer.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.players[peer.ID]; p != nil {
		p.uploaded, p.played = seenFrames{}, seenFrames{}
	}
}

func (c *Chat) changeHost(p2pnet.PeerID) {
	c.nextSurvey, c.nextLossCheck = 0, 0
	c.seating.changeHost()
	c.meetHost()
	c.member.changeHost(!c.releasedHost.Load())
	c.reportChannels()
}

func (c *Chat) remove(id p2pnet.PeerID) {
	c.mu.Lock()
	p := c.players[id]
	delete(c.players, id)
	c.mu.Unlock()
	c.seating.forget(id)
	if p != nil {
		c.order = slices.DeleteFunc(c.order, func(other *player) bool { return other == p })
		c.mixer.Remove(p.speaker)
		c.report(p, false)
	}
}

func (c *Chat) update() {
	if c.config.World != nil {
		c.followAvatars()
	} else if c.config.Listener != nil {
		c.mixer.SetListener(c.config.Listener())
	}
	self, running, now := c.session.ID(), c.session.Err() == nil, c.session.Now()
	c.muted = c.muted[:0]
	for _, p := range c.order {
		c.mu.Lock()
		speaking := p.id == self && c.sender.Speaking() || p.speaker != nil && p.speaker.Speaking() || now < p.noticedUntil
		if p.speaker != nil && p.speaker.Muted() {
			c.muted = append(c.muted, p.id)
		}
		c.mu.Unlock()
		c.report(p, speaking && running)
	}
	c.member.setMuted(c.muted)
	c.tellHost()
	if c.session.IsHost() && running {
		c.seating.update(now, c.order)
	}
	c.watchLoss(now)
}

// tellHost sends this player's wish if it has changed.
func (c *Chat) tellHost() {
	w, due := c.member.takeWish()
	if !due {
		return
	}
	c.reportChannels()
	switch s := c.session; {
	case s.IsHost():
		c.seating.takeWish(s.ID(), w)
	case !c.releasedHost.Load() && !s.IsTool():
		if err := wishEvent.RaiseToHost(s, w); err != nil {
			c.member.tellAgain()
		}
	}
}

func (c *Chat) report(p *player, speaking bool) {
	if speaking != p.speaking {
		p.speaking = speaking
		for f := range c.onSpeaking.Each {
			f(p.id, speaking)
		}
	}
}
