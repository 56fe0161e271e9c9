package voicechat_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// halve is a filter that takes 6 dB off.
type halve struct{}

func (halve) Apply(samples []float32) {
	for i := range samples {
		samples[i] /= 2
	}
}

func newHalve() voice.Filter { return halve{} }

// spread puts the peers along a line.
func (p *party) spread(metres ...float64) {
	for i, z := range metres {
		p.place(p.peers[i], geom.Vec3{Z: z})
	}
}

func (p *party) enter(channel string, members ...*peer) {
	for _, q := range members {
		check(p.t, q.chat.Join(channel))
	}
	p.run(200 * time.Millisecond)
}

// traffic returns the bytes that a client receives and sends during play.
func (q *peer) traffic(play func()) (in, out uint64) {
	before := q.Stats()[0]
	play()
	after := q.Stats()[0]
	return after.BytesIn - before.BytesIn, after.BytesOut - before.BytesOut
}

func TestChannelReachesOnlyItsMembersAtAnyDistance(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 5, world.Config{Radius: 50}, voicechat.Config{})
		host, speaker, far, both := p.peers[0], p.peers[1], p.peers[2], p.peers[4]
		p.spread(500, 0, 900, 1, 15.5)
		check(t, far.chat.Join("team", newHalve))
		check(t, host.chat.Join("radio"))
		p.enter("team", speaker, both)
		p.enter("radio", speaker, both)
		_, plain := speaker.traffic(func() { p.expect(speaker, unheard, unheard, unheard, 0, -12) })

		check(t, speaker.chat.TalkOn("team"))
		p.expect(speaker, unheard, unheard, -6, unheard, 0)
		if got := far.chat.HeardOn(speaker.ID()); got != "team" {
			t.Errorf("heard on %q", got)
		}
		check(t, speaker.chat.TalkOn(voicechat.Proximity, "team", "radio"))
		_, all := speaker.traffic(func() { p.expect(speaker, 0, unheard, -6, 0, 0) })
		if all > plain*5/4 {
			t.Errorf("three channels took %d bytes of upload, and one %d", all, plain)
		}
		check(t, host.chat.TalkOn("radio"))
		p.expect(host, unheard, 0, unheard, unheard, 0)

		check(t, both.chat.Leave("team"))
		check(t, speaker.chat.Leave("radio"))
		p.run(100 * time.Millisecond)
		p.expect(speaker, unheard, unheard, -6, 0, -12)
		check(t, speaker.chat.TalkOn("team"))
		check(t, speaker.chat.Leave("team"))
		p.expect(speaker, unheard, unheard, unheard, unheard, unheard)
	})
}

func TestHostsRuleReadsTheWorld(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		var p *party
		// Those below the ground are dead. They hear the living, who do not hear them.
		access := func(id p2pnet.PeerID, channel string) (speak, hear bool) {
			if p == nil {
				return false, false
			}
			avatar := p.peers[0].world.Avatar(id)
			dead := avatar != nil && avatar.Latest().Pose.Pos.Y < 0
			if channel == voicechat.Proximity {
				return !dead, true
			}
			return dead, dead
		}
		p = newParty(t, r, 4, world.Config{}, voicechat.Config{Access: access})
		living, ghost, other := p.peers[1], p.peers[2], p.peers[3]
		var told []string
		ghost.chat.OnChannel(func(name string, member bool) { told = append(told, fmt.Sprint(name, " ", member)) })
		p.spread(0, 0, 0, 0)
		p.enter("dead", p.peers...)
		for _, q := range p.peers {
			check(t, q.chat.TalkOn(voicechat.Proximity, "dead"))
		}
		p.place(ghost, geom.Vec3{Y: -0.5})
		p.place(other, geom.Vec3{Y: -100})
		p.expect(ghost, unheard, unheard, unheard, 0)
		p.expect(living, 0, unheard, 0, unheard)

		p.place(ghost, geom.Vec3{})
		p.expect(ghost, 0, 0, unheard, unheard)
		if want := []string{"dead true", "dead false"}; !slices.Equal(told, want) {
			t.Errorf("told %q, want %q", told, want)
		}
	})
}

