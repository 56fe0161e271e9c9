package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const slowest, fastest = 0.01, 1000

// ErrDamaged means that a file is no capture, or not the one that was written.
var ErrDamaged = capturefile.ErrDamaged

// ReplayConfig is a replay's settings. The zero value plays all of a capture at once, at its own pace.
type ReplayConfig struct {
	// Speed multiplies the pace: from 0.01 to 1000. 0 means 1. The session's clock is not affected.
	Speed float64
	// From is where to start, counted from the start of the capture.
	From time.Duration
	// Wait keeps it there until a player or a tool has joined and synced.
	Wait bool
}

// Playback is a replay under way.
type Playback struct {
	session *p2pnet.Session
	inside  tap.Session
	world   *world.World
	cfg     ReplayConfig
	room    int // bytes in one Update, so that a fast replay does not overflow a viewer's queue

	file    *capturefile.File
	cast    cast
	cursor  *capturefile.Cursor
	next    *capturefile.Entry // nil at the end
	opening *capturefile.World // where it starts; nil once that has been set up
	player  tap.Player
	states  *stateServer
	host    p2pnet.PeerID // who hosted at this point

	// The capture was at from when the session's clock read since.
	from, since time.Duration
	position    atomic.Int64

	removeUpdate func()
	done         chan struct{}
	err          error
}

