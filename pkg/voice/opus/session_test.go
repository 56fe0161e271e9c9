package opus_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// These tests are here so that a game which imports voicechat alone never downloads the codec library, even for "go mod tidy".

type player struct {
	*sessiontest.Peer
	chat  *voicechat.Chat
	heard []float32 // the last frame
}

type party struct {
	*sessiontest.Rig
	players []*player
	frames  int
}

func newParty(r *sessiontest.Rig, size int, codec voice.Codec) *party {
	r.Frame = 5 * time.Millisecond
	p := &party{Rig: r}
	for i := range size {
		q := &player{heard: make([]float32, voice.FrameSamples)}
		var err error
		if i == 0 {
			q.Peer = r.Host(p2pnet.Config{})
		} else {
			q.Peer, err = r.Join(p.players[0].Peer, netsim.Link{}, p2pnet.Config{})
			r.Check(err)
		}
		q.chat, err = voicechat.New(q.Session, voicechat.Config{Sender: voice.SenderConfig{Gate: voice.AlwaysOpen, Codec: codec}})
		r.Check(err)
		p.players = append(p.players, q)
	}
	r.For(200 * time.Millisecond)
	return p
}

// talk lets up to four players speak. Their frames leave at different moments, so the host cannot put them in one packet.
func (p *party) talk(d time.Duration, talkers ...*player) {
	for range d / voice.FrameDuration {
		for i := range 4 {
			if i < len(talkers) {
				talkers[i].chat.Sender().Write(speech[(p.frames+17*i)*voice.FrameSamples%len(speech):][:voice.FrameSamples])
			}
			p.Step()
		}
		for _, q := range p.players {
			q.chat.Mixer().Read(q.heard)
		}
		p.frames++
	}
}

// uplink returns the host's Mbit/s while some players talk, with the headers of IPv4 and UDP.
func (p *party) uplink(d time.Duration, talkers ...*player) float64 {
	sent := func() (bytes uint64) {
		for _, link := range p.players[0].Stats() {
			bytes += link.BytesOut + 28*link.PacketsOut
		}
		return bytes
	}
	before := sent()
	p.talk(d, talkers...)
	return float64(sent()-before) * 8 / 1e6 / d.Seconds()
}

func TestHostUplinkWithThreeOfEightTalking(t *testing.T) {
	for _, c := range []struct {
		name  string
		codec voice.Codec
		first int
		most  float64
	}{{"opus", voice.Opus, 1, 0.85}, {"opus with the host talking", voice.Opus, 0, 0.85}, {"adpcm", voice.ADPCM, 1, 1.8}} {
		t.Run(c.name, func(t *testing.T) {
			sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
				p := newParty(r, 8, c.codec)
				talkers := p.players[c.first:][:3]
				got := p.uplink(4*time.Second, talkers...)
				t.Logf("%.3f Mbit/s", got)
				if got > c.most {
					t.Errorf("want at most %v", c.most)
				}
				for _, q := range p.players[4:] {
					for _, talker := range talkers {
						if stats := q.chat.Speaker(talker.ID()).Stats(); stats.Received < 199 || voicetest.Level(q.heard) < -35 {
							t.Errorf("peer %d hears %.0f dBFS, and of peer %d %+v", q.ID(), voicetest.Level(q.heard), talker.ID(), stats)
						}
					}
				}
			})
		})
	}
}

func TestOpusIsUsedOnlyWhileEveryListenerDecodesIt(t *testing.T) {
	for name, stalled := range map[string]bool{"running": false, "while the speaker loads a level": true} {
		t.Run(name, func(t *testing.T) {
			sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
				p := newParty(r, 3, voice.Opus)
				speaker, listener := p.players[1], p.players[2]
				r.Check(speaker.chat.Join("team"))
				r.Check(listener.chat.Join("team"))
				expect := func(when string, want voice.Codec) {
					t.Helper()
					p.talk(200*time.Millisecond, speaker)
					before := listener.Stats()[0].BytesIn
					p.talk(time.Second, speaker)
					bytes := listener.Stats()[0].BytesIn - before
					if (bytes < 7000) != (want == voice.Opus) || voicetest.Level(listener.heard) < -40 {
						t.Errorf("%s: %d bytes a second at %.0f dBFS, want %v", when, bytes, voicetest.Level(listener.heard), want)
					}
				}
				expect("at first", voice.Opus)

				// Like the first release, this peer takes frames and tells the host nothing.
				speaker.Stalled = stalled
				old, err := r.Join(p.players[0].Peer, netsim.Link{}, p2pnet.Config{})
				r.Check(err)
				var frames [16]atomic.Int32
				event := p2pnet.NewEvent[[]byte]("p2pnet.voicechat.frame", p2pnet.Unreliable, p2pnet.Background)
				r.Check(event.On(old.Session, func(_ p2pnet.PeerID, frame []byte) { frames[frame[0]&15].Add(1) }))
				expect("beside it", voice.ADPCM)
				if opus, adpcm := frames[voice.Opus].Load(), frames[voice.ADPCM].Load(); opus > 0 || adpcm < 58 {
					t.Errorf("it got %d frames of Opus and %d of ADPCM, of 60", opus, adpcm)
				}

				speaker.Stalled = false
				r.Check(speaker.chat.TalkOn("team"))
				expect("in a channel without it", voice.Opus)
				r.Check(speaker.chat.TalkOn("team", voicechat.Proximity))
				expect("in both", voice.ADPCM)
				r.Check(r.Leave(old))
				expect("after it has left", voice.Opus)
			})
		})
	}
}
