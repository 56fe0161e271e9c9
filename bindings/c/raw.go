package main

// #include "p2pnet.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/embedded"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

var channels = []p2pnet.Channel{
	C.P2PNET_RELIABLE: p2pnet.ReliableOrdered, C.P2PNET_UNRELIABLE: p2pnet.Unreliable, C.P2PNET_SEQUENCED: p2pnet.UnreliableSequenced,
}

//export goRaise
func goRaise(handle C.int64_t, name *C.char, to C.int64_t, channel, lane C.int32_t, data *byte, size C.int32_t) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (C.int32_t, error) {
		if name == nil {
			return 0, errors.New("the name is a null pointer")
		}
		e, badRoute := routed(channel, lane)
		target, badTarget := targetOf(to)
		payload, badData := borrow("data", data, size)
		if err := cmp.Or(badRoute, badTarget, badData); err != nil {
			return 0, err
		}
		e.Name, e.To, e.Data = C.GoString(name), target, payload
		return 0, s.Raise(e)
	})
}

// routed returns an event on that channel, and on that lane or stream.
func routed(channel, lane C.int32_t) (e bridge.RawEvent, err error) {
	switch {
	case channel < 0 || int(channel) >= len(channels):
		return e, fmt.Errorf("there is no channel %d", channel)
	case channel == C.P2PNET_SEQUENCED && lane >= 0 && lane <= math.MaxUint16:
		e.Stream = uint16(lane)
	case lane >= 0 && lane <= C.int32_t(p2pnet.LaneBulk):
		e.Lane = p2pnet.Lane(lane)
	default:
		return e, fmt.Errorf("there is no lane or stream %d", lane)
	}
	e.Channel = channels[channel]
	return e, nil
}

func targetOf(to C.int64_t) (p2pnet.Target, error) {
	switch {
	case to == C.P2PNET_TO_ALL:
		return p2pnet.ToAll, nil
	case to == C.P2PNET_TO_OTHERS:
		return p2pnet.ToOthers, nil
	case to == C.P2PNET_TO_HOST:
		return p2pnet.ToHost, nil
	case to <= 0 || to > math.MaxUint32:
		return p2pnet.Target{}, fmt.Errorf("%d is neither a peer's id nor a group", to)
	}
	return p2pnet.To(p2pnet.PeerID(to)), nil
}

//export goPollRaw
func goPollRaw(handle C.int64_t, event *C.p2pnet_event, buffer *byte, size C.int32_t) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (C.int32_t, error) {
		if event == nil {
			return 0, errors.New("the pointer to the event is null")
		}
		bytes, err := borrow("buffer", buffer, size)
		if err != nil {
			return 0, err
		}
		polled, err := s.Poll(bytes, true)
		*event = C.p2pnet_event{size: C.int32_t(polled.Size)}
		switch {
		case err != nil || !polled.Found:
			return 0, err
		case polled.Raw == nil:
			return C.P2PNET_EVENT_JSON, nil
		}
		raw := polled.Raw
		event.from, event.lane = C.uint32_t(raw.From), C.int32_t(raw.Lane)
		event.channel = C.int32_t(slices.IndexFunc(channels, func(c p2pnet.Channel) bool { return c.String() == raw.Channel }))
		for i := range min(len(raw.Name), len(event.name)-1) {
			event.name[i] = C.char(raw.Name[i])
		}
		return C.P2PNET_EVENT_RAW, nil
	})
}
