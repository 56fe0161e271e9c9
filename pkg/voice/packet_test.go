package voice

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"
)

func TestEachFrameDecodesAlone(t *testing.T) {
	speech := vowels(1, 130)
	for codec, want := range map[Codec]struct {
		bytes int
		snr   float64
	}{ADPCM: {168, 25}, MuLaw: {325, 35}, PCM16: {645, 75}} {
		var decoded []float32
		for samples := range slices.Chunk(speech, FrameSamples) {
			sent := packet{codec: codec, held: 3, last: true, number: math.MaxUint32}
			sent.frame.set(samples)
			data := sent.append(nil)
			var got packet
			if err := got.parse(data); err != nil || len(data) != want.bytes {
				t.Fatalf("%v: %d bytes, error %v", codec, len(data), err)
			}
			frame := make([]float32, FrameSamples)
			got.frame.get(frame)
			decoded = append(decoded, frame...)
			got.frame = sent.frame
			if got != sent {
				t.Fatalf("%v: the header changed", codec)
			}
		}
		if got := snr(speech, decoded); !(got >= want.snr) {
			t.Errorf("%v: SNR %.1f dB, want %v", codec, got, want.snr)
		}
	}
}

func TestCodecsFollowTheirStandards(t *testing.T) {
	for code, want := range map[byte]int16{0xff: 0, 0x80: 32124, 0x00: -32124, 0xce: 988, 0x7e: -8} {
		if fromMuLaw(code) != want || toMuLaw(want) != code {
			t.Errorf("mu-law %#x is %d, and %d is %#x", code, fromMuLaw(code), want, toMuLaw(want))
		}
	}
	if toMuLaw(math.MinInt16) != 0 || toMuLaw(math.MaxInt16) != 0x80 {
		t.Error("mu-law wraps at full scale")
	}
	var state adpcmState
	var got []int16
	for _, code := range []byte{7, 7, 7, 15, 0, 9} {
		got = append(got, state.decode(code))
	}
	if want := []int16{11, 41, 104, -32, -13, -65}; !slices.Equal(got, want) {
		t.Errorf("ADPCM gave %v, want %v", got, want)
	}
}

func TestPacketLayout(t *testing.T) {
	p := packet{codec: PCM16, held: 2, last: true, number: 0x0102, frame: pcm{-2}}
	if got, want := p.append(nil)[:7], []byte{0xa2, 2, 1, 0, 0, 0xfe, 0xff}; !bytes.Equal(got, want) {
		t.Errorf("got % x, want % x", got, want)
	}
}

func TestBadPacketsAreRefused(t *testing.T) {
	good := new(packet).append(nil)
	with := func(at int, b byte) []byte { return slices.Replace(slices.Clone(good), at, at+1, b) }
	speaker := newMixer(t, MixerConfig{}).Add()
	for name, data := range map[string][]byte{
		"empty": nil, "cut": good[:100], "long": append(slices.Clone(good), 0), "codec": with(0, 9), "step": with(7, 89),
	} {
		if err := speaker.Receive(data); !errors.Is(err, ErrBadPacket) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzReceive plays a script of five bytes a step: a header to give the packet, and how much to read after it.
func FuzzReceive(f *testing.F) {
	for codec := range PCM16 + 1 {
		f.Add((&packet{codec: codec, frame: pcm{9000, -9000}}).append(nil), []byte{0, 0, 0, 0, 9, 3, 1, 0, 0, 9, 8, 0, 0, 255, 200, 0, 5, 0, 0, 99})
	}
	f.Fuzz(func(t *testing.T, data, script []byte) {
		mixer := newMixer(t, MixerConfig{})
		speaker, out := mixer.Add(), make([]float32, 1024)
		for ; len(script) >= 5; script = script[5:] {
			if err := speaker.Receive(data); err != nil {
				return
			}
			data = slices.Concat([]byte{data[0]&codecMask | script[0]<<heldShift, script[1], script[2], 0, script[3]}, data[packetHeader:])
			mixer.Read(out[:4*int(script[4])])
			if !(peak(out) <= 1) {
				t.Fatalf("peak %v", peak(out))
			}
		}
	})
}
