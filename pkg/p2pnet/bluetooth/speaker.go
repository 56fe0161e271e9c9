package bluetooth

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// maxFetchers is how many browsers are told the details at once.
const maxFetchers = 4

// A speaker is the medium of a host or a searcher. It advertises a notice of
// the latest beacon, and gives the whole beacon to any browser that connects.
type speaker struct {
	medium
	nonce   uint16
	release func() // of the advertisement

	mu       sync.Mutex
	latest   discovery.Claim
	datagram []byte
	revision uint8
}

func openSpeaker(a *Adapter, game string) (discovery.Medium, error) {
	l, release, err := a.listen(detailsPort)
	if err != nil {
		return nil, err
	}
	var random [2]byte
	_, _ = rand.Read(random[:])
	s := &speaker{medium: newMedium(a, game), nonce: binary.BigEndian.Uint16(random[:]), release: release}
	s.tasks.start(func() { serve(s.tasks.ctx, l, s.detailsHandler()) })
	return s, nil
}

func (s *speaker) Traits() discovery.Traits {
	traits := s.medium.Traits()
	traits.ID = beaconID(s.nonce, s.adapter.address)
	return traits
}

func (s *speaker) Send(datagram []byte) {
	beacon, err := discovery.Decode(datagram)
	if err != nil {
		return
	}
	claim := beacon.Claim
	claim.Open = claim.Open && !s.adapter.full.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if claim.Name != s.latest.Name || claim.Info != s.latest.Info {
		s.revision++
	}
	s.latest, s.datagram = claim, datagram
	s.adapter.advertiser.set(notice{game: tagOf(s.game), nonce: s.nonce, revision: s.revision, claim: claim}.encode())
	// A scan takes air time from the session, so only those who may yet move listen for others.
	s.adapter.scanner.subscribe(s.sightings, claim.Role == discovery.Searching || claim.Movable)
}

func (s *speaker) Receive(buf []byte) (int, discovery.Origin, error) {
	tag := tagOf(s.game)
	return s.receive(buf, func(heard *sighting) bool { return heard.notice.game == tag })
}

func (s *speaker) detailsHandler() func(channel, mac) {
	busy := make(chan struct{}, maxFetchers)
	return func(ch channel, _ mac) {
		select {
		case busy <- struct{}{}:
			s.tasks.start(func() {
				defer func() { <-busy }()
				s.tellDetails(ch)
			})
		default:
			_ = ch.Close()
		}
	}
}

// tellDetails leaves it to the browser to hang up, since closing a channel discards what it has not yet sent.
func (s *speaker) tellDetails(ch channel) {
	ctx, cancel := context.WithTimeout(s.tasks.ctx, 2*time.Second)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = ch.Close() })
	s.mu.Lock()
	datagram := s.datagram
	s.mu.Unlock()
	if datagram != nil {
		_, _ = ch.Write(datagram)
		_, _ = io.Copy(io.Discard, ch)
	}
}

func (s *speaker) Close() {
	s.medium.Close()
	s.release()
}
