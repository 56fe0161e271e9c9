package capture_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var (
	seeds  = flag.Uint64("seeds", 2, "how many random games to record and replay")
	update = flag.Bool("update", false, "write the stored capture anew")
)

// recording is a capture, and what its peer had at the end.
type recording struct {
	*player
	path     string
	recorder *capture.Recorder
	world    view
	zones    []string
	peers    []p2pnet.Peer
}

func record(t *testing.T, p *player) *recording {
	path := tempFile(t)
	p.heard = nil
	return &recording{player: p, path: path, recorder: must(capture.Start(p.Session, p.world, capture.Config{Path: path}))}
}

func (c *recording) end(r *sessiontest.Rig) {
	r.Check(c.recorder.Close())
	c.world, c.zones, c.peers, c.Stalled = viewOf(c.Snapshot()), zonesOf(c.player.world), c.Peers(), true
}

func (c *recording) checkReplay(t *testing.T, r *sessiontest.Rig, cfg capture.ReplayConfig) {
	t.Helper()
	file := open(t, c.path)
	checkSame(t, "the file's last moment", viewOf(must(file.At(file.Duration)).Snapshot), c.world)

	playback, stage, viewer := replay(r, c.path, badLink, cfg)
	r.For(time.Second)
	late := joinGame(r, stage, netsim.Link{}, p2pnet.Config{})
	finish(t, r, playback)
	for name, p := range map[string]*player{"the replay": stage, "the viewer": viewer, "the late viewer": late} {
		checkSame(t, name, viewOf(p.Snapshot()), c.world)
		if got := zonesOf(p.world); !slices.Equal(got, c.zones) {
			t.Errorf("%s has the zones and scene %v, want %v", name, got, c.zones)
		}
		sameName := func(a, b p2pnet.Peer) bool { return a.ID == b.ID && a.Name == b.Name }
		if got := p.Peers(); !slices.EqualFunc(got[:len(got)-2], c.peers, sameName) {
			t.Errorf("%s has the peers %v, want %v and the viewers", name, got, c.peers)
		}
		if cfg.From == 0 && p != late && !slices.Equal(p.heard, c.heard) {
			t.Errorf("%s heard\n%v, want\n%v", name, p.heard, c.heard)
		}
		p.Stalled = true
	}
}

// The recordings end in the middle of the action, with objects on the move.
func TestAReplayEndsWithTheRecordedWorld(t *testing.T) {
	for seed := range *seeds {
		for _, hostsFate := range []string{"stays", "leaves", "crashes", "is cut off"} {
			t.Run(fmt.Sprint("host ", hostsFate, " ", seed), func(t *testing.T) {
				sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
					dice := rand.New(rand.NewPCG(seed, 1))
					host := hostGame(r, p2pnet.Config{Name: "ada", Migrate: true, Rejoin: true})
					heir := joinGame(r, host, netsim.Link{}, p2pnet.Config{Name: "bo"})
					cy := joinGame(r, host, badLink, p2pnet.Config{Name: "cy"})
					play(r, dice, time.Second, host, heir, cy)
					r.Step()
					recordings := []*recording{record(t, heir), record(t, cy), record(t, host)}
					play(r, dice, 3*time.Second, host, heir, cy)
					di := joinGame(r, host, badLink, p2pnet.Config{Name: "di"})
					play(r, dice, 4*time.Second, host, heir, cy, di)

					players := []*player{heir, cy, di}
					switch hostsFate {
					case "leaves":
						r.Check(r.Leave(host.Peer))
						r.Check(recordings[2].recorder.Close())
						recordings = recordings[:2]
					case "crashes":
						r.Crash(host.Peer)
						r.Check(recordings[2].recorder.Close())
						recordings = recordings[:2]
					case "is cut off": // and loses what it does meanwhile
						players = append(players, host)
						r.Split(host.Peer)
						play(r, dice, 9*time.Second, players...)
						r.Heal()
					default:
						players = append(players, host)
					}
					play(r, dice, 7*time.Second, players...)
					last := map[bool]*player{true: host, false: heir}[hostsFate == "stays"]
					r.Check(last.world.SetScene("finale", time.Second))
					play(r, dice, 3*time.Second, players...)
					if hostsFate != "stays" && cy.HostID() != heir.ID() {
						t.Fatalf("the host is %d", cy.HostID())
					}
					_ = r.Leave(di.Peer) // its link loses packets
					play(r, dice, 2*time.Second, slices.DeleteFunc(players, func(p *player) bool { return p == di })...)
					last.buildOneOfEach(r)
					for _, c := range recordings {
						c.end(r)
					}
					attached := func(o world.State) bool { return o.Parent != 0 && o.Vars["score"] != nil && o.Vars["aim"] != nil }
					if !slices.ContainsFunc(recordings[0].world.objects, attached) || len(heir.heard) < 20 {
						t.Fatalf("too little happened: %v", heir.heard)
					}
					for i, c := range recordings {
						c.checkReplay(t, r, []capture.ReplayConfig{{Speed: 3}, {Speed: 10}, {From: 13 * time.Second}}[(i+int(seed))%3])
					}
				})
			})
		}
	}
}

