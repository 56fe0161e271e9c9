package inspect

import (
	"bufio"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var (
	crowdFile = flag.String("crowd", "", "the capture that TestRecordCrowd writes and BenchmarkInspect reads")
	crowdTime = flag.Duration("crowd-time", 2*time.Minute, "how long TestRecordCrowd plays")
)

// TestRecordCrowd captures 8 players and 200 moving objects. It is a test because a benchmark has no virtual time.
func TestRecordCrowd(t *testing.T) {
	if *crowdFile == "" {
		t.Skip("it only makes the benchmark's input, given -crowd FILE")
	}
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := newGame(r, "Host", p2pnet.Config{})
		var players []*player
		for i := range 8 {
			link := home
			link.Loss, link.Seed = 0.01, uint64(i)
			players = append(players, g.join(fmt.Sprint("Player ", i+1), link))
		}
		for range 200 {
			g.spawnMoving(g.host, world.Spec{Kind: "wolf"})
		}
		stop, shot := record(t, g.host), p2pnet.NewEvent[int]("shot")
		for i := range int(*crowdTime / (100 * time.Millisecond)) {
			r.Check(shot.RaiseToAll(players[i%8].Session, i))
			r.Check(g.host.moving[i%200].SetVar("hp", []byte{byte(i % 23)}))
			r.For(100 * time.Millisecond)
		}
		data, err := os.ReadFile(stop())
		must(t, err)
		must(t, os.WriteFile(*crowdFile, data, 0o600))
	})
}

// BenchmarkInspect reads the crowd's capture, repeated to an hour and to ten.
func BenchmarkInspect(b *testing.B) {
	if *crowdFile == "" {
		b.Skip("it needs -crowd FILE, which TestRecordCrowd writes")
	}
	for _, hours := range []int{1, 10} {
		b.Run(fmt.Sprintf("%dh", hours), func(b *testing.B) {
			path := repeat(b, *crowdFile, time.Duration(hours)*time.Hour)
			b.Run("summary", func(b *testing.B) { measure(b, path, Options{}) })
			b.Run("html", func(b *testing.B) { measure(b, path, Options{HTML: path + ".html"}) })
			b.Run("events", func(b *testing.B) { measure(b, path, Options{Events: true}) })
			b.Run("at", func(b *testing.B) { measure(b, path, Options{At: new(End)}) })
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure reports the CPU time, and the most memory that the process has from the system.
func measure(b *testing.B, path string, o Options) {
	debug.FreeOSMemory()
	done, peak := make(chan struct{}), make(chan uint64)
	go func() {
		var most uint64
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for tick := time.Tick(50 * time.Millisecond); ; <-tick {
			metrics.Read(samples)
			most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-done:
				peak <- most
				return
			default:
			}
		}
	}()
	before := cpuTime(b)
	for b.Loop() {
		out, ctx := ui.New(b.Context(), io.Discard, io.Discard)
		must(b, Run(ctx, out, path, o))
		out.Flush()
	}
	close(done)
	b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(<-peak)/(1<<20), "peak-MiB")
}

// repeat writes a capture that holds the given one again and again, each time later.
func repeat(b *testing.B, source string, length time.Duration) string {
	f, err := capturefile.Open(source)
	must(b, err)
	defer f.Close()
	path := filepath.Join(b.TempDir(), "long.p2pcap")
	file, err := os.Create(path)
	must(b, err)
	buffered := bufio.NewWriter(file)
	w, err := capturefile.NewWriter(buffered, &f.Header)
	must(b, err)
	chunks := readChunks(b, source)
	for shift := time.Duration(0); shift < length; shift += f.Duration {
		for _, c := range chunks {
			c.Time += shift
			if c.Time > f.Clock+length {
				break
			}
			if c.Kind == capturefile.SecondChunk && len(c.Body) > 0 { // only the time of its first entry is absolute
				first, n := binary.Uvarint(c.Body[1:])
				c.Body = append(binary.AppendUvarint([]byte{c.Body[0]}, first+uint64(shift.Milliseconds())), c.Body[1+n:]...)
			}
			must(b, w.Write(c))
		}
	}
	must(b, w.End())
	must(b, buffered.Flush())
	must(b, file.Close())
	return path
}
