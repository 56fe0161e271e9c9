package transfer

import (
	"context"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A pump reads one transfer's chunks and raises them, on a goroutine of its own, as far as Update has allowed.
type pump struct {
	wake chan struct{}
	stop context.CancelFunc

	mu    sync.Mutex
	next  chunkHeader
	end   int64
	probe bool // a chunk is due even if it is empty
	err   error
}

func startPump(ctx context.Context, s *p2pnet.Session, to key, from *source) *pump {
	ctx, stop := context.WithCancel(ctx)
	p := &pump{wake: make(chan struct{}, 1), stop: stop, next: chunkHeader{id: to.id}}
	go p.run(ctx, s, to.peer, from)
	return p
}

// rewind starts a round at an offset. Nothing of it is sent before allow.
func (p *pump) rewind(round uint32, offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next.round, p.next.offset, p.end = round, offset, offset
}

// allow lets the pump go on up to end, and returns the error that has stopped it, if any.
// With probe it sends a chunk in any case, whose offset shows the receiver whether the last ones were lost.
func (p *pump) allow(end int64, probe bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end, p.probe = end, p.probe || probe
	if p.next.offset < end || p.probe {
		poke(p.wake)
	}
	return p.err
}

func (p *pump) run(ctx context.Context, s *p2pnet.Session, to p2pnet.PeerID, from *source) {
	chunk := chunkSize(s.Limits())
	buffer := make([]byte, chunkHeaderSize+chunk)
	for ctx.Err() == nil {
		if header, size, due := p.plan(chunk, from.size); due {
			message := buffer[:chunkHeaderSize+size]
			header.put(message)
			if err := from.read(message[chunkHeaderSize:], header.offset); err != nil {
				p.fail(err)
				return
			}
			// A full queue passes, and Update hears of a departure or the session's end by itself.
			if dataEvent.RaiseToPeer(s, to, message) == nil {
				p.sent(header, size)
				continue
			}
		}
		select {
		case <-p.wake:
		case <-ctx.Done():
		}
	}
}

// plan returns the next chunk. It waits until a whole one is allowed, or they would become ever smaller.
func (p *pump) plan(chunk, total int64) (_ chunkHeader, size int64, due bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size = min(chunk, total-p.next.offset)
	if size > p.end-p.next.offset {
		size = 0
	}
	return p.next, size, size > 0 || p.probe
}

func (p *pump) sent(header chunkHeader, size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == header { // Otherwise a new round has begun meanwhile.
		p.next.offset += size
		p.probe = false
	}
}

func (p *pump) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = err
}
