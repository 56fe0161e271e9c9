package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type (
	zoneAddArgs struct {
		Name   string          `json:"name" arg:"NAME"`
		Box    json.RawMessage `json:"box" arg:"[BOX...]"`
		Parent string          `json:"parent"`
		Keep   bool            `json:"keep"`
	}
	zoneArgs struct {
		Name string `json:"name" arg:"NAME"`
	}
	zonePutArgs struct {
		ID   objectRef `json:"id" arg:"ID"`
		Name string    `json:"name" alias:"zone" arg:"[NAME]"`
	}
	zoneMemberArgs struct {
		Name string  `json:"name" arg:"NAME"`
		Peer peerRef `json:"peer" arg:"[PEER]"`
	}
)

func (c *worldCommands) zoneCommands() []command.Command {
	return []command.Command{
		command.Define("zone add", "BOX is two corners: X Y Z X Y Z", c.addZone),
		command.Define("zone put", "hide an object from all but members", func(_ *command.Call, args zonePutArgs) error {
			o, err := c.object(args.ID)
			if err != nil {
				return err
			}
			return c.confirm(o.SetZone(args.Name), events.ZoneEdited{Name: args.Name, ID: o.ID(), Kind: o.Kind()})
		}),
		command.Define("zone enter", "make me or a peer a member", c.membership(c.world.Enter)),
		command.Define("zone leave", "end a membership", c.membership(c.world.Leave)),
		command.Define("zone remove", "forget a zone that holds no objects", func(_ *command.Call, args zoneArgs) error {
			return c.confirm(c.world.RemoveZone(args.Name), events.ZoneEdited{Name: args.Name, Removed: true})
		}),
	}
}

// membership makes a command of World.Enter or World.Leave.
func (c *worldCommands) membership(change func(zone string, peer p2pnet.PeerID) error) func(*command.Call, zoneMemberArgs) error {
	return func(_ *command.Call, args zoneMemberArgs) error {
		s := c.world.Session()
		id, err := args.Peer.in(s)
		if err != nil {
			return err
		}
		return explainZone(change(args.Name, cmp.Or(id, s.ID())))
	}
}

// confirm reports an edit, unless it failed.
func (c *worldCommands) confirm(err error, edit events.ZoneEdited) error {
	if err == nil {
		c.emit(edit)
	}
	return explainZone(err)
}

func explainZone(err error) error {
	switch {
	case errors.Is(err, p2pnet.ErrNotHost):
		return errors.New("only the host changes zones; a player enters one by moving its avatar into the box")
	case errors.Is(err, world.ErrUnknownZone):
		return fmt.Errorf("%w; /zones lists them", err)
	}
	return err
}

func (c *worldCommands) addZone(_ *command.Call, args zoneAddArgs) error {
	zone := world.Zone{Name: args.Name, Parent: args.Parent, Keep: args.Keep}
	if args.Box != nil && string(args.Box) != "null" {
		box, err := parseBox(string(args.Box))
		if err != nil {
			return err
		}
		zone.Box = &box
	}
	return c.confirm(c.world.AddZone(zone), events.ZoneEdited{Name: zone.Name})
}

// parseBox reads two opposite corners as six numbers, however they are spaced, bracketed or quoted.
func parseBox(text string) (geom.Box, error) {
	words := strings.FieldsFunc(strings.NewReplacer("..", " ", `\t`, " ").Replace(text), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`,:;[]()"`, r)
	})
	var n [6]float64
	if len(words) != len(n) {
		return geom.Box{}, errors.New("a BOX is two opposite corners, six numbers such as -5 0 -5 5 3 5")
	}
	for i, word := range words {
		var err error
		if n[i], err = strconv.ParseFloat(word, 64); err != nil || math.IsNaN(n[i]) || math.IsInf(n[i], 0) {
			return geom.Box{}, fmt.Errorf("bad BOX: %.40q is not a number", word)
		}
	}
	return geom.Box{
		Min: geom.Vec3{X: min(n[0], n[3]), Y: min(n[1], n[4]), Z: min(n[2], n[5])},
		Max: geom.Vec3{X: max(n[0], n[3]), Y: max(n[1], n[4]), Z: max(n[2], n[5])},
	}, nil
}

func (c *worldCommands) listZones() events.Event {
	e := events.Zones{Zones: []events.ZoneInfo{}}
	for _, z := range c.world.Zones() {
		info := events.ZoneInfo{Name: z.Name, Parent: z.Parent, Members: append([]p2pnet.PeerID{}, c.world.Members(z.Name)...)}
		if z.Box != nil {
			info.Box = &[2]events.Position{events.PositionOf(z.Box.Min), events.PositionOf(z.Box.Max)}
		}
		e.Zones = append(e.Zones, info)
	}
	return e
}
