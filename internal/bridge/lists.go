package bridge

import (
	"encoding/json"
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var listOps = map[world.ListOp]string{world.Replaced: "replaced", world.Inserted: "inserted", world.Updated: "updated", world.Removed: "removed"}

type (
	appendArgs struct {
		ID        holderRef       `json:"id" arg:"ID"`
		List      string          `json:"list" arg:"LIST"`
		Value     json.RawMessage `json:"value" or:"value_cbor" arg:"VALUE..."`
		ValueCBOR []byte          `json:"value_cbor"`
	}
	itemArgs struct {
		ID        holderRef       `json:"id" arg:"ID"`
		List      string          `json:"list" arg:"LIST"`
		Index     int             `json:"index" arg:"INDEX"`
		Value     json.RawMessage `json:"value" or:"value_cbor" arg:"VALUE..."`
		ValueCBOR []byte          `json:"value_cbor"`
	}
	removeItemArgs struct {
		ID    holderRef `json:"id" arg:"ID"`
		List  string    `json:"list" arg:"LIST"`
		Index int       `json:"index" arg:"INDEX"`
	}
)

type itemList = world.List[cbor.RawMessage]

func (c *worldCommands) listCommands() []command.Command {
	write := func(args itemArgs, edit func(*itemList, *world.Object, int, cbor.RawMessage) error) error {
		value, err := events.ChooseValue(args.Value, args.ValueCBOR)
		if err != nil {
			return err
		}
		list, o, err := c.listOf(args.ID, args.List)
		if err != nil {
			return err
		}
		return edit(list, o, args.Index, value)
	}
	return []command.Command{
		command.Define("list append", "add an item to a list", func(_ *command.Call, args appendArgs) error {
			return write(itemArgs{args.ID, args.List, 0, args.Value, args.ValueCBOR},
				func(list *itemList, o *world.Object, _ int, value cbor.RawMessage) error {
					return list.Append(o, value)
				})
		}),
		command.Define("list insert", "add one before INDEX, which counts from 0", func(_ *command.Call, args itemArgs) error {
			return write(args, (*itemList).Insert)
		}),
		command.Define("list set", "change one", func(_ *command.Call, args itemArgs) error { return write(args, (*itemList).Set) }),
		command.Define("list remove", "take one out", func(_ *command.Call, args removeItemArgs) error {
			list, o, err := c.listOf(args.ID, args.List)
			if err != nil {
				return err
			}
			return list.Remove(o, args.Index)
		}),
	}
}

// listOf declares a list at its first use, unless the object has something else by that name.
func (c *worldCommands) listOf(ref holderRef, name string) (*itemList, *world.Object, error) {
	o, err := c.holder(ref)
	if list := c.declared.lists[name]; err != nil || list != nil {
		return list, o, err
	}
	held := o.State().Vars[name]
	if c.declared.taken[name] || held != nil && codec.Unmarshal(held, new([]cbor.RawMessage)) != nil {
		return nil, nil, fmt.Errorf("%.40q is not a list", name)
	}
	err = c.declared.declareList(nil, declareVarArgs{Name: name})
	return c.declared.lists[name], o, err
}

func (n *declarations) declareList(_ *command.Call, args declareVarArgs) error {
	if err := n.claim(args.Name); err != nil {
		return err
	}
	list := world.NewList[cbor.RawMessage](n.world, args.Name, access(args.HostWrites, args.OwnerReads))
	n.lists[args.Name] = list
	list.OnChange(func(o *world.Object, change world.ListChange[cbor.RawMessage], writer p2pnet.PeerID) {
		item := change.New
		switch change.Op {
		case world.Replaced:
			item, _ = codec.Marshal(list.Get(o)) // it was decoded from CBOR
		case world.Removed:
			item = change.Old
		case world.Inserted, world.Updated:
		}
		n.emit(events.ListChange{ID: o.ID(), List: args.Name, Op: listOps[change.Op], Index: change.Index, From: writer, Payload: describeValue(item)})
	})
	return nil
}
