package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hajimehoshi/ebiten/v2/text/v2"

	"github.com/p2pnet/p2pnet/examples/arena/game"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
)

const margin = 18

func (c canvas) hud(g *game.Game) {
	const top, bottom = barHeight / 2, screenHeight - barHeight/2
	c.rect(0, 0, screenWidth, barHeight, night)
	c.rect(0, screenHeight-barHeight, screenWidth, barHeight, night)

	fighters := g.Fighters()
	slices.SortFunc(fighters, func(a, b game.Fighter) int { return cmp.Compare(a.Player, b.Player) })
	for i, f := range fighters {
		x := margin + float64(i)*(screenWidth-margin)/game.MaxPlayers
		c.label(short(f.Name), x, top-5, 14, text.AlignStart, colorOf(f.Player))
		c.label(fmt.Sprintf("%d/%d", f.Gems, game.GemsToWin), x+118, top-5, 13, text.AlignEnd, gold)
		c.rect(x, top+8, 118, 4, steel)
		c.rect(x, top+8, 118*min(float64(f.Gems)/game.GemsToWin, 1), 4, gold)
	}
	for i, news := range g.News() {
		left := game.NewsLife - (g.Session.Now() - news.At)
		c.label(news.Text, screenWidth-margin, barHeight+margin+20*float64(i), 14, text.AlignEnd, fade(white, left.Seconds()))
	}
	c.label("WASD move    Mouse aim and fire    V talk    Esc leave", margin, bottom, 14, text.AlignStart, grey)
	c.label(status(g.Session), screenWidth-margin, bottom, 14, text.AlignEnd, grey)
}

func status(s *p2pnet.Session) string {
	link := "hosting"
	if links := s.Stats(); !s.IsHost() && len(links) > 0 {
		link = fmt.Sprintf("ping %d ms    loss %.0f%%", links[0].RTT/time.Millisecond, 100*links[0].LossIn)
	}
	return link + "    code " + s.Code()
}

func (c canvas) lobby(g *game.Game) {
	const middle, half, top = screenWidth / 2, 220, 84
	c.rect(0, 0, screenWidth, screenHeight, fade(night, 0.6))
	c.rect(middle-half, top, 2*half, screenHeight-2*top, night)
	c.rect(middle-half, top, 2*half, 3, gold)
	c.label("ARENA", middle, top+52, 44, text.AlignCenter, white)
	c.label(fmt.Sprintf("The first to hold %d gems wins", game.GemsToWin), middle, top+94, 15, text.AlignCenter, grey)
	c.label("Friends join with "+g.Session.Code(), middle, top+126, 18, text.AlignCenter, gold)

	for i, peer := range g.Session.Peers() {
		y := top + 176 + 35*float64(i)
		c.rect(middle-half+24, y-15, 2*half-48, 30, slate)
		c.dot(c.disc, middle-half+44, y, 8, colorOf(peer.ID))
		if g.Speaking(peer.ID) {
			c.dot(c.ring, middle-half+44, y, 13, green)
		}
		c.label(short(peer.Name), middle-half+66, y, 16, text.AlignStart, white)
		word, ink := "waiting", grey
		if g.Ready(peer.ID) {
			word, ink = "ready", green
		}
		c.label(word, middle+half-38, y, 15, text.AlignEnd, ink)
	}

	prompt := "Press Space when you are ready"
	if state := g.Lobby.State(); state.Phase == lobby.CountingDown {
		prompt = fmt.Sprint("Starting in ", max(math.Ceil((state.StartAt-g.Session.Now()).Seconds()), 1))
	} else if g.Ready(g.Session.ID()) {
		prompt = "Waiting for the others"
	}
	c.label(prompt, middle, screenHeight-top-40, 20, text.AlignCenter, white)
}

// short cuts a player's name to fit the screen.
func short(name string) string {
	return fmt.Sprintf("%.10s", strings.Join(strings.Fields(name), " "))
}
