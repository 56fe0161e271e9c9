package render

import (
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// RootLines shows the world's own variables, each on a new line.
func RootLines(root events.RootVars) (text ui.Text) {
	const room = 200
	for _, name := range slices.Sorted(maps.Keys(root.Vars)) {
		text += ui.Sprintf("\nThe world has %s = %s", name, ui.Sprintf("%.*s", room+1, string(root.Vars[name])).Cut(room))
	}
	return text
}
