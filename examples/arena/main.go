// Arena is a top-down shooter for up to eight players, built on p2pnet and Ebitengine.
//
//	arena [flags]        hosts, and shows a code
//	arena [flags] CODE   joins
//
// Package game has the rules and the networking. This one has the window and the sound devices.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/p2pnet/p2pnet/examples/arena/game"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

type options struct {
	name, listen, sim, target string
	bot, headless             bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("arena: ")
	var opts options
	flag.StringVar(&opts.name, "name", fmt.Sprint("Player ", 10+rand.IntN(90)), "what the others call you")
	flag.StringVar(&opts.listen, "listen", "", "local UDP `address` (default :7777 to host, any port to join)")
	flag.StringVar(&opts.sim, "sim", "", "play on a worse `link`, such as bad or delay=75ms,loss=10%")
	flag.BoolVar(&opts.bot, "bot", false, "let a bot play")
	flag.BoolVar(&opts.headless, "headless", false, "let a bot play, with no window or sound")
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "usage: arena [flags] [CODE]\nWith a code it joins, and without one it hosts.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	opts.target = flag.Arg(0)
	if err := run(opts); err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var sound devices
	if !opts.headless {
		sound = openDevices()
		defer sound.close()
	}
	s, err := connect(ctx, opts)
	if err != nil {
		return err
	}
	defer s.Close() // a host hands the game over to another player
	fmt.Println("code:", s.Code())

	micRate, speakerRate := sound.rates()
	g, err := game.New(s, game.Config{MicRate: micRate, SpeakerRate: speakerRate, Seed: rand.Uint64()})
	if err != nil {
		return err
	}
	sound.start(ctx, g.Voice)

	bot := game.NewBot(g, rand.Uint64())
	switch {
	case opts.headless:
		return playHeadless(ctx, g, bot)
	case opts.bot:
		return playInWindow(ctx, g, bot.Play)
	default:
		return playInWindow(ctx, g, func() game.Controls { return readControls(g) })
	}
}

func connect(ctx context.Context, opts options) (*p2pnet.Session, error) {
	cfg := p2pnet.Config{
		Name: opts.name, Game: "arena", Listen: opts.listen, Migrate: true,
		Limits: p2pnet.Limits{Players: game.MaxPlayers},
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if opts.sim != "" {
		link, err := netsim.ParseLink(opts.sim)
		if err != nil {
			return nil, fmt.Errorf("--sim: %w", err)
		}
		if opts.listen == "" && opts.target == "" {
			opts.listen = fmt.Sprint(":", p2pnet.DefaultPort)
		}
		conn, err := net.ListenPacket("udp", opts.listen)
		if err != nil {
			return nil, err
		}
		cfg.Transports = []net.PacketConn{netsim.Wrap(conn, link)}
	}
	if opts.target == "" {
		return p2pnet.Host(cfg)
	}
	return p2pnet.Join(ctx, opts.target, cfg)
}

func playHeadless(ctx context.Context, g *game.Game, bot *game.Bot) error {
	for tick := time.Tick(time.Second / game.TickRate); ctx.Err() == nil; <-tick {
		if err := g.Tick(bot.Play()); err != nil {
			return err
		}
	}
	return nil
}
