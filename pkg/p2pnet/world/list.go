package world

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// List is a named list of T, which any object can hold. It behaves like a Var, but sends only its edits.
//
// If the host and the owner edit one list at the same time, the host applies the edits in the order that they
// reach it, by index. The owner gets a Replaced change when an edit of the host's comes before its unanswered ones.
type List[T any] struct{ decl *varDecl }

// ListChange is one change to a list. For Replaced, only Op is set.
type ListChange[T any] struct {
	Op       ListOp
	Index    int
	Old, New T // the zero value where there is no such item
}

// NewList declares a list. It shares its names with variables; a bad or repeated one is reported by each write.
func NewList[T any](w *World, name string, access ...Access) *List[T] {
	return &List[T]{w.declare(name, access, func(e edit) error {
		if e.Op == Replaced {
			if err := checkList(e.Data); err != nil {
				return err
			}
			return decodes[[]T](e.Data)
		}
		return decodes[T](e.Data)
	})}
}

func (l *List[T]) items(o *Object) *items {
	if c := o.cell(l.decl.name); c != nil {
		if list, err := c.list(); err == nil {
			return list
		}
	}
	return new(items)
}

// Len returns the number of items in o's list.
func (l *List[T]) Len(o *Object) int { return l.items(o).len() }

// Get returns a copy of o's list, which is empty if it has none that this peer may read.
func (l *List[T]) Get(o *Object) []T {
	list := l.items(o)
	values := make([]T, 0, list.len())
	for item := range list.all() {
		values = append(values, decode[T](item))
	}
	return values
}

// Append adds an item at the end.
func (l *List[T]) Append(o *Object, item T) error {
	return l.decl.write(o, edit{Op: Inserted, Index: atEnd}, item)
}

// Insert adds an item before the one at index.
func (l *List[T]) Insert(o *Object, index int, item T) error {
	if index < 0 {
		return fmt.Errorf("%w index %d", ErrInvalid, index)
	}
	return l.decl.write(o, edit{Op: Inserted, Index: index}, item)
}

// Set changes the item at index.
func (l *List[T]) Set(o *Object, index int, item T) error {
	return l.decl.write(o, edit{Op: Updated, Index: index}, item)
}

// Remove takes out the item at index.
func (l *List[T]) Remove(o *Object, index int) error {
	if l.decl.err != nil {
		return l.decl.err
	}
	return o.write(l.decl.name, edit{Op: Removed, Index: index})
}

// Replace sets the whole list, and sends all of it.
func (l *List[T]) Replace(o *Object, items []T) error {
	if len(items) > maxItems {
		return errTooManyItems
	}
	return l.decl.write(o, edit{}, asArray(items))
}

// Initial returns items as a first value for Spec.Vars.
func (l *List[T]) Initial(items ...T) Initial {
	if len(items) > maxItems {
		return Initial{err: errTooManyItems}
	}
	return l.decl.initial(asArray(items))
}

// asArray keeps CBOR from writing a nil slice as null, or a slice of bytes as a string.
func asArray[T any](items []T) []*T {
	array := make([]*T, len(items))
	for i := range items {
		array[i] = &items[i]
	}
	return array
}

// OnChange calls f for each change to the list on any object, as Var.OnChange does.
// Reads give the newest list, so the edits made before f gets a Replaced change are part of that change.
func (l *List[T]) OnChange(f func(o *Object, change ListChange[T], writer p2pnet.PeerID)) (remove func()) {
	return l.decl.changed.add(func(c cellChange) {
		change := ListChange[T]{Op: c.edit.Op}
		if change.Op != Replaced {
			change.Index, change.Old, change.New = c.edit.Index, decode[T](c.old), decode[T](c.edit.Data)
		}
		f(c.object, change, c.writer)
	})
}
