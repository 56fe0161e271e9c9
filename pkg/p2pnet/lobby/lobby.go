// Package lobby gathers players before a game: each says when it is ready, a
// countdown runs once all are, and the game starts at one session time for all.
//
// The host decides, and every peer holds a copy, so the lobby reaches late
// joiners and survives host migration. A Lobby belongs to the goroutine that
// calls the session's Update, and its callbacks run there.
package lobby

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

const (
	maxPlayers   = 256
	maxCountdown = time.Hour
)

var (
	readyEvent = p2pnet.NewEvent[bool]("p2pnet.lobby.ready")
	stateEvent = p2pnet.NewEvent[record]("p2pnet.lobby.state", p2pnet.HostOnly)
)

// Config holds the lobby's rules. The first host's apply to the whole session, until [Lobby.Configure].
type Config struct {
	// MinPlayers must be present before the countdown begins. 0 means 2.
	MinPlayers int
	// Countdown is how long players can still back out, up to an hour. 0 means 3 s.
	Countdown time.Duration
	// CloseOnStart turns late joiners away, from the start until Reset.
	CloseOnStart bool
}

// record returns a waiting lobby with these rules.
func (cfg Config) record() (record, error) {
	r := record{MinPlayers: cmp.Or(cfg.MinPlayers, 2), Countdown: cmp.Or(cfg.Countdown, 3*time.Second), CloseOnStart: cfg.CloseOnStart}
	if r.check() != nil {
		return r, fmt.Errorf("%w: a lobby needs 1 to %d players and a countdown of at most %v", p2pnet.ErrBadConfig, maxPlayers, maxCountdown)
	}
	return r, nil
}

// Lobby is one peer's view of a session's lobby.
type Lobby struct {
	s          *p2pnet.Session
	own        record // from this peer's Config, should it inherit a session that had no lobby
	current    record // what counts on the host, and the latest copy of that elsewhere
	wantsReady bool   // whether this peer wants to be ready in this round
	saidReady  bool   // the last SetReady, in any round

	properties *properties

	// On the host:
	followers []p2pnet.PeerID // who has this host's record or the last one's, and so gets each change
	staged    system.Change   // the record that was sent last

	// After a merge, until the other side's record has come:
	merging     bool
	wantIsStale bool // wantsReady was set before the merge

	// What the callbacks have been told.
	reported record
	phase    Phase
	seconds  int

	onReady     hooks.List[func(p2pnet.PeerID, bool)]
	onCountdown hooks.List[func(int)]
	onCancel    hooks.List[func()]
	onStart     hooks.List[func(time.Duration)]
	onReset     hooks.List[func()]
	onOpen      hooks.List[func(bool)]
}

// New adds a lobby to s. Every peer calls it, before the session's first Update.
func New(s *p2pnet.Session, cfg Config) (*Lobby, error) {
	own, err := cfg.record()
	if err != nil {
		return nil, err
	}
	l := &Lobby{s: s, own: own}
	l.properties = newProperties(s, &l.followers)
	if s.IsHost() {
		l.current = l.own
	}
	if err := s.Provide(Section, p2pnet.Provider{Save: l.save, Load: l.load}); err != nil {
		return nil, err
	}
	err = errors.Join(readyEvent.On(s, l.onReadyEvent), stateEvent.On(s, l.onStateEvent),
		setEvent.On(s, l.properties.onSetEvent), propertyEvent.On(s, l.properties.onPropertyEvent))
	if err != nil {
		return nil, err
	}
	s.OnLeave(l.peerLeft)
	s.OnToolLeave(l.unfollow)
	s.OnRestart(func(p p2pnet.Peer) { l.unfollow(p.ID) })
	s.OnMerge(l.merged)
	s.OnHostChange(l.hostChanged)
	s.OnUpdate(l.update)
	return l, nil
}

// State returns the lobby as the callbacks have reported it so far.
func (l *Lobby) State() State {
	state := State{
		Phase: l.phase, Ready: slices.Clone(l.reported.Ready), Open: !l.reported.Closed,
		MinPlayers: l.current.MinPlayers, Countdown: l.current.Countdown, CloseOnStart: l.current.CloseOnStart,
	}
	if l.phase != Waiting {
		state.StartAt = l.reported.StartAt
	}
	return state
}

// SetReady says whether this player is ready. It takes effect, with OnReady,
// when the host has it. A dedicated host and a tool are not players.
func (l *Lobby) SetReady(ready bool) error {
	if self, ok := l.s.Peer(l.s.ID()); !ok || self.Dedicated {
		return errors.New("only a player can be ready")
	}
	if err := readyEvent.RaiseToHost(l.s, ready); err != nil {
		return err
	}
	l.wantsReady, l.saidReady, l.wantIsStale = ready, ready, false
	return nil
}

// SetOpen lets new players in or turns them away. Unlike the session's own
// SetOpen, which it calls, it tells every peer. It is for the host only.
func (l *Lobby) SetOpen(open bool) error {
	if !l.s.IsHost() {
		return p2pnet.ErrNotHost
	}
	l.current.Closed = !open
	l.s.SetOpen(open)
	l.publish()
	return nil
}

// Reset returns to Waiting with nobody ready, for another round. It is for the host only.
func (l *Lobby) Reset() error {
	if !l.s.IsHost() {
		return fmt.Errorf("%w: cannot reset the lobby", p2pnet.ErrNotHost)
	}
	l.edit(func(r *record) bool { r.reset(); return true })
	return nil
}

// Start starts the game as soon as all can hear of it, however few are present or ready. It is for the host only,
// and does nothing once the start is final.
func (l *Lobby) Start() error {
	if !l.s.IsHost() {
		return fmt.Errorf("%w: cannot start the game", p2pnet.ErrNotHost)
	}
	l.edit(func(r *record) bool { return r.force(l.s.Now() + l.leadTime()) })
	return nil
}

// Configure changes the rules, for every peer and later hosts. A countdown begins anew if its length
// changes, and stops if there are now too few players. It is for the host only.
func (l *Lobby) Configure(cfg Config) error {
	if !l.s.IsHost() {
		return fmt.Errorf("%w: cannot change the lobby's rules", p2pnet.ErrNotHost)
	}
	rules, err := cfg.record()
	if err == nil {
		l.edit(func(r *record) bool { r.configure(rules); return true })
	}
	return err
}

// OnReady calls f when a player becomes ready, or stops being so while it is still in the session.
// Like the other callbacks, it returns a func that removes f.
func (l *Lobby) OnReady(f func(player p2pnet.PeerID, ready bool)) (remove func()) {
	return l.onReady.Add(f)
}

// OnCountdown calls f when a countdown begins and then each second, with the seconds left, rounded up.
func (l *Lobby) OnCountdown(f func(seconds int)) (remove func()) { return l.onCountdown.Add(f) }

// OnCancel calls f when a countdown stops because a player is not ready, has
// joined, has left or is away. If all who remain are ready, a new one follows.
func (l *Lobby) OnCancel(f func()) (remove func()) { return l.onCancel.Add(f) }

// OnStart calls f in the first Update at or after the start, with the start's
// session time, which is the same for all. A late joiner gets it on arrival.
func (l *Lobby) OnStart(f func(at time.Duration)) (remove func()) { return l.onStart.Add(f) }

// OnReset calls f when a game that had started goes back to the lobby.
func (l *Lobby) OnReset(f func()) (remove func()) { return l.onReset.Add(f) }

// OnOpen calls f when the lobby is closed to new players, or opened again.
func (l *Lobby) OnOpen(f func(open bool)) (remove func()) { return l.onOpen.Add(f) }
