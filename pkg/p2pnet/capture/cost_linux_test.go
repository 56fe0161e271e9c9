package capture_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// The measured host is this test binary, started again, so that its CPU time is its own.
const hostVar = "CAPTURE_BENCHMARK_HOST"

const players, objects = 8, 200

func TestMain(m *testing.M) {
	if os.Getenv(hostVar) != "" {
		serve()
		return
	}
	os.Exit(m.Run())
}

// wanderers is a peer's share of the game: objects that walk at 3 m/s and turn at random.
type wanderers struct {
	world    *world.World
	dice     *rand.Rand
	objects  []*world.Object
	headings []float64
}

// newWanderers gives a player an avatar, and the host the other objects too.
func newWanderers(s *p2pnet.Session) *wanderers {
	g := &wanderers{world: must(world.New(s, world.Config{})), dice: rand.New(rand.NewPCG(uint64(s.ID()), 0))}
	spawn := func(spec world.Spec) {
		spec.Pose = at(g.dice.Float64()*100, g.dice.Float64()*100)
		g.objects, g.headings = append(g.objects, must(g.world.Spawn(spec, nil))), append(g.headings, g.dice.Float64()*7)
	}
	spawn(world.Spec{Kind: "hero", Avatar: true})
	for i := players; i < objects && s.IsHost(); i++ {
		spawn(world.Spec{Kind: "enemy"})
	}
	return g
}

func (g *wanderers) frame() {
	for i, o := range g.objects {
		g.headings[i] += (g.dice.Float64() - 0.5) / 5
		sin, cos := math.Sincos(g.headings[i] / 2)
		step := geom.Vec3{X: 2 * sin * cos, Z: cos*cos - sin*sin}.Scale(3.0 / 60)
		_ = o.Move(geom.Pose{Pos: o.Latest().Pose.Pos.Add(step), Rot: geom.Quat{Y: sin, W: cos}}) // a player's spawn takes a moment
	}
	g.world.Session().Update()
}

func TestTheFileIsAboutOnePlayersTraffic(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host, path := r.Host(p2pnet.Config{}), tempFile(t)
		game := newWanderers(host.Session)
		host.Loop = game.frame
		for range players - 1 {
			p := must(r.Join(host, netsim.Link{}, p2pnet.Config{}))
			p.Loop = newWanderers(p.Session).frame
		}
		r.For(time.Second)
		before := host.Stats()[0].BytesOut
		recorder := must(capture.Start(host.Session, game.world, capture.Config{Path: path}))
		r.For(30 * time.Second)
		r.Check(recorder.Close())
		size, traffic := uint64(open(t, path).Size), host.Stats()[0].BytesOut-before
		t.Logf("the file has %d bytes, %.2f times what one player was sent", size, float64(size)/float64(traffic))
		if size > traffic+traffic/2 || len(game.world.Objects()) != objects {
			t.Errorf("that is too much for %d objects", len(game.world.Objects()))
		}
	})
}

// serve prints its address. Each line of stdin ends the capture or starts one at that path, and is
// answered with the CPU seconds so far and the bytes sent to the first player.
func serve() {
	s := must(p2pnet.Host(p2pnet.Config{Listen: "127.0.0.1:0"}))
	defer s.Close()
	game, paths := newWanderers(s), make(chan string)
	fmt.Println(s.LocalAddr())
	go func() {
		defer close(paths)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			paths <- lines.Text()
		}
	}()
	var recorder *capture.Recorder
	for frames := time.Tick(sessiontest.Frame); ; {
		select {
		case <-frames:
			game.frame()
		case path, open := <-paths:
			if !open {
				return
			}
			if recorder != nil {
				must(0, recorder.Close())
				recorder = nil
			}
			var usage syscall.Rusage
			must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			fmt.Println(time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds(), s.Stats()[0].BytesOut)
			if path != "" {
				recorder = must(capture.Start(s, game.world, capture.Config{Path: path}))
			}
		}
	}
}

// measuredHost is a host in a process of its own, with its players in this one.
type measuredHost struct {
	ask       io.Writer
	answers   io.Reader
	cpu, sent float64
}

func startHost(b *testing.B) *measuredHost {
	process := exec.Command(must(os.Executable()))
	process.Env, process.Stderr = append(os.Environ(), hostVar+"=1"), os.Stderr
	ask, answers := must(process.StdinPipe()), bufio.NewReader(must(process.StdoutPipe()))
	must(0, process.Start())
	var playing sync.WaitGroup
	b.Cleanup(func() { playing.Wait(); _ = ask.Close(); _ = process.Wait() })
	var address string
	must(fmt.Fscanln(answers, &address))
	for range players - 1 {
		s := must(p2pnet.Join(b.Context(), address, p2pnet.Config{Listen: "127.0.0.1:0"}))
		playing.Go(func() {
			defer s.Close()
			for game, frames := newWanderers(s), time.Tick(sessiontest.Frame); b.Context().Err() == nil; <-frames {
				game.frame()
			}
		})
	}
	return &measuredHost{ask: ask, answers: answers}
}

// turn starts a capture at path, or none, and returns what the host has used since the last turn.
func (h *measuredHost) turn(path string) (cpu, sent float64) {
	cpu, sent = h.cpu, h.sent
	must(fmt.Fprintln(h.ask, path))
	must(fmt.Fscanln(h.answers, &h.cpu, &h.sent))
	return h.cpu - cpu, h.sent - sent
}

// BenchmarkHostCost runs two sessions side by side, so that both meet the same machine. Their hosts take turns to capture.
func BenchmarkHostCost(b *testing.B) {
	const turn = 15 * time.Second
	first, second := startHost(b), startHost(b)
	time.Sleep(2 * time.Second)
	var plain, captured, size, traffic float64
	var ratios []float64
	for b.Loop() {
		var with, without float64
		for range 2 {
			path := tempFile(b)
			first.turn(path)
			second.turn("")
			time.Sleep(turn)
			cpu, sent := first.turn("")
			otherCPU, _ := second.turn("")
			with, without, size, traffic = with+cpu, without+otherCPU, size+float64(open(b, path).Size), traffic+sent
			first, second = second, first
		}
		plain, captured, ratios = plain+without, captured+with, append(ratios, with/without)
	}
	seconds := 2 * turn.Seconds() * float64(len(ratios))
	b.ReportMetric(100*plain/seconds, "%core")
	b.ReportMetric(100*(captured/plain-1), "%more")
	b.ReportMetric(100*(slices.Min(ratios)-1), "least-%more")
	b.ReportMetric(100*(slices.Max(ratios)-1), "most-%more")
	b.ReportMetric(size/seconds, "file-B/s")
	b.ReportMetric(size/traffic, "file/traffic")
}
