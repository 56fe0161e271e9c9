package conn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn/stream"
)

// A forger holds a peer's key and sends whatever frames it likes.
type forger struct {
	victim *Conn
	cipher packetCipher
	number uint64
	now    time.Time
}

func newForger(configure ...func(*Config)) *forger {
	cfg, _ := configPair(50 * ms)
	for _, change := range configure {
		change(&cfg)
	}
	return &forger{victim: New(cfg, epoch), cipher: newPacketCipher(cfg.ReceiveKey), now: epoch}
}

func (f *forger) packet(kind byte, frames ...[]byte) []byte {
	f.number++
	packet := appendHeader(nil, kind, f.victim.localID, f.number-1)
	return f.cipher.seal(append(packet, slices.Concat(frames...)...), 0, f.number-1)
}

func (f *forger) send(frames ...[]byte) error {
	_, err := f.victim.Receive(f.now, f.packet(kindRegular, frames...))
	return err
}

func segmentFrame(offset uint64, data ...byte) []byte {
	return append(appendSegmentHeader(nil, 0, stream.Span{Start: offset, End: offset + uint64(len(data))}, false), data...)
}

func TestRefusesFramesThatBreakTheProtocol(t *testing.T) {
	for _, c := range []struct {
		frames []byte
		want   string
	}{
		{[]byte{0x20, 0, 0, 1, 0, 0, 0}, "never sent"},
		{[]byte{0x20, 0, 0, 0, 0, 0, 1}, "below packet 0"},
		{[]byte{0x21, 0, 0, 0, 0, 0, 0, 0, 0}, "below packet 0"},
		{[]byte{0x20, 0, 0, 0, 0, 0, 0, 0x20, 0, 0, 0, 0, 0, 0}, "two acks"},
		{[]byte{0x20, 0, 0}, "cut short"},
		{[]byte{0x02, 5, 1}, "cut short"},
		{[]byte{0x40, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1}, "cut short"},
		{[]byte{0x80, 0, 0, 0}, "cut short"},
		{append(appendUnreliableHeader(nil, MaxUnreliable+1), noise[:MaxUnreliable+1]...), "over the limit"},
		{fragmentFrame(0, MaxUnreliable+1, 0, "x"), "outside its message"},
		{fragmentFrame(0, 3, 2, "xy"), "outside its message"},
		{[]byte{frameFragment, 2, 0, 5}, "cut short"},
		{[]byte{0x04}, "unknown frame"},
		{[]byte{0x08, 0}, "unknown frame type"},
		{segmentFrame(testWindow, 1), "beyond the window"},
		{segmentFrame(0, binary.AppendUvarint(nil, 1<<20+1)...), "over the limit"},
		{segmentFrame(0, 0x81, 0x00, 7), "malformed length"},
		{segmentFrame(0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff), "malformed length"},
	} {
		f := newForger()
		f.victim.AppendPacket(nil, epoch.Add(time.Second))
		if err := f.send(c.frames); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("% x: got %v, want %q", c.frames, err, c.want)
		}
		if _, _, ok := f.victim.Lane(0).Next(); ok {
			t.Errorf("% x: a message came out", c.frames)
		}
	}

	f := newForger(func(c *Config) { c.Window = 64 << 20 })
	if err := f.send(segmentFrame(stream.MaxUnacked, 1)); err == nil || !strings.Contains(err.Error(), "too far ahead") {
		t.Errorf("data far beyond a gap: %v", err)
	}
	if _, err := f.victim.Receive(epoch, f.packet(kindOutOfBand, segmentFrame(0, 0))); !errors.Is(err, errOutOfBandFrames) {
		t.Errorf("reliable data in an out-of-band packet: %v", err)
	}
}

