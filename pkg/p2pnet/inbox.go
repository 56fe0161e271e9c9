package p2pnet

import (
	"slices"
	"unsafe"
)

// item is a message or a notice that waits for the game.
type item struct {
	message
	notice *notice
	origin *link // the link that it counts against, if any
	cost   int   // its share of that link's window
}

// A queue owns copies of its items' payloads. It is emptied all at once, and then reuses its memory.
type queue struct {
	items []item
	data  []byte
	ids   []PeerID
	bytes int
	lean  int // how many times running it was emptied while far too large
}

const (
	itemSize   = int(unsafe.Sizeof(item{}))
	queueKeeps = 64 << 10 // bytes that a queue may hold on to for good
)

func (q *queue) push(m *message, origin *link, cost int) {
	q.spare().message = *m
	q.commit(origin, cost)
}

// pushCallback queues f. A run of callbacks shares one item, and takes none of the queue's room.
func (q *queue) pushCallback(f func()) {
	if len(q.items) == 0 || q.items[len(q.items)-1].notice == nil {
		q.items = append(q.items, item{notice: &notice{kind: noticeLater}})
	}
	last := q.items[len(q.items)-1].notice
	last.later = append(last.later, f)
}

// spare returns the item after the last, so that a message can be decoded in place. The next push overwrites it.
func (q *queue) spare() *item {
	n := len(q.items)
	q.items = slices.Grow(q.items, 1)
	return &q.items[:n+1][n]
}

// commit adds the spare item to the queue.
func (q *queue) commit(origin *link, cost int) {
	q.items = q.items[:len(q.items)+1]
	it := &q.items[len(q.items)-1]
	it.notice, it.origin, it.cost = nil, origin, cost
	it.Data = keep(&q.data, it.Data)
	if it.To.Many != nil {
		it.To.Many = keep(&q.ids, it.To.Many)
	}
	q.bytes += len(it.Data) + itemSize
}

// keep copies values into an arena. A full arena is left to its items and a larger one begun.
func keep[T any](arena *[]T, values []T) []T {
	if len(values) > cap(*arena)-len(*arena) {
		*arena = make([]T, 0, max(2*cap(*arena), len(values), 256))
	}
	start := len(*arena)
	*arena = append(*arena, values...)
	return (*arena)[start:len(*arena):len(*arena)]
}

func (q *queue) reset() {
	if held := cap(q.data) + cap(q.items)*itemSize; held < queueKeeps || q.bytes > held/16 {
		q.lean = 0
	} else {
		q.lean++
	}
	if q.lean > 1024 {
		*q = queue{}
	}
	clear(q.items)
	q.items, q.data, q.ids, q.bytes = q.items[:0], q.data[:0], q.ids[:0], 0
}

// A batch is a queue that was taken for dispatch. It remembers its place, in case a callback panics.
type batch struct {
	queue
	next int
}

func (b *batch) pop() *item {
	if b.next == len(b.items) {
		return nil
	}
	b.next++
	return &b.items[b.next-1]
}

// refill trades a finished batch for what has arrived since.
func (b *batch) refill(from *queue) {
	if b.next == len(b.items) {
		b.reset()
		b.queue, *from, b.next = *from, b.queue, 0
	}
}
