package nat

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// An epoch is a reading of the seconds for which a router has kept its mappings. It is in every answer.
type epoch struct {
	seconds uint32
	read    time.Time
}

// follows reports whether the router's count has kept step with our clock (RFC 6887, 8.5). It falls
// behind when the router restarts. It runs ahead when this machine has slept, since our timers stood still.
func (e epoch) follows(before epoch) bool {
	theirs := time.Duration(int64(e.seconds)-int64(before.seconds)) * time.Second
	ours := e.read.Sub(before.read)
	const slack = 2 * time.Second
	return theirs >= -time.Second && ours+slack >= theirs-theirs/16 && theirs+slack >= ours-ours/16
}

var announcementGroup = netip.MustParseAddrPort("224.0.0.1:5350")

// watchAnnouncements signals when a router says that it has restarted, or has a new address.
// Anyone could send that, so it is not read: it only brings the next request forward.
func (m *gatewayMapper) watchAnnouncements(ctx context.Context, s *p2pnet.Session) <-chan struct{} {
	conn, err := m.home.listenForAnnouncements()
	if err != nil {
		s.Logger().Debug("cannot listen for the router's announcements", "error", err)
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	heard := make(chan struct{}, 1)
	go guard.Serve(s, func() {
		buffer := make([]byte, pcpMaxSize)
		for {
			if _, _, err := conn.ReadFrom(buffer); err != nil {
				return
			}
			// The whole network has heard it, and must not answer at once (RFC 6886, 3.7).
			if !sleep(ctx, s, time.Second+rand.N(4*time.Second), nil) {
				return
			}
			m.announced.Store(true)
			select {
			case heard <- struct{}{}:
			default:
			}
		}
	})
	return heard
}
