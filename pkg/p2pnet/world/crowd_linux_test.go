package world

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// The crowd's host is this test binary, started again, so that its CPU time and memory are its own.
const crowdRadiusVar = "P2PNET_CROWD_RADIUS"

func TestMain(m *testing.M) {
	if radius, ok := os.LookupEnv(crowdRadiusVar); ok {
		serveCrowd(must(strconv.ParseFloat(radius, 64)))
		return
	}
	os.Exit(m.Run())
}

// serveCrowd prints its address, and then its CPU seconds and peak KiB for each line of stdin, until that ends.
func serveCrowd(radius float64) {
	s := must(p2pnet.Host(p2pnet.Config{Listen: "127.0.0.1:0", Dedicated: true, Limits: p2pnet.Limits{Players: 256}}))
	defer s.Close()
	must(New(s, Config{Radius: radius}))
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		fmt.Println(s.LocalAddr())
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			var usage syscall.Rusage
			_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
			// Maxrss would include what the parent held when it forked.
			peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(must(os.ReadFile("/proc/self/status")))[1]
			fmt.Printf("%f %s\n", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds(), peak)
		}
	}()
	_ = s.Run(ctx)
}

// bot walks in a small circle, and counts what it gets while measuring is open.
type bot struct {
	samples, seconds map[ObjectID]float64
	bytes            float64
}

func (bot *bot) play(address string, home geom.Vec3, joined func(), start, stop <-chan struct{}) {
	s := must(p2pnet.Join(context.Background(), address, p2pnet.Config{Listen: "127.0.0.1:0", ConnectTimeout: 30 * time.Second}))
	defer s.Close()
	w := must(New(s, Config{}))
	must(w.Spawn(Spec{Kind: "avatar", Avatar: true, Pose: geom.Pose{Pos: home}}, func(*Object, error) { joined() }))
	var last time.Time
	frames := time.NewTicker(time.Second / 20)
	defer frames.Stop()
	for {
		select {
		case <-start:
			start, last, bot.bytes = nil, time.Now(), -float64(s.Stats()[0].BytesIn)
			w.OnMove(func(o *Object, s Sample) {
				if !s.Rest && !o.Mine() {
					bot.samples[o.ID()]++
				}
			})
		case <-stop:
			bot.bytes += float64(s.Stats()[0].BytesIn)
			return
		case <-frames.C:
			if avatar := w.Avatar(w.Session().ID()); avatar != nil {
				pose := circle(s.Now() + time.Duration(w.Session().ID())*time.Second)
				pose.Pos = home.Add(pose.Pos.Scale(0.1))
				_ = avatar.Move(pose)
			}
			if s.Update(); start != nil {
				continue
			}
			elapsed := time.Since(last)
			last = last.Add(elapsed)
			for _, o := range w.replica.sorted() {
				if !o.Mine() {
					bot.seconds[o.ID()] += elapsed.Seconds()
				}
			}
		}
	}
}

// BenchmarkCrowd has players at 20 Hz on a square grid, 10 m apart: all in view, or with a radius of 25 m.
func BenchmarkCrowd(b *testing.B) {
	for _, crowd := range []struct{ players, radius int }{{100, 0}, {25, 25}, {250, 25}} {
		b.Run(fmt.Sprintf("players=%d/radius=%d", crowd.players, crowd.radius), func(b *testing.B) {
			benchmarkCrowd(b, crowd.players, crowd.radius)
		})
	}
}

func benchmarkCrowd(b *testing.B, players, radius int) {
	host := exec.CommandContext(b.Context(), must(os.Executable()))
	host.Env, host.Stderr = append(os.Environ(), fmt.Sprint(crowdRadiusVar, "=", radius)), os.Stderr
	ask, answers := must(host.StdinPipe()), bufio.NewReader(must(host.StdoutPipe()))
	if err := host.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { _ = ask.Close(); _ = host.Wait() }()
	var address string
	must(fmt.Fscanln(answers, &address))
	usage := func() (cpu, peakKiB float64) {
		must(fmt.Fprintln(ask))
		must(fmt.Fscanln(answers, &cpu, &peakKiB))
		return cpu, peakKiB
	}

	bots, side := make([]bot, players), int(math.Ceil(math.Sqrt(float64(players))))
	start, stop, joined := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var running sync.WaitGroup
	for i := range bots {
		bots[i] = bot{samples: map[ObjectID]float64{}, seconds: map[ObjectID]float64{}}
		home := geom.Vec3{X: float64(i%side) * 10, Z: float64(i/side) * 10}
		running.Go(func() { bots[i].play(address, home, func() { joined <- struct{}{} }, start, stop) })
		if i%10 == 9 || i == players-1 {
			for range i%10 + 1 {
				<-joined
			}
		}
	}
	time.Sleep(2 * time.Second)
	cpuBefore, _ := usage()
	close(start)
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	cpu, peak := usage()
	close(stop)
	running.Wait()

	var bytes, samples, seconds float64
	least := math.Inf(1)
	for _, bot := range bots {
		bytes += bot.bytes
		for id, seen := range bot.seconds {
			samples, seconds = samples+bot.samples[id], seconds+seen
			if seen > 5 {
				least = min(least, bot.samples[id]/seen)
			}
		}
	}
	core := 100 * (cpu - cpuBefore) / b.Elapsed().Seconds()
	b.ReportMetric(core, "%core")
	b.ReportMetric(core/float64(players), "%core/player")
	b.ReportMetric(peak/1024, "MiB")
	b.ReportMetric(samples/seconds, "samples/s")
	b.ReportMetric(least, "least-samples/s")
	b.ReportMetric(bytes/seconds, "B/s/visible")
	b.ReportMetric(seconds/b.Elapsed().Seconds()/float64(players), "visible")
}
