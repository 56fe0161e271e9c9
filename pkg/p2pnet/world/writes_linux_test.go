package world

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// The readers are this test binary, started again, so that the CPU time of this process is the host's.
const readersAddressVar = "P2PNET_READERS_ADDRESS"

// BenchmarkWrites has a host write 500 variables 30 times a second, for 50 players.
func BenchmarkWrites(b *testing.B) {
	const players, writes, rate, ticks = 50, 500, 30, 60
	if address, ok := os.LookupEnv(readersAddressVar); ok {
		readUntilTheEnd(address, players)
		return
	}
	s := must(p2pnet.Host(p2pnet.Config{Listen: "127.0.0.1:0", Dedicated: true, Limits: p2pnet.Limits{Players: players}}))
	w := must(New(s, Config{}))
	health := NewVar[float32](w, "health")
	for range writes {
		must(w.Spawn(Spec{Kind: "thing"}, nil))
	}
	readers := exec.CommandContext(b.Context(), must(os.Executable()), "-test.run=^$", "-test.bench=^BenchmarkWrites$", "-test.benchtime=1x")
	readers.Env, readers.Stderr = append(os.Environ(), readersAddressVar+"="+s.LocalAddr().String()), os.Stderr
	if err := readers.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { _ = s.Close(); _ = readers.Wait() }()
	objects, frames := w.Objects(), time.NewTicker(time.Second/rate)
	defer frames.Stop()
	joining := func(p p2pnet.Peer) bool { return !objects[0].VisibleTo(p.ID) }
	for len(s.Stats()) < players || slices.ContainsFunc(s.Peers(), joining) {
		<-frames.C
		s.Update()
	}
	cpu := func() time.Duration {
		if err := s.WaitAcked(b.Context()); err != nil {
			b.Fatal(err)
		}
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := cpu()
	for b.Loop() {
		for range ticks {
			<-frames.C
			for _, o := range objects {
				_ = health.Set(o, rand.Float32())
			}
			s.Update()
		}
	}
	b.ReportMetric((cpu()-before).Seconds()*1000/float64(b.N*ticks), "CPU-ms/tick")
}

func readUntilTheEnd(address string, players int) {
	var sessions []*p2pnet.Session
	for range players {
		s := must(p2pnet.Join(context.Background(), address, p2pnet.Config{Listen: "127.0.0.1:0"}))
		must(New(s, Config{}))
		sessions = append(sessions, s)
	}
	for slices.ContainsFunc(sessions, func(s *p2pnet.Session) bool { return s.Err() == nil }) {
		for _, s := range sessions {
			s.Update()
		}
		time.Sleep(frame)
	}
}
