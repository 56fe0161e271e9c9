package voicechat

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var exampleBundle = []byte{2, 0, 0x81, 1, 6, 3, 7, 0, 0, 0, 0xaa, 0x83, 8, 0, 0, 0, 0xbb}

func TestBundleLayout(t *testing.T) {
	b := bundle{[]channelID{proximityID, 129}, frame{3, 7, 0, 0, 0, 0xaa}, frame{0x83, 8, 0, 0, 0, 0xbb}}
	if got := b.append(nil); !bytes.Equal(got, exampleBundle) {
		t.Errorf("got % x", got)
	}
}

func TestFullLinkGetsNoRepeats(t *testing.T) {
	for want, links := range map[bool][]p2pnet.Stats{
		true:  {{LossOut: 0.05}},
		false: {{}, {LossOut: 0.05, DroppedOut: 1}, {LossOut: 0.05, QueueDelay: 100 * time.Millisecond}},
	} {
		for _, link := range links {
			var w lossWatch
			w.observe(time.Second, link)
			if w.repeat.Load() != want {
				t.Errorf("repeats on %+v: want %v", link, want)
			}
		}
	}
}

func FuzzBundle(f *testing.F) {
	f.Add(exampleBundle)
	f.Add([]byte{1, 0, 0, 0, 1, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var b, again bundle
		if b.parse(data) != nil {
			return
		}
		err := again.parse(b.append(nil))
		if err != nil || !slices.Equal(again.channels, b.channels) || !bytes.Equal(again.previous, b.previous) || !bytes.Equal(again.frame, b.frame) {
			t.Fatalf("%v became %v, error %v", b, again, err)
		}
	})
}

// FuzzHostAndListener sends a host any wish and any bundle. The host is a member of a channel itself.
func FuzzHostAndListener(f *testing.F) {
	seed, err := codec.Marshal(wish{Channels: []wishedChannel{{129, "team"}}, Muted: []p2pnet.PeerID{9, 1}, Opus: true})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed, exampleBundle)
	f.Add(seed, append([]byte{1, 0x81, 1, 0}, make([]byte, 168)...))
	f.Fuzz(func(t *testing.T, wished, sent []byte) {
		sessiontest.Run(t, func(_ *testing.T, r *sessiontest.Rig) {
			host := r.Host(p2pnet.Config{})
			chat, err := New(host.Session, Config{})
			r.Check(err)
			r.Check(chat.Join("team"))
			guest, err := r.Join(host, netsim.Link{}, p2pnet.Config{})
			r.Check(err)
			// Either may be too large to send.
			_ = p2pnet.NewEvent[p2pnet.Payload]("p2pnet.voice.wish").RaiseToHost(guest.Session, p2pnet.Payload{Typed: true, Data: wished})
			r.For(50 * time.Millisecond)
			for _, event := range []p2pnet.Event[[]byte]{upEvent, frameEvent, downEvent} {
				_ = event.RaiseToOthers(guest.Session, sent)
			}
			r.For(50 * time.Millisecond)
			chat.Mixer().Read(make([]float32, 2000))
			r.Check(host.Err())
		})
	})
}
