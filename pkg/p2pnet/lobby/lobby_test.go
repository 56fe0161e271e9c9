package lobby

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var near = netsim.Link{Delay: 10 * time.Millisecond}

type player struct {
	*sessiontest.Peer
	lobby     *Lobby
	log       []string
	ready     map[p2pnet.PeerID]bool
	startAt   time.Duration
	startedOn time.Time
}

type party struct {
	*sessiontest.Rig
	t       *testing.T
	players []*player
}

// gather runs test with a host and a guest behind each link.
func gather(t *testing.T, cfg Config, links []netsim.Link, test func(*testing.T, *party)) {
	t.Helper()
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := &party{Rig: r, t: t}
		p.seat(r.Host(p2pnet.Config{Migrate: true}), cfg)
		for _, link := range links {
			p.join(p.players[0], link)
		}
		test(t, p)
	})
}

func (p *party) seat(peer *sessiontest.Peer, cfg Config) *player {
	l, err := New(peer.Session, cfg)
	p.Check(err)
	pl := &player{Peer: peer, lobby: l, ready: map[p2pnet.PeerID]bool{}}
	note := func(v any) { pl.log = append(pl.log, fmt.Sprint(v)) }
	l.OnReady(func(id p2pnet.PeerID, ready bool) { pl.ready[id] = ready })
	l.OnCountdown(func(seconds int) { note(seconds) })
	l.OnCancel(func() { note("cancel") })
	l.OnReset(func() { note("reset") })
	l.OnOpen(func(open bool) { note(fmt.Sprint("open=", open)) })
	l.OnStart(func(at time.Duration) {
		note("start")
		pl.startAt, pl.startedOn = at, time.Now()
	})
	p.players = append(p.players, pl)
	return pl
}

func (p *party) join(host *player, link netsim.Link) *player {
	peer, err := p.Join(host.Peer, link, p2pnet.Config{})
	p.Check(err)
	pl := p.seat(peer, Config{})
	p.Until("the guest is synced", peer.Synced)
	return pl
}

func (p *party) setReady(players ...*player) {
	for _, pl := range players {
		p.Check(pl.lobby.SetReady(true))
	}
}

// expect checks what each player was told since the last check.
func (p *party) expect(want string, players ...*player) {
	p.t.Helper()
	for _, pl := range players {
		if got := strings.Join(pl.log, " "); got != want {
			p.t.Errorf("peer %d was told %q, want %q", pl.ID(), got, want)
		}
		pl.log = nil
	}
}

func TestEveryoneStartsAtOneTime(t *testing.T) {
	far := netsim.Link{Delay: 100 * time.Millisecond, Loss: 0.05}
	gather(t, Config{}, []netsim.Link{near, far}, func(t *testing.T, p *party) {
		p.setReady(p.players[:2]...)
		p.For(5 * time.Second)
		p.expect("", p.players...)
		if state := p.players[2].lobby.State(); !slices.Equal(state.Ready, []p2pnet.PeerID{1, 2}) || !p.players[2].ready[2] {
			t.Errorf("the last guest sees %+v", state)
		}
		p.setReady(p.players[2])
		p.For(4 * time.Second)
		p.expect("3 2 1 start", p.players...)
		host := p.players[0]
		for _, guest := range p.players[1:] {
			if apart := guest.startedOn.Sub(host.startedOn).Abs(); guest.startAt != host.startAt || apart > 2*sessiontest.Frame {
				t.Errorf("peer %d started for %v, %v apart from the host's %v", guest.ID(), guest.startAt, apart, host.startAt)
			}
		}
	})
}

func TestCountdownWaitsForEnoughPlayers(t *testing.T) {
	gather(t, Config{MinPlayers: 3, Countdown: time.Second}, []netsim.Link{near}, func(_ *testing.T, p *party) {
		p.setReady(p.players...)
		p.For(3 * time.Second)
		p.expect("", p.players...)
		p.setReady(p.join(p.players[0], near))
		p.For(2 * time.Second)
		p.expect("1 start", p.players...)
	})
}

func TestWhatCancelsACountdown(t *testing.T) {
	for name, c := range map[string]struct {
		disturb func(*party)
		want    string
	}{
		"unready": {func(p *party) { p.Check(p.players[2].lobby.SetReady(false)) }, "cancel"},
		"unready and ready at once": {func(p *party) {
			p.Check(p.players[2].lobby.SetReady(false))
			p.setReady(p.players[2])
		}, "cancel 5 4 3 2 1 start"},
		"a newcomer":     {func(p *party) { p.join(p.players[0], near) }, "cancel"},
		"a leaver":       {func(p *party) { p.Check(p.Leave(p.players[2].Peer)) }, "cancel 5 4 3 2 1 start"},
		"a silent guest": {func(p *party) { p.Crash(p.players[2].Peer) }, "4 3 2 cancel"},
	} {
		t.Run(name, func(t *testing.T) {
			gather(t, Config{Countdown: 5 * time.Second}, []netsim.Link{near, near}, func(_ *testing.T, p *party) {
				p.setReady(p.players...)
				p.For(600 * time.Millisecond)
				p.expect("5", p.players...)
				c.disturb(p)
				p.For(8 * time.Second)
				p.expect(c.want, p.players[:2]...)
			})
		})
	}
}

