package lan

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// room is a LAN with real sessions, on virtual time.
type room struct {
	t       *testing.T
	ctx     context.Context
	network *netsim.Network
	ether   ether
	running sync.WaitGroup
	made    byte
}

type gamer struct {
	*Matchmaker
	session atomic.Pointer[p2pnet.Session]
	failure atomic.Pointer[Progress]
}

func inRoom(t *testing.T, test func(*testing.T, *room)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		r := &room{t: t, ctx: ctx, network: netsim.NewNetwork()}
		defer r.running.Wait()
		defer cancel()
		test(t, r)
	})
}

func (r *room) nextIP() netip.Addr {
	r.made++
	return netip.AddrFrom4([4]byte{10, 0, 0, r.made})
}

func (r *room) listen(address string) (net.PacketConn, error) {
	conn, err := r.network.Listen(address)
	if err != nil {
		return nil, err
	}
	conn.SetLink(netsim.Link{Delay: time.Millisecond})
	return conn, nil
}

// play runs the loop that a game would.
func (r *room) play(cfg MatchConfig) *gamer {
	g, ip := &gamer{}, r.nextIP()
	cfg.Session.Listen, cfg.ListenPacket = ip.String()+":7777", r.listen
	cfg.OnProgress = func(p Progress) {
		if p.Err != nil {
			g.failure.Store(&p)
		}
	}
	g.Matchmaker = matchOn(r.ether.attach(ip), cfg)
	r.running.Go(func() {
		defer g.Close()
		for merged := true; merged; merged = g.Merged() {
			s, err := g.Find(r.ctx)
			if err != nil {
				return
			}
			sessiontest.FailOnPanic(r.t, s)
			g.session.Store(s)
			_ = s.Run(r.ctx)
			_ = s.Close()
		}
	})
	return g
}

// byHand starts a session without a Matchmaker.
func (r *room) byHand(cfg p2pnet.Config, start func(p2pnet.Config) (*p2pnet.Session, error)) *p2pnet.Session {
	r.t.Helper()
	conn, err := r.listen(r.nextIP().String() + ":7777")
	if err != nil {
		r.t.Fatal(err)
	}
	cfg.Transports = []net.PacketConn{conn}
	s, err := start(cfg)
	if err != nil {
		r.t.Fatal(err)
	}
	sessiontest.FailOnPanic(r.t, s)
	r.running.Go(func() {
		_ = s.Run(r.ctx)
		_ = s.Close()
	})
	return s
}

func (r *room) advertise(cfg p2pnet.Config) (*p2pnet.Session, *Advertiser) {
	s := r.byHand(cfg, p2pnet.Host)
	addr, _ := udpAddr(s)
	a := advertiseOn(r.ether.attach(addr.Addr()), s)
	r.running.Go(a.station.running.Wait) // it must stop with the session
	return s, a
}

func (r *room) joinByCode(host *p2pnet.Session) {
	r.byHand(p2pnet.Config{Game: host.Game()}, func(cfg p2pnet.Config) (*p2pnet.Session, error) {
		return p2pnet.Join(r.ctx, host.LocalAddr().String(), cfg)
	})
}

// together fails unless the gamers are in one session of size peers, hosted by host.
func (r *room) together(host *p2pnet.Session, size int, gamers ...*gamer) {
	r.t.Helper()
	if host == nil || !host.IsHost() || len(host.Peers()) != size {
		r.t.Fatalf("no host of %d peers", size)
	}
	for i, g := range gamers {
		if s := g.session.Load(); s == nil || s.Err() != nil || !slices.Equal(s.Peers(), host.Peers()) {
			r.t.Fatalf("gamer %d is not with the host", i)
		}
	}
}

// twoLobbies forms one of three, and a better one of two, out of each other's hearing.
func (r *room) twoLobbies() (worse, better []*gamer) {
	r.t.Helper()
	r.ether.separate(func(a, b netip.Addr) bool { return (a.As4()[3] <= 3) != (b.As4()[3] <= 3) })
	worse = []*gamer{r.play(MatchConfig{Priority: 1}), r.play(MatchConfig{}), r.play(MatchConfig{})}
	better = []*gamer{r.play(MatchConfig{Priority: 2}), r.play(MatchConfig{})}
	time.Sleep(5 * time.Second)
	r.together(worse[0].session.Load(), 3, worse...)
	r.together(better[0].session.Load(), 2, better...)
	return worse, better
}

func (r *room) meet() {
	r.ether.separate(nil)
	time.Sleep(5 * time.Second)
}

func TestSessionsMerge(t *testing.T) {
	inRoom(t, func(_ *testing.T, r *room) {
		worse, better := r.twoLobbies()
		r.meet()
		r.together(better[0].session.Load(), 5, slices.Concat(worse, better)...)
	})
}

