package p2pnet

import (
	"errors"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

// Errors come wrapped with detail; test for them with [errors.Is].
var (
	// ErrBadConfig means that a setting, of this package or one beneath it, is out of range.
	ErrBadConfig = errors.New("bad configuration")
	// ErrPortInUse means that another program has the local port.
	ErrPortInUse = errors.New("port in use")
	// ErrBadTarget means that [Join] was given no code, invite or address.
	ErrBadTarget = errors.New("bad target")
	// ErrNoAnswer means that the other end stayed silent: a host that was being joined, a relay, a STUN server or a router.
	ErrNoAnswer = errors.New("no answer")
	// ErrWrongHost means that whoever answered does not hold the invite's key.
	ErrWrongHost = handshake.ErrWrongHost
	// ErrUndecided is what [Config].Approve returns to be asked again in the next Update.
	ErrUndecided = errors.New("not decided yet")

	// ErrClosed means that the session is over. [Session.Err] says why.
	ErrClosed = errors.New("session closed")
	// ErrNotDelivered means that a peer went before it had acknowledged everything.
	ErrNotDelivered = errors.New("not acknowledged")
	// ErrQueueFull means that nothing was sent, because a recipient is too far behind. See [Session.WaitRoom].
	ErrQueueFull = errors.New("queue full")
	// ErrTooLarge means that a message or a snapshot is over its limit.
	ErrTooLarge = errors.New("too large")
	// ErrLimit means that there are too many names, streams or recipients.
	ErrLimit = errors.New("limit reached")
	// ErrNotHost means that only the host may do this.
	ErrNotHost = errors.New("only the host may do that")
	// ErrUnknownPeer means that no such peer is in the session.
	ErrUnknownPeer = errors.New("no such peer")
	// ErrBadName means that a name is empty, too long or not UTF-8.
	ErrBadName = errors.New("bad name")
	// ErrNameClash means that a name, or another with the same hash, is taken.
	ErrNameClash = errors.New("name clash")
	// ErrNoHandler means that the peer has nothing that answers a call.
	ErrNoHandler = errors.New("nothing handles the call")
	// ErrNotReady means that the host could not serve a snapshot, however often it was asked.
	ErrNotReady = errors.New("the host is not ready")
	// ErrBadSnapshot means that a snapshot is cut, damaged or of an unknown version.
	ErrBadSnapshot = errors.New("bad snapshot")
)

// Refusal is why a host turned a joiner away.
type Refusal string

// The refusals.
const (
	RefusedVersion  Refusal = "version"  // no protocol version in common
	RefusedPassword Refusal = "password" // wrong, missing or not wanted
	RefusedFull     Refusal = "full"
	RefusedGame     Refusal = "game"   // another game id
	RefusedDenied   Refusal = "denied" // by Config.Approve
	RefusedClosed   Refusal = "closed" // by Session.SetOpen
	RefusedTools    Refusal = "tools"  // the host admits no tools
	RefusedBusy     Refusal = "busy"   // worth trying again later
)

var refusals = map[handshake.Code]Refusal{
	handshake.WrongVersion: RefusedVersion, handshake.WrongPassword: RefusedPassword,
	handshake.Full: RefusedFull, handshake.WrongGame: RefusedGame, handshake.Closed: RefusedClosed,
	handshake.NoTools: RefusedTools, handshake.Busy: RefusedBusy,
}

// RefusedError is [Join]'s error when the host said no.
type RefusedError struct {
	Reason  Refusal
	Message string // may be the host's own text
}

func (e *RefusedError) Error() string { return "refused: " + e.Message }

func refusedError(r *handshake.RefusalError) *RefusedError {
	reason, known := refusals[r.Code]
	if !known {
		reason = RefusedDenied
	}
	return &RefusedError{reason, r.Message}
}

// Reason is why a peer is no longer in a session. Later versions may add reasons.
type Reason string

// The reasons.
const (
	ReasonLeft     Reason = "left"
	ReasonEnded    Reason = "ended" // the host ended the session
	ReasonTimeout  Reason = "timeout"
	ReasonKicked   Reason = "kicked"
	ReasonReplaced Reason = "replaced" // by a new connection from its key or address, or by a new host
	ReasonTooSlow  Reason = "too_slow" // it held others up
	ReasonProtocol Reason = "protocol" // it broke the protocol or a limit
	ReasonPanic    Reason = "panic"    // a fault in this peer's own library; the message holds the stack
)

// DisconnectError tells why a session ended for this peer, or why another left.
type DisconnectError struct {
	Reason  Reason
	Message string // may be empty, or another peer's text
}

func (e *DisconnectError) Error() string {
	if e.Message == "" {
		return "disconnected (" + string(e.Reason) + ")"
	}
	return "disconnected (" + string(e.Reason) + "): " + e.Message
}

// Is makes every disconnect match [ErrClosed].
func (e *DisconnectError) Is(target error) bool { return target == ErrClosed }

// RemoteError is the error that a call's handler returned on another peer.
type RemoteError struct{ Message string }

func (e *RemoteError) Error() string { return e.Message }
