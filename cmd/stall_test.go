package cmd

import (
	"context"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// crowdedGame hosts a world whose snapshot takes many packets, and updates it until freeze is called.
func crowdedGame(t *testing.T, sim simulation) (socket *netsim.Conn, freeze func()) {
	socket, err := sim.network.Listen("127.0.0.1:7777")
	must(err)
	s, err := p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{socket}})
	must(err)
	w, err := world.New(s, world.Config{})
	must(err)
	random := rand.New(rand.NewPCG(1, 1)) // or the snapshot would compress to next to nothing
	for range 1000 {
		pose := geom.Pose{Pos: geom.Vec3{X: random.Float64(), Y: random.Float64(), Z: random.Float64()}}
		_, err := w.Spawn(world.Spec{Kind: "a crate with a long name", Pose: pose}, nil)
		must(err)
	}
	ctx, freeze := context.WithCancel(context.Background())
	go func() { _ = s.Run(ctx) }()
	t.Cleanup(func() {
		freeze()
		s.Close()
	})
	return socket, freeze
}

func launchAtGame(sim simulation, line string) *scripttest.Process {
	return sim.launch(append(strings.Fields(strings.Replace(line, "TARGET", "127.0.0.1:7777", 1)), "--bind", "127.0.0.1", "--json")...)
}

func TestToolsGiveUpWhenOnlyKeepalivesGetThrough(t *testing.T) {
	for _, line := range []string{
		"dump-snapshot TARGET", "watch TARGET --for 1s", "bots TARGET -n 1 --for 1s", "ping TARGET --channel reliable --size 1100",
		"send-rpc TARGET big " + strings.Repeat("x", 5000), "send-rpc TARGET big --count 2000 " + strings.Repeat("x", 5000),
		"send-rpc TARGET echo --reply " + strings.Repeat("x", 5000),
	} {
		synctest.Test(t, func(t *testing.T) {
			sim := newSimulation(t)
			socket, _ := crowdedGame(t, sim)
			p, start := launchAtGame(sim, line+" --timeout 3s --sim delay=50ms"), time.Now()
			time.Sleep(290 * time.Millisecond) // the handshake's last packet has left the host
			socket.SetLink(netsim.Link{MTU: 100})
			p.MustExit(exitFailed)
			mustContain(t, &p.Stderr, "3s", "--timeout")
			if took := time.Since(start); took > 4800*time.Millisecond {
				t.Errorf("%.40s took %v", line, took)
			}
			if summary := scripttest.FindEvent(p.Stdout.String(), "summary"); summary != nil && !summary.Meets([]string{"sent=10", "received=0"}) {
				t.Errorf("got %v", summary)
			}
		})
	}
}

func TestSlowLinkMayTakeLongerThanTheTimeout(t *testing.T) {
	for _, line := range []string{
		"dump-snapshot TARGET", "ping TARGET --channel reliable --size 40000 -c 1", "ping TARGET --channel reliable -c 2 -i 5s",
		"send-rpc TARGET big " + strings.Repeat("x", 40000),
	} {
		synctest.Test(t, func(t *testing.T) {
			sim := newSimulation(t)
			crowdedGame(t, sim)
			start := time.Now()
			launchAtGame(sim, line+" --timeout 2s --sim rate=64kbit,queue=1s").MustExit(exitDone)
			if took := time.Since(start); took < 3*time.Second {
				t.Errorf("%.40s took only %v, which tests nothing", line, took)
			}
		})
	}
}

func TestInterruptBeforeAnyResultIsAFailure(t *testing.T) {
	for _, line := range []string{"bots TARGET", "ping TARGET --channel reliable --size 1100"} {
		synctest.Test(t, func(t *testing.T) {
			sim := newSimulation(t)
			socket, _ := crowdedGame(t, sim)
			p := launchAtGame(sim, line+" --sim delay=50ms")
			time.Sleep(290 * time.Millisecond)
			socket.SetLink(netsim.Link{MTU: 100})
			time.Sleep(900 * time.Millisecond)
			p.Kill()
			p.MustExit(exitFailed)
			mustContain(t, &p.Stderr, "interrupted before")
			if summary := scripttest.FindEvent(p.Stdout.String(), "summary"); summary != nil && summary.Get("sent") != "5" {
				t.Errorf("got %v", summary)
			}
		})
	}
}
