package render

import (
	"context"
	"encoding/json"
	"io"
	"testing"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func BenchmarkTableOfManyObjects(b *testing.B) {
	out, _ := ui.New(context.Background(), io.Discard, io.Discard)
	objects := make([]events.Object, 10000)
	for i := range objects {
		objects[i] = events.Object{ID: world.ObjectID(i), Kind: "rock", Rot: events.Rotation{3: 1}, Vars: map[string]json.RawMessage{"a": {'1'}, "b": {'2'}}}
	}
	for b.Loop() {
		ObjectTable(out, func(id p2pnet.PeerID) ui.Text { return PeerCell(nil, id) }, objects)
	}
}
