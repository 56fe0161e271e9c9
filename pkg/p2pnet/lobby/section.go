package lobby

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Section is the name of the lobby's section in a snapshot.
const Section = "p2pnet.lobby"

// Decode returns the lobby in the data of a snapshot's Section, and the properties of each player, with the
// room's under the id 0. A start that can no longer be cancelled counts as Started.
func Decode(data []byte) (State, map[p2pnet.PeerID]map[string]string, error) {
	s, err := decodeSection(data)
	if err != nil {
		return State{}, nil, fmt.Errorf("invalid lobby: %w", err)
	}
	return State{
		Phase: [...]Phase{stageWaiting: Waiting, stageCounting: CountingDown, stageLocked: Started}[s.Stage],
		Ready: s.Ready, MinPlayers: s.MinPlayers, StartAt: s.StartAt, Open: !s.Closed,
		Countdown: s.Countdown, CloseOnStart: s.CloseOnStart,
	}, s.Properties, nil
}
