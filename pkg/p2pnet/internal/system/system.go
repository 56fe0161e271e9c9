// Package system has what the world, the lobby and voice need of a session, and a game does not.
// Keeping these out of the public API leaves them free to change with the encodings.
package system

import (
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
)

type inside = addon.Session[p2pnet.PeerID, p2pnet.Target, p2pnet.Event[[]byte]]

func of(s *p2pnet.Session) inside {
	in, _ := addon.Inside(s).(inside)
	return in
}

// Revision says which encodings the other end of a link reads: 1 for those of the first release, which every build
// reads, and 2 for the compact ones too. A client knows only that of the host that its game sees, even if that has
// gone since. A new host knows the revision of a player who has yet to reach it, unless the last host was of the first
// release. Otherwise the result is 1 where there is no link. It can change when a player restarts or the host changes.
func Revision(s *p2pnet.Session, id p2pnet.PeerID) int { return of(s).Revision(id) }

// NeedRevision says, on the host, that the session now has state which a peer below that [Revision] would drop.
// For the rest of the session such a player is left out of the succession while another could take over.
// On a client it does nothing.
func NeedRevision(s *p2pnet.Session, revision int) { of(s).NeedRevision(revision) }

// Backlog returns how many bytes of reliable messages on the first lane are waiting to be sent to a peer for the first
// time. A client has one link for all peers.
func Backlog(s *p2pnet.Session, id p2pnet.PeerID) int { return of(s).Backlog(id) }

// OnClose adds a callback for the last changes before this peer leaves. Unlike the session's other callbacks, it runs
// in the first call of Close or End, on the caller's goroutine.
func OnClose(s *p2pnet.Session, f func()) (remove func()) { return of(s).OnClose(f) }
