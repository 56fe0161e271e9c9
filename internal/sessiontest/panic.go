package sessiontest

import (
	"errors"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// FailOnPanic fails the test, when it ends, if a panic in the library has ended s. The library turns such a panic
// into an error, which a test could overlook. A Rig does this for each of its peers.
func FailOnPanic(t testing.TB, s *p2pnet.Session) {
	t.Cleanup(func() {
		if ended, ok := errors.AsType[*p2pnet.DisconnectError](s.Err()); ok && ended.Reason == p2pnet.ReasonPanic {
			t.Errorf("peer %d: %v", s.ID(), ended)
		}
	})
}
