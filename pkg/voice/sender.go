package voice

import (
	"cmp"
	"fmt"
	"math"
	"sync/atomic"
	"time"
)

// A Gate decides when a Sender sends.
type Gate uint8

// The gates. Their text forms answer the question "voice activity detection?".
const (
	VoiceActivated Gate = iota // "on": while the detector hears speech
	AlwaysOpen                 // "off"
	PushToTalk                 // "ptt": while [Sender.SetTalk] is on
)

var gateNames = []string{"on", "off", "ptt"}

// String returns the gate's text form.
func (g Gate) String() string { return nameOf(gateNames, g) }

// MarshalText returns the gate's text form.
func (g Gate) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText reads a text form, in any letter case.
func (g *Gate) UnmarshalText(text []byte) error { return valueOf(gateNames, text, g) }

// DefaultHangover is how long the gate stays open after speech, unless configured.
const DefaultHangover = 500 * time.Millisecond

const (
	preRollFrames = 3
	onsetHangover = 15              // frames that the gate waits for a pitch, after a sound that may start a word
	gateFade      = 2 * millisecond // an abrupt edge would click
	clipLevel     = 0.99
)

// SenderConfig holds a Sender's settings. The zero value detects speech at 16 kHz and sends ADPCM.
type SenderConfig struct {
	// Rate is the sample rate of what is written, in Hz. Zero is [SampleRate].
	Rate  int
	Gate  Gate
	Codec Codec
	// Sensitivity runs from -1, for a noisy room, to 1, which opens for the softest speech.
	Sensitivity float64
	// Hangover keeps the gate open after speech. Zero is [DefaultHangover], and a negative value is none.
	Hangover time.Duration

	// HighPass removes a constant offset, and rumble below 60 Hz. Each of the next three turns it on too.
	HighPass bool
	// EchoCancel removes what the microphone hears of the loudspeakers. It needs a Reference.
	EchoCancel bool
	// Denoise turns steady noise down, such as a fan. It and EchoCancel delay the sound by 10 ms in all.
	Denoise bool
	// AutoGain brings speech to -23 dBFS. It does not raise the noise in pauses.
	AutoGain bool
	// Reference is what the loudspeakers play.
	Reference *Reference

	// OnFrame, if set, is called by Write for every frame, sent or not. It is for meters and logs.
	OnFrame func(Frame)
}

// A Frame describes 20 ms of a Sender's input.
type Frame struct {
	Start     time.Duration // in the input
	Level     float64       // RMS as the gate hears it, in dBFS, no lower than -100
	Floor     float64       // the steady noise, in dBFS
	Threshold float64       // about the Level at which a voice opens the gate
	Clipped   float64       // the share of the input's samples that were at full scale, from 0 to 1
	Sent      bool
	PreRoll   time.Duration // if this frame opened the gate, how much earlier input went before it

	// Input is the level before any stage, in dBFS. Level and Floor are without the echo, but before Denoise and AutoGain.
	Input float64
	// What each stage did to this frame, in dB. While there is echo, all that was removed counts as echo.
	EchoRemoved, NoiseRemoved, Gain float64
	// EchoDelay is how long after its Reference an echo arrives. It is zero while none is found.
	EchoDelay time.Duration
}

// A Sender turns microphone samples into packets for [Speaker.Receive]. When its gate opens it
// first sends the 60 ms before, so that the soft start of a word is heard; with EchoCancel or Denoise, the 40 ms.
//
// Write and Flush are for one goroutine at a time. The other methods are safe from any.
type Sender struct {
	config    SenderConfig
	send      func(packet []byte)
	resampler *Resampler
	stages    *stages
	detector  *detector

	talk, muted, open atomic.Bool
	codec             atomic.Uint32

	input          []float32 // scratch, at the input's rate
	resampled      []float32 // scratch
	pending        []float32 // less than a frame, between calls
	taken, clipped int       // input samples since the last frame
	frames         int64
	recent         [preRollFrames + 1][FrameSamples]float32
	unsent         int // frames just before this one that may go as pre-roll
	hangover, hold int // in frames
	packet         packet
	opus           opusEncoder
	wire           []byte
}

// NewSender returns a Sender that calls send for each packet, from Write. The packet is valid during the call.
func NewSender(config SenderConfig, send func(packet []byte)) (*Sender, error) {
	switch {
	case config.Gate > PushToTalk:
		return nil, fmt.Errorf("%w: gate %v", ErrBadConfig, config.Gate)
	case !config.Codec.Available():
		return nil, config.Codec.check()
	case !(math.Abs(config.Sensitivity) <= 1):
		return nil, fmt.Errorf("%w: sensitivity %v is outside -1 to 1", ErrBadConfig, config.Sensitivity)
	case config.EchoCancel && config.Reference == nil:
		return nil, fmt.Errorf("%w: EchoCancel needs a Reference, such as Mixer.Reference", ErrBadConfig)
	}
	config.Rate = cmp.Or(config.Rate, SampleRate)
	resampler, err := NewResampler(config.Rate, SampleRate)
	if err != nil {
		return nil, err
	}
	s := &Sender{
		config:    config,
		send:      send,
		resampler: resampler,
		stages:    newStages(config),
		detector:  newDetector(config.Sensitivity),
		hangover:  int(min(cmp.Or(config.Hangover, DefaultHangover), 24*time.Hour) / FrameDuration),
		input:     make([]float32, config.Rate/500),
		resampled: make([]float32, 0, FrameSamples),
		pending:   make([]float32, 0, 2*FrameSamples),
		wire:      make([]byte, 0, packetHeader+PCM16.size()),
	}
	s.codec.Store(uint32(config.Codec))
	return s, nil
}

