package p2pnet

import "github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"

// Target is who gets an event.
type Target struct{ target recipients }

type recipients = wire.Target[PeerID]

// The fixed targets. ToAll and ToOthers include the tools that asked for a snapshot.
var (
	ToAll    = Target{recipients{Kind: wire.ToAll}}
	ToOthers = Target{recipients{Kind: wire.ToOthers}}
	ToHost   = Target{recipients{Kind: wire.ToHost}}
)

// To targets some peers, each once. One id that is not in the session is an
// error; in a longer list it is skipped, since peers may leave at any time.
func To(ids ...PeerID) Target {
	if len(ids) == 1 {
		return toOne(ids[0])
	}
	return Target{recipients{Kind: wire.ToMany, Many: ids}}
}

func toOne(id PeerID) Target { return Target{recipients{Kind: wire.ToOne, One: id}} }
