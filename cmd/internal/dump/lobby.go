package dump

import (
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
)

type lobbyFields struct {
	events.Lobby
	Countdown    float64 `json:"countdown_ms"`
	CloseOnStart bool    `json:"close_on_start"`
	StartAt      float64 `json:"at_ms,omitempty"`
}

// describeLobby returns nil for data that it cannot read, which is then shown as any provider's is.
func describeLobby(data []byte) *lobbyFields {
	state, properties, err := lobby.Decode(data)
	if err != nil {
		return nil
	}
	l := &lobbyFields{
		Lobby:     events.Lobby{Phase: state.Phase.String(), Ready: append([]p2pnet.PeerID{}, state.Ready...), MinPlayers: state.MinPlayers, Open: state.Open},
		Countdown: events.Millis(state.Countdown), CloseOnStart: state.CloseOnStart, StartAt: events.Millis(state.StartAt),
	}
	for _, peer := range slices.Sorted(maps.Keys(properties)) {
		for _, key := range slices.Sorted(maps.Keys(properties[peer])) {
			l.Properties = append(l.Properties, events.Property{Peer: peer, Key: key, Value: properties[peer][key]})
		}
	}
	return l
}

func (l *lobbyFields) summary() ui.Text {
	door := "closed"
	if l.Open {
		door = "open"
	}
	return ui.Sprintf("%s, %d ready, takes %s, %s", l.Phase, len(l.Ready), ui.Count(l.MinPlayers, "player"), door)
}

// lines has what the summary leaves out, each on a new line.
func (l *lobbyFields) lines(peerCell func(p2pnet.PeerID) ui.Text) (text ui.Text) {
	if l == nil {
		return ""
	}
	var ready []ui.Text
	for _, peer := range l.Ready {
		ready = append(ready, peerCell(peer))
	}
	if len(ready) > 0 {
		text += "\nReady: " + ui.Join(ready, ", ")
	}
	for _, p := range l.Properties {
		holder := ui.Text("The room")
		if p.Peer != 0 {
			holder = "Player " + peerCell(p.Peer)
		}
		text += ui.Sprintf("\n%s has %s = %s", holder, p.Key, p.Value)
	}
	return text
}
