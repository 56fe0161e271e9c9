package bluetooth

import (
	"net"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// medium is what a speaker and a browser share: the way from the scanner to package lan.
type medium struct {
	adapter   *Adapter
	game      string
	tasks     *tasks
	sightings chan sighting
	received  uint64 // stands in for the beacons' own count, since advertisements cannot overtake each other
}

func newMedium(a *Adapter, game string) medium {
	return medium{adapter: a, game: game, tasks: newTasks(a.tasks.ctx), sightings: make(chan sighting, 64)}
}

func (m *medium) Traits() discovery.Traits {
	return discovery.Traits{Port: sessionPort, Slowness: 2, MaxPlayers: MaxJoiners + 1}
}

func (m *medium) Maintain() {}

// receive waits for a sighting that accept takes, and writes it as a beacon. The texts are accept's to fill in.
func (m *medium) receive(buf []byte, accept func(*sighting) bool) (int, discovery.Origin, error) {
	for {
		var s sighting
		select {
		case s = <-m.sightings:
		case <-m.tasks.ctx.Done():
			return 0, discovery.Origin{}, net.ErrClosed
		}
		s.notice.claim.Game, s.notice.claim.Port = m.game, sessionPort
		if !accept(&s) {
			continue
		}
		m.received++
		beacon := discovery.Beacon{Version: p2pnet.ProtocolVersion, ID: beaconID(s.notice.nonce, s.from), Seq: m.received, Claim: s.notice.claim}
		if datagram, err := beacon.Encode(); err == nil {
			return copy(buf, datagram), discovery.Origin{Endpoint: addr{mac: s.from}.String()}, nil
		}
	}
}

func (m *medium) Close() {
	m.adapter.scanner.subscribe(m.sightings, false)
	m.tasks.stop()
}
