package handshake

import (
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
)

// Wrong passwords allowed in any guessWindow.
const (
	guessWindow       = time.Minute
	guessesPerIP      = 5
	guessesPerSession = 60
)

type guess struct {
	at   time.Time
	from netip.Prefix
}

// A guessLimiter remembers recent wrong passwords. The session's limit bounds its size.
type guessLimiter struct{ recent []guess }

func (g *guessLimiter) allow(now time.Time, from netip.Addr) bool {
	g.forget(now)
	network, same := perip.Network(from), 0
	for _, old := range g.recent {
		if old.from == network {
			same++
		}
	}
	return same < guessesPerIP && len(g.recent) < guessesPerSession
}

func (g *guessLimiter) count(now time.Time, from netip.Addr) {
	g.forget(now)
	if len(g.recent) < guessesPerSession {
		g.recent = append(g.recent, guess{now, perip.Network(from)})
	}
}

func (g *guessLimiter) forget(now time.Time) {
	g.recent = slices.DeleteFunc(g.recent, func(old guess) bool { return now.Sub(old.at) >= guessWindow })
}