func TestAViewerSeesMotionAsSmoothlyAsAPlayerDid(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{})
		bo := joinGame(r, host, netsim.Link{}, p2pnet.Config{})
		c := record(t, host)
		must(bo.world.Spawn(world.Spec{Kind: "ball", Pose: circling(1, bo.Now())}, nil))
		for range 15 * 60 {
			_ = bo.world.Object(1).Move(circling(1, bo.Now()))
			r.Step()
		}
		c.end(r)

		_, _, viewer := replay(r, c.path, netsim.Link{}, capture.ReplayConfig{})
		r.For(time.Second)
		for range 13 * 60 {
			r.Step()
			// The clock is the recorded one, but for the few frames that joining took.
			m := viewer.world.Object(1).Motion()
			if off := m.Pose.Pos.Dist(circling(1, m.Time).Pos); off > 0.15 || m.Mode == world.Extrapolating {
				t.Fatalf("at %v the ball is %.3f m off, and %v", m.Time, off, m.Mode)
			}
		}
	})
}

// tally is a game's own state, which its events change.
func tally(r *sessiontest.Rig, p *player) *int {
	count := new(int)
	r.Check(p.Provide("tally", p2pnet.Provider{
		Save: func(p2pnet.Viewer) ([]byte, error) { return []byte(strconv.Itoa(*count)), nil },
		Load: func(data []byte, _ p2pnet.Source) (err error) { *count, err = strconv.Atoi(string(data)); return err },
	}))
	r.Check(chat.On(p.Session, func(p2pnet.PeerID, string) { *count++ }))
	return count
}

func TestTheGamesOwnStateAndTheLobbyAreReplayed(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{Game: "chess"})
		want := tally(r, host)
		must(lobby.New(host.Session, lobby.Config{MinPlayers: 3}))
		c := record(t, host)
		bo := newPlayer(r, must(r.Join(host.Peer, netsim.Link{}, p2pnet.Config{Game: "chess"})))
		bosLobby := must(lobby.New(bo.Session, lobby.Config{}))
		for i := range 200 {
			r.Check(chat.RaiseToAll([]*player{host, bo}[i%2].Session, "hi"))
			r.For(100 * time.Millisecond)
			if i == 150 {
				r.Check(bosLobby.SetReady(true))
			}
		}
		c.end(r)

		stage := hostGame(r, p2pnet.Config{})
		playback := must(capture.Replay(stage.Session, stage.world, c.path, capture.ReplayConfig{From: 13 * time.Second}))
		driven := hostGame(r, p2pnet.Config{})
		counts := []*int{tally(r, driven)}
		must(capture.Replay(driven.Session, driven.world, c.path, capture.ReplayConfig{From: 13 * time.Second}))
		var lobbies []*lobby.Lobby
		for range 3 {
			viewer := newPlayer(r, must(r.Join(stage.Peer, badLink, p2pnet.Config{Game: "chess"})))
			counts, lobbies = append(counts, tally(r, viewer)), append(lobbies, must(lobby.New(viewer.Session, lobby.Config{})))
			r.For(2 * time.Second)
		}
		finish(t, r, playback)
		for i, count := range counts {
			if *count != *want {
				t.Errorf("peer %d counts %d, want %d", i, *count, *want)
			}
		}
		for _, l := range lobbies {
			if state := l.State(); !slices.Equal(state.Ready, []p2pnet.PeerID{2}) || state.MinPlayers != 3 {
				t.Errorf("the lobby is %+v", state)
			}
		}
	})
}

