// Package transfer sends content of any size, such as a map, a mod or a save, beside a running game.
//
// A transfer uses what the game's own messages leave of the link, and a fixed amount of memory. The receiver
// accepts or refuses it, and checks it against its SHA-256 sum. It goes on through a change of host and a restart
// of the receiver. What [Offer.SaveIn] has kept of an interrupted one is not sent again.
//
// A manager and its transfers belong to the goroutine that calls Update, and all callbacks run inside Update.
// Readers, writers and files are used on other goroutines, so a slow disk does not hold up the game.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"
)

// Config is a peer's settings for transfers. The zero value is ready to use.
type Config struct {
	// MaxSize is the most bytes that this peer receives in one transfer: 1 GiB by default.
	// A larger offer is refused before OnOffer sees it.
	MaxSize int64
}

// Manager sends and receives one session's transfers.
type Manager struct {
	session  *p2pnet.Session
	sender   *sender
	receiver *receiver
	active   []*Transfer

	onProgress, onDone hooks.List[func(*Transfer)]
}

// New adds transfers to a session. Call it once, before the first Update, on each peer that sends or receives.
// A host that only forwards them needs none.
func New(s *p2pnet.Session, config Config) (*Manager, error) {
	if config.MaxSize < 0 {
		return nil, fmt.Errorf("%w: the size limit for transfers is negative", p2pnet.ErrBadConfig)
	}
	alive, stop := context.WithCancelCause(context.Background())
	go func() { // The game may never call Update again, and the files must still be closed.
		<-s.Done()
		stop(interrupted(s.Err()))
	}()
	m := &Manager{session: s}
	m.sender = newSender(alive, s)
	m.receiver = newReceiver(alive, s, cmp.Or(config.MaxSize, 1<<30), m.track)
	if err := errors.Join(m.sender.listen(), m.receiver.listen()); err != nil {
		return nil, err
	}
	s.OnUpdate(m.update)
	s.OnDisconnect(func(why p2pnet.DisconnectError) {
		m.update()
		for _, t := range m.active {
			t.finish(interrupted(&why))
		}
		m.report()
	})
	return m, nil
}

// OnOffer adds a callback for each transfer that another player offers. The offer waits until the game answers it,
// which may be in a later frame. Without such a callback every offer is refused.
//
// Like the other On methods, it returns a function that removes the callback.
func (m *Manager) OnOffer(f func(*Offer)) (remove func()) { return m.receiver.onOffer.Add(f) }

// OnProgress adds a callback for a transfer, in either direction, that has started or moved on since the last Update.
func (m *Manager) OnProgress(f func(*Transfer)) (remove func()) { return m.onProgress.Add(f) }

// OnDone adds a callback for a transfer, in either direction, that has ended. [Transfer.Err] says how.
// It runs once for each, also for those that were refused.
func (m *Manager) OnDone(f func(*Transfer)) (remove func()) { return m.onDone.Add(f) }

// Transfers returns those that OnDone has not reported yet, oldest first.
func (m *Manager) Transfers() []*Transfer { return slices.Clone(m.active) }

// Send offers what is left in content to the players listed, and returns a transfer for each. It does not block.
// The name is for the receiver to know it by, and has up to 255 bytes.
//
// The content is read to its end first, for its size and sum. One that is an [io.ReaderAt] and an [io.Seeker], as a file
// is, is then read again for each player, and must not change meanwhile. Any other is copied, beyond 1 MiB to a temporary file.
// Content that is an [io.Closer] is closed once all its transfers have ended, or if Send fails.
func (m *Manager) Send(name string, content io.Reader, to ...p2pnet.PeerID) ([]*Transfer, error) {
	transfers, err := m.sender.send(name, content, to)
	for _, t := range transfers {
		m.track(t)
	}
	return transfers, err
}

// SendToOthers is Send to everyone else who is in the session now.
func (m *Manager) SendToOthers(name string, content io.Reader) ([]*Transfer, error) {
	var others []p2pnet.PeerID
	for _, p := range m.session.Peers() {
		if p.ID != m.session.ID() {
			others = append(others, p.ID)
		}
	}
	return m.Send(name, content, others...)
}

func (m *Manager) track(t *Transfer) { m.active = append(m.active, t) }

func (m *Manager) update() {
	if len(m.active) == 0 {
		return
	}
	now := time.Now()
	m.sender.update(now)
	m.receiver.update(now)
	m.report()
}

// report runs the callbacks. They may start and cancel transfers.
func (m *Manager) report() {
	for i := 0; i < len(m.active); i++ {
		t := m.active[i]
		switch {
		case t.done:
			m.active = slices.Delete(m.active, i, i+1)
			i--
			fire(&m.onDone, t)
		case t.moved:
			t.moved = false
			fire(&m.onProgress, t)
		}
	}
}

func fire(list *hooks.List[func(*Transfer)], t *Transfer) {
	for call := range list.Each {
		call(t)
	}
}
