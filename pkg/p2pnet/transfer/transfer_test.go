package transfer_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/transfer"
)

func TestContentArrivesWhole(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo, cy := g.join(home+",loss=5%,jitter=5ms"), g.join(home)
		for _, size := range []int64{0, 1, 16 << 10, 16<<10 + 1, 300_000} {
			for i, pair := range [][2]*player{{g.host, bo}, {bo, g.host}, {bo, cy}} {
				data := content(size)
				sent := g.send(pair[0], pair[1], data)
				g.ends(sent, nil)
				got := g.saved(pair[1], data)
				if sent.Bytes() != size || got.Sum() != sha256.Sum256(data) || got.Peer() != pair[0].ID() || !got.Incoming() || sent.Incoming() {
					t.Errorf("%d bytes on route %d: sent %+v, got %+v", size, i, sent, got)
				}
			}
		}
	})
}

func TestProgressRisesAtBothEnds(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo := g.join(home)
		var seen [2][]int64
		for i, p := range []*player{g.host, bo} {
			p.OnProgress(func(t *transfer.Transfer) { seen[i] = append(seen[i], t.Bytes()) })
		}
		g.ends(g.send(g.host, bo, content(1e6)), nil)
		for _, steps := range seen {
			if len(steps) < 20 || steps[0] != 0 || !slices.IsSorted(steps) {
				t.Errorf("progress was %v", steps)
			}
		}
	})
}

// onceOnly can be read only once, and counts how often it is closed.
type onceOnly struct {
	io.Reader
	closed atomic.Int32
}

func (o *onceOnly) Close() error {
	o.closed.Add(1)
	return nil
}

func TestOneReaderServesManyAtTheirOwnPace(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		from, slow, fast := g.join(home), g.join("rate=1mbit,delay=10ms"), g.join(home)
		const size = 1_500_000
		reader := &onceOnly{Reader: noise(size)}
		transfers, err := from.SendToOthers("map.bin", reader)
		g.Check(err)
		g.saved(fast, content(size))
		if len(transfers) != 3 || transfers[1].Bytes() > size/2 || reader.closed.Load() != 0 {
			t.Errorf("the fast player waited for the slow one, who has %d bytes", transfers[1].Bytes())
		}
		g.saved(slow, content(size))
		g.saved(g.host, content(size))
		g.For(time.Second)
		if n := reader.closed.Load(); n != 1 {
			t.Errorf("the content was closed %d times", n)
		}
	})
}

func TestMemoryDoesNotGrowWithTheContent(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		const size = 48 << 20
		bo := g.join("")
		bo.answer = func(o *transfer.Offer) { o.Accept(io.Discard) }
		heap := func() int64 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		before := heap()
		transfers, err := g.host.Send("big", noise(size), bo.ID())
		g.Check(err)
		g.halfway(transfers[0])
		if grown := heap() - before; grown > size/3 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		g.ends(transfers[0], nil)
	})
}

func TestReceiverDecides(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo := g.equip(g.joinBare(home, p2pnet.Config{}), transfer.Config{MaxSize: 100_000})
		data := content(100_000)
		g.For(time.Second)
		before := bytesIn(bo)

		large := g.send(g.host, bo, content(100_001))
		g.ends(large, p2pnet.ErrTooLarge)
		g.ends(large, transfer.ErrRefused)
		if bo.offers != 0 {
			t.Error("the game saw an offer over its limit")
		}

		bo.answer = func(o *transfer.Offer) { o.Refuse("no mods") }
		refused := g.send(g.host, bo, data)
		g.ends(refused, transfer.ErrRefused)
		if !strings.Contains(refused.Err().Error(), "no mods") {
			t.Errorf("the reason is missing from %q", refused.Err())
		}

		bo.answer = (*transfer.Offer).Have
		had := g.send(g.host, bo, data)
		g.ends(had, nil)
		if had.Skipped() != had.Size() || bytesIn(bo)-before > 5000 {
			t.Errorf("skipped %d bytes, and %d were sent", had.Skipped(), bytesIn(bo)-before)
		}

		var waiting *transfer.Offer
		bo.answer, bo.offers = func(o *transfer.Offer) { waiting = o }, 0
		late := g.send(g.host, bo, data)
		g.For(3 * time.Minute)
		var got bytes.Buffer
		waiting.Accept(&got)
		waiting.Refuse("too late")
		g.ends(late, nil)
		if !bytes.Equal(got.Bytes(), data) || bo.offers != 1 {
			t.Errorf("got %d bytes after %d offers", got.Len(), bo.offers)
		}
	})
}

func TestPeersThatTakeNoTransfers(t *testing.T) {
	play(t, p2pnet.Config{}, func(_ *testing.T, g *game) {
		bare, silent := g.joinBare(home, p2pnet.Config{}), g.joinBare(home, p2pnet.Config{})
		_, err := transfer.New(silent.Session, transfer.Config{})
		g.Check(err)
		g.For(time.Second)
		transfers, err := g.host.Send("map", noise(10), bare.ID(), silent.ID())
		g.Check(err)
		g.ends(transfers[0], transfer.ErrUnsupported)
		g.ends(transfers[1], transfer.ErrRefused)
	})
}

func TestBadSendFailsAtOnce(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo := g.join("").ID()
		for _, c := range []struct {
			name string
			to   []p2pnet.PeerID
			want string
		}{
			{"", []p2pnet.PeerID{bo}, "name"},
			{strings.Repeat("x", 256), []p2pnet.PeerID{bo}, "name"},
			{"map", nil, "nobody"},
			{"map", []p2pnet.PeerID{9}, "9"},
			{"map", []p2pnet.PeerID{g.host.ID()}, "itself"},
			{"map", []p2pnet.PeerID{bo, bo}, "twice"},
		} {
			reader := &onceOnly{Reader: noise(1)}
			if _, err := g.host.Send(c.name, reader, c.to...); err == nil || !strings.Contains(err.Error(), c.want) || reader.closed.Load() != 1 {
				t.Errorf("%.10q to %v: %v, and closed %d times", c.name, c.to, err, reader.closed.Load())
			}
		}
	})
}

