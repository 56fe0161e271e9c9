package main

// #include "p2pnet.h"
import "C"

import (
	"errors"

	"github.com/p2pnet/p2pnet/internal/embedded"
)

var errNoVoice = errors.New(`voice is off: open the session with "voice":true`)

func borrowSamples(s *embedded.Session, first *float32, count C.int32_t) ([]float32, error) {
	if !s.HasVoice {
		return nil, errNoVoice
	}
	return borrow("samples", first, count)
}

//export goWriteMicrophone
func goWriteMicrophone(handle C.int64_t, first *float32, count C.int32_t) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (C.int32_t, error) {
		samples, err := borrowSamples(s, first, count)
		if err == nil {
			s.Microphone.Process(samples)
		}
		return 0, err
	})
}

//export goReadSpeaker
func goReadSpeaker(handle C.int64_t, first *float32, count C.int32_t) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (C.int32_t, error) {
		samples, err := borrowSamples(s, first, count)
		switch {
		case err != nil:
			return 0, err
		case count%2 != 0:
			return 0, errors.New("the speaker's samples come in pairs, so their count must be even")
		}
		if !s.Speaker.Process(samples) {
			clear(samples)
		}
		return 0, nil
	})
}
