package bluetooth

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

const (
	fetchTimeout = 5 * time.Second
	refetchAfter = 5 * time.Second // at the soonest, since each fetch takes one of the host's connections
	forgetAfter  = time.Minute
	maxHosts     = 256
)

// details are a host's texts, which do not fit its notice.
type details struct {
	name, game, info string
	revision         uint8
	known            bool // the texts are those of revision
	fetching         bool
	tried, heard     time.Time
}

// A browser is the medium of lan.Browse. It advertises nothing, and connects to each host for its texts.
type browser struct {
	medium

	mu    sync.Mutex
	hosts map[uint64]*details
}

func openBrowser(a *Adapter, game string) *browser {
	b := &browser{medium: newMedium(a, game), hosts: map[uint64]*details{}}
	a.scanner.subscribe(b.sightings, true)
	return b
}

// Send has nothing to ask, since hosts advertise all the time.
func (b *browser) Send([]byte) {}

func (b *browser) Receive(buf []byte) (int, discovery.Origin, error) { return b.receive(buf, b.accept) }

// accept holds a new host back until the first fetch of its texts has ended. If that fails, it is listed without them.
func (b *browser) accept(s *sighting) bool {
	claim := &s.notice.claim
	if b.game != "" && s.notice.game != tagOf(b.game) {
		return false
	}
	if claim.Role != discovery.Hosting {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	d := b.detailsOf(beaconID(s.notice.nonce, s.from))
	if d == nil {
		return false
	}
	outdated := !d.known || d.revision != s.notice.revision
	if outdated && !d.fetching && time.Since(d.tried) > refetchAfter && b.tasks.ctx.Err() == nil {
		d.fetching = true
		heard := *s
		b.tasks.start(func() { b.update(d, heard) })
	}
	claim.Name, claim.Game, claim.Info = d.name, d.game, d.info
	return !d.tried.IsZero()
}

// detailsOf returns nil for a new host while the table is full.
func (b *browser) detailsOf(id uint64) *details {
	maps.DeleteFunc(b.hosts, func(_ uint64, d *details) bool { return time.Since(d.heard) > forgetAfter })
	d := b.hosts[id]
	if d == nil {
		if len(b.hosts) >= maxHosts {
			return nil
		}
		d = &details{game: b.game}
		b.hosts[id] = d
	}
	d.heard = time.Now()
	return d
}

func (b *browser) update(d *details, s sighting) {
	beacon, err := b.fetch(s.from)
	b.mu.Lock()
	defer b.mu.Unlock()
	first := d.tried.IsZero()
	d.fetching, d.tried = false, time.Now()
	if err == nil && beacon.Role == discovery.Hosting && tagOf(beacon.Game) == s.notice.game {
		d.name, d.game, d.info = beacon.Name, beacon.Game, beacon.Info
		d.revision, d.known = s.notice.revision, true
	}
	if first { // list the host now, and not at the next scan
		select {
		case b.sightings <- s:
		default:
		}
	}
}

func (b *browser) fetch(from mac) (discovery.Beacon, error) {
	ctx, cancel := context.WithTimeout(b.tasks.ctx, fetchTimeout)
	defer cancel()
	ch, err := b.adapter.radio.dial(ctx, from, detailsPort)
	if err != nil {
		return discovery.Beacon{}, err
	}
	context.AfterFunc(ctx, func() { _ = ch.Close() })
	buf := make([]byte, discovery.MaxBeacon)
	n, err := ch.Read(buf)
	if err != nil {
		return discovery.Beacon{}, err
	}
	return discovery.Decode(buf[:n])
}