func TestChannelsOutliveTheHostAndTakeLateJoiners(t *testing.T) {
	for name, lose := range map[string]func(*sessiontest.Rig, *sessiontest.Peer){
		"leaves":  func(r *sessiontest.Rig, host *sessiontest.Peer) { r.StartLeaving(host) },
		"crashes": (*sessiontest.Rig).Crash,
	} {
		t.Run(name, func(t *testing.T) {
			sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
				p := newParty(t, r, 5, world.Config{}, voicechat.Config{})
				heir, speaker, member, outsider := p.peers[1], p.peers[2], p.peers[3], p.peers[4]
				p.spread(0, 100, 200, 300, 200)
				p.enter("team", heir, speaker, member)
				member.chat.OnChannel(func(_ string, member bool) { t.Errorf("membership changed to %v", member) })
				check(t, speaker.chat.TalkOn("team"))
				speaker.chat.Sender().SetTalk(true)
				lose(r, p.peers[0].Peer)
				p.peers = p.peers[1:]
				p.run(9*time.Second, speaker)
				if leaked := outsider.chat.Speaker(speaker.ID()).Stats().Received; leaked > 0 || !heir.IsHost() {
					t.Fatalf("%d frames leaked; the heir hosts: %v", leaked, heir.IsHost())
				}
				speaker.chat.Sender().SetTalk(false)
				p.run(time.Second, speaker)
				p.enter("team", p.join(p2pnet.Config{}))
				p.expect(speaker, 0, unheard, 0, unheard, 0)
			})
		})
	}
}

func TestRestartedPlayerStartsInNoChannel(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 2, world.Config{}, voicechat.Config{})
		config := p2pnet.Config{Identity: p2pnet.NewIdentity()}
		first := p.join(config)
		p.enter("team", p.peers...)
		p.expect(first, 0, 0, unheard)
		r.Crash(first.Peer)
		p.peers = p.peers[:2]
		second := p.join(config)
		p.enter("other", second)
		check(t, p.peers[1].chat.TalkOn("team"))
		p.expect(p.peers[1], 0, unheard, unheard)
	})
}

func TestOnlyTheHostLabelsAFrameWithAChannel(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 3, world.Config{}, voicechat.Config{})
		outsider := p.peers[2]
		p.enter("team", p.peers[:2]...)
		onFirstChannel := append([]byte{1, 1, 0}, make([]byte, 168)...)
		for _, name := range []string{"up", "down"} {
			check(t, p2pnet.NewEvent[[]byte]("p2pnet.voicechat."+name, p2pnet.Unreliable, p2pnet.Background).RaiseToOthers(outsider.Session, onFirstChannel))
		}
		p.run(100 * time.Millisecond)
		for _, q := range p.peers[:2] {
			if got := q.chat.Speaker(outsider.ID()).Stats().Received; got > 0 {
				t.Errorf("peer %d got %d frames", q.ID(), got)
			}
		}
	})
}

func TestBadChannelsAreRefused(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		chat := newParty(t, r, 1, world.Config{}, voicechat.Config{}).peers[0].chat
		for _, name := range []string{"", "a b", "a,b", "\x1b", "\xff", strings.Repeat("x", 33), voicechat.Proximity} {
			if err := chat.Join(name); !errors.Is(err, p2pnet.ErrBadName) {
				t.Errorf("joining %q: %v", name, err)
			}
		}
		if !errors.Is(chat.TalkOn("team"), p2pnet.ErrBadName) || !errors.Is(chat.Leave("team"), p2pnet.ErrBadName) {
			t.Error("a channel was used without joining it")
		}
		for i := range 16 {
			check(t, chat.Join(fmt.Sprint(i)))
		}
		if err := chat.Join("more"); !errors.Is(err, p2pnet.ErrLimit) {
			t.Errorf("the 17th channel: %v", err)
		}
	})
}

