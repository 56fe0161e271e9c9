package bluetooth

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
)

var poke = p2pnet.NewEvent[[]byte]("poke")

// reaches waits until a message of many full packets has come through.
func (r *room) reaches(from, to *p2pnet.Session) {
	r.Helper()
	var arrived atomic.Bool
	if err := errors.Join(poke.On(to, func(p2pnet.PeerID, []byte) { arrived.Store(true) }), poke.RaiseToPeer(from, to.ID(), make([]byte, 10_000))); err != nil {
		r.Fatal(err)
	}
	r.until("the message has arrived", arrived.Load)
}

func TestSevenJoinersFitAndAnEighthMustWait(t *testing.T) {
	inEachRoom(t, func(r *room) {
		hosts, late := r.adapter(), r.adapter()
		host := r.host(hosts, p2pnet.Config{})
		advertiser := must(lan.AdvertiseOn(hosts.Network(), host))
		defer advertiser.Close()
		var joiners []*p2pnet.Session
		for range MaxJoiners {
			joiners = append(joiners, r.join(r.adapter(), hosts, p2pnet.Config{}))
		}
		r.until("all know each other", func() bool { return len(joiners[0].Peers()) == 1+MaxJoiners })
		for _, joiner := range joiners[1:] {
			r.reaches(joiners[0], joiner)
		}

		browser := must(lan.Browse(lan.BrowseConfig{Network: late.Network()}))
		r.until("the session is listed as full", func() bool {
			list := browser.Sessions()
			return len(list) == 1 && list[0].Players == 1+MaxJoiners && !list[0].Open
		})
		_ = browser.Close()
		config := p2pnet.Config{Transports: []net.PacketConn{late.ListenWhenFree()}, ConnectTimeout: 3 * time.Second}
		if _, err := p2pnet.Join(r.Context(), hosts.Addr().String(), config); !errors.Is(err, p2pnet.ErrNoAnswer) {
			r.Fatalf("the eighth joiner got %v", err)
		}

		_ = joiners[0].Close()
		r.reaches(r.join(late, hosts, p2pnet.Config{}), host)
	})
}

func TestJoinersWhoComeAtOnceAllGetInWithinTheUsualTimeOut(t *testing.T) {
	inMemory(t, func(r *room) {
		hosts := r.adapter()
		r.host(hosts, p2pnet.Config{})
		var joining sync.WaitGroup
		for range MaxJoiners {
			joining.Go(func() { r.join(r.adapter(), hosts, p2pnet.Config{}) })
		}
		joining.Wait()

		start := time.Now()
		_, err := p2pnet.Join(r.Context(), "bt:00:00:5E:00:53:01", p2pnet.Config{Transports: []net.PacketConn{r.adapter().ListenWhenFree()}})
		if waited := time.Since(start).Round(time.Second); !errors.Is(err, p2pnet.ErrNoAnswer) || waited != 15*time.Second {
			r.Errorf("joining nobody gave %v after %v", err, waited)
		}
	})
}

func TestTwoJoinersShareAnAdapterButTwoHostsCannot(t *testing.T) {
	inEachRoom(t, func(r *room) {
		hosts, shared := r.adapter(), r.adapter()
		r.host(hosts, p2pnet.Config{})
		if _, err := hosts.Listen(); !errors.Is(err, p2pnet.ErrPortInUse) {
			r.Errorf("a second host got %v", err)
		}
		bo, cy := r.join(shared, hosts, p2pnet.Config{}), r.join(shared, hosts, p2pnet.Config{})
		r.until("Bo knows Cy", func() bool { return len(bo.Peers()) == 3 })
		r.reaches(bo, cy)
		r.reaches(cy, bo)
	})
}

func TestASessionOutlivesItsChannel(t *testing.T) {
	inMemory(t, func(r *room) {
		hosts := r.adapter()
		host, joiner := r.host(hosts, p2pnet.Config{}), r.join(r.adapter(), hosts, p2pnet.Config{})
		r.air.breakChannels()
		r.reaches(host, joiner)
		r.reaches(joiner, host)
	})
}

func TestPeersThatDoNotAnswerCostLittle(t *testing.T) {
	inMemory(t, func(r *room) {
		c := must(r.adapter().Listen()).(*conn)
		defer c.Close()
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(250 * time.Millisecond) {
			for i := range 100 {
				must(c.WriteTo([]byte("hello"), addr{mac: mac{1, byte(i)}}))
			}
		}
		time.Sleep(2 * (dialTimeout + lastRedial))
		c.mu.Lock()
		defer c.mu.Unlock()
		if dials := r.air.radios[0].dials; len(c.queues) > 0 || dials > maxDialled*int(time.Minute/dialTimeout) {
			r.Errorf("it dialled %d times, and still has %d queues", dials, len(c.queues))
		}
	})
}

func TestASilentCallerLosesItsPlace(t *testing.T) {
	inMemory(t, func(r *room) {
		hosts := r.adapter()
		r.host(hosts, p2pnet.Config{})
		ch := must(r.adapter().radio.dial(r.Context(), hosts.address, sessionPort))
		start := time.Now()
		if _, err := ch.Read(make([]byte, 1)); err == nil || time.Since(start) != idleTimeout {
			r.Errorf("the channel gave %v after %v", err, time.Since(start))
		}
	})
}

func TestTargets(t *testing.T) {
	const want = "bt:00:1A:7D:DA:71:0F"
	for _, target := range []string{want, want + "/2", "BT:00:1a:7d:da:71:0f", "bt:00-1A-7D-DA-71-0F"} {
		if got, err := new(conn).Resolve(target); err != nil || got.String() != want || got.Network() != "bluetooth" {
			t.Errorf("%s gave %v, %v", target, got, err)
		}
	}
	for _, target := range []string{"", "bt:", "bt:7777", "00:1A:7D:DA:71:0F", want + ":00:00", "steam:76561198000000001"} {
		if got, err := new(conn).Resolve(target); !errors.Is(err, p2pnet.ErrBadTarget) {
			t.Errorf("%q gave %v, %v", target, got, err)
		}
	}
}

func TestAHostThatStopsAdvertisingUnnoticedStartsAgain(t *testing.T) {
	inMemory(t, func(r *room) {
		hosts := r.adapter()
		host := r.host(hosts, p2pnet.Config{})
		hosts.radio.stopAdvertising(context.Background())
		r.reaches(host, r.join(r.adapter(), hosts, p2pnet.Config{}))
	})
}
