//go:build !js

package ws

import (
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestAPanicWhileCarryingEndsTheSessionWithTheStack(t *testing.T) {
	server := must(Listen("127.0.0.1:0", Config{}))
	s := must(p2pnet.Host(p2pnet.Config{Listen: "127.0.0.1:0"}))
	defer s.Close()
	if err := s.AddTransport(server); err != nil {
		t.Fatal(err)
	}
	server.guard(func() { server.carry(nil, nil, nil, time.Second) }) // it has no connection to read
	select {
	case <-s.Done():
	case <-time.After(time.Minute):
	}
	if err := s.Err(); err == nil || !strings.Contains(err.Error(), "(panic)") || !strings.Contains(err.Error(), "carry") {
		t.Errorf("got %v", err)
	}
}
