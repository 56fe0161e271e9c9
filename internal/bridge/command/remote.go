package command

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// This file has what is particular to a request from another machine: one with a Request.Reply.

// ErrRemoteFile refuses a remote request that names a file.
var ErrRemoteFile = errors.New("admin cannot name a file on the host")

// namesFile reports whether the argument is a path, going by what its help or its JSON member calls it.
// No command has to declare that, so none can forget to.
func (p param) namesFile() bool {
	names := strings.ToLower(p.label + " " + p.member + " " + p.alias)
	return slices.ContainsFunc([]string{"file", "dir", "folder", "path"}, func(word string) bool { return strings.Contains(names, word) })
}

func givesFile(args reflect.Value, params []param) bool {
	return slices.ContainsFunc(params, func(p param) bool { return p.namesFile() && !args.Field(p.field).IsZero() })
}

func (c *Call) remote() bool { return c.reply != nil }

// attend copies what is emitted to a remote call's sender, until stop is called.
func (d *Dispatcher) attend(call *Call) (stop func()) {
	if !call.remote() {
		return func() {}
	}
	before := d.attended.Swap(call)
	return func() { d.attended.Store(before) }
}

// tell emits what concerns only the sender of a call.
func (d *Dispatcher) tell(call *Call, e events.Event) {
	if call.remote() {
		call.reply(e)
	} else {
		d.Emit(e)
	}
}
