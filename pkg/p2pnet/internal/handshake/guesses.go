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
	from guesser
}

// A guesser is whom wrong passwords count against: an IP network or, on a transport without those, one address.
type guesser struct {
	network netip.Prefix
	name    string
}

func guesserOf(from Source) guesser {
	if from.IP.IsValid() {
		return guesser{network: perip.Network(from.IP)}
	}
	return guesser{name: from.Name}
}

// A guessLimiter remembers recent wrong passwords. The session's limit bounds its size.
type guessLimiter struct{ recent []guess }

func (g *guessLimiter) allow(now time.Time, from Source) bool {
	g.forget(now)
	who, same := guesserOf(from), 0
	for _, old := range g.recent {
		if old.from == who {
			same++
		}
	}
	return same < guessesPerIP && len(g.recent) < guessesPerSession
}

func (g *guessLimiter) count(now time.Time, from Source) {
	g.forget(now)
	if len(g.recent) < guessesPerSession {
		g.recent = append(g.recent, guess{now, guesserOf(from)})
	}
}

func (g *guessLimiter) forget(now time.Time) {
	g.recent = slices.DeleteFunc(g.recent, func(old guess) bool { return now.Sub(old.at) >= guessWindow })
}