func TestWhoGetsAReplaysEvents(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{})
		bo, cy := joinGame(r, host, netsim.Link{}, p2pnet.Config{}), joinGame(r, host, netsim.Link{}, p2pnet.Config{})
		hosts, cys := record(t, host), record(t, cy)
		unreliable := p2pnet.NewEvent[string]("chat", p2pnet.Unreliable)
		for _, raise := range []func() error{
			func() error { return chat.RaiseToHost(bo.Session, "input") },
			func() error { return chat.RaiseToPeer(bo.Session, 3, "whisper") },
			func() error { return unreliable.RaiseToPeer(bo.Session, 3, "nudge") },
			func() error { return unreliable.RaiseToOthers(bo.Session, "wave") },
			func() error { return chat.RaiseToOthers(host.Session, "news") },
		} {
			r.Check(raise())
			r.For(100 * time.Millisecond)
		}
		hosts.end(r)
		cys.end(r)
		if got := eventsIn(t, hosts.path); len(got) != 5 {
			t.Errorf("the host's capture has %v", got)
		}
		for c, want := range map[*recording]string{hosts: "2 says wave, 1 says news", cys: strings.Join(cy.heard, ", ")} {
			playback, stage, viewer := replay(r, c.path, netsim.Link{}, capture.ReplayConfig{})
			finish(t, r, playback)
			if got := strings.Join(viewer.heard, ", "); got != want || !slices.Equal(stage.heard, c.heard) {
				t.Errorf("of peer %d's capture, the viewer heard %q, want %q; the replay heard %q, want %q", c.ID(), got, want, stage.heard, c.heard)
			}
		}
	})
}

func TestAViewerPlaysAlongAndChangesNothingRecorded(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		identity := p2pnet.NewIdentity()
		host := hostGame(r, p2pnet.Config{})
		bo := joinGame(r, host, netsim.Link{}, p2pnet.Config{Identity: identity})
		must(bo.world.Spawn(world.Spec{Kind: "crate"}, nil))
		r.For(time.Second)
		c := record(t, host)
		r.For(time.Minute) // longer than a silent peer may stay
		must(host.world.Spawn(world.Spec{Kind: "crate"}, nil))
		c.end(r)

		stage := hostGame(r, p2pnet.Config{})
		playback := must(capture.Replay(stage.Session, stage.world, c.path, capture.ReplayConfig{}))
		viewer := joinGame(r, stage, netsim.Link{}, p2pnet.Config{Identity: identity})
		var taking error
		r.Check(viewer.world.Object(1).Take(func(err error) { taking = err }))
		must(viewer.world.Spawn(world.Spec{Kind: "camera", Avatar: true}, nil))
		finish(t, r, playback)
		if viewer.ID() != 3 || len(viewer.Peers()) != 3 || !errors.Is(taking, world.ErrDenied) || viewer.world.Avatar(3) == nil {
			t.Errorf("the viewer is peer %d of %v, took the crate with %v, and has the avatar %v", viewer.ID(), viewer.Peers(), taking, viewer.world.Avatar(3))
		}
		r.Check(r.Leave(viewer.Peer))
		r.For(time.Second)
		checkSame(t, "the replay", viewOf(stage.Snapshot()), c.world)
	})
}

