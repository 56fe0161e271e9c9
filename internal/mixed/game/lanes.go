//go:build !released

package game

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

func init() { features = append(features, addLanes) }

// addLanes offers "bulk-on LANE BYTES", which raises the event of "bulk" on a lane.
func addLanes(g *game) {
	g.commands["bulk-on"] = func(args []string) error {
		bulk := p2pnet.NewEvent[[]byte]("bulk").Lane(p2pnet.Lane(number(args[0])))
		return bulk.RaiseToOthers(g.s, pattern(number(args[1])))
	}
}
