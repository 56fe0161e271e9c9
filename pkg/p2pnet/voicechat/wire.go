package voicechat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// docs/spec/voice.md describes these events.
var (
	// frameEvent is a proximity frame by itself, which is all that the first release knows.
	frameEvent = p2pnet.NewEvent[[]byte]("p2pnet.voicechat.frame", p2pnet.Unreliable, p2pnet.Background)
	// upEvent goes to the host alone, so a host that knows no channels passes it to nobody.
	upEvent   = p2pnet.NewEvent[[]byte]("p2pnet.voicechat.up", p2pnet.Unreliable, p2pnet.Background)
	downEvent = p2pnet.NewEvent[[]byte]("p2pnet.voicechat.down", p2pnet.Unreliable, p2pnet.Background)

	wishEvent  = p2pnet.NewEvent[wish]("p2pnet.voice.wish")
	grantEvent = p2pnet.NewEvent[grant]("p2pnet.voice.grant", p2pnet.HostOnly)
	// noOpusEvent reaches a speaker whose new grant still waits for its Update.
	noOpusEvent = p2pnet.NewEvent[[]byte]("p2pnet.voice.noopus", p2pnet.Unreliable, p2pnet.Background, p2pnet.HostOnly)
)

const (
	// channelRevision is the first Session.Revision that knows more than frameEvent.
	channelRevision = 2
	// maxRepeatingSize keeps a bundle with two frames within one packet.
	maxRepeatingSize = 700
)

// A channelID is one player's number for a channel. It is never used again, so that a frame which
// is still on its way cannot land in another channel.
type channelID uint32

const proximityID channelID = 0

// A wish is all that a player asks of the host. Each replaces the last.
type wish struct {
	Channels []wishedChannel `cbor:"channels,omitempty"`
	Muted    []p2pnet.PeerID `cbor:"muted,omitempty"`
	NoSound  bool            `cbor:"no_sound,omitempty"`
	Opus     bool            `cbor:"opus,omitempty"` // it can decode that
}

type wishedChannel struct {
	ID   channelID `cbor:"id"`
	Name string    `cbor:"name"`
}

func (w wish) check() error {
	if len(w.Channels) > maxChannels {
		return fmt.Errorf("%d channels", len(w.Channels))
	}
	for _, ch := range w.Channels {
		if ch.ID == proximityID {
			return errors.New("a channel without an id")
		}
		if err := checkName(ch.Name); err != nil {
			return err
		}
	}
	return nil
}

// A grant is the host's answer to a wish. It comes again when it changes.
type grant struct {
	Channels []channelID `cbor:"channels,omitempty"` // the player may speak or hear in these
	Opus     []channelID `cbor:"opus,omitempty"`     // all who would hear it in these decode Opus
}

// A frame is a packet of a voice.Sender. Its header alone says that someone speaks, without the sound.
type frame []byte

const frameHeader = 5

func (f frame) isOpus() bool   { return voice.Codec(f[0]&0x0f) == voice.Opus }
func (f frame) isLast() bool   { return f[0]&0x80 != 0 }
func (f frame) hasSound() bool { return len(f) > frameHeader }
func (f frame) number() uint32 { return binary.LittleEndian.Uint32(f[1:]) }

// precedes reports whether f is the frame just before next, in the same stretch of speech.
func (f frame) precedes(next frame) bool {
	return f.hasSound() && !f.isLast() && f.number()+1 == next.number()
}

// A bundle is a frame with its channels and, on a link that loses packets, the frame before it.
type bundle struct {
	channels []channelID
	previous frame // may be empty
	frame    frame
}

// isPlain reports whether the frame by itself says as much.
func (b bundle) isPlain() bool {
	return len(b.channels) == 1 && b.channels[0] == proximityID && len(b.previous) == 0 && b.frame.hasSound()
}

// repeat adds the previous frame, if it is that and there is room.
func (b *bundle) repeat(previous frame) {
	if previous.precedes(b.frame) && len(previous)+len(b.frame) <= maxRepeatingSize {
		b.previous = previous
	}
}

func (b bundle) append(dst []byte) []byte {
	dst = append(dst, byte(len(b.channels)))
	for _, id := range b.channels {
		dst = binary.AppendUvarint(dst, uint64(id))
	}
	dst = binary.AppendUvarint(dst, uint64(len(b.previous)))
	return append(append(dst, b.previous...), b.frame...)
}

var errBadBundle = fmt.Errorf("%w: not a bundle of frames", voice.ErrBadPacket)

// parse reuses b's list of channels, and keeps slices of data.
func (b *bundle) parse(data []byte) error {
	if len(data) == 0 || data[0] == 0 || data[0] > maxChannels+1 {
		return errBadBundle
	}
	count, rest := data[0], data[1:]
	b.channels = b.channels[:0]
	for range count {
		id, n := binary.Uvarint(rest)
		if n <= 0 || id > math.MaxUint32 {
			return errBadBundle
		}
		b.channels, rest = append(b.channels, channelID(id)), rest[n:]
	}
	size, n := binary.Uvarint(rest)
	if n <= 0 || size > uint64(len(rest)-n) {
		return errBadBundle
	}
	b.previous, b.frame = rest[n:][:size], rest[n:][size:]
	if len(b.frame) < frameHeader || size > 0 && !b.previous.precedes(b.frame) {
		return errBadBundle
	}
	return nil
}

// parsePlain is parse for the payload of frameEvent.
func (b *bundle) parsePlain(data []byte) error {
	if len(data) <= frameHeader {
		return fmt.Errorf("%w: only %d bytes", voice.ErrBadPacket, len(data))
	}
	*b = bundle{channels: append(b.channels[:0], proximityID), frame: data}
	return nil
}
