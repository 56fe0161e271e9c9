package traffic

import (
	"cmp"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// OtherKind names the row for all that a full Tally has given up on.
const OtherKind = "other"

// A UseRow is one use of all links, in both directions.
type UseRow struct {
	Row[Use]
	Sent     uint64        // of its bytes
	MostFrom p2pnet.PeerID // 0 if nothing was received
}

// Uses adds up flows by their use, the largest first.
func Uses(flows Tally[Flow]) []UseRow {
	uses, sent, mostFrom := Tally[Use]{}, map[Use]uint64{}, map[Use]p2pnet.PeerID{}
	for _, r := range flows.LargestFirst() {
		u := r.Key.Use
		uses.Add(u, r.Amount)
		if r.Key.Direction == "out" {
			sent[u] += r.Bytes
		} else if mostFrom[u] == 0 {
			mostFrom[u] = r.Key.Peer
		}
	}
	var rows []UseRow
	for _, r := range uses.LargestFirst() {
		rows = append(rows, UseRow{r, sent[r.Key], mostFrom[r.Key]})
	}
	return rows
}

// Describe returns a flow's event.
func Describe(r Row[Flow]) events.Traffic {
	f := r.Key
	return events.Traffic{Kind: string(cmp.Or(f.Kind, OtherKind)), Name: f.Name, Peer: f.Peer, Direction: f.Direction, Count: r.Count, Bytes: r.Bytes}
}