// Replay makes s play the capture at path, inside its Updates. s must be a new host, without Migrate, that nobody has joined,
// and w is its world. If w is nil, Replay makes one if the capture needs it.
//
// The session takes the id and name of the capture's last host, and lists the other recorded players as they come and go.
// Its handlers and callbacks get what the recording peer's got. Whoever joins gets the world, hidden state included, and
// the events, except those that a recording host kept to itself or passed to one player.
// A joiner may spawn objects of its own, and cannot take recorded ones. At the end the session stays as it is then.
func Replay(s *p2pnet.Session, w *world.World, path string, cfg ReplayConfig) (*Playback, error) {
	cfg.Speed = cmp.Or(cfg.Speed, 1)
	switch {
	case !(cfg.Speed >= slowest && cfg.Speed <= fastest):
		return nil, fmt.Errorf("%w: the speed is %v, and must be from %v to %v", p2pnet.ErrBadConfig, cfg.Speed, slowest, fastest)
	case w != nil && w.Session() != s:
		return nil, fmt.Errorf("%w: the world belongs to another session", p2pnet.ErrBadConfig)
	}
	file, err := capturefile.Open(path)
	if err != nil {
		return nil, err
	}
	p := &Playback{session: s, inside: tap.OfSession(s), world: w, cfg: cfg, room: s.Limits().PeerQueue / 4, file: file, done: make(chan struct{})}
	if err := p.prepare(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	p.removeUpdate = s.OnUpdate(p.update)
	s.OnDisconnect(func(why p2pnet.DisconnectError) { p.end(&why) })
	system.OnClose(s, func() { _ = file.Close() }) // there may be no further Update
	return p, nil
}

// Done is closed inside the Update that plays the end of the capture, or that finds the session over.
func (p *Playback) Done() <-chan struct{} { return p.done }

// Err returns nil until Done is closed, and then why the replay ended early, if it did.
func (p *Playback) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Position returns how far into the capture the replay is. It is safe from any goroutine.
func (p *Playback) Position() time.Duration { return time.Duration(p.position.Load()) }

// Waiting reports whether the replay still waits for somebody to join. Call it from the game's goroutine.
func (p *Playback) Waiting() bool { return p.cfg.Wait }

// Duration returns the length of the capture.
func (p *Playback) Duration() time.Duration { return p.file.Duration }

// Complete reports false for a capture that was cut short, and so ends with its last whole second.
func (p *Playback) Complete() bool { return p.file.Complete }

// prepare does all that can fail before the replay starts.
func (p *Playback) prepare() (err error) {
	if from := p.cfg.From; from < 0 || from > p.file.Duration {
		return fmt.Errorf("%w: cannot start at %v in a capture of %v", p2pnet.ErrBadConfig, from, p.file.Duration)
	}
	if p.cast, err = readCast(p.file); err != nil {
		return err
	}
	p.from, p.states = max(p.cfg.From, p.cast.syncedAt), newStateServer(p.session, p.inside, p.cast.sections)
	if err := p.seek(); err != nil {
		return err
	}
	if err := p.inside.StandIn(tapPeer(p.cast.host), uint32(p.cast.lastID), p.file.Game); err != nil {
		return err
	}
	p.since = p.file.Clock + p.from
	p.inside.HoldClock(p.since)
	p.position.Store(int64(p.from))
	if p.world == nil && p.cast.hasWorld {
		if p.world, err = world.New(p.session, world.Config{}); err != nil {
			return err
		}
	}
	return p.states.provide()
}

// seek reads up to the starting point.
func (p *Playback) seek() error {
	p.cursor, p.opening = p.file.Seek(p.from), capturefile.NewWorld()
	for {
		if err := p.read(); err != nil {
			return err
		}
		e := p.next
		if e == nil || p.opening.State != nil && e.Time >= p.from {
			break
		}
		if err := p.opening.Follow(e, tap.Watcher{}); err != nil {
			return p.cursor.Malformed(err)
		}
		p.host = p.opening.Host
		p.states.follow(e, p.forViewers(&e.Message))
	}
	return nil
}

func (p *Playback) read() (err error) {
	p.next, err = p.cursor.Next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// open sets the session up inside its first Update, by when the game has added its callbacks.
func (p *Playback) open() (err error) {
	opening := p.opening
	p.opening = nil
	for _, peer := range opening.Peers() {
		p.inside.PutPeer(tapPeer(peer))
	}
	if p.cast.hasWorld {
		if p.player, err = opening.Model.Play(p.world, uint32(p.cast.lastID), p.retime); err != nil {
			return p.cursor.Malformed(err)
		}
	}
	return p.states.restore()
}

// retime returns when, on the session's clock, a time on the recorded session's clock is played.
func (p *Playback) retime(recorded time.Duration) time.Duration {
	const farthest = float64(1 << 61)
	return p.since + time.Duration(max(-farthest, min(farthest, float64(recorded-p.file.Clock-p.from)/p.cfg.Speed)))
}

func (p *Playback) update() {
	if p.session.Err() != nil {
		return
	}
	first := p.opening != nil
	if first {
		if err := p.open(); err != nil {
			p.end(err)
			return
		}
	}
	viewers, behind := p.inside.Viewers()
	waiting := p.cfg.Wait
	p.cfg.Wait = waiting && viewers == 0
	if p.cfg.Wait {
		p.inside.HoldClock(p.file.Clock + p.from)
	}
	now := p.session.Now().Truncate(time.Millisecond)
	if first || waiting || behind { // a viewer on a slow link slows the replay, and is not dropped
		p.from, p.since = p.Position(), now
	}
	if !p.cfg.Wait && !behind {
		p.playUpTo(p.from + time.Duration(min(float64(now-p.since)*p.cfg.Speed, float64(p.file.Duration-p.from))))
	}
}

func (p *Playback) playUpTo(position time.Duration) {
	for room := p.room; p.next != nil && p.next.Time <= position; {
		if room <= 0 {
			position = p.next.Time
			break
		}
		room -= len(p.next.Message.Data) + len(p.next.Piece.Data) + entryOverhead
		// It is read first, so that a handler that panics does not meet the same entry again.
		e := *p.next
		e.Message.Data = append([]byte(nil), e.Message.Data...)
		if err := cmp.Or(p.read(), p.play(&e)); err != nil {
			p.end(err)
			return
		}
	}
	p.position.Store(int64(position))
	if p.next == nil {
		p.end(nil)
	}
}

func (p *Playback) play(e *capturefile.Entry) error {
	forViewers := p.forViewers(&e.Message)
	p.states.follow(e, forViewers)
	switch e.Kind {
	case capturefile.StateEntry:
		if p.player != nil {
			p.player.Restart()
		}
	case capturefile.NoticeEntry:
		p.playNotice(&e.Notice)
	case capturefile.MessageEntry:
		if forViewers {
			p.states.send(&e.Message, 0)
		}
		if e.Message.Handled && !e.Message.Answer {
			p.inside.Dispatch(&e.Message)
		}
	case capturefile.ChangesEntry, capturefile.MotionEntry:
		if p.player == nil {
			break
		}
		if err := p.player.Apply(e.Piece); err != nil {
			return p.cursor.Malformed(err)
		}
	default:
	}
	return nil
}

func (p *Playback) playNotice(n *capturefile.Notice) {
	switch n.Kind {
	case capturefile.Joined, capturefile.Away, capturefile.Back:
		p.inside.PutPeer(tapPeer(n.Peer))
	case capturefile.Left:
		p.inside.RemovePeer(uint32(n.Peer.ID), string(n.Reason), n.Message)
	case capturefile.HostChanged:
		p.host = n.Peer.ID
	default:
	}
}

// forViewers reports whether a player who was there might have got the message. The lobby tells each player singly.
func (p *Playback) forViewers(m *tap.Message) bool {
	switch {
	case m.Call || m.Answer:
		return false
	case m.To == tap.ToHost || m.To == tap.ToOne:
		return m.Handled && p.host != p.file.Self || m.HostOnly && isLobbys(m.Name)
	}
	return true
}

func (p *Playback) end(err error) {
	select {
	case <-p.done:
		return
	default:
	}
	if p.player != nil && p.session.Err() == nil {
		p.player.Finish()
	}
	p.removeUpdate()
	_ = p.file.Close() // it was only read
	p.err = err
	close(p.done)
}

func tapPeer(p p2pnet.Peer) tap.Peer {
	return tap.Peer{ID: uint32(p.ID), Name: p.Name, Key: p.Key, Away: p.Away, Dedicated: p.Dedicated}
}
