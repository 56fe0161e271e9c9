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
	input, filtered float64 // mean squares, before and after the high-pass filter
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
	if s.cleaner != nil {
		var block enhance.Block
		for i, v := range samples {
			block[i] = float64(v)
		}
		report := s.cleaner.Clean(&block)
		for i, v := range &block {
			samples[i] = float32(v)
		}
		info, s.held = s.held, info
		info.Report = report
		if !s.primed {
			s.primed = true
			return dst
		}
	}
	s.done = append(s.done, info)
	return append(dst, samples...)
}

// describe fills in what the stages did to the next frame, whose Level is set.
// It reports whether the frame holds nothing but echo and noise.
func (s *stages) describe(f *Frame) (onlyEcho bool) {
	var blocks [FrameSamples / enhance.BlockSize]blockInfo
	n := copy(blocks[:], s.done)
	s.done = s.done[:copy(s.done, s.done[n:])]
	first, second := blocks[0], blocks[1]
	f.Input, f.EchoDelay = decibels((first.input+second.input)/2), second.EchoDelay
	removed := max(decibels((first.filtered+second.filtered)/2)-f.Level, 0)
	switch {
	case first.Echoing || second.Echoing:
		f.EchoRemoved = removed
	case s.denoise:
		f.NoiseRemoved = removed
	}
	return first.OnlyEcho && second.OnlyEcho
}

// level applies gain control to a frame that the detector has heard.
func (s *stages) level(samples []float32, f *Frame, speech, onlyEcho bool) {
	if s.gain != nil {
		f.Gain = s.gain.Apply(samples, speech, !onlyEcho && f.Level > f.Floor+audibleRise)
	}
}