func TestASettledSessionStaysAndTheOtherComesToIt(t *testing.T) {
	inRoom(t, func(_ *testing.T, r *room) {
		worse, better := r.twoLobbies()
		host := worse[0].session.Load()
		worse[0].Settle()
		time.Sleep(time.Second)
		r.meet()
		r.together(host, 5, slices.Concat(worse, better)...)
	})
}

func TestAGuestWhoCameByCodeIsNotStranded(t *testing.T) {
	inRoom(t, func(_ *testing.T, r *room) {
		worse, better := r.twoLobbies()
		host := worse[0].session.Load()
		r.joinByCode(host)
		r.meet()
		time.Sleep(5 * time.Second)
		r.together(host, 6, slices.Concat(worse, better)...)
	})
}

func TestARefusalIsReportedAndTheSearchGoesOn(t *testing.T) {
	inRoom(t, func(t *testing.T, r *room) {
		locked, _ := r.advertise(p2pnet.Config{Name: "Ada", Approve: func(p2pnet.Applicant) error { return errors.New("private") }})
		gamers := []*gamer{r.play(MatchConfig{Priority: 1}), r.play(MatchConfig{})}
		time.Sleep(longAvoidance + 5*time.Second)
		r.together(locked, 1)
		r.together(gamers[0].session.Load(), 2, gamers...)
		failure := gamers[1].failure.Load()
		if _, refused := errors.AsType[*p2pnet.RefusedError](failure.Err); !refused || failure.Joining.Name != "Ada" {
			t.Errorf("reported %+v", failure)
		}
	})
}

func TestAnOpenSessionIsJoinedAtOnce(t *testing.T) {
	inRoom(t, func(t *testing.T, r *room) {
		closed, _ := r.advertise(p2pnet.Config{Game: "chess"})
		closed.SetOpen(false)
		r.advertise(p2pnet.Config{Game: "go"})
		open, _ := r.advertise(p2pnet.Config{Game: "chess"})
		g := r.play(MatchConfig{Session: p2pnet.Config{Game: "chess"}})
		time.Sleep(time.Second)
		r.together(open, 2, g)
		if failure := g.failure.Load(); failure != nil {
			t.Errorf("tried a session in vain: %v", failure.Err)
		}
	})
}

func TestTheHeirGoesOnAdvertising(t *testing.T) {
	inRoom(t, func(_ *testing.T, r *room) {
		host, _ := r.advertise(p2pnet.Config{Migrate: true})
		heir := r.play(MatchConfig{})
		time.Sleep(2 * time.Second)
		_ = host.Close()
		time.Sleep(time.Second)
		newcomer := r.play(MatchConfig{})
		time.Sleep(time.Second)
		r.together(heir.session.Load(), 2, heir, newcomer)
	})
}

func TestBrowserFollowsAnAdvert(t *testing.T) {
	inRoom(t, func(t *testing.T, r *room) {
		host, advertiser := r.advertise(p2pnet.Config{Name: "Ada", Game: "chess", Limits: p2pnet.Limits{Players: 2}})
		time.Sleep(10 * time.Second)
		browser, other := browseOn(r.ether.attach(r.nextIP()), ""), browseOn(r.ether.attach(r.nextIP()), "go")
		defer browser.Close()
		defer other.Close()
		expect := func(want ...Advert) {
			t.Helper()
			time.Sleep(fastBeacon + 4*tickEvery)
			if got := browser.Sessions(); !slices.Equal(got, want) || !isDone(browser.Changed()) || len(other.Sessions()) > 0 {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		want := Advert{ID: advertiser.station.node.self.ID, Addr: netip.MustParseAddrPort("10.0.0.1:7777"), Name: "Ada", Game: "chess", Players: 1, MaxPlayers: 2, Open: true}
		expect(want)
		r.joinByCode(host)
		want.Players, want.Open, want.Info = 2, false, "blitz"
		if err := advertiser.SetInfo("blitz"); err != nil {
			t.Fatal(err)
		}
		expect(want)
		advertiser.Close()
		expect()
	})
}

func TestCloseEndsASearch(t *testing.T) {
	inRoom(t, func(t *testing.T, r *room) {
		m := matchOn(r.ether.attach(r.nextIP()), MatchConfig{})
		time.AfterFunc(time.Minute, func() { _ = m.Close() })
		if _, err := m.Find(r.ctx); !errors.Is(err, p2pnet.ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	})
}

func TestBadMatchConfigsAreRefused(t *testing.T) {
	for name, cfg := range map[string]MatchConfig{
		"transports":  {Session: p2pnet.Config{Transports: make([]net.PacketConn, 1)}},
		"listen":      {Session: p2pnet.Config{Listen: "somewhere"}},
		"tool":        {Session: p2pnet.Config{Tool: true}},
		"game":        {Session: p2pnet.Config{Game: "\xff"}},
		"min players": {MinPlayers: -1},
	} {
		if _, err := cfg.check(); !errors.Is(err, p2pnet.ErrBadConfig) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
