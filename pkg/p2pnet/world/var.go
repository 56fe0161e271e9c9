package world

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// Access narrows who may use a variable or list. Without any, an object's owner and the host write it,
// and everyone who sees the object reads it. The host enforces its own declaration.
type Access uint8

const (
	// HostWrites lets only the host write.
	HostWrites Access = 1 << iota
	// OwnerReads lets only the object's owner, and the host, read.
	OwnerReads
)

// Initial is a variable's or list's first value, for a Spec.
type Initial struct {
	name  string
	value []byte
	err   error
}

// InitialVar returns a first value in CBOR for any variable, list or map, which it does not declare.
// Like [Object.SetVar], it is for tools.
func InitialVar(name string, data []byte) Initial {
	return Initial{name, bytes.Clone(data), cmp.Or(checkName("variable", name), value.Check(data))}
}

// varDecl is what a Var, a List and a Map have in common.
type varDecl struct {
	name    string
	access  Access
	list    bool
	err     error // of the declaration, reported at each write
	check   func(edit) error
	changed hooks[cellChange]
}

func (d *varDecl) encode(v any) ([]byte, error) {
	data, err := codec.Marshal(v)
	if err != nil {
		return nil, cmp.Or(d.err, fmt.Errorf("%w value for %q: %w", ErrInvalid, d.name, err))
	}
	return data, cmp.Or(d.err, value.Check(data))
}

func (d *varDecl) write(o *Object, e edit, v any) error {
	data, err := d.encode(v)
	if err != nil {
		return err
	}
	e.Data = data
	return o.write(d.name, e)
}

func (d *varDecl) initial(v any) Initial {
	data, err := d.encode(v)
	return Initial{d.name, data, err}
}

// decode returns the zero value for nothing, and for another build's value of another type.
func decode[T any](data []byte) T {
	var v, zero T
	if data == nil || codec.Unmarshal(data, &v) != nil {
		return zero
	}
	return v
}

func decodes[T any](data []byte) error { return codec.Unmarshal(data, new(T)) }

// Var is a named value of type T, which any object can hold. Values travel as CBOR.
//
// A write shows at once on the writer, and is sent in its next Update: only the last of several,
// and nothing if the value is as it was. Should the host refuse it, the writer's value changes back.
type Var[T any] struct{ decl *varDecl }

// NewVar declares a variable. A bad or repeated name is reported by each write.
func NewVar[T any](w *World, name string, access ...Access) *Var[T] {
	return &Var[T]{w.replica.declare(name, false, access, func(e edit) error {
		if e.Op != value.Replace {
			return fmt.Errorf("%q is not a list or a map", name)
		}
		return decodes[T](e.Data)
	})}
}

// Get returns o's value, or the zero value if it has none that this peer may read, or o is nil.
func (v *Var[T]) Get(o *Object) T {
	var data []byte
	if c := o.cell(v.decl.name); c != nil {
		data = c.Bytes()
	}
	return decode[T](data)
}

// Set writes o's value.
func (v *Var[T]) Set(o *Object, value T) error { return v.decl.write(o, edit{}, value) }

// Force is Set, but sends the value and calls OnChange even if it is unchanged.
func (v *Var[T]) Force(o *Object, value T) error { return v.decl.write(o, edit{Forced: true}, value) }

// Initial returns value as a first value for Spec.Vars.
func (v *Var[T]) Initial(value T) Initial { return v.decl.initial(value) }

// OnChange calls f when the value changes on any object, though not for the value that an object has
// when its OnSpawn runs. The host vouches for writer; a change that is learned from a snapshot is put down to the host.
func (v *Var[T]) OnChange(f func(o *Object, before, after T, writer p2pnet.PeerID)) (remove func()) {
	return v.decl.changed.add(func(c cellChange) {
		if c.edit.Op == value.Replace {
			f(c.object, decode[T](c.old), decode[T](c.edit.Data), c.writer)
		}
	})
}

// SetVar writes a variable, or replaces a list, with a CBOR value. A name that was never declared
// can be written by the owner and the host, and read by all. It is for tools; games have Var and List.
func (o *Object) SetVar(name string, value []byte) error {
	return o.writeUntyped(name, edit{Data: bytes.Clone(value)})
}

func (o *Object) writeUntyped(name string, e edit) error {
	if err := cmp.Or(checkName("variable", name), o.orNone().world.replica.checkEdit(name, e)); err != nil {
		return err
	}
	return o.write(name, e)
}

// write makes one of this peer's own edits.
func (o *Object) write(name string, e edit) error {
	if err := o.writable(); err != nil {
		return err
	}
	w := o.world
	ch, err := w.replica.permit(w.replica.self, o, name, e)
	if err == nil && ch.edit.Changes(ch.old) {
		w.role.write(ch, e)
	}
	return err
}