func TestEitherEndCancels(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo := g.join(home)
		for _, canceller := range []*player{g.host, bo} {
			sent := g.send(g.host, bo, content(3e6))
			g.halfway(sent)
			canceller.Transfers()[0].Cancel()
			g.ends(sent, transfer.ErrCancelled)
			g.ends(g.last(bo), transfer.ErrCancelled)
			g.For(time.Second)
			before := bytesIn(bo)
			g.For(time.Second)
			if left := g.files(bo); left != nil || bytesIn(bo)-before > 2000 {
				t.Errorf("%v was left, and %d bytes came afterwards", left, bytesIn(bo)-before)
			}
		}
	})
}

func TestContentThatChangesIsNotSaved(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo, path := g.join(home), filepath.Join(t.TempDir(), "map")
		for _, changed := range [][]byte{make([]byte, 3e6), nil} {
			g.Check(os.WriteFile(path, content(3e6), 0o600))
			file, err := os.Open(path)
			g.Check(err)
			transfers, err := g.host.Send("map", file, bo.ID())
			g.Check(err)
			g.Until("it has begun", func() bool { return transfers[0].Bytes() > 0 })
			g.Check(os.WriteFile(path, changed, 0o600))
			g.ends(transfers[0], transfer.ErrDamaged)
			g.ends(g.last(bo), transfer.ErrDamaged)
			if left := g.files(bo); left != nil {
				t.Errorf("%v was left", left)
			}
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestFailingDisksEndOnlyTheTransfer(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo, full := g.join(home), errors.New("disk full")
		transfers, err := g.host.Send("map", iotest.ErrReader(full), bo.ID())
		g.Check(err)
		g.ends(transfers[0], full)

		bo.answer = func(o *transfer.Offer) {
			o.Accept(writerFunc(func([]byte) (int, error) { return 0, &os.PathError{Op: "write", Path: "secret", Err: full} }))
		}
		sent := g.send(g.host, bo, content(1e6))
		g.ends(g.last(bo), full)
		g.Until("the sender hears", sent.Done)
		if remote, ok := errors.AsType[*p2pnet.RemoteError](sent.Err()); !ok || remote.Message != "the receiver failed: disk full" {
			t.Errorf("the sender got %v", sent.Err())
		}
	})
}

func TestStuckDiskHoldsUpNothingElse(t *testing.T) {
	play(t, p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 1 << 20}}, func(t *testing.T, g *game) {
		bo, unstick := g.join(home), make(chan struct{})
		bo.answer = func(o *transfer.Offer) {
			o.Accept(writerFunc(func(p []byte) (int, error) {
				<-unstick
				return len(p), nil
			}))
			bo.answer = func(o *transfer.Offer) { o.SaveIn(bo.dir) }
		}
		stuck := g.send(g.host, bo, content(2e6))
		g.For(20 * time.Second)
		g.ends(g.send(g.host, bo, content(1e6)), nil)
		if stuck.Bytes() > 1<<19 {
			t.Errorf("%d bytes wait for the disk", stuck.Bytes())
		}
		close(unstick)
		g.ends(stuck, nil)
	})
}

func TestLoadingPeerPausesOnlyItsOwnTransfers(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		const link = "rate=50mbit,delay=10ms"
		from, loading, other := g.join(link), g.join(link), g.join(link)
		loading.answer = func(o *transfer.Offer) { o.Accept(io.Discard) }
		data := content(5e6)
		paused := []*transfer.Transfer{g.send(from, loading, data), g.send(from, loading, data), g.send(g.host, loading, data), g.send(other, loading, data)}
		g.halfway(paused[0])
		loading.Stalled = true
		chat, heard := p2pnet.NewEvent[int]("chat"), 0
		g.Check(chat.On(loading.Session, func(p2pnet.PeerID, int) { heard++ }))
		start := time.Now()
		g.ends(g.send(from, other, data), nil)
		if took := time.Since(start); took > 3*time.Second {
			t.Errorf("a transfer to another player took %v", took)
		}
		for i := range 90 {
			g.Check(chat.RaiseToOthers(from.Session, i))
			g.For(time.Second)
		}
		if paused[0].Done() {
			t.Fatalf("the transfer did not pause: %v", paused[0].Err())
		}
		loading.Stalled = false
		for _, sent := range paused {
			g.ends(sent, nil)
		}
		if heard != 90 {
			t.Errorf("%d of 90 events arrived", heard)
		}
	})
}

func TestManySmallTransfersTakeTurns(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo := g.join(home)
		for i := range 100 {
			_, err := g.host.Send(fmt.Sprint("file", i), noise(int64(i)), bo.ID())
			g.Check(err)
		}
		if !g.Await(4*time.Second, func() bool { return len(g.host.ended) == 100 }) || len(g.files(bo)) != 100 {
			t.Errorf("%d ended, and %d were saved", len(g.host.ended), len(g.files(bo)))
		}
	})
}

func TestSameContentFromTwoSendersAtOnce(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		bo, cy, data := g.join(home), g.join(home), content(500_000)
		first, second := g.send(g.host, bo, data), g.send(cy, bo, data)
		g.ends(first, nil)
		g.ends(second, nil)
		g.saved(bo, data)
		if got := g.files(bo); !slices.Equal(got, []string{"map-2.bin", "map.bin"}) {
			t.Errorf("the folder has %v", got)
		}
	})
}
