package sessiontest

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

type brokenConn struct{ net.PacketConn }

func (brokenConn) ReadFrom([]byte) (int, net.Addr, error) { panic("broken on purpose") }

// witness keeps a test's errors instead of failing it.
type witness struct {
	testing.TB
	errors []string
}

func (w *witness) Errorf(format string, args ...any) {
	w.errors = append(w.errors, fmt.Sprintf(format, args...))
}

func TestOnlyAPanicInASessionFailsItsTest(t *testing.T) {
	var w witness
	Run(t, func(t *testing.T, r *Rig) {
		w.TB, r.t = t, &w
		r.Check(r.Leave(r.Host(p2pnet.Config{})))
		broken := r.Host(p2pnet.Config{Transports: []net.PacketConn{brokenConn{r.Listen(netsim.Link{})}}})
		r.Until("the session ends", func() bool { return broken.Err() != nil })
	})
	if len(w.errors) != 1 || !strings.Contains(w.errors[0], "broken on purpose") {
		t.Errorf("the test was failed with %q", w.errors)
	}
}
