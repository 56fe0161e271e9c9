package lan

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

const tickEvery = 25 * time.Millisecond

// station runs a node on a medium and the real clock.
type station struct {
	medium  discovery.Medium
	started time.Time
	ctx     context.Context // ends when the station stops
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	mu   sync.Mutex // guards node, and whatever the station's owner keeps beside it
	node *node
}

func newStation(m discovery.Medium, game string) *station {
	var random [8]byte
	_, _ = rand.Read(random[:])
	n := newNode(cmp.Or(m.Traits().ID, binary.BigEndian.Uint64(random[:])|1), game)
	n.slowness = m.Traits().Slowness
	ctx, stop := context.WithCancelCause(context.Background())
	return &station{medium: m, started: time.Now(), ctx: ctx, stop: stop, node: n}
}

func (st *station) now() time.Duration { return time.Since(st.started) }

// start runs the station until close, or until refresh returns false. It calls refresh
// before each tick, with mu held. A panic stops the station, and is passed to onPanic.
func (st *station) start(refresh func(now time.Duration) bool, onPanic func(error)) {
	guarded := func(f func()) {
		if err := guard.Run(f); err != nil {
			st.stop(err)
			onPanic(err)
		}
	}
	st.running.Go(func() { guarded(st.listen) })
	st.running.Go(func() {
		guarded(func() { st.tickUntilStopped(refresh) })
		guarded(st.sayGoodbye)
	})
}

func (st *station) locked(f func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	f()
}

func (st *station) listen() {
	buf := make([]byte, discovery.MaxBeacon+1)
	for {
		n, from, err := st.medium.Receive(buf)
		if err != nil {
			return
		}
		st.locked(func() { st.node.hear(st.now(), from, buf[:n]) })
	}
}

func (st *station) tickUntilStopped(refresh func(now time.Duration) bool) {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		st.medium.Maintain()
		var alive bool
		var datagram []byte
		st.locked(func() {
			now := st.now()
			alive = refresh(now)
			datagram = st.node.tick(now)
		})
		if !alive {
			return
		}
		if datagram != nil {
			st.medium.Send(datagram)
		}
		select {
		case <-ticker.C:
		case <-st.ctx.Done():
			return
		}
	}
}

func (st *station) sayGoodbye() {
	defer st.medium.Close()
	var goodbye []byte
	st.locked(func() { goodbye = st.node.goodbye() })
	for i := 0; goodbye != nil && i < repeats; i++ {
		st.medium.Send(goodbye)
	}
}

// close returns the panic that stopped the station, if one did.
func (st *station) close() error {
	st.stop(nil)
	st.running.Wait()
	if cause := context.Cause(st.ctx); guard.IsPanic(cause) {
		return cause
	}
	return nil
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