func TestBackingOutAtTheLastMomentNeverSplitsTheParty(t *testing.T) {
	outcomes := map[Phase]bool{}
	far := netsim.Link{Delay: 80 * time.Millisecond}
	for wait := 400 * time.Millisecond; wait < 1200*time.Millisecond; wait += 50 * time.Millisecond {
		gather(t, Config{Countdown: time.Second}, []netsim.Link{near, far}, func(_ *testing.T, p *party) {
			p.setReady(p.players...)
			p.For(wait)
			p.Check(p.players[1].lobby.SetReady(false))
			p.For(2 * time.Second)
			outcomes[p.players[0].lobby.State().Phase] = true
			p.expect(strings.Join(p.players[0].log, " "), p.players...)
		})
	}
	if !outcomes[Waiting] || !outcomes[Started] {
		t.Errorf("the timings did not span both outcomes: %v", outcomes)
	}
}

func TestLateJoinersAndASecondRound(t *testing.T) {
	gather(t, Config{Countdown: time.Second, CloseOnStart: true}, []netsim.Link{near}, func(t *testing.T, p *party) {
		host := p.players[0]
		p.setReady(p.players...)
		p.For(2 * time.Second)
		p.expect("1 open=false start", p.players...)
		_, err := p.Join(host.Peer, near, p2pnet.Config{})
		if refused, ok := errors.AsType[*p2pnet.RefusedError](err); !ok || refused.Reason != p2pnet.RefusedClosed {
			t.Errorf("joining a closed game: %v", err)
		}

		p.Check(host.lobby.SetOpen(true))
		late := p.join(host, near)
		p.expect("open=true", p.players[:2]...)
		if p.expect("start", late); late.startAt != host.startAt {
			t.Errorf("the late joiner was told %v, want %v", late.startAt, host.startAt)
		}

		p.Check(host.lobby.Reset())
		p.For(2 * time.Second)
		p.expect("reset", p.players...)
		if state := late.lobby.State(); state.Phase != Waiting || len(state.Ready) != 0 {
			t.Errorf("after the reset: %+v", state)
		}
	})
}

func TestOnlyTheHostRules(t *testing.T) {
	gather(t, Config{}, []netsim.Link{near, near}, func(t *testing.T, p *party) {
		guest := p.players[1]
		for _, err := range []error{guest.lobby.SetOpen(false), guest.lobby.Reset()} {
			if !errors.Is(err, p2pnet.ErrNotHost) {
				t.Errorf("got %v, want ErrNotHost", err)
			}
		}
		_ = stateEvent.RaiseToAll(guest.Session, record{MinPlayers: 1, Stage: stageLocked})
		p.For(time.Second)
		p.expect("", p.players...)
	})
}

func TestADedicatedHostIsNotWaitedFor(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := &party{Rig: r, t: t}
		host := p.seat(r.Host(p2pnet.Config{Dedicated: true}), Config{MinPlayers: 1, Countdown: time.Second})
		if host.lobby.SetReady(true) == nil {
			t.Error("a dedicated host became ready")
		}
		p.setReady(p.join(host, near))
		p.For(2 * time.Second)
		p.expect("1 start", p.players...)
	})
}

func TestLobbySurvivesItsHost(t *testing.T) {
	for name, lose := range map[string]func(*sessiontest.Rig, *sessiontest.Peer){
		"handover": func(r *sessiontest.Rig, p *sessiontest.Peer) { _ = r.Leave(p) }, "crash": (*sessiontest.Rig).Crash,
	} {
		t.Run(name, func(t *testing.T) {
			gather(t, Config{MinPlayers: 3, Countdown: 2 * time.Second}, []netsim.Link{near, near, near}, func(t *testing.T, p *party) {
				host, rest := p.players[0], p.players[1:]
				p.setReady(rest[:2]...)
				p.Check(host.lobby.SetOpen(false))
				p.For(2 * time.Second)
				lose(p.Rig, host.Peer)
				p.setReady(rest[2]) // on its way to a host that has gone
				p.For(12 * time.Second)
				p.expect("open=false 2 1 start", rest...)
				for _, pl := range rest {
					if state := pl.lobby.State(); state.MinPlayers != 3 || len(state.Ready) != 3 || pl.IsHost() && pl.Joinable() {
						t.Errorf("peer %d: %+v, open %v", pl.ID(), state, pl.Joinable())
					}
				}
			})
		})
	}
}

