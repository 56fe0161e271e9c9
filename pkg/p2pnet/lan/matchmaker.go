package lan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

// connectTimeout is short, since a host on the same network answers at once or not at all.
const connectTimeout = 2 * time.Second

// MatchConfig configures a [Matchmaker].
type MatchConfig struct {
	// Session configures each session that is hosted or joined. Only peers with the
	// same Game meet. Migrate is always on, and an empty Listen means any port. Transports
	// must be empty, since a match may take several sessions: see the next field.
	Session p2pnet.Config
	// ListenPacket, if set, opens each session's socket in place of plain UDP.
	ListenPacket func(address string) (net.PacketConn, error)
	// MinPlayers is how many must be searching, this peer included, before it hosts. 0 means 2.
	MinPlayers int
	// Priority decides the election: the highest hosts, and equals draw lots. It must fit 32 bits.
	Priority int
	// OnProgress, if set, is called inside Find whenever there is news for the player.
	OnProgress func(Progress)
	// Network, if set, is where to search and play instead of the IP network.
	// ListenPacket, if that is set too, must open a transport on it.
	Network Network
}

// Progress is the state of a search.
type Progress struct {
	// Searchers is how many are looking for this game, this peer included.
	Searchers int
	// Joining is the session that is being tried, if any.
	Joining *Advert
	// Err is why Joining could not be joined. The search goes on.
	Err error
}

// Matchmaker gets the players of a game on one network into one session. Call
// [Matchmaker.Find] for a session, play its lobby, and call [Matchmaker.Settle] when
// the game starts. Until then, two lobbies that meet merge: one of them ends,
// [Matchmaker.Merged] reports it, and its players call Find again.
//
// Its methods are safe for concurrent use, with one Find at a time.
type Matchmaker struct {
	cfg     MatchConfig
	station *station
	ctx     context.Context // ends with Close, or a panic in the station
	cancel  context.CancelFunc
	moving  sync.WaitGroup

	// Guarded by station.mu.
	elector *elector
	current *membership
}

// NewMatchmaker starts to listen to the network. It says nothing before the first Find.
func NewMatchmaker(cfg MatchConfig) (*Matchmaker, error) {
	bind, err := cfg.check()
	if err != nil {
		return nil, err
	}
	m, err := cfg.open(bind)
	if err != nil {
		return nil, err
	}
	if most := m.Traits().MaxPlayers; most > 0 && cfg.MinPlayers > most {
		m.Close()
		return nil, fmt.Errorf("%w: %d players cannot meet over %s, where a session holds %d", p2pnet.ErrBadConfig, cfg.MinPlayers, cfg.Network.Name(), most)
	}
	return matchOn(m, cfg), nil
}

func (cfg *MatchConfig) open(bind netip.Addr) (discovery.Medium, error) {
	network := cfg.Network
	if network == nil {
		return openUDPMedium(bind)
	}
	if cfg.ListenPacket == nil {
		cfg.ListenPacket = func(string) (net.PacketConn, error) { return network.Listen() }
	}
	return network.Speak(cfg.Session.Game)
}

// check returns the address that the sessions are bound to, if any.
func (cfg *MatchConfig) check() (bind netip.Addr, err error) {
	var problem string
	if cfg.Session.Listen != "" {
		var ip string
		if ip, _, err = net.SplitHostPort(cfg.Session.Listen); err == nil && ip != "" {
			bind, err = netip.ParseAddr(ip)
		}
	}
	switch {
	case err != nil:
		problem = fmt.Sprintf("Listen is %q, want IP:PORT or :PORT", cfg.Session.Listen)
	case len(cfg.Session.Transports) > 0:
		problem = "a Matchmaker opens its own sockets: set MatchConfig.ListenPacket instead of Transports"
	case cfg.Session.Tool || cfg.Session.Dedicated:
		problem = "a Matchmaker is for players, not for tools or dedicated hosts"
	case cfg.MinPlayers < 0:
		problem = "MinPlayers is negative"
	case cfg.Priority < math.MinInt32 || cfg.Priority > math.MaxInt32:
		problem = "Priority does not fit 32 bits"
	default:
		return bind, checkGame(cfg.Session.Game)
	}
	return bind, fmt.Errorf("%w: %s", p2pnet.ErrBadConfig, problem)
}

func matchOn(via discovery.Medium, cfg MatchConfig) *Matchmaker {
	cfg.Session.Migrate = true
	cfg.Session.Listen = cmp.Or(cfg.Session.Listen, ":0")
	if most := via.Traits().MaxPlayers; most > 0 {
		cfg.Session.Limits.Players = min(cmp.Or(cfg.Session.Limits.Players, most), most)
	}
	if cfg.Network == nil {
		cfg.Session.ConnectTimeout = cmp.Or(cfg.Session.ConnectTimeout, connectTimeout)
	}
	m := &Matchmaker{cfg: cfg, station: newStation(via, cfg.Session.Game)}
	m.ctx, m.cancel = context.WithCancel(m.station.ctx)
	m.elector = newElector(m.station.node, int32(cfg.Priority), cmp.Or(cfg.MinPlayers, 2))
	m.station.start(func(now time.Duration) bool {
		if m.current != nil {
			m.elector.inSession(now, m.current.describe())
		}
		return true
	}, m.onPanic)
	return m
}

// onPanic ends the session that was found. A search ends by itself, with the station.
func (m *Matchmaker) onPanic(cause error) {
	var current *membership
	m.station.locked(func() { current = m.current })
	if current != nil {
		guard.EndSession(current.s, cause)
	}
}

