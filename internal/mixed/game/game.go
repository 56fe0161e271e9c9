// Package game drives the parts of the library that the p2pnet program does not reach. It is built against both
// this code and the release, so a file that uses newer API needs the build constraint "!released".
//
// It starts like p2pnet host and p2pnet join, reads commands as words on stdin, and prints JSON events.
package game

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

const frame = 20 * time.Millisecond

// features each add handlers and commands to a game before its first Update.
var features = []func(*game){addEvents, addTimer, addCalls, addScore, addTerrain, addObjects, addTally, addWalkers, addVoice}

type game struct {
	s        *p2pnet.Session
	w        *world.World
	codec    voice.Codec
	chat     *voicechat.Chat
	commands map[string]func(args []string) error
	frames   []func() // run after each Update
}

// Main plays until the session ends or the command quit.
func Main() {
	var codec voice.Codec
	pflag.TextVar(&codec, "codec", codec, "the codec of this player's voice")
	s := connect()
	w, err := world.New(s, world.Config{})
	must(err)
	g := &game{s: s, w: w, codec: codec, commands: map[string]func([]string) error{}}
	g.commands["quit"] = func([]string) error {
		w.Flush()
		return s.Close()
	}
	s.OnSync(func(_ *p2pnet.Snapshot, err error) {
		must(err)
		emit("synced", fields{})
	})
	s.OnHostChange(func(host p2pnet.PeerID) { emit("host_changed", fields{"host": host, "code": s.Code()}) })
	s.OnLeave(func(p p2pnet.Peer, why p2pnet.DisconnectError) {
		emit("peer_left", fields{"peer": p.ID, "reason": why.Reason})
	})
	for _, add := range features {
		add(g)
	}
	g.loop()
}

func connect() *p2pnet.Session {
	cfg := p2pnet.Config{ConnectTimeout: time.Minute, Logger: slog.Default()}
	pflag.StringVar(&cfg.Name, "name", "", "this player's name")
	pflag.BoolVar(&cfg.Migrate, "migrate", false, "let another player take over")
	pflag.Bool("json", true, "ignored: the output is always JSON")
	bind, port := pflag.String("bind", "127.0.0.1", "the local address"), pflag.String("port", "0", "the local port")
	sim := pflag.String("sim", "", "a simulated link")
	pflag.Parse()
	if *sim == "" {
		cfg.Listen = *bind + ":" + *port
	} else {
		cfg.Transports = []net.PacketConn{listenBehind(*sim, *bind+":"+*port)}
	}

	if pflag.Arg(0) == "host" {
		s, err := p2pnet.Host(cfg)
		must(err)
		emit("listening", fields{"address": s.LocalAddr().String(), "code": s.Code()})
		return s
	}
	s, err := p2pnet.Join(context.Background(), pflag.Arg(1), cfg)
	must(err)
	emit("connected", fields{"peer": s.ID()})
	return s
}

func listenBehind(spec, address string) net.PacketConn {
	link, err := netsim.ParseLink(spec)
	must(err)
	socket, err := net.ListenPacket("udp", address)
	must(err)
	return netsim.Wrap(socket, link)
}

func (g *game) loop() {
	lines := make(chan string)
	go func() {
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			lines <- in.Text()
		}
		lines <- "quit"
	}()
	for ticks := time.Tick(frame); g.s.Err() == nil; {
		select {
		case line := <-lines:
			g.run(strings.Fields(line))
		case <-ticks:
			g.s.Update()
			for _, f := range g.frames {
				f()
			}
		}
	}
	g.s.Update()
	emit("disconnected", fields{"message": g.s.Err().Error()})
}

// run treats a command that fails as a mistake in the script, or a fault in the library, and exits.
func (g *game) run(words []string) {
	command := g.commands[words[0]]
	if command == nil {
		log.Fatalf("unknown command %q", words)
	}
	if err := command(words[1:]); err != nil {
		log.Fatalf("%q: %v", words, err)
	}
}

type fields map[string]any

func emit(event string, f fields) {
	f["event"] = event
	must(json.NewEncoder(os.Stdout).Encode(f))
}

func number(word string) int {
	n, err := strconv.Atoi(word)
	must(err)
	return n
}

// text is an error's message, or "<nil>".
func text(err error) string { return fmt.Sprint(err) }

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
