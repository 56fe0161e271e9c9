package world

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	maxCells      = 256
	maxObjectSize = 256 << 10
	cellOverhead  = 8
	editOverhead  = 16
	maxEdits      = 1024 // in one message
)

var errTooManyCells = fmt.Errorf("%w: %d variables on one object", p2pnet.ErrLimit, maxCells)

// cell is one variable or list of one object.
type cell struct {
	name string
	content
	draft        *draft
	run          *varChange // of item edits that OnVar has yet to get
	replacements int32      // Replaced changes that OnChange has yet to get

	payer  p2pnet.PeerID // on the host, the client whose account holds paid bytes for it
	paid   int32
	access Access // as the host last said; it stays in force under a host that has not declared the name
}

func cellSize(name string, valueSize int) int {
	if valueSize == 0 {
		return 0
	}
	return 2*len(name) + valueSize + cellOverhead // the name is written again beside its access
}

func (o *Object) cell(name string) *cell {
	for _, c := range o.orNone().cells {
		if c.name == name {
			return c
		}
	}
	return nil
}

// cellFor returns the cell, making it if need be, or nil if the object is full.
func (o *Object) cellFor(name string) *cell {
	if c := o.cell(name); c != nil {
		return c
	}
	o.cells = slices.DeleteFunc(o.cells, func(c *cell) bool { return c.unset() && c.draft == nil })
	if len(o.cells) >= maxCells {
		return nil
	}
	o.cells = append(o.cells, &cell{name: name})
	return o.cells[len(o.cells)-1]
}

func (w *World) access(name string, c *cell) (access Access) {
	if d := w.vars[name]; d != nil {
		access = d.access
	}
	if c != nil {
		access |= c.access
	}
	return access
}

func errHostWrites(name string) error {
	return fmt.Errorf("%w: only the host writes %q", ErrDenied, name)
}

func (w *World) objectLimit() int { return min(maxObjectSize, w.limits.Message/4) }

func (w *World) checkObjectSize(size int) error {
	if size > w.objectLimit() {
		return fmt.Errorf("%w: one object's variables may take %d bytes", p2pnet.ErrTooLarge, w.objectLimit())
	}
	return nil
}

// checkEdit refuses data that is not CBOR, or not of the declared type.
func (w *World) checkEdit(name string, e edit) error {
	if e.Op == Removed {
		return nil
	}
	if err := checkValue(e.Data); err != nil {
		return err
	}
	if d := w.vars[name]; d != nil {
		if err := d.check(e); err != nil {
			return fmt.Errorf("%w value for %q: %w", ErrInvalid, name, err)
		}
	}
	return nil
}

// SetVar writes a variable, or replaces a list, with a CBOR value. A name that was never declared
// can be written by the owner and the host, and read by all. It is for tools; games have Var and List.
func (o *Object) SetVar(name string, value []byte) error {
	e := edit{Data: bytes.Clone(value)}
	if err := cmp.Or(checkName("variable", name), o.orNone().world.checkEdit(name, e)); err != nil {
		return err
	}
	return o.write(name, e)
}

// write makes one of this peer's own edits, and queues it for the end of the frame.
func (o *Object) write(name string, e edit) error {
	if err := o.usable(); err != nil {
		return err
	}
	w := o.world
	c, settled, old, err := w.permit(w.self, o, name, e)
	if err != nil || !settled.changes(old) {
		return err
	}
	w.sendWrite(o, c, e, settled, old)
	return nil
}

// permit checks that writer may make e, and returns the cell and what its target method does.
func (w *World) permit(writer p2pnet.PeerID, o *Object, name string, e edit) (c *cell, settled edit, old []byte, err error) {
	byClient := writer != w.self || !w.hosting
	switch {
	case byClient && writer != o.traits.Owner:
		return nil, e, nil, errNotOwner(o)
	case byClient && w.access(name, o.cell(name))&HostWrites != 0:
		return nil, e, nil, errHostWrites(name)
	}
	if c = o.cellFor(name); c == nil {
		return nil, e, nil, errTooManyCells
	}
	if settled, old, err = c.target(e); err != nil {
		return nil, e, nil, err
	}
	growth := len(e.Data) - len(old)
	if c.unset() {
		growth = cellSize(name, growth)
	}
	if growth > 0 {
		err = w.checkObjectSize(o.size + growth)
	}
	if err == nil && writer != w.self {
		err = w.checkWrite(writer, c, e, growth)
	}
	return c, settled, old, err
}

// edit is how a cell changes on any peer.
func (w *World) edit(o *Object, c *cell, e edit, old []byte, writer p2pnet.PeerID) {
	if !e.changes(old) {
		return
	}
	size, memory := cellSize(c.name, c.size()), c.memory()
	c.apply(e)
	size, memory = cellSize(c.name, c.size())-size, c.memory()-memory
	o.size, w.encoded, w.memory = o.size+size, w.encoded+size, w.memory+memory
	if w.hosting {
		w.charge(c, memory, writer)
	}
	if o.spawning { // OnSpawn will read the result
		return
	}
	if d := w.vars[c.name]; d != nil && len(d.changed.list) > 0 && (e.Op == Replaced || c.replacements == 0) {
		if e.Op == Replaced {
			c.replacements++
			w.later(func() { c.replacements-- })
		}
		d.changed.fire(w, cellChange{o, e, old, writer})
	}
	if len(w.written.list) > 0 {
		w.report(o, c, e, old, writer)
	}
}

// report queues OnVar. That gets whole values, so a run of item edits is one call, with the list built once.
func (w *World) report(o *Object, c *cell, e edit, old []byte, writer p2pnet.PeerID) {
	switch {
	case e.Op == Replaced:
		if c.run != nil {
			c.run.value, c.run = old, nil
		}
		w.written.fire(w, &varChange{o, c.name, e.Data, writer})
	case c.run != nil:
		c.run.writer = writer
	default:
		run := &varChange{object: o, name: c.name, writer: writer}
		c.run = run
		w.later(func() {
			if c.run == run {
				run.value, c.run = c.bytes(), nil
			}
		})
		w.written.fire(w, run)
	}
}

func (w *World) assign(o *Object, c *cell, value []byte, writer p2pnet.PeerID) {
	w.edit(o, c, edit{Data: value}, c.bytes(), writer)
}