func TestAWishThatCrossesAResetSurvivesTheHost(t *testing.T) {
	for _, lastWord := range []bool{true, false} {
		gather(t, Config{}, []netsim.Link{near, near, near}, func(t *testing.T, p *party) {
			p.Check(p.players[0].lobby.Reset())
			for _, eager := range p.players[1:3] { // the heir and another
				p.setReady(eager)
				p.Check(eager.lobby.SetReady(lastWord))
			}
			p.For(time.Second)
			want := p.players[0].lobby.State().Ready
			p.StartLeaving(p.players[0].Peer)
			p.For(3 * time.Second)
			if got := p.players[3].lobby.State().Ready; !slices.Equal(got, want) || lastWord != (len(got) == 2) {
				t.Errorf("%v are ready after the change of host, and %v were before", got, want)
			}
		})
	}
}

func TestOnlyAnAcceptedWishIsRepeatedPastAFullQueue(t *testing.T) {
	gather(t, Config{MinPlayers: 5}, []netsim.Link{near, near}, func(t *testing.T, p *party) {
		heir, guest := p.players[1], p.players[2]
		p.For(time.Second)
		p.Crash(p.players[0].Peer)
		p.setReady(guest)
		filler := p2pnet.NewEvent[[]byte]("filler")
		fill := func() {
			for size := 1 << 16; size > 0; size /= 2 {
				for filler.RaiseToHost(guest.Session, make([]byte, size)) == nil {
				}
			}
			for filler.RaiseToHost(guest.Session, nil) == nil {
			}
		}
		fill()
		if err := guest.lobby.SetReady(false); !errors.Is(err, p2pnet.ErrQueueFull) {
			t.Fatalf("with a full queue SetReady returned %v", err)
		}
		guest.OnHostChange(func(p2pnet.PeerID) {
			guest.Loop = func() {
				fill()
				guest.Update()
			}
		})
		p.Until("the guest has the heir's lobby", func() bool { return guest.HostID() == heir.ID() && guest.Synced() })
		guest.Loop = guest.Update
		p.Until("the heir knows that the guest is ready", func() bool { return heir.ready[guest.ID()] })
	})
}

func FuzzRecord(f *testing.F) {
	seed, err := codec.Marshal(record{MinPlayers: 2, Countdown: time.Second, Ready: []p2pnet.PeerID{1, 2}, Stage: stageCounting, StartAt: time.Hour})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte{0xa1, 0x01, 0x00})
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeSection(data)
		if err != nil {
			return
		}
		r.setReady(2, false)
		r.advance(time.Minute, minLeadTime, []p2pnet.Peer{{ID: 1}, {ID: 2}})
		if err := r.check(); err != nil || r.isReady(2) || r.Stage == stageCounting {
			t.Fatalf("the rules broke on %+v: %v", r, err)
		}
	})
}

func TestAnEventFollowsTheLobbysChange(t *testing.T) {
	gather(t, Config{MinPlayers: 4}, []netsim.Link{near, near}, func(t *testing.T, p *party) {
		host, guest := p.players[0], p.players[1]
		look := p2pnet.NewEvent[bool]("look")
		seen := map[*player][]string{}
		for _, pl := range p.players {
			p.Check(look.On(pl.Session, func(p2pnet.PeerID, bool) {
				state := pl.lobby.State()
				seen[pl] = append(seen[pl], fmt.Sprint(state.Ready, state.Open))
			}))
		}
		p.Check(errors.Join(guest.lobby.SetReady(true), look.RaiseToPeer(guest.Session, 3, true), look.RaiseToHost(guest.Session, true)))
		p.For(time.Second)
		p.Check(errors.Join(host.lobby.SetOpen(false), host.lobby.Reset(), look.RaiseToAll(host.Session, true)))
		p.For(time.Second)
		for _, pl := range []*player{host, p.players[2]} {
			if want := []string{"[2] true", "[] false"}; !slices.Equal(seen[pl], want) {
				t.Errorf("peer %d saw %q, want %q", pl.ID(), seen[pl], want)
			}
		}
	})
}

func TestAGameThatStartedOnTheLosingSideIsReset(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p, session, cfg := &party{Rig: r, t: t}, p2pnet.Config{AnySurvivor: true, Rejoin: true}, Config{MinPlayers: 1, Countdown: time.Second}
		host := p.seat(r.Host(session), cfg)
		p.join(host, near)
		peer, err := p.Join(host.Peer, near, session)
		p.Check(err)
		loner := p.seat(peer, cfg)
		p.Until("it is synced", loner.Synced)
		p.Split(peer)
		p.Until("it is alone", func() bool { return len(loner.Peers()) == 1 })
		p.Check(loner.lobby.SetReady(true))
		p.For(2 * time.Second)
		p.Heal()
		p.Until("the merge", func() bool { return !loner.IsHost() && loner.Synced() })
		p.For(time.Second)
		if got := strings.Join(loner.log, " "); got != "1 start reset" || loner.ready[loner.ID()] || len(host.lobby.State().Ready) > 0 {
			t.Errorf("it was told %q, and the host has %+v", got, host.lobby.State())
		}
	})
}
