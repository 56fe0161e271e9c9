package inspect

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// FuzzInspect overwrites a part of a capture and makes its checksums right again. It must be shown, or refused as damaged.
func FuzzInspect(f *testing.F) {
	var header capturefile.Header
	var chunks []capturefile.Chunk
	f.Add(uint8(0), uint16(0), []byte{})
	f.Add(uint8(0), uint16(40), []byte{0xff})
	f.Add(uint8(1), uint16(90), []byte{0, 0})
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, patch []byte) {
		if chunks == nil {
			header, chunks = recordSkirmish(t)
		}
		var file bytes.Buffer
		w, err := capturefile.NewWriter(&file, &header)
		must(t, err)
		for i, c := range chunks {
			if i == int(which)%len(chunks) {
				c.Body = slices.Clone(c.Body)
				copy(c.Body[int(offset)%(len(c.Body)+1):], patch)
			}
			must(t, w.Write(c))
		}
		path := filepath.Join(t.TempDir(), "changed.p2pcap")
		must(t, os.WriteFile(path, file.Bytes(), 0o600))
		for _, o := range []Options{{HTML: path + ".html"}, {Events: true}, {At: new(End)}} {
			for _, asJSON := range []bool{false, true} {
				text, err := run(t, path, o, asJSON)
				if err != nil && (len(patch) == 0 || !errors.Is(err, capturefile.ErrDamaged)) || bytes.Contains(text, []byte("\x1b")) {
					t.Errorf("%+v gives %v and %.500q", o, err, text)
				}
			}
		}
	})
}

// recordSkirmish has many kinds of entry in few bytes.
func recordSkirmish(t *testing.T) (header capturefile.Header, chunks []capturefile.Chunk) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		g := newGame(r, "Ada", p2pnet.Config{})
		crate, stop := g.spawn(g.host, world.Spec{Kind: "crate"}), record(t, g.host)
		bo := g.join("Bo", home)
		r.Check(chat.RaiseToAll(bo.Session, p2pnet.Payload{Data: []byte("hello")}))
		r.Check(p2pnet.NewEvent[int]("shot").RaiseToAll(bo.Session, 7))
		r.Check(crate.SetVar("hp", []byte{7}))
		r.Check(crate.Teleport(geom.Pose{Pos: geom.Vec3{X: 5}}))
		r.For(2 * time.Second)
		r.Check(g.host.Kick(bo.ID(), "idle"))
		r.For(time.Second)
		path := stop()
		f, err := capturefile.Open(path)
		must(t, err)
		defer f.Close()
		header, chunks = f.Header, readChunks(t, path)
	})
	return header, chunks
}

// readChunks returns a file's states and seconds, as docs/spec/captures.md lays them out.
func readChunks(t testing.TB, path string) (chunks []capturefile.Chunk) {
	const preamble, head, checksum = 10, 21, 4
	data, err := os.ReadFile(path)
	must(t, err)
	for data = data[preamble:]; len(data) > 0; {
		c := capturefile.Chunk{Kind: capturefile.ChunkKind(data[0]), Time: time.Duration(binary.BigEndian.Uint64(data[1:])) * time.Millisecond}
		stored := data[head:][:binary.BigEndian.Uint32(data[9:])]
		c.Body, err = io.ReadAll(flate.NewReader(bytes.NewReader(stored)))
		must(t, err)
		if c.Kind == capturefile.StateChunk || c.Kind == capturefile.SecondChunk {
			chunks = append(chunks, c)
		}
		data = data[head+len(stored)+checksum:]
	}
	return chunks
}
