package world

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

const (
	cellOverhead = 8
	editOverhead = 16
	maxEdits     = 1024 // in one message
)

type edit = value.Edit

// cell is one variable, list or map of one object.
type cell struct {
	name string
	value.Value
	access Access // as the host last said; it stays in force under a host that has not declared the name

	run          *varChange // a run of edits to list items, which OnVar has yet to get as one change
	replacements int32      // Replaced changes that OnChange has yet to get

	stream *varStream    // of a motion variable, once it has changed
	draft  *draft        // on a client, its unanswered writes
	payer  p2pnet.PeerID // on the host, the client whose account holds paid bytes for it
	paid   int32
}

// cellChange is an edit that fits its cell, with its index resolved.
type cellChange struct {
	object *Object
	cell   *cell
	edit   edit
	old    []byte // the value or item that it displaces
	writer p2pnet.PeerID
}

// growth returns how many bytes the change adds to the object's encoding.
func (ch cellChange) growth() int {
	if ch.edit.Op == value.Delete {
		return -len(ch.old)
	}
	if ch.cell.Unset() {
		return cellSize(ch.cell.name, len(ch.edit.Data))
	}
	return len(ch.edit.Data) - len(ch.old)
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
	o.cells = slices.DeleteFunc(o.cells, func(c *cell) bool { return c.Unset() && c.draft == nil })
	if len(o.cells) >= value.MaxEntries {
		return nil
	}
	o.cells = append(o.cells, &cell{name: name})
	return o.cells[len(o.cells)-1]
}

// permit checks that writer may make e, apart from the quotas.
func (r *replica) permit(writer p2pnet.PeerID, o *Object, name string, e edit) (ch cellChange, err error) {
	byClient := writer != r.self || !r.hosting
	switch {
	case byClient && writer != o.traits.Owner:
		return ch, errNotOwner(o)
	case byClient && r.access(name, o.cell(name))&HostWrites != 0:
		return ch, errHostWrites(name)
	}
	ch = cellChange{object: o, cell: o.cellFor(name), writer: writer}
	if ch.cell == nil {
		return ch, value.ErrTooManyEntries
	}
	ch.edit, ch.old, err = ch.cell.Target(e)
	if err == nil && ch.growth() > 0 {
		err = r.checkObjectSize(o.size + ch.growth())
	}
	return ch, err
}

// apply is how a cell changes on any peer. It returns how much more memory the cell takes.
func (r *replica) apply(ch cellChange) (memory int) {
	o, c := ch.object, ch.cell
	if !ch.edit.Changes(ch.old) {
		return 0
	}
	size, memory := cellSize(c.name, c.Size()), c.memory()
	c.Apply(ch.edit)
	size, memory = cellSize(c.name, c.Size())-size, c.memory()-memory
	o.size, r.encoded, r.memory = o.size+size, r.encoded+size, r.memory+memory
	r.journal.noteWrite(&ch)
	if o.spawning { // OnSpawn will read the result
		return memory
	}
	if d := r.vars[c.name]; d != nil && len(d.changed.list) > 0 {
		r.reportChange(d, ch)
	}
	if len(r.on.variable.list) > 0 {
		r.reportVar(ch)
	}
	return memory
}

func (r *replica) assign(o *Object, c *cell, data []byte, writer p2pnet.PeerID) {
	r.apply(cellChange{o, c, edit{Data: data}, c.Bytes(), writer})
}

// reportChange queues OnChange. A game reads the whole list when it is replaced, and so finds the edits made until then.
func (r *replica) reportChange(d *varDecl, ch cellChange) {
	switch c := ch.cell; {
	case ch.edit.Op != value.Replace && c.replacements > 0:
		return
	case ch.edit.Op == value.Replace && d.list:
		c.replacements++
		r.callbacks.add(func() { c.replacements-- })
	}
	d.changed.fire(r.callbacks, ch)
}

// reportVar queues OnVar. That gets whole values, so a run of item edits is one call, with the list built once.
func (r *replica) reportVar(ch cellChange) {
	o, c, e, old, writer := ch.object, ch.cell, ch.edit, ch.old, ch.writer
	switch {
	case e.Op == value.Replace:
		if c.run != nil {
			c.run.value, c.run = old, nil
		}
		r.on.variable.fire(r.callbacks, &varChange{o, c.name, e.Data, writer})
	case c.run != nil:
		c.run.writer = writer
	default:
		run := &varChange{object: o, name: c.name, writer: writer}
		c.run = run
		r.callbacks.add(func() {
			if c.run == run {
				run.value, c.run = c.Bytes(), nil
			}
		})
		r.on.variable.fire(r.callbacks, run)
	}
}
