package netsim

import (
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func mustSchedule(t *testing.T, spec string) Schedule {
	t.Helper()
	s, err := ParseSchedule(spec)
	if err != nil {
		t.Fatalf("%q: %v", spec, err)
	}
	return s
}

func TestScheduleMeansWhatItSays(t *testing.T) {
	const wifi = "delay=25ms,jitter=5ms,loss=2%"
	for spec, want := range map[string]string{
		"":                            "delay=0s",
		"OFF":                         "delay=0s",
		"wifi":                        wifi,
		"up.loss=20%,loss=1%":         "up.loss=20%,down.loss=1%",
		"wifi, Down.Loss = 0":         "delay=25ms,jitter=5ms,up.loss=2%",
		"up.wifi":                     "up.delay=25ms,up.jitter=5ms,up.loss=2%",
		"at 1.5s loss=0.5":            "delay=0s; at 1.5s loss=50%",
		"dup=1;at 1s;AT\t2s, mtu=9;;": "dup=100%; at 1s delay=0s; at 2s mtu=9",

		"wifi; at 10s loss=100%; at 15s wifi,up.rate=1mbit": wifi + "; at 10s loss=100%; at 15s " + wifi + ",up.rate=1mbit",
	} {
		if got := mustSchedule(t, spec).String(); got != want {
			t.Errorf("%q is %q, want %q", spec, got, want)
		}
	}
}

func TestBadScheduleNamesTheCause(t *testing.T) {
	for spec, want := range map[string]string{
		"wifi; bad":               "needs a time",
		"at 5s wifi; at 5s bad":   "each must be later",
		"wifi; at 10 bad":         "with its unit",
		"at -1s bad":              "bad time",
		"wifi, at 1s bad":         "semicolon",
		"wifi at 1s bad":          "semicolon",
		"up.lag=1":                `unknown link setting "lag"`,
		"upp.loss=1%":             `unknown link setting "upp.loss"`,
		"wifi; at 1s down.loss=7": "want a share",
		"wifi,up.bad":             "give one preset",
	} {
		if _, err := ParseSchedule(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", spec, err, want)
		}
	}
}

func FuzzParseSchedule(f *testing.F) {
	f.Add("wifi; at 10s loss=100%; at 15s wifi,up.rate=1mbit,down.seed=3; at 1h off")
	f.Fuzz(func(t *testing.T, spec string) {
		s, err := ParseSchedule(spec)
		if err != nil {
			return
		}
		// Text keeps 12 digits, so two directions that differ only beyond that become one.
		once := mustSchedule(t, s.String())
		if twice := mustSchedule(t, once.String()); len(once) != len(s) || twice.String() != once.String() || s[0].At != 0 {
			t.Fatalf("%q is %q, and then %q", spec, once, twice)
		}
	})
}

// delays sends a datagram each second, and returns how long each took, or -1 if it was lost.
func delays(t *testing.T, from, to net.PacketConn, count int) (took []time.Duration) {
	for range count {
		start := time.Now()
		send(t, from, to.LocalAddr(), "x")
		_ = to.SetReadDeadline(start.Add(time.Second))
		delay := time.Duration(-1)
		if _, _, err := to.ReadFrom(make([]byte, 1)); err == nil {
			delay = time.Since(start)
		}
		took = append(took, delay)
		time.Sleep(time.Until(start.Add(time.Second)))
	}
	return took
}

func TestEachDirectionFollowsItsPhases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := NewNetwork()
		near, far := listen(t, n, "10.0.0.1:1"), listen(t, n, "10.0.0.2:1")
		schedule := mustSchedule(t, "up.delay=10ms,down.delay=30ms; at 2s up.loss=100%; at 3s down.loss=100%; at 4s off")
		time.Sleep(time.Hour) // the times count from the call
		near.SetSchedule(schedule)
		if got, want := delays(t, near, far, 5), []time.Duration{10 * ms, 10 * ms, -1, 0, 0}; !slices.Equal(got, want) {
			t.Errorf("up: %v, want %v", got, want)
		}
		near.SetSchedule(schedule)
		if got, want := delays(t, far, near, 5), []time.Duration{30 * ms, 30 * ms, 0, -1, 0}; !slices.Equal(got, want) {
			t.Errorf("down: %v, want %v", got, want)
		}
		near.SetSchedule(schedule)
		near.SetLink(Link{Delay: ms})
		if got, want := delays(t, near, far, 3), []time.Duration{ms, ms, ms}; !slices.Equal(got, want) {
			t.Errorf("after SetLink: %v, want %v", got, want)
		}
	})
}

func TestProxyCallsWhatItsClientsSendUp(t *testing.T) {
	server, client := listenLoopback(t), listenLoopback(t)
	p, err := ListenProxy("127.0.0.1:0", server.LocalAddr().String(), Link{})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	p.SetSchedule(mustSchedule(t, "up.mtu=3,down.dup=100%"))
	send(t, client, net.UDPAddrFromAddrPort(p.Addr()), "too long")
	send(t, client, net.UDPAddrFromAddrPort(p.Addr()), "hi")
	send(t, server, expect(t, server, "hi"), "a long answer")
	expect(t, client, "a long answer")
	expect(t, client, "a long answer")
}