func TestASlowViewerSlowsTheReplayAndMissesNothing(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{})
		c := record(t, host)
		for i := range 600 {
			r.Check(chat.RaiseToAll(host.Session, fmt.Sprint(i, strings.Repeat("x", 2000))))
			r.Step()
		}
		c.end(r)
		stage := hostGame(r, p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 64 << 10, Message: 16 << 10, Snapshot: 64 << 10}})
		playback := must(capture.Replay(stage.Session, stage.world, c.path, capture.ReplayConfig{Speed: 1000, Wait: true}))
		viewer := joinGame(r, stage, netsim.Link{Rate: 2e6, Delay: 10 * time.Millisecond}, p2pnet.Config{})
		finish(t, r, playback)
		if len(viewer.heard) != 600 {
			t.Errorf("the viewer heard %d, and has the error %v", len(viewer.heard), viewer.Err())
		}
	})
}

func TestReplayRefusesWhatItCannotDo(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{})
		bo := joinGame(r, host, netsim.Link{}, p2pnet.Config{})
		c := record(t, host)
		r.For(time.Second)
		r.Check(c.recorder.Close())
		for want, try := range map[string]struct {
			in  *sessiontest.Peer
			cfg capture.ReplayConfig
		}{
			"nobody has joined": {in: host.Peer},
			"only the host":     {in: bo.Peer},
			"cannot migrate":    {in: r.Host(p2pnet.Config{Migrate: true})},
			"the speed is -1":   {r.Host(p2pnet.Config{}), capture.ReplayConfig{Speed: -1}},
			"cannot start at":   {r.Host(p2pnet.Config{}), capture.ReplayConfig{From: time.Hour}},
		} {
			if _, err := capture.Replay(try.in.Session, nil, c.path, try.cfg); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

// This is the manual's regression test, on a capture that has the bug.
func TestACaptureDrivesASession(t *testing.T) {
	path := tempFile(t)
	sessiontest.Run(t, func(_ *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{})
		bo := joinGame(r, host, badLink, p2pnet.Config{})
		recorder, hero := must(capture.Start(bo.Session, bo.world, capture.Config{})), must(host.world.Spawn(world.Spec{Kind: "hero"}, nil))
		for health := 25; health > -30; health -= 10 {
			r.Check(host.health.Set(hero, health))
			r.For(10 * time.Second)
		}
		r.Check(recorder.Save(path))
	})
	synctest.Test(t, func(t *testing.T) {
		s := must(p2pnet.Host(p2pnet.Config{Transports: []net.PacketConn{must(netsim.NewNetwork().Listen("10.0.0.1:7777"))}}))
		defer s.Close()
		w := must(world.New(s, world.Config{}))
		health := world.NewVar[int](w, "health")
		playback := must(capture.Replay(s, w, path, capture.ReplayConfig{}))
		for frames := time.Tick(time.Second / 60); !isDone(playback) && health.Get(w.Object(1)) >= 0; <-frames {
			s.Update()
		}
		if at := playback.Position().Round(time.Second); at != 30*time.Second {
			t.Errorf("the bug shows at %v", at)
		}
	})
}

func TestSavingBesideTheGameDisturbsNeitherFile(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		dice, host := rand.New(rand.NewPCG(1, 1)), hostGame(r, p2pnet.Config{})
		bo := joinGame(r, host, badLink, p2pnet.Config{})
		whole, recent := &recording{player: host, path: tempFile(t)}, tempFile(t)
		whole.recorder = must(capture.Start(host.Session, host.world, capture.Config{Path: whole.path, Keep: 5 * time.Second}))
		var saves sync.WaitGroup
		for range 30 {
			saves.Go(func() { must(0, whole.recorder.Save(recent)) })
			play(r, dice, 700*time.Millisecond, host, bo)
		}
		saves.Wait()
		whole.end(r)
		r.Check(whole.recorder.Save(recent))
		for _, path := range []string{whole.path, recent} {
			playback, _, viewer := replay(r, path, badLink, capture.ReplayConfig{Speed: 10})
			finish(t, r, playback)
			checkSame(t, "the viewer", viewOf(viewer.Snapshot()), whole.world)
		}
		if kept := open(t, recent).Duration; kept < 5*time.Second || kept > 16*time.Second {
			t.Errorf("%v are kept", kept)
		}
	})
}
