//go:build linux

// Crowd measures a host's CPU time with 50 players and 500 objects, on loopback. It prints the host's milliseconds
// and allocations a tick, and the share of the samples or writes that reached the players. It uses only the first release's
// API, so that it can be built against that too.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/p2pnet/p2pnet/bench/paths"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	players, objects = 50, 500
	rate             = 30
	warmUpTicks      = 4 * rate
	joinTimeout      = time.Minute
)

var (
	writes  = flag.Bool("writes", false, "write a variable of each object, instead of moving it")
	spread  = flag.Bool("spread", false, "give the players round trips from 10 to 206 ms")
	loss    = flag.Float64("loss", 0, "with -spread, the `share` of packets that is lost each way")
	ticks   = flag.Int("ticks", 5*rate, "how many ticks to measure")
	profile = flag.String("profile", "", "write the host's CPU profile to this `file`")
	join    = flag.String("join", "", "be the players of the host at this `address`")

	// measuring tells the players when to count.
	measuring = p2pnet.NewEvent[bool]("measuring")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("crowd: ")
	flag.Parse()
	if *join != "" {
		play(*join)
	} else {
		host()
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// host runs the players in a process of their own, so that the CPU time of this one is the host's.
func host() {
	s := must(p2pnet.Host(p2pnet.Config{Listen: "127.0.0.1:0", Dedicated: true, Limits: p2pnet.Limits{Players: players}}))
	w := must(world.New(s, world.Config{Rate: rate}))
	simulate := populate(w)
	var arrived bytes.Buffer
	others := exec.CommandContext(context.Background(), must(os.Executable()), append(os.Args[1:], "-join", s.LocalAddr().String())...)
	others.Stdout, others.Stderr = &arrived, os.Stderr
	check(others.Start())

	frames := time.NewTicker(time.Second / rate)
	run := func(ticks int, each func()) {
		for range ticks {
			<-frames.C
			each()
			s.Update()
		}
	}
	first := w.Objects()[0]
	joining := func(p p2pnet.Peer) bool { return !first.VisibleTo(p.ID) }
	for start := time.Now(); len(s.Stats()) < players || slices.ContainsFunc(s.Peers(), joining); run(1, func() {}) {
		if time.Since(start) > joinTimeout {
			check(errors.New("the players did not join"))
		}
	}
	run(warmUpTicks, simulate)

	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
	}
	check(measuring.RaiseToOthers(s, true))
	before, allocsBefore := cpuTime(), allocations()
	run(*ticks, simulate)
	used, allocs := cpuTime()-before, allocations()-allocsBefore
	check(measuring.RaiseToOthers(s, false))
	pprof.StopCPUProfile()

	run(rate, func() {})
	_ = s.Close() // the players' count says what did not arrive
	check(others.Wait())
	fmt.Printf("%.3f %.1f %s", used.Seconds()*1000/float64(*ticks), float64(allocs)/float64(*ticks), &arrived)
}

// populate spawns the objects, and returns a function that changes each of them.
func populate(w *world.World) (simulate func()) {
	rng, health := rand.New(rand.NewPCG(1, 2)), world.NewVar[float32](w, "health")
	var changes []func() error
	for range objects {
		next := paths.Wander(rng, rate)
		o := must(w.Spawn(world.Spec{Kind: "thing", Pose: next()}, nil))
		if *writes {
			changes = append(changes, func() error { return health.Set(o, rng.Float32()) })
		} else {
			changes = append(changes, func() error { return o.Move(next()) })
		}
	}
	return func() {
		for _, change := range changes {
			check(change())
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// play runs all of the players at 60 frames a second, until the host ends the session.
func play(address string) {
	joined := make(chan *p2pnet.Session)
	for i := range players {
		conn := must(net.ListenPacket("udp", "127.0.0.1:0"))
		if *spread {
			conn = netsim.Wrap(conn, netsim.Link{Delay: time.Duration(5+2*i) * time.Millisecond, Loss: *loss, Seed: uint64(i + 1)})
		}
		go func() {
			time.Sleep(time.Duration(i) * 20 * time.Millisecond) // a host limits the handshakes from one address
			joined <- must(p2pnet.Join(context.Background(), address, p2pnet.Config{Transports: []net.PacketConn{conn}, ConnectTimeout: joinTimeout}))
		}()
	}
	var sessions []*p2pnet.Session
	var arrived int64
	for range players {
		s := <-joined
		w := must(world.New(s, world.Config{Rate: rate}))
		written := 0
		w.OnVar(func(*world.Object, string, []byte, p2pnet.PeerID) { written++ })
		check(measuring.On(s, func(_ p2pnet.PeerID, begins bool) {
			total := int64(written)
			for _, o := range w.Objects() {
				total += int64(o.Motion().Received)
			}
			if begins {
				total = -total
			}
			arrived += total
		}))
		sessions = append(sessions, s)
	}
	// One goroutine plays for all. With one each, acknowledgements would wait behind them, and look like congestion.
	for frames := time.NewTicker(time.Second / 60); len(sessions) > 0; <-frames.C {
		sessions = slices.DeleteFunc(sessions, func(s *p2pnet.Session) bool {
			over := s.Err() != nil
			s.Update()
			return over
		})
	}
	fmt.Printf("%.3f\n", float64(arrived)/float64(*ticks*objects*players))
}
