package game

import (
	"hash/crc32"
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// addTerrain offers state that is large enough to travel as differences. "terrain N" makes N tiles of a mirrored provider
// and a tenth as many rocks, "dig TILE" changes a tile without telling anyone, and "survey" reports what this peer has.
func addTerrain(g *game) {
	type tile struct{ Height, Depth float64 }
	var tiles []tile
	save := func(p2pnet.Viewer) ([]byte, error) { return cbor.Marshal(tiles) }
	must(g.s.Provide("terrain", p2pnet.Provider{
		Save: save, Mirror: 200 * time.Millisecond,
		Load: func(data []byte, _ p2pnet.Source) error { return cbor.Unmarshal(data, &tiles) },
	}))
	g.commands["terrain"] = func(args []string) error {
		for i := range number(args[0]) {
			height := math.Sqrt(float64(i))
			tiles = append(tiles, tile{Height: height})
			if i%10 == 0 {
				_, err := g.w.Spawn(world.Spec{Kind: "rock", Pose: geom.Pose{Pos: geom.Vec3{Y: height}}}, nil)
				must(err)
			}
		}
		return nil
	}
	g.commands["dig"] = func(args []string) error {
		tiles[number(args[0])].Depth++
		return nil
	}
	g.commands["survey"] = func([]string) error {
		data, err := save(p2pnet.Viewer{})
		rocks := 0 // of the present host
		for _, o := range g.w.Objects() {
			if o.Kind() == "rock" && o.Owner() == g.s.HostID() {
				rocks++
			}
		}
		emit("survey", fields{"tiles": len(tiles), "sum": crc32.ChecksumIEEE(data) % 100_000, "rocks": rocks})
		return err
	}
}
