package p2pnet

import "github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"

// fire calls a list of one-argument callbacks.
func fire[A any](l *hooks.List[func(A)], arg A) {
	for call := range l.Each {
		call(arg)
	}
}

type callbacks struct {
	restart                hooks.List[func(Peer)]
	join, away, back       hooks.List[func(Peer)]
	leave                  hooks.List[func(Peer, DisconnectError)]
	toolLeave, hostChange  hooks.List[func(PeerID)]
	path                   hooks.List[func(PeerID, Via)]
	sync                   hooks.List[func(*Snapshot, error)]
	message                hooks.List[func(Message)]
	disconnect             hooks.List[func(DisconnectError)]
	merge, update, closing hooks.List[func()]
	settled                hooks.List[func()] // for a capture
}

// OnJoin adds a callback for each other player who joins and, on a joiner, for those already there.
//
// Like every On method of a Session, it returns a function that removes the callback.
// Callbacks run inside Update, in the order in which they were added.
func (s *Session) OnJoin(f func(Peer)) (remove func()) { return s.on.join.Add(f) }

// OnLeave adds a callback for a player who has gone, after all of its messages.
func (s *Session) OnLeave(f func(Peer, DisconnectError)) (remove func()) { return s.on.leave.Add(f) }

// OnAway adds a callback for a player who has gone silent. It keeps its place until the time-out.
func (s *Session) OnAway(f func(Peer)) (remove func()) { return s.on.away.Add(f) }

// OnBack adds a callback for a player who was away and is heard again.
func (s *Session) OnBack(f func(Peer)) (remove func()) { return s.on.back.Add(f) }

// OnRestart adds a callback for a player who came back as a new process with the same identity.
// It keeps its id, and knows nothing that the host does not tell it again. The callback
// runs after the old process's last message and before the new one's first.
func (s *Session) OnRestart(f func(Peer)) (remove func()) { return s.on.restart.Add(f) }

// OnToolLeave adds a callback, on the host, for a tool that has gone.
func (s *Session) OnToolLeave(f func(PeerID)) (remove func()) { return s.on.toolLeave.Add(f) }

// OnPath adds a callback for a link that starts on a relay or a WebSocket, or moves to another path.
func (s *Session) OnPath(f func(PeerID, Via)) (remove func()) { return s.on.path.Add(f) }

// OnHostChange adds a callback for a new host, which may be this peer. OnLeave for
// the old host follows, and then, on everyone but the new host, a fresh snapshot.
func (s *Session) OnHostChange(f func(host PeerID)) (remove func()) { return s.on.hostChange.Add(f) }

// OnMerge adds a callback for when this peer's part of a split session has joined the larger part.
// All that was written on this side since the split is gone, and so are raises that had not left
// this peer. OnHostChange follows, and then the winner's snapshot.
func (s *Session) OnMerge(f func()) (remove func()) { return s.on.merge.Add(f) }

// OnSync adds a callback for the host's snapshot, after the providers have loaded it.
// If the request failed the snapshot is nil. If only some providers did, the error names them.
func (s *Session) OnSync(f func(*Snapshot, error)) (remove func()) { return s.on.sync.Add(f) }

// OnMessage adds a callback for every event and call that Update dispatches, handled or not.
func (s *Session) OnMessage(f func(Message)) (remove func()) { return s.on.message.Add(f) }

// OnDisconnect adds a callback for the end of the session. It is the last to run.
func (s *Session) OnDisconnect(f func(DisconnectError)) (remove func()) {
	return s.on.disconnect.Add(f)
}

// OnUpdate adds a callback that runs in each Update, after the messages and before the flush.
func (s *Session) OnUpdate(f func()) (remove func()) { return s.on.update.Add(f) }
