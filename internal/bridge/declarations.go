package bridge

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// maxDeclarations bounds the names of variables and object events that a program declares, or that its commands do.
const maxDeclarations = 4096

type (
	declareRPCArgs struct {
		Name        string `json:"name" arg:"NAME"`
		HostOnly    bool   `json:"host_only"`
		InSnapshot  bool   `json:"in_snapshot"`
		LowPriority bool   `json:"low_priority"`
	}
	declareVarArgs struct {
		Name       string `json:"name" arg:"NAME"`
		HostWrites bool   `json:"host_writes"`
		OwnerReads bool   `json:"owner_reads"`
	}
	declareMapArgs struct {
		Name       string `json:"name" arg:"NAME"`
		HostWrites bool   `json:"host_writes"`
		OwnerReads bool   `json:"owner_reads"`
		IntKeys    bool   `json:"int_keys"`
	}
)

// declarations are the names that the program has given a kind and rules, as a Go game does with NewVar and its like.
type declarations struct {
	world *world.World
	emit  func(events.Event)

	taken      map[string]bool // variables, lists, maps and motion variables share their names
	vars       map[string]*world.Var[cbor.RawMessage]
	lists      map[string]*world.List[cbor.RawMessage]
	stringMaps map[string]bool
	motion     map[string]motionVar
	events     map[string]*world.Event[cbor.RawMessage]
}

func newDeclarations(d *command.Dispatcher, w *world.World) *declarations {
	return &declarations{
		world: w, emit: d.Emit, taken: map[string]bool{}, stringMaps: map[string]bool{}, motion: map[string]motionVar{},
		vars: map[string]*world.Var[cbor.RawMessage]{}, lists: map[string]*world.List[cbor.RawMessage]{}, events: map[string]*world.Event[cbor.RawMessage]{},
	}
}

func (n *declarations) addCommands(d *command.Dispatcher) {
	d.Add(
		command.Define("declare rpc", "give an event its rules", n.declareRPC),
		command.Define("declare var", "say who reads and writes a variable", n.declareVar),
		command.Define("declare list", "the same for a list, and report its edits", n.declareList),
		command.Define("declare map", "the same for a map", n.declareMap),
		command.Define("declare motion", "make a variable travel with the motion", n.declareMotion),
		command.Define("declare event", "hear an object's event", n.declareEvent),
	)
}

// flag returns value if it is wanted, and otherwise no bits.
func flag[T ~uint8](wanted bool, value T) T {
	if wanted {
		return value
	}
	return 0
}

func access(hostWrites, ownerReads bool) world.Access {
	return flag(hostWrites, world.HostWrites) | flag(ownerReads, world.OwnerReads)
}

func (n *declarations) checkNew(name string, declared bool) error {
	switch {
	case name == "" || len(name) > p2pnet.MaxName:
		return fmt.Errorf("a name must be 1 to %d bytes", p2pnet.MaxName)
	case strings.HasPrefix(name, capturefile.LibraryPrefix):
		return CheckName(name)
	case declared:
		return fmt.Errorf("%q has been declared already, by a declaration or by its first use", name)
	case len(n.taken)+len(n.events) >= maxDeclarations:
		return fmt.Errorf("a program may declare %d names", maxDeclarations)
	}
	return nil
}

func (n *declarations) claim(name string) error {
	err := n.checkNew(name, n.taken[name])
	if err == nil {
		n.taken[name] = true
	}
	return err
}

func (n *declarations) declareRPC(_ *command.Call, args declareRPCArgs) error {
	if err := CheckName(args.Name); err != nil {
		return err
	}
	if args.InSnapshot && args.LowPriority {
		return errors.New(`"in_snapshot" is for a reliable event, and "low_priority" for an unreliable one`)
	}
	rules := flag(args.HostOnly, p2pnet.HostOnly) | flag(args.InSnapshot, p2pnet.InSnapshot) | flag(args.LowPriority, p2pnet.LowPriority)
	return p2pnet.NewEvent[p2pnet.Payload](args.Name, rules, flag(args.LowPriority, p2pnet.Unreliable)).On(n.world.Session(), nil)
}

func (n *declarations) declareVar(_ *command.Call, args declareVarArgs) error {
	if err := n.claim(args.Name); err != nil {
		return err
	}
	n.vars[args.Name] = world.NewVar[cbor.RawMessage](n.world, args.Name, access(args.HostWrites, args.OwnerReads))
	return nil
}

func (n *declarations) declareMap(_ *command.Call, args declareMapArgs) error {
	if err := n.claim(args.Name); err != nil {
		return err
	}
	if args.IntKeys {
		reportEntries[int64](n, args)
	} else {
		n.stringMaps[args.Name] = true
		reportEntries[string](n, args)
	}
	return nil
}

func reportEntries[K world.MapKey](n *declarations, args declareMapArgs) {
	entries := world.NewMap[K, cbor.RawMessage](n.world, args.Name, access(args.HostWrites, args.OwnerReads))
	entries.OnChange(func(o *world.Object, change world.MapChange[K, cbor.RawMessage], writer p2pnet.PeerID) {
		e := events.MapChange{ID: o.ID(), Map: args.Name, Op: "updated", Key: fmt.Sprint(change.Key), From: writer, Payload: describeValue(change.New)}
		if change.Added {
			e.Op = "inserted"
		} else if change.Deleted {
			e.Op, e.Payload = "removed", describeValue(change.Old)
		}
		n.emit(e)
	})
}

func describeValue(data cbor.RawMessage) events.Payload {
	shown, exact := events.DescribeVariable(data)
	return events.Payload{Value: shown, ValueCBOR: exact}
}

// set writes a variable in the way that its declaration calls for.
func (n *declarations) set(o *world.Object, name string, value []byte, force bool) error {
	moving, isMotion := n.motion[name]
	switch {
	case force && n.vars[name] == nil:
		return errors.New(`"force" needs a variable that has been declared with declare var`)
	case force:
		return n.vars[name].Force(o, value)
	case isMotion:
		return moving.set(o, value)
	}
	return o.SetVar(name, value)
}
