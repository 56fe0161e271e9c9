package embedded

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// playing returns a session that hosts on virtual time, and a Go player who has joined it.
func playing(t *testing.T, r *sessiontest.Rig) (*Session, *sessiontest.Peer) {
	t.Helper()
	host, table := r.Host(p2pnet.Config{}), new(Table)
	host.Stalled = true // the session's own goroutine updates it
	_, s := open(t, table, func(s *Session) int {
		if err := s.Bridge().Attach(host.Session, bridge.Config{}); err != nil {
			t.Error(err)
			return 1
		}
		s.Play(s.Context(), false, func() bool { return false })
		s.Leave()
		return 0
	})
	t.Cleanup(table.CloseAll)
	guest, err := r.Join(host, netsim.Link{}, p2pnet.Config{})
	r.Check(err)
	r.For(time.Second)
	drain(t, s)
	return s, guest
}

func TestASessionWaitsForAGameThatDoesNotPoll(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		s, guest := playing(t, r)
		const count, size = 160, 32 << 10
		for range count {
			r.Check(p2pnet.NewEvent[[]byte]("bulk").RaiseToHost(guest.Session, make([]byte, size)))
			r.For(100 * time.Millisecond)
		}
		s.events.mu.Lock()
		backlog := s.events.backlog
		s.events.mu.Unlock()
		if backlog <= fullAbove || backlog > fullAbove+4*size {
			t.Errorf("%d bytes wait, want just over %d", backlog, fullAbove)
		}

		received, buffer := 0, make([]byte, size+1)
		all := r.Await(time.Minute, func() bool {
			if polled, _ := s.Poll(buffer, true); polled.Raw != nil {
				received++
			}
			return received == count
		})
		if !all {
			t.Errorf("got %d of %d events", received, count)
		}
	})
}

func TestAReliableRaiseDoesNotPassACommand(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		s, guest := playing(t, r)
		var heard []string
		r.Check(p2pnet.NewEvent[[]byte]("say").On(guest.Session, func(_ p2pnet.PeerID, text []byte) { heard = append(heard, string(text)) }))
		second := bridge.RawEvent{Name: "say", To: p2pnet.ToOthers, Channel: p2pnet.ReliableOrdered, Data: []byte("second")}

		r.Check(s.Send("/wait 1s"))
		r.Check(s.Send(`{"cmd":"rpc","name":"say","data":"first"}`))
		if err := s.Raise(second); !errors.Is(err, p2pnet.ErrQueueFull) {
			t.Errorf("behind a command that waits: %v", err)
		}
		r.For(2 * time.Second)
		r.Check(s.Raise(second))
		copy(second.Data, "reused")
		r.For(time.Second)
		if got := strings.Join(heard, " "); got != "first second" {
			t.Errorf("the player heard %q", got)
		}
	})
}

func TestManyThreadsMayUseASession(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		s, _ := playing(t, r)
		const threads, each = 4, 50
		var game sync.WaitGroup
		for range threads {
			game.Go(func() {
				for range each {
					err := errors.Join(s.Send("/spawn rock"), s.Draw(func(*bridge.Bridge) error { return nil }),
						s.Raise(bridge.RawEvent{Name: "step", To: p2pnet.ToOthers, Channel: p2pnet.Unreliable}))
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		game.Wait()
		r.For(time.Second)
		if got := strings.Count(strings.Join(drain(t, s), ""), `"event":"spawn"`); got != threads*each {
			t.Errorf("%d objects were spawned, want %d", got, threads*each)
		}
	})
}
