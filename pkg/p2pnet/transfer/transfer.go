package transfer

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A transfer's error wraps one of these, or is that of this peer's reader, writer or disk.
// A failure of the other peer's is a [*p2pnet.RemoteError].
var (
	// ErrRefused means that the receiver said no. If the size was the reason, the error is [p2pnet.ErrTooLarge] too.
	ErrRefused = errors.New("refused")
	// ErrUnsupported means that the receiver has no [Manager].
	ErrUnsupported = errors.New("the peer has no support for transfers: its game does not use them, or is of an older release")
	// ErrCancelled means that either end called [Transfer.Cancel].
	ErrCancelled = errors.New("cancelled")
	// ErrInterrupted means that the other peer left, the sender restarted, or the session ended.
	ErrInterrupted = errors.New("interrupted")
	// ErrDamaged means that what arrived does not match the sum, most likely because the content changed while it was sent.
	ErrDamaged = errors.New("the content does not match its checksum")
)

func interrupted(why error) error { return fmt.Errorf("%w: %w", ErrInterrupted, why) }

func departed(id p2pnet.PeerID) error { return fmt.Errorf("%w: peer %d left", ErrInterrupted, id) }

// Transfer is one piece of content on its way between this peer and another. It changes only inside Update, or when the game ends it.
type Transfer struct {
	peer     p2pnet.PeerID
	incoming bool
	name     string
	size     int64
	sum      [sha256.Size]byte

	bytes, skipped int64
	moved          bool // OnProgress is due
	done           bool
	err            error
	path           string
	cancel         func()
}

// Peer returns the other end.
func (t *Transfer) Peer() p2pnet.PeerID { return t.peer }

// Incoming reports whether this peer is the receiver.
func (t *Transfer) Incoming() bool { return t.incoming }

// Name returns the name that the sender chose. It may hold any characters, so do not use it as a path.
func (t *Transfer) Name() string { return t.name }

// Size returns the length of the content. On the sender it is -1 until the content has been read once.
func (t *Transfer) Size() int64 { return t.size }

// Sum returns the SHA-256 sum of the content, which is known when Size is.
func (t *Transfer) Sum() [sha256.Size]byte { return t.sum }

// Bytes returns how much of the content the receiver has.
func (t *Transfer) Bytes() int64 { return t.bytes }

// Skipped returns how much of Bytes the receiver had already: a part after an interruption, or all of it.
func (t *Transfer) Skipped() int64 { return t.skipped }

// Path returns the file that [Offer.SaveIn] has made or found, once the transfer has succeeded. Otherwise it is empty.
func (t *Transfer) Path() string { return t.path }

// Done reports whether the transfer has ended.
func (t *Transfer) Done() bool { return t.done }

// Err returns why the transfer failed. If it is Done with no error, the receiver has the whole content and has checked it.
func (t *Transfer) Err() error { return t.err }

// Cancel ends the transfer at both ends with [ErrCancelled], unless it is complete already. The receiver keeps nothing of it.
func (t *Transfer) Cancel() {
	if !t.done {
		t.cancel()
	}
}

func (t *Transfer) advance(bytes, skipped int64) {
	t.bytes, t.skipped, t.moved = bytes, skipped, true
}

func (t *Transfer) finish(err error) {
	if t.done {
		return
	}
	t.done, t.err = true, err
	if err == nil {
		t.bytes = t.size
	}
}
