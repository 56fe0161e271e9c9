package main

import (
	"bytes"
	"context"
	"slices"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"golang.org/x/image/font/gofont/gomedium"

	"github.com/p2pnet/p2pnet/examples/depot/game"
)

// window is the ebiten.Game.
type window struct {
	ctx  context.Context
	game *game.Game
	bot  bool
	font *text.GoTextFaceSource
}

func playInWindow(ctx context.Context, g *game.Game, bot bool) error {
	font, err := text.NewGoTextFaceSource(bytes.NewReader(gomedium.TTF))
	if err != nil {
		return err
	}
	ebiten.SetWindowTitle("p2pnet depot: " + g.Session.Name())
	ebiten.SetWindowSize(screenWidth, screenHeight)
	ebiten.SetTPS(game.TickRate)
	return ebiten.RunGame(&window{ctx, g, bot, font})
}

func (w *window) Update() error {
	g, pressed := w.game, inpututil.IsKeyJustPressed
	var err error
	switch inLobby := g.World.Scene() == game.SceneLobby; {
	case w.ctx.Err() != nil || pressed(ebiten.KeyEscape):
		return ebiten.Termination
	case inLobby && pressed(ebiten.KeyC):
		next := slices.Index(shirts, shirtOf(g, g.Session.ID())) + 1
		err = g.Lobby.SetProperty("shirt", shirts[next%len(shirts)].name)
	case inLobby && pressed(ebiten.KeyEnter) && g.Session.IsHost():
		err = g.Lobby.Start()
	}
	if err != nil {
		return err
	}
	if w.bot {
		return g.Tick(g.BotControls())
	}
	c := game.Controls{Ready: pressed(ebiten.KeySpace), Jump: pressed(ebiten.KeySpace), Use: pressed(ebiten.KeyE), Eat: pressed(ebiten.KeyQ)}
	if ebiten.IsKeyPressed(ebiten.KeyA) || ebiten.IsKeyPressed(ebiten.KeyLeft) {
		c.Walk--
	}
	if ebiten.IsKeyPressed(ebiten.KeyD) || ebiten.IsKeyPressed(ebiten.KeyRight) {
		c.Walk++
	}
	return g.Tick(c)
}

func (w *window) Draw(screen *ebiten.Image) { painter{w.game, screen, w.font}.frame() }

func (*window) Layout(int, int) (width, height int) { return screenWidth, screenHeight }
