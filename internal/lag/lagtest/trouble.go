package lagtest

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// stateRate is about what the host sends to one player, in bits a second.
const stateRate = 8 * framesPerSecond * (stateSize + 70)

// A trouble is called in each frame that it lasts, with the time since it began.
type trouble func(time.Duration)

func once(f func()) trouble {
	f = sync.OnceFunc(f)
	return func(time.Duration) { f() }
}

// trouble draws the cause's strength. Where a cause comes about in two ways, the seeds take turns.
func (g *Game) trouble() trouble {
	link, second := g.link, g.seed%2 == 1
	switch g.Cause {
	case lag.LossUp, lag.LossDown:
		return g.lossOneWay(g.between(0.07, 0.25))
	case lag.Jitter:
		link.Jitter = g.millis(30, 60)
		link.Delay = max(link.Delay, link.Jitter)
	case lag.Queueing:
		if second {
			return g.download()
		}
		return g.growingDelay()
	case lag.Saturated:
		if second { // its own uplink, which the host cannot see
			link.Rate = 1.4 * stateRate
			return once(func() { g.victim.Conn.SetLink(link); g.flood = 1000 })
		}
		link.Rate = g.between(0.4, 0.8) * stateRate
	case lag.Freezing:
		return g.freezes(second)
	case lag.HostUplink:
		uplink := netsim.Link{Rate: g.between(0.5, 0.85) * players * stateRate, Queue: g.millis(30, 300)}
		return once(func() { g.Host.Conn.SetLink(uplink) })
	case lag.Outage:
		return g.outage(g.millis(1000, 3000))
	default:
		return func(time.Duration) {}
	}
	return once(func() { g.victim.Conn.SetLink(link) })
}

func (g *Game) heal() {
	g.Rig.Network.Tap(nil)
	g.Host.Conn.SetLink(netsim.Link{})
	g.victim.Conn.SetLink(g.link)
	g.victim.Stalled, g.flood = false, 0
	g.gate.set(false)
}

func (g *Game) lossOneWay(share float64) trouble {
	victim := netip.MustParseAddrPort(g.victim.Conn.LocalAddr().String())
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(g.seed, 1))
	return once(func() {
		g.Rig.Network.Tap(func(from, to netip.AddrPort, _ []byte) bool {
			mu.Lock()
			defer mu.Unlock()
			exposed := g.Cause == lag.LossUp && from == victim || g.Cause == lag.LossDown && to == victim
			return !exposed || random.Float64() >= share
		})
	})
}

// growingDelay adds up to 420 ms to the round trip, over some seconds.
func (g *Game) growingDelay() trouble {
	most, growth := g.millis(60, 210), g.millis(1000, 5000)
	return func(t time.Duration) {
		link := g.link
		link.Delay += time.Duration(float64(most) * min(1, t.Seconds()/growth.Seconds()))
		g.victim.Conn.SetLink(link)
	}
}

// download fills the queue in front of the victim with another program's traffic, which keeps it nearly full, as TCP does.
func (g *Game) download() trouble {
	const packet = 1200
	link := g.link
	link.Rate, link.Queue = 2e6, time.Second
	depth, server, sent := g.millis(120, 420), g.Rig.Listen(netsim.Link{}), 0.0
	narrow := once(func() { g.victim.Conn.SetLink(link) })
	return func(t time.Duration) {
		narrow(t)
		for due := (link.Rate-stateRate)*t.Seconds() + link.Rate*min(t/4, depth).Seconds(); sent < due; sent += 8 * (packet + 28) {
			_, _ = server.WriteTo(make([]byte, packet), g.victim.Conn.LocalAddr()) // a Conn reports no loss
		}
	}
}

// freezes stops the victim's game in every 3 seconds, and for a whole process its socket too.
func (g *Game) freezes(wholeProcess bool) trouble {
	length := g.millis(1000, 2000)
	return func(t time.Duration) {
		g.victim.Stalled = t%(3*time.Second) < length
		g.gate.set(g.victim.Stalled && wholeProcess)
	}
}

func (g *Game) outage(length time.Duration) trouble {
	cut, mend := once(func() { g.victim.Conn.SetLink(sessiontest.Blackout) }), once(g.heal)
	return func(t time.Duration) {
		cut(t)
		if t >= length {
			mend(t)
		}
	}
}
