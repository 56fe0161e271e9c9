package netsim

import (
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/deadline"
)

// inbox holds the datagrams that have arrived and not been read.
type inbox struct {
	deadline deadline.Deadline
	ready    chan struct{} // holds a token while the queue is not empty
	closed   chan struct{}

	mu    sync.Mutex
	queue []datagram
	cost  int
}

func newInbox() *inbox { return &inbox{ready: make(chan struct{}, 1), closed: make(chan struct{})} }

func (b *inbox) put(d datagram) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if isDone(b.closed) || b.cost+d.cost() > maxHeld {
		return
	}
	b.queue = append(b.queue, d)
	b.cost += d.cost()
	b.signal()
}

func (b *inbox) signal() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

func (b *inbox) take() (datagram, error) {
	for {
		if _, err := deadline.Receive(&b.deadline, b.ready, b.closed); err != nil {
			return datagram{}, err
		}
		if d, ok := b.pop(); ok {
			return d, nil
		}
	}
}

func (b *inbox) pop() (d datagram, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return d, false
	}
	d, b.queue[0] = b.queue[0], datagram{}
	b.queue, b.cost = b.queue[1:], b.cost-d.cost()
	if len(b.queue) > 0 {
		b.signal()
	}
	return d, true
}

func (b *inbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = nil
	if !isDone(b.closed) {
		close(b.closed)
	}
}