// Find joins an open session. If there is none after 3 s, and enough peers are
// searching, one of them hosts and the others join it. Find returns when this
// peer is in a session, or when ctx ends. The session belongs to the caller, who
// must Update it, and Close it before the next Find. It is advertised whenever this
// peer is its host.
func (m *Matchmaker) Find(ctx context.Context) (*p2pnet.Session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.ctx, cancel)()

	s, preferred := m.leave()
	var err error
	if s == nil {
		s, err = m.search(ctx, preferred)
	}
	if err == nil {
		if err = m.enter(s); err == nil {
			return s, nil
		}
		_ = s.Close()
	}
	m.station.mu.Lock()
	defer m.station.mu.Unlock()
	m.elector.say(discovery.Claim{Role: discovery.Gone})
	if cause := context.Cause(m.ctx); guard.IsPanic(cause) {
		return nil, cause
	} else if cause != nil {
		return nil, p2pnet.ErrClosed
	}
	return nil, err
}

// leave forgets the last session. After a merge it returns where to go, and for the old host the session there.
func (m *Matchmaker) leave() (next *p2pnet.Session, preferred uint64) {
	m.station.mu.Lock()
	last := m.current
	m.current = nil
	if last != nil {
		next, preferred = last.next, last.mergedInto
		last.next = nil
		m.elector.say(discovery.Claim{Role: discovery.Gone})
	}
	m.station.mu.Unlock()
	if next != nil && preferred == 0 {
		_ = next.Close()
		return nil, 0
	}
	return next, preferred
}

func (m *Matchmaker) search(ctx context.Context, preferred uint64) (*p2pnet.Session, error) {
	st := m.station
	st.mu.Lock()
	m.elector.search(st.now(), preferred)
	st.mu.Unlock()
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for reported := 0; ctx.Err() == nil; {
		st.mu.Lock()
		target, join := m.elector.sessionToJoin(st.now())
		elected, searchers := m.elector.elected(st.now()), m.elector.searchers()
		st.mu.Unlock()
		switch {
		case join:
			advert := target.advert()
			m.report(Progress{Searchers: searchers, Joining: &advert})
			s, err := m.join(ctx, m.cfg.Session.Listen, advert)
			if err == nil || isOurFault(err) {
				return s, err
			}
			if ctx.Err() == nil {
				m.report(Progress{Searchers: searchers, Joining: &advert, Err: err})
			}
			continue
		case elected:
			return m.open(m.cfg.Session.Listen, p2pnet.Host)
		case searchers != reported:
			reported = searchers
			m.report(Progress{Searchers: searchers})
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// listenError is a failure of [MatchConfig.ListenPacket].
type listenError struct{ error }

func (e listenError) Unwrap() error { return e.error }

// isOurFault reports whether every other session would fail the same way.
func isOurFault(err error) bool {
	_, listening := errors.AsType[listenError](err)
	return listening || errors.Is(err, p2pnet.ErrPortInUse) || errors.Is(err, p2pnet.ErrBadConfig) || errors.Is(err, p2pnet.ErrBadName)
}

func (m *Matchmaker) report(p Progress) {
	if m.cfg.OnProgress != nil {
		m.cfg.OnProgress(p)
	}
}

// join tries a session from the local address listen, and avoids it for a while if that fails.
func (m *Matchmaker) join(ctx context.Context, listen string, target Advert) (*p2pnet.Session, error) {
	s, err := m.open(listen, func(cfg p2pnet.Config) (*p2pnet.Session, error) {
		return p2pnet.Join(ctx, target.target(), cfg)
	})
	if err == nil || ctx.Err() != nil {
		return s, err
	}
	avoid := briefAvoidance
	if refused, ok := errors.AsType[*p2pnet.RefusedError](err); ok {
		switch refused.Reason {
		case p2pnet.RefusedFull, p2pnet.RefusedClosed, p2pnet.RefusedBusy:
			avoid = m.elector.paced(slowBeacon) // by then its advert says whether it has room
		default:
			avoid = longAvoidance
		}
	}
	m.station.mu.Lock()
	defer m.station.mu.Unlock()
	m.elector.avoid(target.ID, m.station.now()+avoid)
	return nil, err
}

func (m *Matchmaker) open(listen string, start func(p2pnet.Config) (*p2pnet.Session, error)) (*p2pnet.Session, error) {
	cfg := m.cfg.Session
	cfg.Listen = listen
	if m.cfg.ListenPacket != nil {
		pc, err := m.cfg.ListenPacket(cfg.Listen)
		if err != nil {
			return nil, listenError{err}
		}
		cfg.Transports = []net.PacketConn{pc}
	}
	return start(cfg)
}

// Settle keeps the current session from merging into another. Every peer calls it when the game starts.
func (m *Matchmaker) Settle() {
	m.station.mu.Lock()
	defer m.station.mu.Unlock()
	if m.current != nil {
		m.current.settled = true
	}
}

// Merged reports whether the session from the last Find has ended, or is about
// to, because its lobby merged into another. The next Find then joins that one.
func (m *Matchmaker) Merged() bool {
	m.station.mu.Lock()
	defer m.station.mu.Unlock()
	return m.current != nil && m.current.mergedInto != 0
}

// Close stops searching and advertising. A session that Find has returned goes on.
func (m *Matchmaker) Close() error {
	m.station.mu.Lock()
	m.cancel() // under the lock, so that no move starts after the wait below
	m.station.mu.Unlock()
	m.moving.Wait()
	if next, _ := m.leave(); next != nil {
		_ = next.Close()
	}
	return m.station.close()
}
