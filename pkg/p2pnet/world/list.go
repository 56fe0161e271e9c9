package world

import (
	"fmt"
	"iter"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// ListOp says what a change did to a list.
type ListOp uint8

const (
	// Replaced means that the whole list is new.
	Replaced ListOp = iota
	// Inserted means that an item was put before the one at Index, or at the end.
	Inserted
	// Updated means that the item at Index has a new value.
	Updated
	// Removed means that the item at Index was taken out.
	Removed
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
	return &List[T]{w.replica.declare(name, true, access, func(e edit) error {
		if e.Keyed() {
			return fmt.Errorf("%q is not a map", name)
		}
		if e.Op == value.Replace {
			if err := value.CheckList(e.Data); err != nil {
				return err
			}
			return decodes[[]T](e.Data)
		}
		return decodes[T](e.Data)
	})}
}

func (l *List[T]) items(o *Object) (int, iter.Seq[[]byte]) {
	if c := o.cell(l.decl.name); c != nil {
		return c.Items()
	}
	return new(value.Value).Items()
}

// Len returns the number of items in o's list.
func (l *List[T]) Len(o *Object) int {
	count, _ := l.items(o)
	return count
}

// Get returns a copy of o's list, which is empty if it has none that this peer may read.
func (l *List[T]) Get(o *Object) []T {
	count, items := l.items(o)
	values := make([]T, 0, count)
	for item := range items {
		values = append(values, decode[T](item))
	}
	return values
}

// Append adds an item at the end.
func (l *List[T]) Append(o *Object, item T) error {
	return l.decl.write(o, edit{Op: value.Insert, Index: value.AtEnd}, item)
}

// Insert adds an item before the one at index.
func (l *List[T]) Insert(o *Object, index int, item T) error {
	if index < 0 {
		return fmt.Errorf("%w index %d", ErrInvalid, index)
	}
	return l.decl.write(o, edit{Op: value.Insert, Index: index}, item)
}

// Set changes the item at index.
func (l *List[T]) Set(o *Object, index int, item T) error {
	return l.decl.write(o, edit{Op: value.Update, Index: index}, item)
}

// Remove takes out the item at index.
func (l *List[T]) Remove(o *Object, index int) error {
	if l.decl.err != nil {
		return l.decl.err
	}
	return o.write(l.decl.name, edit{Op: value.Remove, Index: index})
}

// Replace sets the whole list, and sends all of it.
func (l *List[T]) Replace(o *Object, items []T) error {
	if len(items) > value.MaxItems {
		return value.ErrTooManyItems
	}
	return l.decl.write(o, edit{}, asArray(items))
}

// Initial returns items as a first value for Spec.Vars.
func (l *List[T]) Initial(items ...T) Initial {
	if len(items) > value.MaxItems {
		return Initial{err: value.ErrTooManyItems}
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
		if c.edit.Keyed() { // another build has a map by this name
			return
		}
		change := ListChange[T]{Op: ListOp(c.edit.Op)}
		if change.Op != Replaced {
			change.Index, change.Old, change.New = c.edit.Index, decode[T](c.old), decode[T](c.edit.Data)
		}
		f(c.object, change, c.writer)
	})
}
