package world

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// Errors of this package wrap one of these, or one of p2pnet's, also when they come from the host.
var (
	// ErrDenied means that this peer may not do that, or that the host's game refused.
	ErrDenied = errors.New("not allowed")
	// ErrGone means that the object was despawned, or is hidden from this peer.
	ErrGone = errors.New("no such object")
	// ErrHeld means that another player has grabbed the object, and not released it.
	ErrHeld = errors.New("held by another player")
	// ErrInvalid means a pose, value, index, zone or saved world that makes no sense.
	ErrInvalid = value.ErrInvalid
	// ErrUnknownZone means that no zone has that name.
	ErrUnknownZone = errors.New("no such zone")
)

// refusalCauses is indexed by a reply's code less one.
var refusalCauses = []error{
	ErrDenied, ErrGone, ErrInvalid, ErrUnknownZone,
	p2pnet.ErrLimit, p2pnet.ErrTooLarge, p2pnet.ErrBadName, p2pnet.ErrUnknownPeer, ErrHeld, errors.ErrUnsupported,
}

// refusalError is an error that the host sent.
type refusalError struct {
	cause error
	text  string
}

func (e *refusalError) Error() string { return e.text }
func (e *refusalError) Unwrap() error { return e.cause }

func refusalCode(err error) int {
	return 1 + max(0, slices.IndexFunc(refusalCauses, func(cause error) bool { return errors.Is(err, cause) }))
}

func refusal(code int, text string) error {
	if code < 1 || code > len(refusalCauses) {
		code = 1
	}
	return &refusalError{refusalCauses[code-1], text}
}

// reason makes an error's text fit to send: CBOR text must be UTF-8.
func reason(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), 512)], "?")
}

func checkName(what, name string) error {
	if name == "" || len(name) > p2pnet.MaxName || !utf8.ValidString(name) {
		return fmt.Errorf("%w: %s %.40q must be 1 to %d bytes of UTF-8", p2pnet.ErrBadName, what, name, p2pnet.MaxName)
	}
	return nil
}

func errGone(id ObjectID) error { return fmt.Errorf("%w: %d", ErrGone, id) }

func errNotOwner(o *Object) error {
	return fmt.Errorf("%w: object %d belongs to peer %d", ErrDenied, o.id, o.traits.Owner)
}

// noWorldError is a p2pnet.ErrNoHandler in words that fit a spawn or a write, which are no calls.
type noWorldError struct{}

func (noWorldError) Error() string { return "the host's game has no world" }
func (noWorldError) Unwrap() error { return p2pnet.ErrNoHandler }

func errHostWrites(name string) error {
	return fmt.Errorf("%w: only the host writes %q", ErrDenied, name)
}

func errNotMember(peer p2pnet.PeerID, z *zone) error {
	return fmt.Errorf("%w: peer %d is not a member of zone %q", ErrDenied, peer, z.Name)
}
