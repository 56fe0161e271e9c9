package lookup

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"
)

func TestEachTriesEveryAddress(t *testing.T) {
	silence, refused := errors.New("no answer"), errors.New("refused")
	type server struct {
		takes  time.Duration
		result error
	}
	dead, good := server{takes: time.Hour}, server{}
	for name, c := range map[string]struct {
		servers []server
		want    string // the ports that were tried, then the error
	}{
		"the first works":     {[]server{good, good}, "[0] <nil>"},
		"the last works":      {[]server{dead, {result: refused}, good}, "[0 1 2] <nil>"},
		"one is slow":         {[]server{dead, {takes: 2 * time.Second}}, "[0 1 0 1] <nil>"},
		"the only one is":     {[]server{{takes: 5 * time.Second}}, "[0] <nil>"},
		"a refusal says most": {[]server{dead, {result: refused}}, "[0 1 0] 127.0.0.1:1: refused"},
		"all are silent":      {[]server{dead, dead}, "[0 1 0 1] 127.0.0.1:0, 127.0.0.1:1: no answer"},
	} {
		var addrs []netip.AddrPort
		for i := range c.servers {
			addrs = append(addrs, netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(i)))
		}
		var tried []uint16
		err := Each(t.Context(), addrs, 5*time.Second, silence, func(addr netip.AddrPort, patience time.Duration) error {
			tried = append(tried, addr.Port())
			if s := c.servers[addr.Port()]; s.takes <= patience {
				return s.result
			}
			return silence
		})
		if got := fmt.Sprint(tried, err); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestManyAddressesOfOneFamilyLeaveRoomForTheOther(t *testing.T) {
	var ips []netip.Addr
	for _, ip := range []string{"::1", "0.0.0.0", "::ffff:127.0.0.1", "127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"} {
		ips = append(ips, netip.MustParseAddr(ip))
	}
	if got := fmt.Sprint(choose(ips, 9)); got != "[127.0.0.1:9 127.0.0.2:9 127.0.0.3:9 127.0.0.4:9 [::1]:9]" {
		t.Error(got)
	}
}
