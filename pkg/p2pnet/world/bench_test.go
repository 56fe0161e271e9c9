package world

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// Benchmarks run in real time, on loopback.

func hostOnLoopback(b *testing.B) *World {
	s := must(p2pnet.Host(p2pnet.Config{Listen: "127.0.0.1:0"}))
	b.Cleanup(func() { _ = s.Close() })
	return must(New(s, Config{}))
}

func joinOnLoopback(host *World, link string) *World {
	conn := must(net.ListenPacket("udp", "127.0.0.1:0"))
	if link != "" {
		conn = netsim.Wrap(conn, must(netsim.ParseLink(link)))
	}
	s := must(p2pnet.Join(context.Background(), host.Session().LocalAddr().String(), p2pnet.Config{Transports: []net.PacketConn{conn}}))
	w := must(New(s, Config{}))
	for !s.Synced() {
		exchange(w, host)
	}
	return w
}

// exchange updates both, and waits for more to arrive.
func exchange(client, host *World) {
	client.Session().Update()
	host.Session().Update()
	select {
	case <-client.Session().Arrived():
	case <-host.Session().Arrived():
	case <-time.After(frame):
	}
}

// play runs 60 frames a second for d.
func play(d time.Duration, each func(), worlds ...*World) {
	frames := time.NewTicker(time.Second / 60)
	defer frames.Stop()
	for start := time.Now(); time.Since(start) < d; <-frames.C {
		each()
		for _, w := range worlds {
			w.Session().Update()
		}
	}
}

// BenchmarkSampleSize counts whole datagrams, for objects that turn and move on all axes up to 500 m out.
func BenchmarkSampleSize(b *testing.B) {
	host, random := hostOnLoopback(b), rand.New(rand.NewPCG(1, 1))
	places := make([]geom.Vec3, 50)
	for i := range places {
		places[i] = geom.Vec3{X: random.Float64() - 0.5, Y: random.Float64() - 0.5, Z: random.Float64() - 0.5}.Scale(1000)
		must(host.Spawn(Spec{Kind: "bee"}, nil))
	}
	client := joinOnLoopback(host, "")
	defer client.Session().Close()
	move := func() {
		for i, o := range host.Objects() {
			pose := circle(host.Session().Now())
			pose.Pos = pose.Pos.Add(places[i])
			_ = o.Move(pose)
		}
	}
	totals := func() (bytes, packets, samples, motion float64) {
		for _, o := range client.Objects() {
			samples += float64(o.Motion().Received)
		}
		s := client.Session().Stats()[0]
		return float64(s.BytesIn), float64(s.PacketsIn), samples, float64(host.Stats()[0].Bytes)
	}
	bytes0, packets0, _, _ := totals()
	for b.Loop() {
		play(5*time.Second, move, host, client)
	}
	bytes, packets, samples, _ := totals()
	b.ReportMetric((bytes-bytes0)/samples, "B/sample")
	b.ReportMetric((bytes-bytes0+28*(packets-packets0))/samples, "B/sample-with-IP")

	play(time.Second, func() {}, host, client)
	_, _, _, before := totals()
	play(time.Second, func() {}, host, client)
	_, _, _, after := totals()
	b.ReportMetric(after-before, "B/s-at-rest")
}

// BenchmarkCircle has owner and copy each on their own wifi link to the host.
func BenchmarkCircle(b *testing.B) {
	host := hostOnLoopback(b)
	owner, watcher := joinOnLoopback(host, "wifi,seed=1"), joinOnLoopback(host, "wifi,seed=2")
	defer owner.Session().Close()
	defer watcher.Session().Close()
	must(host.Spawn(Spec{Kind: "car", Owner: owner.Session().ID(), Pose: circle(host.Session().Now())}, nil))
	move := func() {
		if o, now := owner.Object(1), owner.Session().Now(); o != nil {
			_ = o.MoveAt(now, circle(now))
		}
	}
	play(2*time.Second, move, owner, host, watcher)
	var off []float64
	last, backwards := watcher.Object(1).Motion(), 0
	for b.Loop() {
		play(20*time.Second, func() {
			move()
			m := watcher.Object(1).Motion()
			off = append(off, m.Pose.Pos.Dist(circle(m.Time).Pos))
			if last.Pose.Pos.Cross(m.Pose.Pos).Y > 1e-9 {
				backwards++
			}
			last = m
		}, owner, host, watcher)
	}
	slices.Sort(off)
	b.ReportMetric(100*off[len(off)*99/100], "cm-p99")
	b.ReportMetric(float64(backwards), "steps-back")
	b.ReportMetric(float64(last.Delay.Milliseconds()), "ms-delay")
}

