package lobby

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var lossy = netsim.Link{Delay: 50 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: 0.1}

func (p *party) expectProperties(want propertyTable, players ...*player) {
	p.t.Helper()
	for _, pl := range players {
		agrees := func() bool {
			got := maps.Clone(pl.lobby.properties.table)
			maps.DeleteFunc(got, func(_ p2pnet.PeerID, values map[string]string) bool { return len(values) == 0 })
			return maps.EqualFunc(got, want, maps.Equal)
		}
		if !p.Await(time.Minute, agrees) {
			p.t.Fatalf("peer %d has %v, want %v", pl.ID(), pl.lobby.properties.table, want)
		}
	}
}

func (pl *player) noteProperties() {
	pl.lobby.OnProperty(func(id p2pnet.PeerID, key, value string) {
		pl.log = append(pl.log, fmt.Sprint(id, ".", key, "=", value))
	})
}

func TestPropertiesReachLateJoinersAndHeirs(t *testing.T) {
	gather(t, Config{}, []netsim.Link{lossy, lossy, lossy}, func(_ *testing.T, p *party) {
		host, heir, next, guest := p.players[0], p.players[1], p.players[2], p.players[3]
		guest.noteProperties()
		p.Check(errors.Join(host.lobby.SetRoomProperty("level", "cave"), host.lobby.SetRoomProperty("level", "cave")))
		p.Check(errors.Join(guest.lobby.SetProperty("team", "red"), guest.lobby.SetProperty("hat", "tall")))
		p.expectProperties(propertyTable{0: {"level": "cave"}, 4: {"team": "red", "hat": "tall"}}, p.players...)
		p.expect("0.level=cave 4.team=red 4.hat=tall", guest)

		p.Check(host.lobby.SetProperty("team", "green"))
		p.Check(p.Leave(host.Peer))
		p.Until("the heir hosts", heir.IsHost)
		late := p.join(heir, lossy)
		p.expectProperties(propertyTable{0: {"level": "cave"}, 4: {"team": "red", "hat": "tall"}}, heir, next, guest, late)

		guest.log = nil
		p.Crash(heir.Peer)
		p.Check(errors.Join(guest.lobby.SetProperty("hat", ""), guest.lobby.SetProperty("team", "blue"), next.lobby.SetProperty("team", "red")))
		p.expectProperties(propertyTable{0: {"level": "cave"}, 3: {"team": "red"}, 4: {"team": "blue"}}, next, guest, late)
		slices.Sort(guest.log)
		p.expect("3.team=red 4.hat= 4.team=blue", guest)
	})
}

func TestPropertiesOutlastARestartAndAMerge(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		p := &party{Rig: r, t: t}
		host := p.seat(r.Host(p2pnet.Config{AnySurvivor: true}), Config{})
		p.join(host, near)
		cfg := p2pnet.Config{Identity: p2pnet.NewIdentity(), Rejoin: true}
		start := func() *player {
			peer, err := p.Join(host.Peer, near, cfg)
			p.Check(err)
			return p.seat(peer, Config{})
		}
		guest := start()
		p.Check(errors.Join(guest.lobby.SetProperty("team", "red"), guest.lobby.SetProperty("hat", "tall")))
		p.expectProperties(propertyTable{3: {"team": "red", "hat": "tall"}}, host)
		p.Crash(guest.Peer)
		guest = start()
		p.Check(guest.lobby.SetProperty("hat", ""))
		p.expectProperties(propertyTable{3: {"team": "red"}}, host, guest)

		guest.Conn.SetLink(sessiontest.Blackout)
		if !p.Await(time.Minute, guest.IsHost) {
			t.Fatal("the session did not split")
		}
		p.Check(errors.Join(guest.lobby.SetProperty("team", "blue"), guest.lobby.SetRoomProperty("mode", "solo"), host.lobby.SetRoomProperty("level", "cave")))
		guest.Conn.SetLink(near)
		p.expectProperties(propertyTable{0: {"level": "cave"}, 3: {"team": "blue"}}, host, guest)
	})
}

func TestOnlyTheRoomsPropertiesAreRestored(t *testing.T) {
	gather(t, Config{}, []netsim.Link{near}, func(_ *testing.T, p *party) {
		host := p.players[0]
		p.Check(errors.Join(host.lobby.SetRoomProperty("level", "cave"), p.players[1].lobby.SetProperty("team", "red")))
		p.For(time.Second)
		next := p.seat(p.Host(p2pnet.Config{}), Config{})
		guest := p.join(next, near)
		p.Check(next.Restore(host.Snapshot()))
		p.expectProperties(propertyTable{0: {"level": "cave"}}, next, guest)
	})
}

func TestPropertiesHaveLimits(t *testing.T) {
	gather(t, Config{}, []netsim.Link{near}, func(t *testing.T, p *party) {
		host, guest := p.players[0], p.players[1]
		for i := range maxProperties {
			p.Check(guest.lobby.SetProperty(fmt.Sprint(i), strings.Repeat("v", maxValue)))
		}
		for want, err := range map[error]error{
			p2pnet.ErrLimit: guest.lobby.SetProperty("more", "v"), p2pnet.ErrBadName: host.lobby.SetRoomProperty("", "v"),
			p2pnet.ErrTooLarge: guest.lobby.SetProperty("1", strings.Repeat("v", maxValue+1)), p2pnet.ErrNotHost: guest.lobby.SetRoomProperty("k", "v"),
		} {
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		p.Check(setEvent.RaiseToHost(guest.Session, property{room, "more", "v"}))
		p.expectProperties(propertyTable{2: guest.lobby.properties.mine}, host)
		p.For(time.Second)
		p.expectProperties(propertyTable{2: guest.lobby.properties.mine}, host, guest)
	})
}

func TestTheHostChangesTheRulesAndForcesAStart(t *testing.T) {
	gather(t, Config{}, []netsim.Link{near, near}, func(t *testing.T, p *party) {
		host, guest := p.players[0], p.players[1]
		if !errors.Is(guest.lobby.Start(), p2pnet.ErrNotHost) || !errors.Is(guest.lobby.Configure(Config{}), p2pnet.ErrNotHost) ||
			!errors.Is(host.lobby.Configure(Config{MinPlayers: -1}), p2pnet.ErrBadConfig) {
			t.Fatal("a guest changed the lobby, or the host took bad rules")
		}
		p.setReady(p.players...)
		p.For(500 * time.Millisecond)
		p.Check(host.lobby.Configure(Config{MinPlayers: 4, CloseOnStart: true}))
		p.For(5 * time.Second)
		p.expect("3 cancel", p.players...)

		p.Check(p.Leave(host.Peer))
		p.For(5 * time.Second)
		if state := p.players[2].lobby.State(); state.MinPlayers != 4 || !state.CloseOnStart || state.Countdown != 3*time.Second {
			t.Fatalf("the rules are %+v", state)
		}
		p.Check(errors.Join(guest.lobby.Start(), guest.lobby.Start()))
		p.For(time.Second)
		p.expect("open=false 1 start", p.players[1:]...)
		if guest.startAt != p.players[2].startAt {
			t.Errorf("they started at %v and %v", guest.startAt, p.players[2].startAt)
		}
	})
}
