package bridge

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// holderRef is what holds a variable: an object, or the world itself, whose id in events is 0.
type holderRef struct {
	object objectRef
	root   bool
}

func (ref *holderRef) UnmarshalText(text []byte) error {
	ref.root = string(text) == "world" || string(text) == "0"
	if !ref.root && ref.object.UnmarshalText(text) != nil {
		return errors.New("expected an object's id, $ for my last spawn, or world")
	}
	return nil
}

type (
	putArgs struct {
		ID        holderRef       `json:"id" arg:"ID"`
		Map       string          `json:"map" arg:"MAP"`
		Key       string          `json:"key" arg:"KEY"`
		Value     json.RawMessage `json:"value" or:"value_cbor" arg:"VALUE..."`
		ValueCBOR []byte          `json:"value_cbor"`
	}
	deleteArgs struct {
		ID  holderRef `json:"id" arg:"ID"`
		Map string    `json:"map" arg:"MAP"`
		Key string    `json:"key" arg:"KEY"`
	}
)

func (c *worldCommands) mapCommands() []command.Command {
	return []command.Command{
		command.Define("put", "set one entry of a map", c.putEntry),
		command.Define("delete", "remove one entry of a map", c.deleteEntry),
	}
}

func (c *worldCommands) holder(ref holderRef) (*world.Object, error) {
	if ref.root {
		return c.world.Root(), nil
	}
	return c.owned(ref.object, true)
}

// encodeKey makes a whole number an integer key, unless the map has only strings for keys, or was declared to.
func (c *worldCommands) encodeKey(o *world.Object, name, key string) []byte {
	var entries map[string]cbor.RawMessage
	hasStrings := c.declared.stringMaps[name] || codec.Unmarshal(o.State().Vars[name], &entries) == nil && len(entries) > 0
	data, _ := codec.Marshal(key) // strings and integers always encode
	if n, err := strconv.ParseInt(key, 10, 64); err == nil && strconv.FormatInt(n, 10) == key && !hasStrings {
		data, _ = codec.Marshal(n)
	} else if n, err := strconv.ParseUint(key, 10, 64); err == nil && strconv.FormatUint(n, 10) == key && !hasStrings {
		data, _ = codec.Marshal(n)
	}
	return data
}

func (c *worldCommands) putEntry(_ *command.Call, args putArgs) error {
	o, err := c.holder(args.ID)
	if err != nil {
		return err
	}
	value, err := events.ChooseValue(args.Value, args.ValueCBOR)
	if err != nil {
		return err
	}
	return o.PutEntry(args.Map, c.encodeKey(o, args.Map, args.Key), value)
}

func (c *worldCommands) deleteEntry(_ *command.Call, args deleteArgs) error {
	o, err := c.holder(args.ID)
	if err != nil {
		return err
	}
	return o.DeleteEntry(args.Map, c.encodeKey(o, args.Map, args.Key))
}
