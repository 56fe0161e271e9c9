// Package game is the arena's rules and networking, with no graphics or sound.
//
// Fighters collect gems, and drop them when they are shot down. The first to
// hold GemsToWin takes the round. Clients send only their controls: the host
// decides everything, in referee.go.
package game

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/predict"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// The rules.
const (
	MaxPlayers = 8
	MaxHealth  = 4
	GemsToWin  = 12
	Earshot    = 12 // metres
)

const kindFighter, kindGem = "fighter", "gem"

var (
	shotFired = p2pnet.NewEvent[Shot]("shot", p2pnet.HostOnly, p2pnet.Unreliable) // it only draws the tracer
	announced = p2pnet.NewEvent[string]("news", p2pnet.HostOnly)
)

// Config holds what differs from peer to peer.
type Config struct {
	MicRate, SpeakerRate int    // of the sound devices, if there are any
	Seed                 uint64 // places gems and fighters while this peer hosts
}

// Game is one peer's arena. It belongs to the goroutine that calls Tick.
type Game struct {
	Session *p2pnet.Session
	Lobby   *lobby.Lobby
	Voice   *voicechat.Chat

	world   *world.World
	bodies  *predict.Predictor[input, body]
	history *predict.History
	health  *world.Var[int]
	gems    *world.Var[int]

	random   *rand.Rand
	nextGem  time.Duration
	shots    []Shot
	news     []News
	speaking map[p2pnet.PeerID]bool
}

// New sets the game up on a session that has not been updated yet. Host and joiners run the same code.
func New(s *p2pnet.Session, cfg Config) (*Game, error) {
	errHostDecides := errors.New("the host decides that")
	w, err := world.New(s, world.Config{
		ApproveSpawn: func(p2pnet.PeerID, world.Spec) error { return errHostDecides },
		ApproveOwner: func(*world.Object, p2pnet.PeerID, p2pnet.PeerID) error { return errHostDecides },
		// Without this, a losing player could remove its fighter and get a new one in full health.
		ApproveDespawn: func(*world.Object, p2pnet.PeerID) error { return errHostDecides },
	})
	if err != nil {
		return nil, err
	}
	g := &Game{
		Session:  s,
		world:    w,
		health:   world.NewVar[int](w, "health", world.HostWrites),
		gems:     world.NewVar[int](w, "gems", world.HostWrites),
		random:   rand.New(rand.NewPCG(cfg.Seed, 0)),
		speaking: map[p2pnet.PeerID]bool{},
	}
	if g.Lobby, err = lobby.New(s, lobby.Config{}); err != nil {
		return nil, err
	}
	if g.bodies, err = predict.New(w, movement); err != nil {
		return nil, err
	}
	if g.history, err = predict.NewHistory(w, predict.HistoryConfig{}); err != nil {
		return nil, err
	}
	g.Voice, err = voicechat.New(s, voicechat.Config{
		World:    w,
		Sender:   voice.SenderConfig{Rate: cfg.MicRate, Gate: voice.PushToTalk, EchoCancel: true, Denoise: true, AutoGain: true},
		Mixer:    voice.MixerConfig{Rate: cfg.SpeakerRate, Stereo: true, Far: Earshot},
		Listener: g.ears,
	})
	if err != nil {
		return nil, err
	}

	g.bodies.OnInput(g.judgeShot)
	w.OnDespawn(g.dropGems)
	g.Voice.OnSpeaking(func(id p2pnet.PeerID, on bool) { g.speaking[id] = on })
	s.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) {
		delete(g.speaking, p.ID)
		g.show(p.Name + " left")
	})
	s.OnHostChange(func(id p2pnet.PeerID) { g.show(g.name(id) + " is now the host") })
	return g, errors.Join(
		shotFired.On(s, g.shotHeard),
		announced.On(s, func(_ p2pnet.PeerID, text string) { g.show(text) }),
	)
}

// Tick advances the game by one step. It returns an error once the session has ended.
func (g *Game) Tick(c Controls) error {
	// The player reacted to the last frame, so the controls apply before Update advances the world. Update also sends them.
	if me := g.world.Avatar(g.Session.ID()); me != nil {
		g.steer(me, c)
	}
	if g.Session.IsHost() {
		g.referee()
	}
	g.Session.Update()
	g.forget()
	return g.Session.Err()
}

// steer moves this player's fighter and shows its shot at once, without waiting for the host.
func (g *Game) steer(me *world.Object, c Controls) {
	enemies := g.enemiesOf(me)
	in := input{Controls: c}
	if b, _ := g.bodies.State(me); b.step(c).fired() {
		in.View = predict.ViewOf(enemies...)
	}
	if err := g.bodies.Apply(me, in); err != nil {
		if !errors.Is(err, predict.ErrAhead) { // ErrAhead only means that this tick is skipped
			g.check(err)
		}
		return
	}
	if b, _ := g.bodies.State(me); b.fired() {
		var drawn []geom.Vec3
		for _, o := range enemies {
			drawn = append(drawn, g.bodies.Pose(o).Pos)
		}
		end, hit := trace(b.Pos, b.Aim, drawn)
		g.shots = append(g.shots, Shot{By: me.Owner(), From: b.Pos, To: end, Hit: hit >= 0, At: g.Session.Now()})
	}
}

func (g *Game) shotHeard(_ p2pnet.PeerID, shot Shot) {
	if shot.By != g.Session.ID() { // steer has already shown this player's own shots
		shot.At = g.Session.Now()
		g.shots = append(g.shots, shot)
	}
}

// ears do not turn with the fighter: a voice from the left of the screen is heard on the left.
func (g *Game) ears() geom.Pose {
	me, _ := g.Me()
	return geom.Pose{Pos: me.Pos}
}

func (g *Game) all(kind string) []*world.Object {
	var found []*world.Object
	for _, o := range g.world.Objects() {
		if o.Kind() == kind {
			found = append(found, o)
		}
	}
	return found
}

func (g *Game) enemiesOf(fighter *world.Object) []*world.Object {
	return slices.DeleteFunc(g.all(kindFighter), func(o *world.Object) bool { return o == fighter })
}

func (g *Game) name(id p2pnet.PeerID) string {
	peer, _ := g.Session.Peer(id)
	return peer.Name
}

// check logs what should not happen, and is no reason to stop playing.
func (g *Game) check(err error) {
	if err != nil && !errors.Is(err, p2pnet.ErrClosed) {
		g.Session.Logger().Warn("arena", "error", err)
	}
}
