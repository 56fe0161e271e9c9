//go:build !released

package game

import (
	"context"
	"fmt"
	"strings"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func init() { features = append(features, addBans) }

// addBans offers "ban PEER", and "visit TARGET", which joins another session with the largest payload.
func addBans(g *game) {
	g.commands["ban"] = func(args []string) error {
		peer, _ := g.s.Peer(p2pnet.PeerID(number(args[0])))
		return g.s.Ban(p2pnet.Ban{Key: peer.Key, Reason: fmt.Sprint("peer ", peer.ID)})
	}
	g.commands["visit"] = func(args []string) error {
		cfg := p2pnet.Config{Listen: "127.0.0.1:0", Payload: strings.Repeat("\xff", p2pnet.MaxPayload)}
		s, err := p2pnet.Join(context.Background(), args[0], cfg)
		if err != nil {
			return err
		}
		return s.Close()
	}
}
