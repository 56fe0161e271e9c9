package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/child"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
)

const (
	exitPatience = 5 * time.Second
	// After Ctrl-C all must be gone within a second, because from then on a second one ends us at once.
	interruptedPatience = 600 * time.Millisecond
)

var errTimedOut = errors.New("timed out")

// A run is one playing of a plan.
type run struct {
	*plan
	program   string // our own
	artifacts string // the folder for logs and captures
	began     time.Time
	cast      map[*peerPlan]*peer
	host      hostTracker

	ctx   context.Context // ends at the first failure, the time-out or an interrupt
	abort context.CancelCauseFunc
}

func runPlan(ctx context.Context, p *plan, artifacts string) (_ report, err error) {
	r := &run{plan: p, began: time.Now(), cast: map[*peerPlan]*peer{}, host: hostTracker{up: make(chan struct{})}}
	if r.program, err = os.Executable(); err != nil {
		return report{}, err
	}
	if r.artifacts, err = makeFolder(artifacts, p.name()); err != nil {
		return report{}, problem.Usagef("cannot make a folder for logs and captures: %w", err)
	}
	r.ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	for _, peer := range p.peers {
		r.cast[peer] = newPeer(r, peer)
	}
	killOrphans := child.AdoptOrphans()
	r.play()
	r.stop(ctx)
	killOrphans()
	for _, peer := range r.cast {
		peer.close()
	}
	return r.report(), nil
}

func makeFolder(parent, name string) (string, error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o755); err != nil {
			return "", err
		}
	}
	dir, err := os.MkdirTemp(parent, "p2pnet-"+name+"-*")
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// play returns once every script has ended and every awaited program has exited, or the run is aborted.
func (r *run) play() {
	defer time.AfterFunc(r.timeout, func() { r.abort(errTimedOut) }).Stop()
	r.each(func(p *peer) { p.play() })
	r.each(func(p *peer) { p.awaitExit() }) // of those that another's script has restarted
	if r.ctx.Err() == nil {
		return
	}
	timedOut := errors.Is(context.Cause(r.ctx), errTimedOut)
	r.each(func(p *peer) { p.cutShort(timedOut) })
}

func (r *run) each(f func(*peer)) {
	var all sync.WaitGroup
	for _, p := range r.cast {
		all.Go(func() { f(p) })
	}
	all.Wait()
}

// stop ends the host last, so that the others' goodbyes reach it, and nobody takes over.
func (r *run) stop(interrupt context.Context) {
	hurried, hurry := context.WithCancel(context.Background())
	defer hurry()
	defer context.AfterFunc(interrupt, func() { time.AfterFunc(interruptedPatience, hurry) })()
	host, _ := r.host.get()
	r.each(func(p *peer) {
		if p != host {
			p.stop(hurried)
		}
	})
	if host != nil {
		host.stop(hurried)
	}
}

// await reports whether done came before the run was aborted.
func (r *run) await(done <-chan struct{}) bool {
	select {
	case <-done:
	case <-r.ctx.Done():
	}
	return r.ctx.Err() == nil
}

func (r *run) sleep(d time.Duration) bool {
	timeUp, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return r.await(timeUp.Done())
}

func (r *run) named(name string) *peer { return r.cast[r.peer(name)] }

func (r *run) timeoutMessage(doing string) string {
	return fmt.Sprintf("the scenario's timeout of %v passed %s", r.timeout, doing)
}

// A hostTracker follows the session's host through migrations, so that a late joiner finds it.
type hostTracker struct {
	up chan struct{} // closed once there has been one

	mu      sync.Mutex
	peer    *peer
	address netip.AddrPort
}

func (h *hostTracker) set(p *peer, address netip.AddrPort) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.peer == nil {
		close(h.up)
	}
	h.peer, h.address = p, address
}

func (h *hostTracker) get() (*peer, netip.AddrPort) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.peer, h.address
}