func TestUnwantedVoiceIsNotSentButStillShown(t *testing.T) {
	for name, want := range map[string]func(*voicechat.Chat, bool){
		"muted":    func(c *voicechat.Chat, wanted bool) { c.Speaker(2).SetMuted(!wanted) },
		"no sound": (*voicechat.Chat).SetHasSound,
	} {
		t.Run(name, func(t *testing.T) {
			sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
				p := newParty(t, r, 3, world.Config{}, voicechat.Config{})
				speaker, listener := p.peers[1], p.peers[2]
				var shown []bool
				listener.chat.OnSpeaking(func(_ p2pnet.PeerID, on bool) { shown = append(shown, on) })
				want(listener.chat, false)
				p.run(100 * time.Millisecond)
				without, _ := listener.traffic(func() { p.expect(speaker, 0, unheard, unheard) })
				want(listener.chat, true)
				p.run(100 * time.Millisecond)
				with, _ := listener.traffic(func() { p.expect(speaker, 0, unheard, 0) })
				if without > with/8 || !slices.Equal(shown, []bool{true, false, true, false}) {
					t.Errorf("%d bytes without the voice and %d with it; shown as speaking: %v", without, with, shown)
				}
			})
		})
	}
}

func TestFramesAreRepeatedWhileALinkLosesPackets(t *testing.T) {
	for name, lossy := range map[string]int{"the speaker's": 1, "the listener's": 2} {
		t.Run(name, func(t *testing.T) {
			sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
				p := newParty(t, r, 4, world.Config{}, voicechat.Config{})
				speaker, listener, bystander := p.peers[1], p.peers[2], p.peers[3]
				speaker.chat.Sender().SetTalk(true)
				talk := func() { p.run(10*time.Second, speaker) }
				traffic := func(q *peer) uint64 {
					in, out := q.traffic(talk)
					return max(in, out)
				}
				clean := traffic(bystander)

				link, err := netsim.ParseLink("loss=10%,delay=20ms")
				check(t, err)
				p.peers[lossy].Conn.SetLink(link)
				talk()
				before := listener.chat.Speaker(speaker.ID()).Stats()
				if got := traffic(bystander); got > clean*11/10 {
					t.Errorf("a clean link carries %d bytes, and %d before", got, clean)
				}
				talk()
				after := listener.chat.Speaker(speaker.ID()).Stats()
				t.Logf("%d of 1000 frames lost", after.Lost-before.Lost)
				if after.Lost-before.Lost > 25 || after.Received-before.Received < 975 {
					t.Errorf("from %+v to %+v in 1000 frames", before, after)
				}

				p.peers[lossy].Conn.SetLink(netsim.Link{})
				talk()
				if got := traffic(p.peers[lossy]); got > clean*11/10 {
					t.Errorf("the mended link carries %d bytes, and a clean one %d", got, clean)
				}
			})
		})
	}
}

func TestRepeatedFrameStaysInItsChannel(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 3, world.Config{}, voicechat.Config{})
		speaker, outsider := p.peers[1], p.peers[2]
		p.enter("team", p.peers[:2]...)
		link, err := netsim.ParseLink("loss=20%")
		check(t, err)
		speaker.Conn.SetLink(link)
		outsider.Conn.SetLink(link)
		speaker.chat.Sender().SetTalk(true)
		// Only the team gets sound, so any that the outsider hears has leaked.
		silence, heard := make([]float32, voice.FrameSamples), make([]float32, voice.FrameSamples)
		for i := range 600 {
			channel, samples := voicechat.Proximity, silence
			if i%3 == 0 {
				channel, samples = "team", speech[:voice.FrameSamples]
			}
			check(t, speaker.chat.TalkOn(channel))
			speaker.chat.Sender().Write(samples)
			p.For(voice.FrameDuration)
			outsider.chat.Speaker(speaker.ID()).Read(heard)
			if level := voicetest.Level(heard); level > -70 {
				t.Fatalf("the outsider hears %.0f dBFS at frame %d", level, i)
			}
		}
		if got := outsider.chat.Speaker(speaker.ID()).Stats().Received; got < 250 {
			t.Errorf("only %d of 400 frames came by proximity", got)
		}
	})
}
