// Package voicechat carries voices between the players of a session, and places them at their avatars.
//
// Sound does not wait for the game: frames are sent from the goroutine that writes the microphone's
// samples, forwarded by the host's network goroutine, and played by whoever reads the mixer.
// Only positions and OnSpeaking go through Update.
package voicechat

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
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
	// Allow, if set, is a further rule that the host applies to each frame, for teams or spectators.
	// It runs on network goroutines, and must not block.
	Allow func(from, to p2pnet.PeerID) bool
}

// A Chat is one peer's part in a session's voice chat. It lasts as long as the session, through changes of host.
// Its methods are safe from any goroutine.
type Chat struct {
	session    *p2pnet.Session
	config     Config
	sender     *voice.Sender
	mixer      *voice.Mixer
	onSpeaking hooks.List[func(p2pnet.PeerID, bool)]

	mu          sync.Mutex // also guards each player's speaker, avatar and hiddenTo
	players     map[p2pnet.PeerID]*player
	hasListener bool // the listener has a place, so voices can have one

	// These belong to Update.
	order      []*player
	nextSurvey time.Duration
}

type player struct {
	id       p2pnet.PeerID
	speaker  *voice.Speaker // made when first needed
	avatar   avatarPosition
	hiddenTo []p2pnet.PeerID // on the host: who may not see the avatar
	speaking bool            // as last reported
}

// New joins the voice chat of s. Call it on every peer before the first Update, on a host that
// has no sound too: without it, the host forwards every voice to everyone.
func New(s *p2pnet.Session, config Config) (*Chat, error) {
	c := &Chat{session: s, config: config, players: map[p2pnet.PeerID]*player{}}
	frames := p2pnet.NewEvent[[]byte]("p2pnet.voicechat.frame", p2pnet.Unreliable, p2pnet.Background)
	var senderErr, mixerErr error
	c.mixer, mixerErr = voice.NewMixer(config.Mixer)
	if mixerErr == nil && config.Sender.EchoCancel && config.Sender.Reference == nil {
		config.Sender.Reference = c.mixer.Reference()
	}
	c.sender, senderErr = voice.NewSender(config.Sender, func(packet []byte) {
		_ = frames.RaiseToOthers(s, packet) // a frame that cannot go now is one more lost frame
	})
	if err := errors.Join(senderErr, mixerErr); err != nil {
		return nil, err
	}
	for _, peer := range s.Peers() {
		c.add(peer)
	}
	receive := func(from p2pnet.PeerID, packet []byte) { guard.Serve(s, func() { c.receive(from, packet) }) }
	if err := errors.Join(frames.Filter(s, c.reaches), frames.On(s, receive)); err != nil {
		return nil, err
	}
	s.OnJoin(c.add)
	s.OnLeave(func(peer p2pnet.Peer, _ p2pnet.DisconnectError) { c.remove(peer.ID) })
	s.OnHostChange(func(p2pnet.PeerID) { c.nextSurvey = 0 })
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
// It returns a func that removes f.
func (c *Chat) OnSpeaking(f func(id p2pnet.PeerID, speaking bool)) (remove func()) {
	return c.onSpeaking.Add(f)
}

func (c *Chat) receive(from p2pnet.PeerID, packet []byte) {
	if speaker := c.Speaker(from); speaker != nil {
		if err := speaker.Receive(packet); err != nil {
			c.session.Logger().Debug("voice frame dropped", "from", from, "error", err)
		}
	}
}

func (c *Chat) add(peer p2pnet.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.players[peer.ID] == nil {
		p := &player{id: peer.ID}
		c.players[peer.ID], c.order = p, append(c.order, p)
		c.nextSurvey = 0
	}
}

func (c *Chat) remove(id p2pnet.PeerID) {
	c.mu.Lock()
	p := c.players[id]
	delete(c.players, id)
	c.mu.Unlock()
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
	self, running := c.session.ID(), c.session.Err() == nil
	for _, p := range c.order {
		c.mu.Lock()
		speaking := p.id == self && c.sender.Speaking() || p.speaker != nil && p.speaker.Speaking()
		c.mu.Unlock()
		c.report(p, speaking && running)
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
