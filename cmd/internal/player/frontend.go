package player

import (
	"cmp"
	"context"

	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/embedded"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A frontEnd is where a player's commands come from and its events go.
type frontEnd struct {
	Bridge *bridge.Bridge
	loop
}

// A loop has the methods of console.Console.
type loop interface {
	Attach(*p2pnet.Session, bridge.Config) error
	Play(ctx context.Context, superseded func() bool) error
	GiveUp(why error) error
	Close()
}

// openFrontEnd also returns a context that ends when the user interrupts.
func (o *Options) openFrontEnd(ctx context.Context) (frontEnd, context.Context) {
	if o.Game != nil {
		return frontEnd{o.Game.Bridge(), gameLoop{o.Game, o.Console.Concurrent}}, ctx
	}
	c, ctx := console.New(ctx, o.Stdin, o.Network.Out, o.Console)
	return frontEnd{c.Bridge, c}, ctx
}

// gameLoop is the console's counterpart for a game that has loaded the C library.
type gameLoop struct {
	game       *embedded.Session
	concurrent bool
}

func (g gameLoop) Attach(s *p2pnet.Session, config bridge.Config) error {
	return g.game.Bridge().Attach(s, config)
}

func (g gameLoop) Play(ctx context.Context, superseded func() bool) error {
	b := g.game.Bridge()
	g.game.Play(ctx, g.concurrent, superseded)
	finished, failure := b.Finished()
	if superseded() && ctx.Err() == nil && !finished {
		b.Drop(console.ErrSuperseded)
		return console.ErrSuperseded
	}
	g.game.Leave()
	return cmp.Or(b.Unsaved(), network.Outcome(b.World().Session()), failure)
}

// GiveUp fails, since a game has no other way to learn why it got no session.
func (gameLoop) GiveUp(why error) error { return why }

func (gameLoop) Close() {}
