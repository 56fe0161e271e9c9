package p2pnet_test

import (
	"context"
	"math/rand/v2"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	junkPerHandshake = 20
	floodHandshakes  = 10_000
	floodSockets     = 50
)

// flood sends one socket's share: junk, and handshakes that it abandons once the host has done its part.
func flood(ctx context.Context, host net.Addr, seed byte, handshakes int64, abandoned *atomic.Int64) error {
	conn, err := net.DialUDP("udp", nil, host.(*net.UDPAddr))
	if err != nil {
		return err
	}
	defer conn.Close()
	random := rand.NewChaCha8([32]byte{seed})
	static, buf := handshake.NewStatic([32]byte{1: seed}), make([]byte, 1200)
	write := func(_ int, packet []byte) { _, _ = conn.Write(packet) } // one that is dropped is sent again
	for range handshakes {
		for range junkPerHandshake {
			junk := buf[:1+random.Uint64()%1200]
			_, _ = random.Read(junk) // never fails
			write(0, junk)
		}
		dialer := handshake.NewDialer(handshake.DialConfig{Static: static, Targets: 1, Random: random}, time.Now())
		for replied := false; !replied; {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			dialer.Poll(time.Now(), write)
			_ = conn.SetReadDeadline(dialer.Deadline()) // the socket is open
			if n, err := conn.Read(buf); err == nil {
				if replied = n > 0 && buf[0] == wire.Reply; !replied {
					_, _ = dialer.Receive(time.Now(), buf[:n]) // an offer, or an answer to junk
				}
			}
		}
		abandoned.Add(1)
	}
	return nil
}

func liveMemory() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse+stats.StackInuse) / (1 << 20)
}

// weatherFlood floods a host on loopback while one player calls it and, halfway through, another joins.
// It returns the slowest call, and by how many MiB the whole process had grown at most.
func weatherFlood(tb testing.TB, handshakes int64) (slowest time.Duration, growth float64) {
	ctx, cancel := context.WithTimeout(tb.Context(), 5*time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	cfg := p2pnet.Config{Listen: "127.0.0.1:0", ConnectTimeout: time.Minute}
	host, err := p2pnet.Host(cfg)
	must(tb, err)
	sessiontest.FailOnPanic(tb, host)
	defer host.Close()
	echo := p2pnet.NewCall[int, int]("echo")
	must(tb, echo.Handle(host, func(_ p2pnet.PeerID, n int) (int, error) { return n, nil }))
	running.Go(func() { _ = host.Run(ctx) }) // it ends with the test
	player, err := p2pnet.Join(ctx, host.Code(), cfg)
	must(tb, err)
	sessiontest.FailOnPanic(tb, player)
	defer player.Close()

	before := liveMemory()
	var abandoned atomic.Int64
	for seed := range byte(floodSockets) {
		running.Go(func() {
			if err := flood(ctx, host.LocalAddr(), seed, handshakes/floodSockets, &abandoned); err != nil {
				tb.Error(err)
				cancel()
			}
		})
	}
	pace := time.NewTicker(20 * time.Millisecond)
	defer pace.Stop()
	for n, joined := 0, false; abandoned.Load() < handshakes || !joined; n++ {
		<-pace.C
		began := time.Now()
		if answer, err := echo.Do(ctx, player, host.ID(), n); answer != n || err != nil {
			tb.Fatalf("call %d: got %d, %v", n, answer, err)
		}
		if slowest = max(slowest, time.Since(began)); !joined && abandoned.Load() > handshakes/2 {
			newcomer, err := p2pnet.Join(ctx, host.Code(), cfg)
			must(tb, err)
			must(tb, newcomer.Close())
			joined, growth = true, liveMemory()-before
		}
	}
	return slowest, max(growth, liveMemory()-before)
}

func TestFloodedHostServesItsPlayerAndAdmitsAnother(t *testing.T) {
	t.Parallel() // it mostly waits for the host's handshake budget
	handshakes := int64(floodHandshakes)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		handshakes = 1200 // still more than a host remembers; the detector makes each cost several times as much
	}
	weatherFlood(t, handshakes)
}

func BenchmarkFloodedHost(b *testing.B) {
	for b.Loop() {
		slowest, growth := weatherFlood(b, floodHandshakes)
		b.ReportMetric(growth, "MiB-grown")
		b.ReportMetric(slowest.Seconds()*1000, "ms-slowest-call")
	}
}
