// Package game is the depot's rules and networking. It has no window, so tests and bots can play it.
//
// Each player moves its own hero, and the crates that it has picked up or thrown. The host moves the
// lift and the rats, and keeps the score.
package game

import (
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// The game's pace and size.
const (
	TickRate   = 60
	MaxPlayers = 4
)

// The kinds of object.
const (
	KindHero  = "hero"
	KindCrate = "crate"
	KindLift  = "lift"
	KindRat   = "rat"
	KindCoin  = "coin"
)

// What a hero's bag holds. The host puts coins in, and the player takes apples out.
const (
	Coins  = "coins"
	Apples = "apples"
)

// An Action is the animation that a hero or a rat shows.
type Action uint8

// The actions.
const (
	Standing Action = iota
	Walking
	Jumping
	Biting
)

// Config is what differs between players.
type Config struct {
	Map      []byte                 // the second level, if this player hosts; nil for the tower
	Campaign *p2pnet.Snapshot       // a saved one for the host to continue, or nil
	Save     func(*p2pnet.Snapshot) // stores the campaign
}

// SessionConfig returns the settings to host or join with. campaign is as in Config.
func SessionConfig(name string, identity p2pnet.Identity, campaign *p2pnet.Snapshot) p2pnet.Config {
	cfg := p2pnet.Config{
		Name: name, Game: "depot", Identity: identity, Limits: p2pnet.Limits{Players: MaxPlayers},
		AnySurvivor: true, Rejoin: true,
	}
	if campaign != nil {
		saved, _ := campaign.Section("clock")
		cfg.Clock, _ = time.ParseDuration(string(saved.Data)) // so the lift is where it was; without one, 0 will do
	}
	return cfg
}

// Game is one peer's depot. It belongs to the goroutine that calls Tick.
type Game struct {
	Session *p2pnet.Session
	Lobby   *lobby.Lobby
	World   *world.World
	Stage   *Stage

	Action    *world.MotionVar[Action]
	Facing    *world.MotionVar[float64] // from -1, left, to 1
	Bag       *world.Map[string, int]
	Delivered *world.Var[int] // in the whole campaign

	visited *world.Var[string] // the last scene that a hero was in
	bite    *world.Event[world.ObjectID]
	store   func(*p2pnet.Snapshot)
	player  player
	referee referee
	bodies  bodies
}

// New sets the game up on a session that has not been updated yet. Host and joiners run the same code.
func New(s *p2pnet.Session, cfg Config) (*Game, error) {
	w, err := world.New(s, world.Config{DrawnDespawn: true, Mirror: 2 * time.Second})
	if err != nil {
		return nil, err
	}
	g := &Game{
		Session:   s,
		World:     w,
		store:     cfg.Save,
		Action:    world.NewMotionVar[Action](w, "action", 0),
		Facing:    world.NewMotionVar[float64](w, "facing", 0.05),
		Bag:       world.NewMap[string, int](w, "bag"),
		Delivered: world.NewVar[int](w, "delivered"),
		visited:   world.NewVar[string](w, "visited"),
		bite:      world.NewEvent[world.ObjectID](w, "bite", world.FromHost),
	}
	g.player = player{Game: g}
	g.referee = referee{Game: g, bitAt: map[*world.Object]time.Duration{}}
	g.bodies = bodies{Game: g, velocity: map[*world.Object]geom.Vec3{}}
	if g.Lobby, err = lobby.New(s, lobby.Config{}); err != nil {
		return nil, err
	}
	if g.Stage, err = newStage(g, cfg.Map); err != nil {
		return nil, err
	}
	g.bite.OnDrawn(g.player.bitten) // not before the rat is seen to get there
	w.OnOwner(g.bodies.takeOver)
	w.OnDespawn(g.bodies.forget)
	err = s.Provide("clock", p2pnet.Provider{
		Save: func(p2pnet.Viewer) ([]byte, error) { return []byte(s.Now().String()), nil },
		Load: func([]byte, p2pnet.Source) error { return nil }, // SessionConfig reads it
	})
	if err != nil {
		return nil, err
	}
	if cfg.Campaign != nil {
		if err := s.Restore(cfg.Campaign); err != nil {
			return nil, err
		}
	}
	// A player who has been here before gets its old hero, with its bag.
	_, err = w.Spawn(world.Spec{
		Kind: KindHero, Avatar: true, Persistent: true, Unique: true,
		Vars: []world.Initial{g.Bag.Initial(map[string]int{Apples: 3}), g.Facing.Initial(1)},
	}, func(_ *world.Object, err error) { g.check(err) })
	return g, err
}

// Save stores the campaign, if this player is the host. The game calls it as each scene starts.
func (g *Game) Save() {
	if g.Session.IsHost() && g.store != nil {
		g.store(g.Session.Snapshot())
	}
}

// Hero returns this player's hero, or nil while it has none.
func (g *Game) Hero() *world.Object { return g.World.Avatar(g.Session.ID()) }

// IsReady reports whether a player in the lobby is ready.
func (g *Game) IsReady(id p2pnet.PeerID) bool { return slices.Contains(g.Lobby.State().Ready, id) }

// Tick advances the game by one step. It returns an error once the session has ended.
func (g *Game) Tick(c Controls) error {
	g.Session.Update()
	g.Stage.update()
	if c.Ready && g.World.Scene() == SceneLobby && !g.IsReady(g.Session.ID()) {
		g.check(g.Lobby.SetReady(true))
	}
	if g.Session.IsHost() {
		g.referee.update()
	}
	if g.Stage.Playing() {
		g.player.update(c)
		g.bodies.dropLooseCrates()
	}
	return g.Session.Err()
}

func (g *Game) all(kind string) (found []*world.Object) {
	for _, o := range g.World.Objects() {
		if o.Kind() == kind && o.Exists() {
			found = append(found, o)
		}
	}
	return found
}

// check logs what should not happen, and is no reason to stop playing. It is normal
// for another player to be quicker to a crate, and for a crate to go as it is reached for.
func (g *Game) check(err error) {
	if err != nil && !errors.Is(err, p2pnet.ErrClosed) && !errors.Is(err, world.ErrHeld) && !errors.Is(err, world.ErrGone) {
		g.Session.Logger().Warn("depot", "error", err)
	}
}
