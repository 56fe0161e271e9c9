package world

import "slices"

// maxIdleItems is how much room an empty fifo keeps. A snapshot may have filled it far beyond what a frame needs.
const maxIdleItems = 4096

// fifo is a queue that reuses its memory.
type fifo[T any] struct {
	items []T
	first int
}

func (q *fifo[T]) len() int { return len(q.items) - q.first }

func (q *fifo[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.first > len(q.items)/2 {
		q.items, q.first = slices.Delete(q.items, 0, q.first), 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[T]) pop() T {
	var zero T
	item := q.items[q.first]
	q.items[q.first] = zero
	q.first++
	if q.len() == 0 {
		q.items, q.first = q.items[:0], 0
		if cap(q.items) > maxIdleItems {
			q.items = nil
		}
	}
	return item
}
