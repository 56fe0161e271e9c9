package voice

import "github.com/p2pnet/p2pnet/pkg/voice/internal/enhance"

// audibleRise is how many dB above the noise floor a sound may be the start of a word.
const audibleRise = 10

// stages runs the stages that a SenderConfig turns on. Like a Resampler it gives its output later, but not shifted in time.
type stages struct {
	highPass *enhance.HighPass // each is nil if it is off
	cleaner  *enhance.Cleaner
	gain     *enhance.GainControl
	denoise  bool

	block  []float32 // less than a block, between calls
	held   blockInfo // of the block that the cleaner holds back
	primed bool
	done   []blockInfo // of the blocks that went out, and are not yet in a frame
}

type blockInfo struct {
	input, filtered float64                    // mean squares, before and after the high-pass filter
	room            [enhance.BlockSize]float32 // for the detector
	enhance.Report
}

func newStages(config SenderConfig) *stages {
	s := &stages{denoise: config.Denoise, block: make([]float32, 0, enhance.BlockSize), done: make([]blockInfo, 0, 4)}
	if config.HighPass || config.EchoCancel || config.Denoise || config.AutoGain {
		s.highPass = new(enhance.HighPass)
	}
	if config.EchoCancel {
		s.cleaner = enhance.NewCleaner(&config.Reference.tape, config.Denoise)
	} else if config.Denoise {
		s.cleaner = enhance.NewCleaner(nil, true)
	}
	if config.AutoGain {
		s.gain = new(enhance.GainControl)
	}
	return s
}

// append runs src through the stages that come before the gate, and appends what is ready to dst.
func (s *stages) append(dst, src []float32) []float32 {
	for len(src) > 0 {
		n := min(len(src), cap(s.block)-len(s.block))
		s.block, src = append(s.block, src[:n]...), src[n:]
		if len(s.block) == cap(s.block) {
			dst = s.appendBlock(dst)
		}
	}
	return dst
}

// flush appends what is held back, which ends in less than a block of silence.
func (s *stages) flush(dst []float32) []float32 {
	if len(s.block) > 0 {
		dst = s.append(dst, make([]float32, cap(s.block)-len(s.block)))
	}
	if s.primed {
		dst = s.append(dst, make([]float32, cap(s.block)))
		s.primed = false
	}
	return dst
}

func (s *stages) appendBlock(dst []float32) []float32 {
	samples := s.block
	s.block = s.block[:0]
	info := blockInfo{input: meanSquare(samples)}
	if s.highPass != nil {
		s.highPass.Apply(samples)
	}
	info.filtered = meanSquare(samples)
	copy(info.room[:], samples)
	if s.cleaner != nil {
		info, s.held = s.held, info
		var block, room enhance.Block
		for i, v := range samples {
			block[i] = float64(v)
		}
		info.Report = s.cleaner.Clean(&block, &room)
		for i := range samples {
			samples[i], info.room[i] = float32(block[i]), float32(room[i])
		}
		if !s.primed {
			s.primed = true
			return dst
		}
	}
	s.done = append(s.done, info)
	return append(dst, samples...)
}

// finish takes the next frame of what append gave. It lets the detector judge it, applies gain control, and describes it.
// The detector comes first because a changing gain would look like a changing noise floor.
func (s *stages) finish(samples []float32, d *detector, open bool) (verdict, Frame) {
	var blocks [FrameSamples / enhance.BlockSize]blockInfo
	n := copy(blocks[:], s.done)
	s.done = s.done[:copy(s.done, s.done[n:])]
	first, second := &blocks[0], &blocks[1]
	var room [FrameSamples]float32
	copy(room[:], first.room[:])
	copy(room[enhance.BlockSize:], second.room[:])

	heard, onlyEcho := d.hear(room[:], open), first.OnlyEcho && second.OnlyEcho
	if onlyEcho {
		heard = notSpeech
	}
	f := Frame{
		Input:     decibels((first.input + second.input) / 2),
		Level:     decibels(meanSquare(room[:])),
		Floor:     d.noise.level(),
		Threshold: d.threshold(),
		EchoDelay: second.EchoDelay,
	}
	before, after := decibels((first.filtered+second.filtered)/2), decibels(meanSquare(samples))
	if first.Echoing || second.Echoing {
		f.EchoRemoved = max(before-after, 0)
	} else if s.denoise {
		f.NoiseRemoved = max(before-after, 0)
	}
	if s.gain != nil {
		f.Gain = s.gain.Apply(samples, heard == isSpeech, !onlyEcho && f.Level > f.Floor+audibleRise)
	}
	return heard, f
}
