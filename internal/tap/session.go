// Package tap is how captures and the binary reach into a session and its world, which keeps those ways out of the public API.
// The packages p2pnet and world fill in its variables when they are linked.
package tap

import (
	"io"
	"time"
)

// SnapshotTraffic is the name under which an [Observer] is told of snapshots, mirrors and handovers.
const SnapshotTraffic = "p2pnet.snapshot"

// Audience is who a message was for.
type Audience uint8

// The audiences. A client is not told who else got a message, so all that it receives is ToOne.
const (
	ToHost Audience = iota
	ToOthers
	ToAll
	ToOne
	ToMany
)

// Message is an event, a call or an answer.
type Message struct {
	Name          string
	From          uint32
	To            Audience
	Peers         []uint32 // for ToOne and ToMany
	Channel, Lane uint8
	Stream        uint16

	Typed, Call, Answer bool
	HostOnly            bool
	Handled             bool // it was for the observed peer's own game
	Data                []byte
}

// Observer is told what a session does.
type Observer interface {
	// Wants, Message and Count may run on any goroutine and under the session's lock. They must not call the session,
	// and must copy what they keep.
	Wants(name string) bool
	Message(m Message)
	Count(peer uint32, out bool, name string, bytes int)

	// Joined and Left run inside Update, before the game's callbacks.
	Joined(peer uint32)
	Left(p Peer, reason, message string)
}

// Peer is an entry of the roster.
type Peer struct {
	ID              uint32
	Name            string
	Key             [32]byte
	Away, Dedicated bool
}

// Session is the inside of a p2pnet.Session.
type Session interface {
	// Observe reports false if the session has an observer already.
	Observe(o Observer) (stop func(), ok bool)
	// OnSettled calls f in each Update before the OnUpdate callbacks, when the game has handled all that it has raised to itself.
	OnSettled(f func()) (remove func())

	// StandIn gives a new host the id and name of a recorded one. Joiners get ids above lastID.
	StandIn(host Peer, lastID uint32, game string) error
	// HoldClock sets the session's clock, unless somebody is connected.
	HoldClock(at time.Duration)
	// Viewers returns how many peers have the snapshot, and whether one of them is far behind.
	Viewers() (count int, behind bool)

	// The rest must be called inside Update. A recorded peer is in the roster, and has no link.
	PutPeer(p Peer)
	RemovePeer(id uint32, reason, message string)
	// Send passes a recorded message to one viewer, or with 0 to all.
	Send(m *Message, to uint32) error
	// Dispatch passes a recorded message to the session's own handlers.
	Dispatch(m *Message)
}

// OfSession takes a *p2pnet.Session.
var OfSession func(session io.Closer) Session
