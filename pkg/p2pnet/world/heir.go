package world

import "github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"

// needCurrentHeir notes, on the host, that the world now has state which the first release would drop.
func (r *replica) needCurrentHeir() { system.NeedRevision(r.session, compactRevision) }
