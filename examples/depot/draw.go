package main

import (
	"fmt"
	"image/color"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"github.com/hajimehoshi/ebiten/v2/vector"
	"golang.org/x/image/colornames"

	"github.com/p2pnet/p2pnet/examples/depot/game"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	metre        = 40 // pixels
	screenWidth  = game.Width * metre
	screenHeight = (game.Height + 2) * metre
	groundLine   = screenHeight - metre
)

type shirt struct {
	name string
	dye  color.RGBA
}

var (
	sky, ink = color.RGBA{0xe6, 0xee, 0xf2, 0xff}, colornames.Darkslategray
	shirts   = []shirt{{"blue", colornames.Royalblue}, {"red", colornames.Crimson}, {"green", colornames.Seagreen}, {"purple", colornames.Darkorchid}}
)

func shirtOf(g *game.Game, id p2pnet.PeerID) shirt {
	for _, s := range shirts {
		if s.name == g.Lobby.Property(id, "shirt") {
			return s
		}
	}
	return shirts[int(id-1)%len(shirts)]
}

// painter draws one frame, in metres.
type painter struct {
	*game.Game
	screen *ebiten.Image
	font   *text.GoTextFaceSource
}

func (p painter) frame() {
	p.screen.Fill(sky)
	p.box(geom.Vec3{X: game.Width / 2}, 0, -1, game.Width, 1, ink)
	switch scene := p.World.Scene(); {
	case scene == game.SceneLobby:
		p.lobby()
		p.footer("Space: ready    C: shirt    Enter: the host starts at once")
	case scene == game.SceneEnd:
		p.banner(fmt.Sprintf("All %d crates are delivered", p.Delivered.Get(p.World.Root())))
		p.bags()
	case p.Stage.Playing():
		p.level()
		p.bags()
		p.footer("A, D: walk    Space: jump    E: pick up, throw    Q: eat an apple    Code " + p.Session.Code())
	case p.Stage.Level == nil && p.Stage.Map.Download != nil:
		p.banner(fmt.Sprintf("Getting the map: %d of %d bytes", p.Stage.Map.Download.Bytes(), p.Stage.Map.Download.Size()))
	default:
		p.banner("Waiting for everyone to load")
	}
}

func (p painter) lobby() {
	p.banner("Code " + p.Session.Code())
	peers := p.Session.Peers()
	for i, peer := range peers {
		at, status := geom.Vec3{X: game.Width/2 + 3*(float64(i)-float64(len(peers)-1)/2)}, "not ready"
		if p.IsReady(peer.ID) {
			status = "ready"
		}
		p.figure(at, peer.ID, game.Standing, 1)
		p.label(geom.Vec3{X: at.X, Y: 2.6}, peer.Name, 18, ink)
		p.label(geom.Vec3{X: at.X, Y: 2}, status, 14, ink)
	}
}

func (p painter) level() {
	l := p.Stage.Level
	span := func(s game.Span, y, height float64, fill color.Color) {
		p.box(geom.Vec3{X: (s.From + s.To) / 2}, 0, y, s.To-s.From, height, fill)
	}
	span(l.Dock, l.Lift.Height, 2, colornames.Palegreen)
	span(l.Ledge, l.Lift.Height-0.4, 0.4, ink)
	p.label(geom.Vec3{X: (l.Dock.From + l.Dock.To) / 2, Y: l.Lift.Height + 2.3}, "DOCK", 14, colornames.Seagreen)
	p.box(geom.Vec3{X: l.Lift.X}, 0, 0, 0.15, l.Lift.Height, colornames.Silver)
	for _, o := range p.World.Objects() {
		p.object(o)
	}
}

func (p painter) object(o *world.Object) {
	switch at, facing := o.Pose().Pos, p.Facing.Get(o); o.Kind() {
	case game.KindLift:
		p.box(at, 0, -0.3, game.LiftWidth, 0.3, colornames.Darkorange)
	case game.KindCrate:
		p.box(at, 0, 0, 0.9, 0.9, colornames.Saddlebrown)
		p.box(at, 0, 0.1, 0.7, 0.7, colornames.Burlywood)
	case game.KindCoin:
		p.box(at, 0, 0.4, 0.1+0.3*math.Abs(p.swing(3)), 0.4, colornames.Goldenrod)
	case game.KindRat:
		jaw := 0.0
		if p.Action.Get(o) == game.Biting {
			jaw = 0.15
		}
		p.box(at, 0, 0.05, 0.7, 0.35, colornames.Dimgray)
		p.box(at, 0.45*facing, 0.15+jaw, 0.3, 0.2, colornames.Dimgray)
		p.box(at, 0.45*facing, 0.08, 0.25, 0.07, colornames.Hotpink)
		p.box(at, -0.55*facing, 0.2+0.06*p.swing(14), 0.45, 0.05, colornames.Hotpink)
	case game.KindHero:
		p.figure(at, o.Owner(), p.Action.Get(o), facing)
	}
}

func (p painter) figure(at geom.Vec3, id p2pnet.PeerID, action game.Action, facing float64) {
	stride, lift := 0.13, 0.0
	switch action {
	case game.Walking:
		stride = 0.22 * p.swing(14)
	case game.Jumping:
		stride, lift = 0.22, 0.15
	case game.Standing, game.Biting:
	}
	p.box(at, -stride, lift, 0.18, 0.5, ink)
	p.box(at, stride, lift, 0.18, 0.5, ink)
	p.box(at, 0, 0.45, 0.6, 0.62, shirtOf(p.Game, id).dye)
	p.box(at, 0, 1.07, 0.44, game.HeroHeight-1.07, colornames.Tan)
	p.box(at, 0.13*facing, 1.27, 0.09, 0.09, ink)
}

func (p painter) bags() {
	for i, peer := range p.Session.Peers() {
		hero, x := p.World.Avatar(peer.ID), 3+6*float64(i)
		coins, _ := p.Bag.Get(hero, game.Coins)
		apples, _ := p.Bag.Get(hero, game.Apples)
		p.label(geom.Vec3{X: x, Y: game.Height + 0.5}, peer.Name, 18, shirtOf(p.Game, peer.ID).dye)
		p.label(geom.Vec3{X: x, Y: game.Height}, fmt.Sprintf("coins %d    apples %d", coins, apples), 14, ink)
	}
}

func (p painter) swing(speed float64) float64 { return math.Sin(speed * p.Session.Now().Seconds()) }

func (p painter) banner(s string) { p.label(geom.Vec3{X: game.Width / 2, Y: 7}, s, 36, ink) }

func (p painter) footer(s string) { p.label(geom.Vec3{X: game.Width / 2, Y: -0.6}, s, 14, sky) }

// box fills a rectangle whose lower edge has its middle at dx and dy from at.
func (p painter) box(at geom.Vec3, dx, dy, width, height float64, fill color.Color) {
	left, top := (at.X+dx-width/2)*metre, groundLine-(at.Y+dy+height)*metre
	vector.FillRect(p.screen, float32(left), float32(top), float32(width*metre), float32(height*metre), fill, false)
}

func (p painter) label(at geom.Vec3, s string, size float64, fill color.Color) {
	op := text.DrawOptions{LayoutOptions: text.LayoutOptions{PrimaryAlign: text.AlignCenter, SecondaryAlign: text.AlignCenter}}
	op.GeoM.Translate(at.X*metre, groundLine-at.Y*metre)
	op.ColorScale.ScaleWithColor(fill)
	text.Draw(p.screen, s, &text.GoTextFace{Source: p.font, Size: size}, &op)
}
