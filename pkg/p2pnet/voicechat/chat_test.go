package voicechat_test

import (
	"fmt"
	"math"
	"slices"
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

var speech = voicetest.Vowels(1, 140)

type peer struct {
	*sessiontest.Peer
	world       *world.World
	chat        *voicechat.Chat
	left, right []float32 // what it has heard
}

// A party is a rig whose peers each have a world and a chat. The first is the host.
type party struct {
	*sessiontest.Rig
	t     *testing.T
	peers []*peer

	worldConfig world.Config
	config      voicechat.Config
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newParty(t *testing.T, r *sessiontest.Rig, size int, worldConfig world.Config, config voicechat.Config) *party {
	r.Frame = 10 * time.Millisecond
	config.Sender.Gate, config.Mixer.Stereo = voice.PushToTalk, true
	p := &party{Rig: r, t: t, worldConfig: worldConfig, config: config}
	p.seat(r.Host(p2pnet.Config{Migrate: true}))
	for range size - 1 {
		p.join(p2pnet.Config{})
	}
	p.run(200 * time.Millisecond)
	return p
}

func (p *party) join(config p2pnet.Config) *peer {
	joined, err := p.Join(p.peers[0].Peer, netsim.Link{}, config)
	check(p.t, err)
	return p.seat(joined)
}

func (p *party) seat(s *sessiontest.Peer) *peer {
	q, config := &peer{Peer: s}, p.config
	var err error
	q.world, err = world.New(q.Session, p.worldConfig)
	check(p.t, err)
	config.World = q.world
	q.chat, err = voicechat.New(q.Session, config)
	check(p.t, err)
	p.peers = append(p.peers, q)
	return q
}

// run lets time pass. If a peer is given, its microphone gets speech and every mixer is read.
func (p *party) run(d time.Duration, talker ...*peer) {
	const block = voice.SampleRate / 100
	out := make([]float32, 2*block)
	for i := range int(d / (10 * time.Millisecond)) {
		p.Step()
		for _, q := range p.peers {
			if len(talker) == 0 {
				continue
			}
			if q == talker[0] {
				q.chat.Sender().Write(speech[i*block%len(speech):][:block])
			}
			q.chat.Mixer().Read(out)
			for pair := range slices.Chunk(out, 2) {
				q.left, q.right = append(q.left, pair[0]), append(q.right, pair[1])
			}
		}
	}
}

// place gives a peer an avatar, or moves it.
func (p *party) place(q *peer, at geom.Vec3) {
	if avatar := q.world.Avatar(q.ID()); avatar != nil {
		check(p.t, avatar.Teleport(geom.Pose{Pos: at}))
	} else {
		_, err := q.world.Spawn(world.Spec{Kind: "avatar", Avatar: true, Pose: geom.Pose{Pos: at}}, nil)
		check(p.t, err)
	}
	p.run(600 * time.Millisecond)
}

const unheard = -1000.0

// expect lets one peer talk for half a second. It checks how many dB down each peer hears that
// in the louder ear, and that not a frame reached those for whom it is unheard.
func (p *party) expect(speaker *peer, want ...float64) {
	p.t.Helper()
	received := func(q *peer) uint64 {
		if s := q.chat.Speaker(speaker.ID()); s != nil {
			return s.Stats().Received
		}
		return 0
	}
	var before []uint64
	for _, q := range p.peers {
		q.left, q.right, before = nil, nil, append(before, received(q))
	}
	speaker.chat.Sender().SetTalk(true)
	p.run(500*time.Millisecond, speaker)
	speaker.chat.Sender().SetTalk(false)
	p.run(500*time.Millisecond, speaker)
	for i, q := range p.peers {
		frames := received(q) - before[i]
		got := max(voicetest.Level(q.left), voicetest.Level(q.right), unheard) + 23 // -20 dBFS, half of the time
		if want[i] == unheard && (frames > 0 || got > -200) || want[i] != unheard && math.Abs(got-want[i]) > 1.5 {
			p.t.Errorf("peer %d hears peer %d at %.1f dB in %d frames, want %v", q.ID(), speaker.ID(), got, frames, want[i])
		}
	}
}

func TestVoiceFadesWithDistanceAndStopsAtEarshot(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 5, world.Config{}, voicechat.Config{})
		host, speaker, near, far := p.peers[0], p.peers[1], p.peers[2], p.peers[3] // the last has no avatar
		wifi, err := netsim.ParseLink("wifi")
		check(t, err)
		speaker.Conn.SetLink(wifi)
		p.place(host, geom.Vec3{Z: 40})
		p.place(near, geom.Vec3{X: -1})
		p.place(far, geom.Vec3{Z: 15.5})
		p.expect(speaker, 0, unheard, 0, 0, 0)

		p.place(speaker, geom.Vec3{})
		p.expect(speaker, unheard, unheard, 0, -12, 0)
		if left, right := voicetest.Level(near.left), voicetest.Level(near.right); right < left+10 {
			t.Errorf("a voice on the right is at %.1f dBFS there, and %.1f on the left", right, left)
		}
		p.place(far, geom.Vec3{Z: 39})
		p.expect(host, unheard, unheard, unheard, 0, 0)
		p.expect(speaker, unheard, unheard, 0, unheard, 0)
	})
}