func TestSkipsExtensionFrames(t *testing.T) {
	f := newForger()
	if err := f.send([]byte{0x55, 3, 0xff, 0xff, 0xff}, segmentFrame(0, 2, 'h', 'i')); err != nil {
		t.Fatal(err)
	}
	if msg, _, _ := f.victim.Lane(0).Next(); string(msg) != "hi" {
		t.Errorf("got %q", msg)
	}
}

func TestIgnoresReplayedAndAlteredPackets(t *testing.T) {
	f := newForger()
	ignored := func(what string, packet []byte) {
		t.Helper()
		before := f.victim.Stats(epoch)
		if _, err := f.victim.Receive(epoch, bytes.Clone(packet)); !errors.Is(err, ErrIgnored) || f.victim.Stats(epoch) != before {
			t.Fatalf("%s: %v", what, err)
		}
	}
	for _, kind := range []byte{kindRegular, kindOutOfBand} {
		packet := f.packet(kind, []byte{frameUnreliable, 1, 'x'})
		for bit := range 8 * len(packet) {
			altered := bytes.Clone(packet)
			altered[bit/8] ^= 1 << (bit % 8)
			ignored("a flipped bit", altered)
			ignored("a cut packet", packet[:bit/8])
		}
		if r, err := f.victim.Receive(epoch, bytes.Clone(packet)); err != nil || len(r.Unreliable) != 1 {
			t.Fatalf("the real packet: %+v, %v", r, err)
		}
		ignored("a replay", packet)
	}

	tooOld, justInTime := f.packet(kindRegular), f.packet(kindRegular)
	f.number += numberWindow - 2
	if err := f.send(); err != nil {
		t.Fatal(err)
	}
	ignored("a packet from before the window", tooOld)
	if r, err := f.victim.Receive(epoch, justInTime); err != nil || r.Newest {
		t.Errorf("a late packet within the window: %+v, %v", r, err)
	}
}

func TestAFloodOfGapsIsBounded(t *testing.T) {
	f := newForger()
	refused := 0
	for offset := uint64(2); offset < 200_000; {
		var frames [][]byte
		for range 100 {
			frames, offset = append(frames, segmentFrame(offset, 0)), offset+2
		}
		f.number++ // gaps in the packet numbers too
		if err := f.send(frames...); errors.Is(err, ErrIgnored) {
			refused++
		} else if err != nil {
			t.Fatal(err)
		}
		f.victim.AppendPacket(nil, epoch)
	}
	if n := 100 * (1000 - refused); n > 2048+100 { // each packet that was taken left 100 pieces
		t.Fatalf("holding %d pieces after refusing %d packets", n, refused)
	}
	if err := f.send(segmentFrame(0, 0, 0)); err != nil || f.victim.Lane(0).in.Arrived() != 3 {
		t.Errorf("the first gap cannot be filled: %v", err)
	}
}

func TestAPeerThatNeverAcknowledgesCostsBoundedMemory(t *testing.T) {
	f := newForger()
	for range 3 * maxSentPackets {
		f.number++ // a gap asks for an ack at once
		if err := f.send([]byte{framePing}); err != nil || f.victim.AppendPacket(nil, epoch) == nil {
			t.Fatalf("no ack: %v", err)
		}
	}
	if n := f.victim.flight.packets.Len(); n > maxSentPackets {
		t.Errorf("remembering %d packets", n)
	}
}

func TestAnAnnouncedSizeCostsNoMemory(t *testing.T) {
	f := newForger()
	if err := f.send(segmentFrame(0, binary.AppendUvarint(nil, 1<<20)...)); err != nil {
		t.Fatal(err)
	}
	if _, _, ok := f.victim.Lane(0).Next(); ok || footprintOf(f.victim.Lane(0).in) > 9<<10 {
		t.Error("room was made for bytes that never came")
	}
}

