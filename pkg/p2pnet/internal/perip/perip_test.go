package perip

import (
	"net/netip"
	"testing"
)

func TestAHouseholdCountsAsOne(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"192.0.2.1", "192.0.2.2", false},
		{"192.0.2.1", "::ffff:192.0.2.1", true},
		{"::ffff:192.0.2.1", "::ffff:192.0.2.2", false},
		{"2001:db8::1", "2001:db8::ffff:2", true},
		{"2001:db8::1", "2001:db8:0:1::1", false},
		{"fe80::1%eth0", "fe80::2%eth0", true},
	} {
		if same := Network(netip.MustParseAddr(c.a)) == Network(netip.MustParseAddr(c.b)); same != c.same {
			t.Errorf("%s and %s count as one: %v", c.a, c.b, same)
		}
	}
}

func TestAQuotaCapsEachNetworkAndTheWhole(t *testing.T) {
	q := &Quota{Most: 3, MostPerIP: 2}
	var releases []func()
	for _, step := range []struct {
		ip string
		ok bool
	}{{"2001:db8::1", true}, {"2001:db8::2", true}, {"2001:db8::3", false}, {"10.0.0.1", true}, {"10.0.0.2", false}} {
		release, ok := q.Take(netip.MustParseAddr(step.ip))
		if ok != step.ok {
			t.Fatalf("%s: got a place: %v", step.ip, ok)
		}
		if ok {
			releases = append(releases, release, release) // the second call must not count
		}
	}
	for _, release := range releases {
		release()
	}
	if q.total != 0 || len(q.perIP) > 0 {
		t.Errorf("left over: %d, %v", q.total, q.perIP)
	}
}
