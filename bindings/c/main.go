// Package main is the C library. p2pnet.h describes its calls, entry.c is the way into each, and the Go files
// translate their arguments for internal/embedded. "make lib" builds it.
package main

// #cgo asan CFLAGS: -Wall -Wextra -Wno-unused-parameter -Werror
// #cgo linux LDFLAGS: -Wl,--wrap=sigaction
// #include "p2pnet.h"
import "C"

import (
	"errors"

	_ "github.com/p2pnet/p2pnet/cmd" // sets embedded.Command
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/embedded"
)

var sessions embedded.Table

func main() {}

// call runs the body of an export, and returns its result or the code of its error.
func call[T C.int32_t | C.int64_t](body func() (T, error)) (result T) {
	err := embedded.Guard(func() (err error) {
		result, err = body()
		return err
	})
	if err != nil {
		return T(fail(err))
	}
	return result
}

// callOn is call for an export that takes a session's handle.
func callOn[T C.int32_t | C.int64_t](handle C.int64_t, body func(*embedded.Session) (T, error)) T {
	return call(func() (T, error) {
		s, err := sessions.Find(int64(handle))
		if err != nil {
			return 0, err
		}
		return body(s)
	})
}

//export goNothing
func goNothing() {}

//export goOpen
func goOpen(options *C.char) C.int64_t {
	return call(func() (C.int64_t, error) {
		if options == nil {
			return 0, errors.New("the options are a null pointer")
		}
		handle, err := sessions.Open(embedded.Command, C.GoString(options))
		return C.int64_t(handle), err
	})
}

//export goSend
func goSend(handle C.int64_t, command *C.char) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (C.int32_t, error) {
		if command == nil {
			return 0, errors.New("the command is a null pointer")
		}
		return 0, s.Send(C.GoString(command))
	})
}

//export goPoll
func goPoll(handle C.int64_t, buffer *byte, size C.int32_t) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (C.int32_t, error) {
		bytes, err := borrow("buffer", buffer, size)
		if err != nil {
			return 0, err
		}
		polled, err := s.Poll(bytes, false)
		return C.int32_t(polled.Size), err
	})
}

//export goPeek
func goPeek(handle C.int64_t) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (C.int32_t, error) {
		polled, _ := s.Poll(nil, false) // no event fits, so none is taken
		if !polled.Found {
			return 0, nil
		}
		return C.int32_t(polled.Size + 1), nil
	})
}

//export goClose
func goClose(handle C.int64_t) C.int32_t {
	return call(func() (C.int32_t, error) {
		sessions.Close(int64(handle))
		return 0, nil
	})
}

//export goCloseAll
func goCloseAll() C.int32_t {
	return call(func() (C.int32_t, error) {
		sessions.CloseAll()
		return 0, nil
	})
}

//export goClosing
func goClosing() C.int32_t {
	return call(func() (C.int32_t, error) { return C.int32_t(sessions.Closing()), nil })
}

//export goClock
func goClock(handle C.int64_t) C.int64_t {
	return callOn(handle, func(s *embedded.Session) (now C.int64_t, err error) {
		err = s.Read(func(b *bridge.Bridge) error {
			now = C.int64_t(max(0, b.World().Session().Now().Microseconds()))
			return nil
		})
		return now, err
	})
}
