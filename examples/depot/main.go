// Depot is a co-op game for up to four players, built on p2pnet and Ebitengine.
//
//	depot [flags]        hosts, and shows a code
//	depot [flags] CODE   joins
//
// Package game has the rules and the networking. This one has the files and the window.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/p2pnet/p2pnet/examples/depot/game"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

var (
	name     = flag.String("name", "Player", "what the others call you")
	profile  = flag.String("profile", "", "the `folder` for your identity and saved campaign (default: your name, under depot-profiles)")
	listen   = flag.String("listen", "", "local UDP `address` (default :7777 to host, any port to join)")
	mapFile  = flag.String("map", "", "host with this `file` as the second level")
	newGame  = flag.Bool("new", false, "host a new campaign, in place of the saved one")
	bot      = flag.Bool("bot", false, "let a bot play")
	headless = flag.Bool("headless", false, "let a bot play, with no window")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("depot: ")
	flag.Parse()
	if flag.NArg() > 1 {
		log.Fatal("usage: depot [flags] [CODE]")
	}
	if *profile == "" {
		*profile = filepath.Join("depot-profiles", *name)
	}
	if err := run(flag.Arg(0)); err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(code string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	savePath := filepath.Join(*profile, "campaign")
	cfg := game.Config{Save: func(campaign *p2pnet.Snapshot) {
		if err := campaign.WriteFile(savePath); err != nil {
			log.Print(err)
		}
	}}
	var err error
	if *mapFile != "" {
		if cfg.Map, err = os.ReadFile(*mapFile); err != nil {
			return err
		}
	}
	if code == "" && !*newGame {
		if cfg.Campaign, err = p2pnet.ReadSnapshotFile(savePath); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s, err := connect(ctx, code, cfg.Campaign)
	if err != nil {
		return err
	}
	defer s.Close() // a host hands the game over to another player
	fmt.Println("code:", s.Code())

	g, err := game.New(s, cfg)
	if err != nil {
		return err
	}
	defer g.Save()
	if !*headless {
		return playInWindow(ctx, g, *bot)
	}
	g.World.OnScene(func(scene string) { fmt.Println("scene:", scene) })
	for tick := time.Tick(time.Second / game.TickRate); ctx.Err() == nil && err == nil; <-tick {
		err = g.Tick(g.BotControls())
	}
	return err
}

func connect(ctx context.Context, code string, campaign *p2pnet.Snapshot) (*p2pnet.Session, error) {
	if err := os.MkdirAll(*profile, 0o700); err != nil {
		return nil, err
	}
	identity, err := p2pnet.LoadIdentity(filepath.Join(*profile, "identity"))
	if err != nil {
		return nil, err
	}
	cfg := game.SessionConfig(*name, identity, campaign)
	cfg.Listen, cfg.Logger = *listen, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if code == "" {
		return p2pnet.Host(cfg)
	}
	return p2pnet.Join(ctx, code, cfg)
}