// SetCodec changes the codec from the next frame on.
func (s *Sender) SetCodec(codec Codec) error {
	err := codec.check()
	if err == nil {
		s.codec.Store(uint32(codec))
	}
	return err
}

// SetTalk holds the gate open, or lets it go. It is the button of [PushToTalk], and overrides the detector.
func (s *Sender) SetTalk(on bool) { s.talk.Store(on) }

// SetMuted keeps the gate shut, whatever else would open it. Pre-roll does not reach back into muted time.
func (s *Sender) SetMuted(muted bool) { s.muted.Store(muted) }

// Muted reports what SetMuted last set.
func (s *Sender) Muted() bool { return s.muted.Load() }

// Speaking reports whether the gate is open.
func (s *Sender) Speaking() bool { return s.open.Load() }

// Write takes the next mono samples, any number at a time. It does not allocate.
func (s *Sender) Write(samples []float32) {
	for len(samples) > 0 {
		piece := s.input[:copy(s.input, samples)]
		samples = samples[len(piece):]
		for i, v := range piece {
			piece[i] = clampSample(v)
			if max(v, -v) >= clipLevel {
				s.clipped++
			}
		}
		s.taken += len(piece)
		s.pending = s.stages.append(s.pending, s.resampler.Append(s.resampled, piece))
		if len(s.pending) >= FrameSamples {
			s.nextFrame(false)
		}
	}
}

// Flush ends the input: it fills the last frame with silence and closes the gate.
func (s *Sender) Flush() {
	tail := math.Round(s.resampler.Delay().Seconds() * float64(s.config.Rate))
	s.pending = s.stages.append(s.pending, s.resampler.Append(s.resampled, make([]float32, int(tail))))
	s.pending = s.stages.flush(s.pending)
	for len(s.pending) > 0 {
		s.pending = append(s.pending, make([]float32, max(0, FrameSamples-len(s.pending)))...)
		s.nextFrame(len(s.pending) == FrameSamples)
	}
	s.open.Store(false)
}

// nextFrame gates and sends the first frame of pending.
func (s *Sender) nextFrame(final bool) {
	samples := s.frame(0)
	copy(samples, s.pending)
	s.pending = s.pending[:copy(s.pending, s.pending[FrameSamples:])]

	wasOpen, muted := s.open.Load(), s.muted.Load()
	// The detector runs under every gate, so that meters have a noise floor to show.
	heard, report := s.stages.finish(samples, s.detector, wasOpen)
	report.Start = time.Duration(s.frames) * FrameDuration
	report.Clipped = float64(s.clipped) / float64(max(s.taken, 1))
	open := s.wantsOpen(heard) && !muted
	report.Sent = open || wasOpen
	var silence [gateFade]float32
	switch {
	case open && !wasOpen:
		if first := s.frame(s.unsent)[:gateFade]; s.frames > 0 {
			crossfade(first, silence[:], first)
		}
		report.PreRoll = time.Duration(s.unsent) * FrameDuration
		for held := s.unsent; held > 0; held-- {
			s.sendFrame(held, false)
		}
	case wasOpen && muted:
		clear(samples)
	case wasOpen && !open:
		end := samples[FrameSamples-gateFade:]
		crossfade(end, end, silence[:])
	}
	s.unsent = min(s.unsent+1, s.preRoll())
	if report.Sent || muted {
		s.unsent = 0
	}
	if report.Sent {
		s.sendFrame(0, !open || final)
	}
	s.open.Store(open)
	s.frames++
	s.taken, s.clipped = 0, 0
	if s.config.OnFrame != nil {
		s.config.OnFrame(report)
	}
}

// preRoll is in frames. Pre-roll is heard late, so it gives up a frame for the delay of the stages.
func (s *Sender) preRoll() int {
	if s.config.EchoCancel || s.config.Denoise {
		return preRollFrames - 1
	}
	return preRollFrames
}

func (s *Sender) wantsOpen(heard verdict) bool {
	s.hold = max(s.hold-1, 0)
	switch heard {
	case isSpeech:
		s.hold = max(s.hangover, 1)
	case maybeSpeech:
		s.hold = max(s.hold, min(s.hangover, onsetHangover), 1)
	case notSpeech:
	}
	return s.config.Gate == AlwaysOpen || s.talk.Load() || s.config.Gate == VoiceActivated && s.hold > 0
}

// frame returns the samples captured held frames before the current one.
func (s *Sender) frame(held int) []float32 {
	return s.recent[(s.frames-int64(held))%int64(len(s.recent))][:]
}

func (s *Sender) sendFrame(held int, last bool) {
	p := &s.packet
	p.codec, p.held, p.last, p.number = Codec(s.codec.Load()), held, last, uint32(s.frames-int64(held))
	p.frame.set(s.frame(held))
	if p.codec == Opus {
		s.opus.encode(p)
	}
	s.send(p.append(s.wire))
}
