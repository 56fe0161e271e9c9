package relay

import (
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestSeedKeepsTheCodeThroughRestartsOfTheHost(t *testing.T) {
	inBubble(t, ServerConfig{}, func(t *testing.T, r *rig) {
		r.onlyThroughRelay(func([]byte) {})
		host := r.host(p2pnet.Config{})
		r.register(host, Config{Seed: "secret"})
		code := host.Code()
		for i, down := range []time.Duration{0, time.Minute} { // the relay still holds the port; it has taken it back
			_ = host.conn.Close()
			time.Sleep(down)
			host = r.host(p2pnet.Config{})
			r.register(host, Config{Seed: "secret"})
			if host.Code() != code {
				t.Fatalf("after %v the code is %s, not %s", down, host.Code(), code)
			}
			mustTalk(t, "after a restart", host, r.join(2+i, code))
		}
	})
}
