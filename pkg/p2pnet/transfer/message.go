package transfer

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	maxName   = 255
	maxReason = 256
	// controlLane keeps the small messages from waiting behind content, and a lost one from holding up the game's first lane.
	controlLane = p2pnet.LaneBulk - 1
)

// docs/spec/transfer.md describes these messages. The offer is a call, so that a peer without this package answers it too.
var (
	offerCall   = p2pnet.NewCall[offer, struct{}]("p2pnet.transfer.offer").Lane(controlLane)
	statusEvent = p2pnet.NewEvent[status]("p2pnet.transfer.status").Lane(controlLane)
	stopEvent   = p2pnet.NewEvent[stop]("p2pnet.transfer.stop").Lane(controlLane)
	dataEvent   = p2pnet.NewEvent[[]byte]("p2pnet.transfer.data").Lane(p2pnet.LaneBulk)
)

// A key names a transfer on one peer: by the other end, and the id that the sender drew.
type key struct {
	peer p2pnet.PeerID
	id   uint64
}

// draw returns a number that a former process of this player is unlikely to have used.
func draw() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return binary.BigEndian.Uint64(b[:])
}

type offer struct {
	ID   uint64 `cbor:"1,keyasint"`
	Name string `cbor:"2,keyasint"`
	Size int64  `cbor:"3,keyasint"`
	Sum  []byte `cbor:"4,keyasint"`
}

func (o offer) check() error {
	if o.Size < 0 || len(o.Sum) != sha256.Size {
		return errors.New("the offer has a bad size or sum")
	}
	return checkName(o.Name)
}

func checkName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) {
		return fmt.Errorf("%w: a transfer's name must be 1 to %d bytes of UTF-8", p2pnet.ErrBadName, maxName)
	}
	return nil
}

// A status is the receiver's whole state, so any later one makes up for one that a crashed host lost.
type status struct {
	ID uint64 `cbor:"1,keyasint"`
	// Round is 0 until the receiver is ready. A new one tells the sender to go on from Received.
	Round    uint32  `cbor:"2,keyasint,omitempty"`
	Received int64   `cbor:"3,keyasint,omitempty"`
	Limit    int64   `cbor:"4,keyasint,omitempty"`
	Skipped  int64   `cbor:"5,keyasint,omitempty"`
	Outcome  outcome `cbor:"6,keyasint,omitempty"`
	Reason   string  `cbor:"7,keyasint,omitempty"`
}

// A stop is the sender's end to a transfer.
type stop struct {
	ID      uint64  `cbor:"1,keyasint"`
	Outcome outcome `cbor:"2,keyasint"`
	Reason  string  `cbor:"3,keyasint,omitempty"`
}

type outcome uint8

const (
	running outcome = iota
	succeeded
	refused
	tooLarge
	cancelled
	damaged
	failed
	forgotten // the sender does not know the id
)

// A refusal is the receiver's no.
type refusal struct {
	reason   string
	tooLarge bool
}

func (r *refusal) Error() string {
	if r.reason == "" {
		return ErrRefused.Error()
	}
	return ErrRefused.Error() + ": " + r.reason
}

func (r *refusal) Is(target error) bool {
	return target == ErrRefused || r.tooLarge && target == p2pnet.ErrTooLarge
}

// describe turns this end's result into what the other end is told.
func describe(err error) (_ outcome, reason string) {
	r, isRefusal := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		return succeeded, ""
	case isRefusal && r.tooLarge:
		return tooLarge, r.reason
	case isRefusal:
		return refused, clip(r.reason, maxReason)
	case errors.Is(err, ErrCancelled):
		return cancelled, ""
	case errors.Is(err, ErrDamaged):
		return damaged, ""
	}
	// The other player has no business with this one's paths.
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	} else if e, ok := errors.AsType[*os.LinkError](err); ok {
		err = e.Err
	}
	return failed, clip(err.Error(), maxReason)
}

// explain is the reverse of describe, for a failure. The other end is "sender" or "receiver".
func (o outcome) explain(other, reason string) error {
	reason = clip(reason, maxReason)
	switch o {
	case refused, tooLarge:
		return &refusal{reason, o == tooLarge}
	case cancelled:
		return fmt.Errorf("%w by the %s", ErrCancelled, other)
	case damaged:
		return ErrDamaged
	case forgotten:
		return fmt.Errorf("%w: the %s no longer has the transfer", ErrInterrupted, other)
	default:
		return &p2pnet.RemoteError{Message: fmt.Sprintf("the %s failed: %s", other, reason)}
	}
}

func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

const chunkHeaderSize = 8 + 4 + 8

// A chunkHeader starts each data event. The bytes of the content from that offset follow it.
type chunkHeader struct {
	id     uint64
	round  uint32
	offset int64
}

func (h chunkHeader) put(message []byte) {
	binary.BigEndian.PutUint64(message, h.id)
	binary.BigEndian.PutUint32(message[8:], h.round)
	binary.BigEndian.PutUint64(message[12:], uint64(h.offset))
}

func parseChunk(message []byte) (_ chunkHeader, data []byte, ok bool) {
	if len(message) < chunkHeaderSize {
		return chunkHeader{}, nil, false
	}
	be := binary.BigEndian
	return chunkHeader{be.Uint64(message), be.Uint32(message[8:]), int64(be.Uint64(message[12:]))}, message[chunkHeaderSize:], true
}

// chunkSize is the same on all peers, since joiners adopt these limits from the host.
func chunkSize(limits p2pnet.Limits) int64 {
	return int64(max(1, min(16<<10, limits.PeerQueue/16, limits.Message-chunkHeaderSize)))
}
