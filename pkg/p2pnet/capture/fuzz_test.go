package capture_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// shortGame is a capture of two seconds that has a little of everything. The flag -update writes it anew.
const shortGame = "testdata/short.p2pcap"

// A capture that an earlier build wrote must go on playing.
func TestAStoredCapturePlays(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		if *update {
			dice, host := rand.New(rand.NewPCG(3, 1)), hostGame(r, p2pnet.Config{Name: "ada"})
			bo := joinGame(r, host, netsim.Link{}, p2pnet.Config{Name: "bo"})
			play(r, dice, 4*time.Second, host, bo)
			c := record(t, host)
			play(r, dice, 2*time.Second, host, bo)
			c.end(r)
			r.Check(os.WriteFile(shortGame, must(os.ReadFile(c.path)), 0o600))
		}
		file := open(t, shortGame)
		playback, _, viewer := replay(r, shortGame, badLink, capture.ReplayConfig{})
		finish(t, r, playback)
		checkSame(t, "the viewer", viewOf(viewer.Snapshot()), viewOf(must(file.At(file.Duration)).Snapshot))
		if len(viewer.world.Objects()) == 0 || len(viewer.heard) == 0 || !playback.Complete() {
			t.Errorf("the viewer has %d objects, and heard %v", len(viewer.world.Objects()), viewer.heard)
		}
	})
}

// FuzzChunks gives right checksums to a wrong state and second, and reads and plays them.
func FuzzChunks(f *testing.F) {
	chunks := chunksOf(must(os.ReadFile(shortGame)))
	f.Add(chunks[1].Body, chunks[2].Body)
	f.Fuzz(func(t *testing.T, state, second []byte) {
		var out bytes.Buffer
		w := must(capturefile.NewWriter(&out, &capturefile.Header{Self: 1}))
		_ = w.Write(capturefile.Chunk{Kind: capturefile.StateChunk, Time: chunks[1].Time, Body: state})
		_ = w.Write(capturefile.Chunk{Kind: capturefile.SecondChunk, Time: chunks[2].Time, Body: second})
		path := tempFile(t)
		if err := os.WriteFile(path, out.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		file := open(t, path)
		_, atEnd := file.At(file.Duration)
		walked := file.Walk(capturefile.Visitor{
			Notice: func(capturefile.Notice) {}, Event: func(capturefile.Event) {}, Links: func(time.Duration, []p2pnet.Stats) {},
			Objects: func(time.Duration, []capturefile.ObjectTraffic) {}, Change: func(time.Duration, tap.Change) {},
			Second: func(_ time.Duration, w *capturefile.World) { w.Places() },
		})
		for _, err := range []error{atEnd, walked} {
			if err != nil && !errors.Is(err, capture.ErrDamaged) {
				t.Fatal(err)
			}
		}
		sessiontest.Run(t, func(_ *testing.T, r *sessiontest.Rig) {
			r.Frame = 100 * time.Millisecond
			stage := hostGame(r, p2pnet.Config{})
			playback, err := capture.Replay(stage.Session, stage.world, path, capture.ReplayConfig{})
			if err != nil {
				return
			}
			if viewer, err := r.Join(stage.Peer, netsim.Link{}, p2pnet.Config{}); err == nil {
				newPlayer(r, viewer)
			}
			r.Until("the end of the replay", func() bool { return isDone(playback) })
		})
	})
}
