// Package embedded runs a bridge inside a game that is not written in Go. The session has a goroutine
// of its own, as it has behind the pipe, and the game's threads reach it through two queues and a lock.
package embedded

import (
	"cmp"
	"container/list"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	updateInterval = 10 * time.Millisecond
	// commandsPerTurn bounds how long a flood of commands keeps the game's thread from the bridge.
	commandsPerTurn = 64
)

// A Session is one run of host, join or play. The game may call Send, Poll, Read, Draw, Act and
// Raise from any thread. The other methods are for the command, on the session's goroutine.
type Session struct {
	Microphone, Speaker SoundPort
	HasVoice            bool

	ctx      context.Context
	cancel   context.CancelFunc
	commands commandQueue
	events   eventQueue
	sent     chan struct{} // wakes Play

	// While playing, the bridge belongs to whoever holds mu. Before and after, when
	// work with it may wait for the network, it belongs to the session's goroutine.
	mu             sync.Mutex
	playing, ended bool
	concurrent     bool
	bridge         *bridge.Bridge
}

func newSession() *Session {
	s := &Session{sent: make(chan struct{}, 1), events: eventQueue{newest: map[string]*list.Element{}}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.bridge = bridge.New(s.events.emit)
	return s
}

// Context ends when the game closes the session.
func (s *Session) Context() context.Context { return s.ctx }

// Bridge returns the bridge, which the command may use except during Play.
func (s *Session) Bridge() *bridge.Bridge { return s.bridge }

// EventWriter stands in for the stdout of a command with --json.
func (s *Session) EventWriter() io.Writer { return eventWriter{&s.events} }

// LogWriter stands in for its stderr.
func (s *Session) LogWriter() io.Writer { return logWriter{&s.events} }

// Play updates the attached session and runs the game's commands, until
// the session or ctx ends, a command says to leave, or superseded is true.
func (s *Session) Play(ctx context.Context, concurrent bool, superseded func() bool) {
	s.setPlaying(true, concurrent)
	defer s.setPlaying(false, concurrent)
	session, ticks := s.bridge.World().Session(), time.NewTicker(updateInterval)
	defer ticks.Stop()
	for {
		last := session.Err() != nil || ctx.Err() != nil // read first, so that one more update delivers what is left
		busy, finished := s.turn(last)
		if last || finished || superseded() {
			return
		}
		if busy {
			continue
		}
		select {
		case <-s.sent:
		case <-session.Arrived():
		case <-ticks.C:
		case <-session.Done():
		case <-ctx.Done():
		}
	}
}

func (s *Session) setPlaying(playing, concurrent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.playing, s.concurrent = playing, concurrent
}

func (s *Session) turn(last bool) (busy, finished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last || !s.events.full() {
		s.bridge.Update()
	}
	switch {
	case s.over():
	case last:
		s.submit(maxWaiting) // what the game sent just before it closed the session
	default:
		busy = s.submit(commandsPerTurn) > 0
	}
	return busy, s.over()
}

func (s *Session) over() bool {
	finished, _ := s.bridge.Finished()
	return finished || s.bridge.World().Session().Err() != nil
}

// submit starts up to limit of the commands whose turn has come, and returns how many.
func (s *Session) submit(limit int) (count int) {
	for count < limit && s.bridge.Accepts(s.concurrent) && !s.events.full() {
		request, ok := s.commands.take()
		if !ok {
			break
		}
		s.bridge.Submit(request)
		if !s.concurrent {
			s.bridge.Poll() // most are done at once, and the next need not wait for an update
		}
		count++
	}
	return count
}

// Leave closes the attached session after Play, and waits for the goodbyes.
func (s *Session) Leave() {
	s.refuseMore()
	s.bridge.Leave(s.ctx.Err() != nil, s.commands.takeAll)
}

// End answers the commands that never had a turn. Its argument is why the command failed, or nil.
func (s *Session) End(failure error) {
	s.refuseMore()
	for s.commands.count() > 0 { // Refuse stops at each quit
		s.bridge.Refuse(s.commands.takeAll, cmp.Or(failure, ErrEnded))
	}
}

func (s *Session) refuseMore() {
	s.commands.seal()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
}

// Send queues a JSON command, or a console line that starts with a slash.
func (s *Session) Send(line string) error {
	line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
	if err := checkCommand(line); err != nil {
		return err
	}
	if err := s.commands.put(line); err != nil {
		return err
	}
	select {
	case s.sent <- struct{}{}:
	default:
	}
	return nil
}

// Poll moves the next event into buffer, with a zero byte after it: its JSON or, with raw,
// the payload of an rpc that is not typed. After ErrShortBuffer the event is still the next.
func (s *Session) Poll(buffer []byte, raw bool) (Polled, error) { return s.events.poll(buffer, raw) }

// Read lends the bridge to f.
func (s *Session) Read(f func(*bridge.Bridge) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended, s.playing && s.over():
		return ErrEnded
	case !s.playing || !s.bridge.Synced():
		return ErrNotReady
	}
	return f(s.bridge)
}

// Draw is Read after an update, which brings the world's poses to this moment.
// The session's own updates are not in step with the game's frames, so theirs would judder.
func (s *Session) Draw(f func(*bridge.Bridge) error) error {
	return s.Read(func(b *bridge.Bridge) error {
		if !s.events.full() {
			b.Update()
		}
		return f(b)
	})
}

// Act is Read for a change, which must come after the commands that were sent before it. Those whose turn has come run first.
func (s *Session) Act(f func(*bridge.Bridge) error) error {
	return s.Read(func(b *bridge.Bridge) error {
		s.submit(maxWaiting)
		if b.Quitting() {
			return ErrEnded
		}
		return f(b)
	})
}

// Raise raises an event at once. A reliable one must not pass a command, and so fails while one waits for its turn.
func (s *Session) Raise(e bridge.RawEvent) error {
	return s.Act(func(b *bridge.Bridge) error {
		if waiting := s.commands.count(); waiting > 0 && e.Channel == p2pnet.ReliableOrdered {
			return fmt.Errorf("%w: %d commands wait for their turn", p2pnet.ErrQueueFull, waiting)
		}
		return b.Raise(e)
	})
}
