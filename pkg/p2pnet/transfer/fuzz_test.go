package transfer

import (
	"bytes"
	"crypto/sha256"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// FuzzMessages has a peer without this package send one message of each kind, to a manager with a transfer open each way.
func FuzzMessages(f *testing.F) {
	const id = 1
	content := bytes.Repeat([]byte("map"), 1000)
	sum := sha256.Sum256(content)
	encode := func(data []byte, err error) []byte {
		if err != nil {
			f.Fatal(err)
		}
		return data
	}
	chunk := func(offset int64, data []byte) []byte {
		message := append(make([]byte, chunkHeaderSize), data...)
		chunkHeader{id, 1, offset}.put(message)
		return message
	}
	good := encode(codec.Marshal(offer{id, "map", int64(len(content)), sum[:]}))
	f.Add(good, encode(codec.Marshal(status{ID: id, Round: 1, Limit: 1 << 62})), chunk(0, content), []byte{})
	f.Add(encode(codec.Marshal(offer{2, "", -1, nil})), encode(codec.Marshal(status{ID: id, Round: 1, Received: -1})), chunk(-1, nil), encode(codec.Marshal(stop{id, running, "\x1b"})))
	f.Add(good, encode(codec.Marshal(status{ID: id, Outcome: 99})), chunk(0, append(content, 0)), encode(codec.Marshal(stop{id, succeeded, ""})))
	f.Add(good, []byte{}, chunk(0, make([]byte, len(content))), []byte{})

	f.Fuzz(func(t *testing.T, anOffer, aStatus, aChunk, aStop []byte) {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			host := r.Host(p2pnet.Config{})
			m, err := New(host.Session, Config{})
			r.Check(err)
			var got bytes.Buffer
			m.OnOffer(func(o *Offer) {
				if o.in.id == id {
					o.Accept(&got)
				} else {
					o.Accept(io.Discard)
				}
			})
			m.OnDone(func(done *Transfer) {
				if done.incoming && done.sum == sum && done.err == nil && done.size > 0 && !bytes.Equal(got.Bytes(), content) {
					t.Error("wrong content passed the check")
				}
			})
			peer, err := r.Join(host, netsim.Link{}, p2pnet.Config{})
			r.Check(err)
			call := p2pnet.NewCall[p2pnet.Payload, p2pnet.Payload]("p2pnet.transfer.offer")
			r.Check(call.Handle(peer.Session, func(p2pnet.PeerID, p2pnet.Payload) (p2pnet.Payload, error) {
				return p2pnet.Payload{Typed: true, Data: []byte{0xa0}}, nil
			}))
			// An input over the session's limit never leaves, which is fine here.
			propose := func(data []byte) {
				_ = call.Go(peer.Session, host.ID(), p2pnet.Payload{Typed: true, Data: data}, 0, func(p2pnet.Payload, error) {})
			}
			raise := func(name string, typed bool, data []byte) {
				_ = p2pnet.NewEvent[p2pnet.Payload]("p2pnet.transfer."+name).RaiseToHost(peer.Session, p2pnet.Payload{Typed: typed, Data: data})
				r.For(3 * r.Frame)
			}
			r.For(3 * r.Frame)
			_, err = m.Send("map", bytes.NewReader(content), peer.ID())
			r.Check(err)
			out := m.sender.list[0]
			out.id, m.sender.byKey = id, map[key]*outgoing{{peer.ID(), id}: out}
			propose(good)
			r.For(5 * r.Frame)
			m.receiver.list[0].round = 1 // in place of a random one

			propose(anOffer)
			raise("status", true, aStatus)
			raise("data", false, aChunk)
			raise("stop", true, aStop)
			for _, open := range m.active {
				if open.bytes < 0 || open.bytes > open.size {
					t.Errorf("a transfer has %d of %d bytes", open.bytes, open.size)
				}
			}
			if got.Len() > len(content) {
				t.Errorf("%d bytes were written", got.Len())
			}
		})
	})
}

func TestSafeName(t *testing.T) {
	for name, want := range map[string]string{
		"map.bin": "map.bin", "../../etc/passwd": "passwd", `C:\a\b.txt`: "b.txt", "..": "file", "a/": "file", ".bashrc": "bashrc",
		"-rf": "rf", "nul.txt": "_nul.txt", "a:b\x1b[2J": "a_b_[2J", "gpj.\u202eexe": "gpj._exe", "été. .": "été",
		strings.Repeat("é", 120) + ".bin": strings.Repeat("é", 100) + ".bin",
	} {
		if got := safeName(name); got != want {
			t.Errorf("%q became %q, want %q", name, got, want)
		}
	}
}

func FuzzSafeName(f *testing.F) {
	f.Add("../con .tar.gz")
	f.Fuzz(func(t *testing.T, name string) {
		got := numbered(safeName(name), maxNumbered)
		if !filepath.IsLocal(got) || strings.ContainsAny(got, "/\\\x00") || got[0] == '.' || len(got) > 255 || !utf8.ValidString(got) {
			t.Errorf("%q became %q", name, got)
		}
	})
}
