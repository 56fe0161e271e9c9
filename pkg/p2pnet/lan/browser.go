package lan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// BrowseConfig says what to look for. The zero value finds every game on every interface.
type BrowseConfig struct {
	// Game, if set, hides the sessions of other games.
	Game string
	// Bind, if set, is the local IPv4 address whose network alone is searched.
	Bind netip.Addr
	// Network, if set, is searched instead of the IP network.
	Network Network
}

// Browser keeps a list of the sessions nearby that speak this protocol version.
// It is safe for concurrent use.
type Browser struct {
	station  *station
	changed  chan struct{}
	sessions []Advert // guarded by station.mu
}

// Browse starts to look for sessions. On an IP network, hosts answer within about 200 ms.
func Browse(cfg BrowseConfig) (*Browser, error) {
	if err := checkGame(cfg.Game); err != nil {
		return nil, err
	}
	m, err := cfg.open()
	if err != nil {
		return nil, err
	}
	return browseOn(m, cfg.Game), nil
}

func (cfg BrowseConfig) open() (discovery.Medium, error) {
	if cfg.Network != nil {
		return cfg.Network.Browse(cfg.Game)
	}
	return openUDPMedium(cfg.Bind)
}

func checkGame(game string) error {
	if !discovery.Fits(game, p2pnet.MaxName) {
		return fmt.Errorf("%w: a game id is at most %d bytes of UTF-8", p2pnet.ErrBadConfig, p2pnet.MaxName)
	}
	return nil
}

func browseOn(m discovery.Medium, game string) *Browser {
	b := &Browser{station: newStation(m, game), changed: make(chan struct{}, 1)}
	b.station.node.anyGame = game == ""
	b.station.node.say(discovery.Claim{Role: discovery.Browsing})
	b.station.start(b.refresh, func(error) {}) // there is no session to end, so only Close reports a panic
	return b
}

func (b *Browser) refresh(time.Duration) bool {
	var sessions []Advert
	for _, host := range b.station.node.with(discovery.Hosting) {
		sessions = append(sessions, host.advert())
	}
	slices.SortFunc(sessions, func(a, b Advert) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.Addr.Compare(b.Addr), cmp.Compare(a.ID, b.ID))
	})
	if !slices.Equal(sessions, b.sessions) {
		b.sessions = sessions
		select {
		case b.changed <- struct{}{}:
		default:
		}
	}
	return true
}

// Sessions returns the current list, sorted by name. A session leaves it when
// its host says goodbye, or has been silent for 5 s (longer on a slower Network).
func (b *Browser) Sessions() []Advert {
	b.station.mu.Lock()
	defer b.station.mu.Unlock()
	return slices.Clone(b.sessions)
}

// Changed receives a value after the list has changed.
func (b *Browser) Changed() <-chan struct{} { return b.changed }

// Close stops looking.
func (b *Browser) Close() error {
	return b.station.close()
}
