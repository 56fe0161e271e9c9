// Package ring is a queue in a circular buffer, which allocates nothing once it has grown.
package ring

const minCapacity = 8

// A Queue grows as needed. Its zero value is empty.
type Queue[T any] struct {
	items      []T // the length is a power of two
	head, size int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.size }

// At returns the item that is i places from the front.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push appends a zero item and returns it.
func (q *Queue[T]) Push() *T {
	if q.size == len(q.items) {
		q.resize(max(minCapacity, 2*q.size))
	}
	q.size++
	return q.At(q.size - 1)
}

// Pop removes the front item.
func (q *Queue[T]) Pop() {
	var zero T
	*q.At(0) = zero
	q.head = (q.head + 1) & (len(q.items) - 1)
	q.size--
}

// Shrink gives back most of the memory of a large queue that is nearly empty.
func (q *Queue[T]) Shrink() {
	if len(q.items) > 8*minCapacity && q.size < len(q.items)/16 {
		q.resize(len(q.items) / 8)
	}
}

func (q *Queue[T]) resize(capacity int) {
	items := make([]T, capacity)
	for i := range q.size {
		items[i] = *q.At(i)
	}
	q.items, q.head = items, 0
}