func TestTheFirstCopyOfAByteStands(t *testing.T) {
	f := newForger()
	for _, frame := range [][]byte{segmentFrame(1, 'a'), segmentFrame(0, 2, 'X', 'b'), segmentFrame(0, 0x7f, 'Y', 'Z')} {
		if err := f.send(frame); err != nil {
			t.Fatal(err)
		}
	}
	if msg, _, _ := f.victim.Lane(0).Next(); string(msg) != "ab" {
		t.Errorf("got %q", msg)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(newForger().packet(kindRegular, segmentFrame(0, 1, 'x')))
	f.Add(newForger().packet(kindOutOfBand, []byte{frameUnreliable, 0}))
	f.Add([]byte{0x80})
	f.Fuzz(func(t *testing.T, packet []byte) {
		victim := newForger().victim
		if _, err := victim.Receive(epoch, bytes.Clone(packet)); errors.Is(err, ErrIgnored) && victim.Stats(epoch).PacketsIn > 0 {
			t.Error("an ignored packet was counted")
		}
	})
}

// FuzzFrames plays an authenticated peer against a busy connection. Its script
// is a series of packets: milliseconds to wait, packets to skip, a length, frames.
func FuzzFrames(f *testing.F) {
	step := func(frames ...byte) []byte { return append([]byte{20, 1, byte(len(frames))}, frames...) }
	f.Add(slices.Concat(step(segmentFrame(3, 1, 'b')...), step(segmentFrame(0, 2, 'a', 'a')...)))
	f.Add(slices.Concat(step(framePing), step(0x21, 0, 0, 5, 0, 9, 1, 1, 0), step(0x20, 0, 0, 7, 0xff, 0xff, 7)))
	f.Add(slices.Concat(step(frameWindow, 0xff, 0x7f, frameUnreliable, 1, 'u', 0x7f, 1, 0), step(0x98, 0, 0, 0, 0)))
	f.Add(slices.Concat(step(frameLaneWindow+BulkLane, 0xff, 0x7f), step(frameReliable|BulkLane, 0, 0, 0, 1, 'l')))
	f.Add(slices.Concat(step(fragmentFrame(0, 3, 0, "ab")...), step(fragmentFrame(2, 3, 2, "c")...)))
	f.Fuzz(func(t *testing.T, script []byte) {
		const maxMessage = 300
		peer := newForger(func(c *Config) {
			c.Window, c.PeerWindow, c.MaxMessage, c.Trace = 20_000, 9000, maxMessage, func(Trace) {}
		})
		c := peer.victim
		for steps := 0; len(script) >= 3 && steps < 200; steps++ {
			size := min(int(script[2]), len(script)-3)
			peer.now = peer.now.Add(time.Duration(script[0]) * ms)
			peer.number += uint64(script[1] % 16)
			c.Lane(0).Send(nil, noise[:int(script[1])*20])
			c.SendUnreliable(nil, noise[:script[1]])
			for packet := c.AppendPacket(nil, peer.now); packet != nil; packet = c.AppendPacket(nil, peer.now) {
				if len(packet) > MaxPacket {
					t.Fatalf("packet of %d bytes", len(packet))
				}
			}
			if !c.Deadline().After(peer.now) {
				t.Fatal("the deadline has passed, but there is no packet")
			}
			if err := peer.send(script[3 : 3+size]); err != nil {
				return
			}
			script = script[3+size:]
			for msg, _, ok := c.Lane(0).Next(); ok; msg, _, ok = c.Lane(0).Next() {
				if len(msg) > maxMessage {
					t.Fatalf("message of %d bytes", len(msg))
				}
				c.Lane(0).Release(Cost(len(msg)))
			}
			if c.Lane(0).Acked() > c.Lane(0).out.Sent() || c.flight.bytes < 0 || c.Rate() <= 0 || c.RTT() <= 0 {
				t.Fatalf("acked %d of %d, %d in flight, rate %d, round trip %v", c.Lane(0).Acked(), c.Lane(0).out.Sent(), c.flight.bytes, c.Rate(), c.RTT())
			}
		}
	})
}
