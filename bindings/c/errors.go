package main

// #include "entry.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/p2pnet/p2pnet/internal/embedded"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var codes = []struct {
	err  error
	code C.int32_t
}{
	{embedded.ErrShortBuffer, C.P2PNET_SHORT_BUFFER},
	{embedded.ErrBadHandle, C.P2PNET_BAD_HANDLE},
	{embedded.ErrBadJSON, C.P2PNET_BAD_JSON},
	{embedded.ErrNotReady, C.P2PNET_NOT_READY},
	{embedded.ErrEnded, C.P2PNET_ENDED},
	{embedded.ErrPanic, C.P2PNET_INTERNAL},
	{p2pnet.ErrClosed, C.P2PNET_ENDED},
	{p2pnet.ErrQueueFull, C.P2PNET_FULL},
	{p2pnet.ErrUnknownPeer, C.P2PNET_NOT_FOUND},
	{p2pnet.ErrNotHost, C.P2PNET_NOT_ALLOWED},
	{world.ErrGone, C.P2PNET_NOT_FOUND},
	{world.ErrDenied, C.P2PNET_NOT_ALLOWED},
	{errNoVoice, C.P2PNET_NOT_ALLOWED},
}

func codeOf(err error) C.int32_t {
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code
		}
	}
	return C.P2PNET_BAD_ARGUMENT
}

// fail keeps the text of err for p2pnet_error, and returns its code.
func fail(err error) C.int32_t {
	C.keep_error(C.CString(err.Error()))
	return codeOf(err)
}

// borrow returns the caller's array as a slice, which must not outlive the call.
func borrow[T any](what string, first *T, count C.int32_t) ([]T, error) {
	switch {
	case count < 0:
		return nil, fmt.Errorf("the size of the %s is negative", what)
	case first == nil && count > 0:
		return nil, fmt.Errorf("the pointer to the %s is null", what)
	}
	return unsafe.Slice(first, count), nil
}
