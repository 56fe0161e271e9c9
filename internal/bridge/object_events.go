package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var audiences = map[string]world.Audience{"all": world.ToAll, "others": world.ToOthers, "owner": world.ToOwner, "host": world.ToHost}

type (
	declareEventArgs struct {
		Name      string `json:"name" arg:"NAME"`
		FromOwner bool   `json:"from_owner"`
		FromHost  bool   `json:"from_host"`
		Drawn     bool   `json:"drawn"`
	}
	raiseArgs struct {
		ID        holderRef       `json:"id" arg:"ID"`
		Name      string          `json:"name" arg:"NAME"`
		Value     json.RawMessage `json:"value" arg:"[VALUE...]"`
		ValueCBOR []byte          `json:"value_cbor"`
		To        string          `json:"to"`
	}
)

func (n *declarations) declareEvent(_ *command.Call, args declareEventArgs) error {
	if err := n.checkNew(args.Name, n.events[args.Name] != nil); err != nil {
		return err
	}
	event := world.NewEvent[cbor.RawMessage](n.world, args.Name, flag(args.FromOwner, world.FromOwner), flag(args.FromHost, world.FromHost))
	n.events[args.Name] = event
	listen := event.On
	if args.Drawn {
		listen = event.OnDrawn
	}
	listen(func(o *world.Object, from p2pnet.PeerID, value cbor.RawMessage) {
		n.emit(events.ObjectEvent{ID: o.ID(), Name: args.Name, From: from, Payload: describeValue(value)})
	})
	return nil
}

// raise declares the event at its first use.
func (c *worldCommands) raise(_ *command.Call, args raiseArgs) error {
	to, known := audiences[strings.ToLower(cmp.Or(args.To, "all"))]
	if !known {
		return errors.New(`bad "to": expected all, others, owner or host`)
	}
	if args.Value == nil && args.ValueCBOR == nil {
		args.Value = json.RawMessage("null")
	}
	value, err := events.ChooseValue(args.Value, args.ValueCBOR)
	o := c.world.Root()
	if err == nil && !args.ID.root {
		o, err = c.object(args.ID.object)
	}
	if err == nil && c.declared.events[args.Name] == nil {
		err = c.declared.declareEvent(nil, declareEventArgs{Name: args.Name})
	}
	if err != nil {
		return err
	}
	return c.declared.events[args.Name].Raise(o, to, value)
}
