package bluetooth

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
)

func TestBrowsersFollowTheSessionsOfTheirGame(t *testing.T) {
	inEachRoom(t, func(r *room) {
		adas, bos := r.adapter(), r.adapter()
		chess := must(lan.AdvertiseOn(adas.Network(), r.host(adas, p2pnet.Config{Name: "Ada", Game: "chess"})))
		defer chess.Close()
		other := must(lan.AdvertiseOn(bos.Network(), r.host(bos, p2pnet.Config{Name: "Bo", Game: "go"})))
		defer other.Close()
		all := must(lan.Browse(lan.BrowseConfig{Network: r.adapter().Network()}))
		defer all.Close()
		one := must(lan.Browse(lan.BrowseConfig{Network: r.adapter().Network(), Game: "chess"}))
		defer one.Close()
		lists := func(b *lan.Browser, want ...lan.Advert) func() bool {
			return func() bool {
				return slices.EqualFunc(b.Sessions(), want, func(got, want lan.Advert) bool {
					want.ID = got.ID
					return got == want
				})
			}
		}
		ada := lan.Advert{Endpoint: adas.Addr().String(), Name: "Ada", Game: "chess", Players: 1, MaxPlayers: 16, Open: true}
		bo := lan.Advert{Endpoint: bos.Addr().String(), Name: "Bo", Game: "go", Players: 1, MaxPlayers: 16, Open: true}
		r.until("both are listed", lists(all, ada, bo))
		r.until("only chess is listed", lists(one, ada))

		ada.Info, ada.Players = strings.Repeat("é", lan.MaxInfo/2), 2
		if err := chess.SetInfo(ada.Info); err != nil {
			r.Fatal(err)
		}
		r.join(r.adapter(), adas, p2pnet.Config{Game: "chess"})
		r.until("the changes show", lists(one, ada))
		_ = chess.Close()
		r.until("chess is gone", lists(all, bo))
	})
}

// A gamer runs the loop that a game would.
type gamer struct {
	*lan.Matchmaker
	session atomic.Pointer[p2pnet.Session]
}

func (r *room) play(config lan.MatchConfig) *gamer {
	config.Network = r.adapter().Network()
	g := &gamer{Matchmaker: must(lan.NewMatchmaker(config))}
	var playing sync.WaitGroup
	playing.Go(func() {
		defer g.Close()
		for merged := true; merged; merged = g.Merged() {
			s, err := g.Find(r.Context())
			if err != nil {
				return
			}
			sessiontest.FailOnPanic(r, s)
			g.session.Store(s)
			_ = s.Run(r.Context())
			_ = s.Close()
		}
	})
	r.Cleanup(playing.Wait)
	return g
}

// inLobbiesOf reports whether every gamer is in a session of that size.
func inLobbiesOf(size int, gamers ...*gamer) func() bool {
	return func() bool {
		return !slices.ContainsFunc(gamers, func(g *gamer) bool {
			s := g.session.Load()
			return s == nil || s.Err() != nil || len(s.Peers()) != size
		})
	}
}

func TestTheHighestPriorityHostsAndThenNobodyScans(t *testing.T) {
	inMemory(t, func(r *room) {
		var gamers []*gamer
		for priority := range 1 + MaxJoiners {
			gamers = append(gamers, r.play(lan.MatchConfig{Priority: priority - 3}))
		}
		r.until("all are in one lobby", inLobbiesOf(len(gamers), gamers...))
		if s := gamers[MaxJoiners].session.Load(); !s.IsHost() || s.Joinable() {
			r.Errorf("the last gamer's IsHost is %v, and Joinable %v", s.IsHost(), s.Joinable())
		}
		for _, g := range gamers {
			g.Settle()
		}
		time.Sleep(2 * scanTime)
		r.air.locked(func() {
			if slices.ContainsFunc(r.air.radios, func(radio *airRadio) bool { return radio.reported != nil }) {
				r.Error("an adapter still scans")
			}
		})
	})
}

func TestLobbiesMergeAndThenSurviveTheirHost(t *testing.T) {
	inMemory(t, func(r *room) {
		r.air.apart = true
		var gamers []*gamer
		for priority := range 4 {
			gamers = append(gamers, r.play(lan.MatchConfig{Priority: priority}))
		}
		r.until("there are two lobbies", inLobbiesOf(2, gamers...))
		r.air.locked(func() { r.air.apart = false })
		r.until("there is one", inLobbiesOf(4, gamers...))
		// The heir is the other lobby's host, whose second transport had to wait for the port.
		_ = gamers[3].session.Load().Close()
		r.until("the rest go on", inLobbiesOf(3, gamers[:3]...))
		time.Sleep(time.Minute)
		r.until("they are still together", inLobbiesOf(3, gamers[:3]...))
	})
}

func TestAFullSessionSurvivesItsHost(t *testing.T) {
	for name, end := range map[string]func(*Adapter, *p2pnet.Session) error{
		"quits":   func(_ *Adapter, s *p2pnet.Session) error { return s.Close() },
		"crashes": func(a *Adapter, _ *p2pnet.Session) error { return a.Close() },
	} {
		// How long the heir takes to reach depends on when its next advertisement is due.
		for phase := time.Duration(0); phase < advertisingInterval; phase += advertisingInterval / 4 {
			t.Run(fmt.Sprint(name, " at ", phase), func(t *testing.T) {
				inMemory(t, func(r *room) {
					hosts := r.adapter()
					host := r.host(hosts, p2pnet.Config{Migrate: true})
					var gamers []*gamer
					for range MaxJoiners {
						gamers = append(gamers, &gamer{})
						gamers[len(gamers)-1].session.Store(r.join(r.adapter(), hosts, p2pnet.Config{}))
					}
					r.until("all know each other", inLobbiesOf(1+MaxJoiners, gamers...))
					time.Sleep(time.Second + phase)
					_ = end(hosts, host)
					start := time.Now()
					r.until("the rest go on", inLobbiesOf(MaxJoiners, gamers...))
					r.Logf("it took %v", time.Since(start))
					time.Sleep(time.Minute)
					r.until("they are still together", inLobbiesOf(MaxJoiners, gamers...))
				})
			})
		}
	}
}

func TestImpossibleDiscoveryIsRefused(t *testing.T) {
	inMemory(t, func(r *room) {
		network := r.adapter().Network()
		if _, err := lan.NewMatchmaker(lan.MatchConfig{Network: network, MinPlayers: 2 + MaxJoiners}); !errors.Is(err, p2pnet.ErrBadConfig) {
			r.Errorf("too many players gave %v", err)
		}
		first := must(lan.NewMatchmaker(lan.MatchConfig{Network: network}))
		defer first.Close()
		if _, err := lan.NewMatchmaker(lan.MatchConfig{Network: network}); !errors.Is(err, p2pnet.ErrPortInUse) {
			r.Errorf("a second matchmaker got %v", err)
		}
	})
}