func TestVoiceDoesNotWaitForUpdate(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 3, world.Config{}, voicechat.Config{})
		for _, q := range p.peers {
			q.Stalled = true
		}
		p.expect(p.peers[1], 0, unheard, 0)
	})
}

func TestHiddenAvatarIsNotHeard(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 4, world.Config{Radius: 5}, voicechat.Config{})
		for i, z := range []float64{1, 0, 1, 10} {
			p.place(p.peers[i], geom.Vec3{Z: z})
		}
		p.expect(p.peers[1], 0, unheard, 0, unheard)
	})
}

func TestGameChoosesEarsAndAudience(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 3, world.Config{}, voicechat.Config{
			Listener: func() geom.Pose { return geom.Pose{Pos: geom.Vec3{Y: 15.5}} },
			Allow:    func(_, to p2pnet.PeerID) bool { return to != 1 },
		})
		p.place(p.peers[1], geom.Vec3{})
		p.expect(p.peers[1], unheard, unheard, -12)
	})
}

func TestSpeakingIsReportedUntilThePeerLeaves(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := newParty(t, r, 2, world.Config{}, voicechat.Config{})
		host, guest := p.peers[0], p.peers[1]
		var got []string
		host.chat.OnSpeaking(func(id p2pnet.PeerID, on bool) { got = append(got, fmt.Sprint(id, on)) })
		p.expect(host, unheard, 0)
		guest.chat.Sender().SetTalk(true)
		p.run(200*time.Millisecond, guest)
		check(t, guest.Close())
		p.run(time.Second)
		if want := []string{"1 true", "1 false", "2 true", "2 false"}; !slices.Equal(got, want) || host.chat.Speaker(2) != nil {
			t.Errorf("got %v, want %v and no speaker left", got, want)
		}
	})
}

func TestVoiceAndEarshotOutliveTheHost(t *testing.T) {
	for name, lose := range map[string]func(*sessiontest.Rig, *sessiontest.Peer){
		"leaves":  func(r *sessiontest.Rig, host *sessiontest.Peer) { r.StartLeaving(host) },
		"crashes": (*sessiontest.Rig).Crash,
	} {
		t.Run(name, func(t *testing.T) {
			sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
				p := newParty(t, r, 5, world.Config{}, voicechat.Config{})
				for i, z := range []float64{0, 1, 0, 15.5, 50} {
					p.place(p.peers[i], geom.Vec3{Z: z})
				}
				speaker := p.peers[2]
				p.expect(speaker, 0, 0, unheard, -12, unheard)
				lose(r, p.peers[0].Peer)
				p.peers = p.peers[1:]
				p.run(9 * time.Second)
				if !p.peers[0].IsHost() {
					t.Fatal("the heir did not take over")
				}
				p.expect(speaker, 0, unheard, -12, unheard)
				p.expect(p.peers[0], unheard, 0, -11, unheard)
			})
		})
	}
}