// BenchmarkJoin times a whole join, from the handshake to the last OnSpawn.
func BenchmarkJoin(b *testing.B) {
	for _, objects := range []int{10_000, 60_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			host := hostOnLoopback(b)
			health, label := NewVar[int](host, "health"), NewVar[string](host, "label")
			open, weight := NewVar[bool](host, "open"), NewVar[float64](host, "weight")
			for i := range objects {
				o := must(host.Spawn(Spec{Kind: "crate", Pose: circle(time.Duration(i) * time.Second)}, nil))
				if err := errors.Join(health.Set(o, i), label.Set(o, fmt.Sprint("crate ", i)), open.Set(o, i%2 == 0), weight.Set(o, float64(i)/7)); err != nil {
					b.Fatal(err)
				}
			}
			host.Session().Update()
			var slowest time.Duration
			b.ReportAllocs()
			for b.Loop() {
				start := time.Now()
				client := joinOnLoopback(host, "")
				slowest = max(slowest, time.Since(start))
				b.StopTimer()
				if got := len(client.Objects()); got != objects {
					b.Fatalf("got %d objects", got)
				}
				_ = client.Session().Close()
				host.Session().Update()
				b.StartTimer()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/join")
			b.ReportMetric(slowest.Seconds()*1000, "ms-slowest")
		})
	}
}

// BenchmarkMemory has one client write all that it may, in each of the costliest shapes, and weighs the host.
func BenchmarkMemory(b *testing.B) {
	lists := func(w *World) (all []*List[int]) {
		for i := range value.MaxEntries {
			all = append(all, NewList[int](w, string(rune('!'+i))))
		}
		return all
	}
	for _, shape := range []struct {
		name         string
		lists, items int
		edited       bool
	}{
		{"long lists", 1, 20_000, true},
		{"short lists", value.MaxEntries, 1, true},
		{"tiny variables", value.MaxEntries, 0, false},
	} {
		b.Run(shape.name, func(b *testing.B) {
			for b.Loop() {
				host := hostOnLoopback(b)
				client := joinOnLoopback(host, "")
				used, spec := lists(client)[:shape.lists], Spec{Kind: "crate"}
				for _, list := range used {
					spec.Vars = append(spec.Vars, list.Initial(make([]int, shape.items)...))
				}
				for refused := false; !refused; {
					answered := false
					must(client.Spawn(spec, func(o *Object, err error) {
						answered, refused = true, err != nil
						for i := 0; shape.edited && !refused && i < len(used); i++ {
							_ = used[i].Set(o, 0, 1)
						}
					}))
					for !answered {
						exchange(client, host)
					}
				}
				_ = client.Session().Close()
				host.Session().Update()
				full := liveHeap()
				for _, o := range host.Objects() {
					_ = o.Despawn(nil)
				}
				host.Session().Update()
				host.Objects() // which lets go of the last despawned ones
				b.ReportMetric((full-liveHeap())/(1<<20), "MiB")
			}
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools let go at the second
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkScaling reports the time of one operation at two sizes, which should be about the same.
func BenchmarkScaling(b *testing.B) {
	for _, n := range []int{400, 4000} {
		report := func(b *testing.B) { b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/each") }
		b.Run(fmt.Sprint("list/", 5*n), func(b *testing.B) {
			w := hostOnLoopback(b)
			list, o := NewList[int](w, "list"), must(w.Spawn(Spec{Kind: "chest"}, nil))
			for b.Loop() {
				_ = list.Replace(o, make([]int, 5*n))
				for list.Remove(o, 0) == nil {
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*5*n), "ns/each")
		})
		b.Run(fmt.Sprint("zones/", n), func(b *testing.B) {
			w := hostOnLoopback(b)
			for b.Loop() {
				for i := range n {
					_ = w.AddZone(Zone{Name: fmt.Sprint(i)})
				}
				for i := range n {
					_ = w.RemoveZone(fmt.Sprint(i))
				}
			}
			report(b)
		})
		b.Run(fmt.Sprint("objects/", 8*n), func(b *testing.B) {
			w := hostOnLoopback(b)
			w.replica.cfg.Limits.Objects = maxObjects
			for range 8 * n {
				must(w.Spawn(Spec{Kind: "crate"}, nil))
			}
			for b.Loop() {
				must(w.Spawn(Spec{Kind: "crate"}, nil))
				w.Objects()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*8*n), "ns/each")
		})
	}
}
