package addon

import "io"

// Inside takes a *p2pnet.Session, and returns it as a [Session].
var Inside func(session io.Closer) any

// Session is what package system offers, and describes. This package cannot name p2pnet's types, so they are parameters.
type Session[PeerID, Target, Event any] interface {
	Revision(id PeerID) int
	NeedRevision(revision int)
	Backlog(id PeerID) int
	OnClose(f func()) (remove func())

	Commit(e Event, to Target, encode Encoder) (Change, error)
	Stage(e Event, to Target, encode Encoder) (Change, error)
	NewBatcher(e Event, add func(change any), encode func(send func(Target, []byte))) (Batcher, error)
	SetPacker(e Event, newPacker func() Packer)
}

// An Encoder returns a change's payload, and whether that is CBOR.
type Encoder func() (data []byte, typed bool, err error)

// Change is an event that was queued by system.Commit or system.Stage.
type Change interface {
	// Cancel takes back a change that is still staged, and reports whether it was.
	Cancel() bool
	// Resend repeats a client's change that its host may have missed. Call it in OnHostChange or a provider's
	// Load: the change then goes ahead of all that was raised while there was no host. It does nothing for
	// a change that has yet to leave this peer.
	Resend()
}

// Batcher is the session's half of a system.Batcher, which knows the type of the changes.
type Batcher interface {
	Commit(change any) error
	Stage(change any) (Change, error)
}

// Packer shrinks the changes that a client commits or stages to its host, on their way over one link. Everything
// else sees them singly and as they were raised: the host's handlers, its limits, and a new host that gets them again.
//
// The session calls a Packer on any goroutine and under its own lock, so it must do nothing but convert payloads.
type Packer interface {
	// Pack turns payloads that follow one another into fewer or smaller ones. Send copies its argument.
	Pack(payloads [][]byte, send func([]byte))
	// Unpack undoes Pack for one of its results, and passes on any other payload as it is. Deliver copies its argument.
	Unpack(packed []byte, deliver func([]byte) error) error
}
