package lan

import (
	"net/netip"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// Radios are opened inside the lab, and never maintained, so their sockets all stay there.
func labMedium(t *testing.T, lab *natlab.Lab, machine string, bind netip.Addr) *udpMedium {
	t.Helper()
	var m discovery.Medium
	var err error
	lab.On(machine, func() { m, err = openUDPMedium(bind) })
	if err != nil {
		t.Fatal(err)
	}
	r, _ := m.(*udpMedium)
	r.sendTimeout = time.Minute // each beacon is sent once, so a busy machine must not drop it
	t.Cleanup(r.Close)
	return r
}

func hears(t *testing.T, r *udpMedium, want, from string) {
	t.Helper()
	limit := time.AfterFunc(20*time.Second, func() { _ = r.listener.Close() })
	defer limit.Stop()
	buf := make([]byte, 16)
	n, origin, err := r.Receive(buf)
	if err != nil || string(buf[:n]) != want || origin.IP.String() != from {
		t.Fatalf("heard %q from %v (%v), want %q from %s", buf[:n], origin.IP, err, want, from)
	}
}

func TestBeaconsReachEveryProgramInOneHome(t *testing.T) {
	lab := natlab.Up(t, natlab.Cone, natlab.Cone)
	all := netip.Addr{}
	private := labMedium(t, lab, "a1", netip.MustParseAddr("127.0.0.2"))
	sender := labMedium(t, lab, "a1", all)
	neighbours := []*udpMedium{labMedium(t, lab, "a2", all), labMedium(t, lab, "a2", all)}

	private.Send([]byte("private"))
	hears(t, sender, "private", "127.0.0.2")
	sender.Send([]byte("hello"))
	for _, r := range neighbours {
		hears(t, r, "hello", "192.168.1.11") // by broadcast
		hears(t, r, "hello", "192.168.1.11") // and by multicast
	}
	hears(t, private, "private", "127.0.0.2")
	hears(t, private, "hello", "127.0.0.1")
}
