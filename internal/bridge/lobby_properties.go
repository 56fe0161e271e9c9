package bridge

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type propertyArgs struct {
	Key   string `json:"key" arg:"KEY"`
	Value string `json:"value" arg:"[VALUE...]"`
}

func (c lobbyCommands) attachProperties(d *command.Dispatcher) {
	c.lobby.OnProperty(func(player p2pnet.PeerID, key, value string) {
		d.Emit(events.Property{Peer: player, Key: key, Value: value})
	})
	d.Add(
		command.Define("prop", "set a property of mine, or remove it", c.setProperty),
		command.Define("prop room", "the same for the room (host only)", func(_ *command.Call, args propertyArgs) error {
			return c.lobby.SetRoomProperty(args.Key, strings.TrimSpace(args.Value))
		}),
	)
	for _, key := range slices.Sorted(maps.Keys(c.wishes.properties)) {
		if err := c.lobby.SetProperty(key, c.wishes.properties[key]); err != nil {
			c.session.Logger().Warn("a property was not carried into this session", "key", key, "err", err)
		}
	}
}

func (c lobbyCommands) setProperty(call *command.Call, args propertyArgs) error {
	key, value := args.Key, strings.TrimSpace(args.Value)
	if c.lobby.State().MinPlayers == 0 {
		return errNoLobby
	}
	if err := c.lobby.SetProperty(key, value); err != nil {
		return err
	}
	if c.wishes.properties == nil {
		c.wishes.properties = map[string]string{}
	}
	c.wishes.properties[key] = value
	if value == "" {
		delete(c.wishes.properties, key)
	}
	call.Await("answer from the host", 10*time.Second, func() (bool, error) { return c.lobby.Property(c.session.ID(), key) == value, nil })
	return nil
}

// properties lists the room's, and then each player's.
func (c lobbyCommands) properties() (all []events.Property) {
	for _, player := range append([]p2pnet.Peer{{}}, c.session.Peers()...) {
		values := c.lobby.Properties(player.ID)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			all = append(all, events.Property{Peer: player.ID, Key: key, Value: values[key]})
		}
	}
	return all
}
