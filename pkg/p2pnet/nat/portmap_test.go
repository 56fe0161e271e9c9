package nat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func withRouter(t *testing.T, name string, speaks Method, test func(*testing.T, *fakeRouter)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newFakeRouter(t, speaks)) })
	})
}

func withEachProtocol(t *testing.T, test func(*testing.T, *fakeRouter)) {
	for _, method := range []Method{MethodNATPMP, MethodPCP, MethodUPnP} {
		withRouter(t, string(method), method, test)
	}
}

func (r *fakeRouter) tryToMap(t *testing.T) (*Mapping, error) {
	m, err := mapPort(t.Context(), host(t, listen(t, r.network, "10.0.1.1:7777")), r, 7777)
	if err == nil {
		t.Cleanup(func() { m.Close() })
	}
	return m, err
}

func (r *fakeRouter) mustMap(t *testing.T) *Mapping {
	t.Helper()
	m, err := r.tryToMap(t)
	if err != nil {
		t.Fatal(err)
	}
	r.mustForward(t, m, "at first")
	return m
}

func (r *fakeRouter) mustForward(t *testing.T, m *Mapping, when string) {
	t.Helper()
	if got := r.target(m.Addr()); got != r.machine.String()+":7777" || m.Method() != r.speaks || m.session.Addrs()[0] != m.Addr() {
		t.Fatalf("%s, %v leads to %q by %s, and the session is at %v", when, m.Addr(), got, m.Method(), m.session.Addrs())
	}
}

func TestMappingIsRenewedAndEndsWithTheSession(t *testing.T) {
	withEachProtocol(t, func(t *testing.T, r *fakeRouter) {
		r.mappings[7777] = forward{to: "10.0.1.2:7777", expires: time.Now().Add(24 * time.Hour)}
		m := r.mustMap(t)
		public := m.Addr()
		for i := range 65 {
			time.Sleep(time.Minute)
			r.mustForward(t, m, fmt.Sprint("in minute ", i))
		}
		r.with(func() {
			if m.Addr() != public || r.changes > 33 {
				t.Errorf("it moved from %v to %v, and the router made %d changes", public, m.Addr(), r.changes)
			}
		})
		m.session.Close()
		synctest.Wait()
		if r.target(public) != "" || r.target(addr("203.0.113.10:7777")) == "" {
			t.Fatalf("the router is left with %v", r.mappings)
		}
	})
}

func TestLostMappingComesBackWithinSeconds(t *testing.T) {
	const soon = checkInterval + 10*time.Second
	withEachProtocol(t, func(t *testing.T, r *fakeRouter) {
		m := r.mustMap(t)
		for _, c := range []struct {
			name   string
			mishap func()
		}{
			{"a quick restart", func() { r.restart(time.Second) }},
			{"another at once", func() { r.restart(0) }},
			{"a slow restart", func() { r.restart(90 * time.Second) }},
			{"this machine's sleep", func() { r.with(func() { r.ahead += time.Hour }) }},
			{"a new local address", func() { r.with(func() { r.machine = r.machine.Next() }) }},
			{"a new public address", func() { r.with(func() { r.outside, r.started = "203.0.113.11", r.now() }) }},
		} {
			c.mishap()
			time.Sleep(soon)
			r.mustForward(t, m, "after "+c.name)
		}
	})
}

func TestShortSleepDoesNotLetTheMappingRunOut(t *testing.T) {
	withEachProtocol(t, func(t *testing.T, r *fakeRouter) {
		m := r.mustMap(t)
		r.with(func() { r.ahead += mappingLifetime - time.Minute - 7*time.Second })
		for range 120 {
			time.Sleep(time.Second)
			r.mustForward(t, m, "after waking")
		}
	})
}

func TestMappingThatIsLostWithoutASignComesBack(t *testing.T) {
	withEachProtocol(t, func(t *testing.T, r *fakeRouter) {
		m := r.mustMap(t)
		r.with(func() { clear(r.mappings) })
		time.Sleep(requestInterval + time.Second)
		r.mustForward(t, m, "after the router reloaded its firewall")
	})
}

func TestAnnouncementBringsTheRequestForward(t *testing.T) {
	for _, method := range []Method{MethodNATPMP, MethodPCP} {
		withRouter(t, string(method), method, func(t *testing.T, r *fakeRouter) {
			m := r.mustMap(t)
			r.with(func() { clear(r.mappings) }) // the epoch goes on
			_, _ = listen(t, r.network, "10.0.1.254:0").WriteTo(make([]byte, 12), net.UDPAddrFromAddrPort(announcementGroup))
			time.Sleep(5 * time.Second)
			synctest.Wait()
			r.mustForward(t, m, "after the announcement")
		})
	}
}

func TestHostThatCrashedGetsItsMappingAgain(t *testing.T) {
	withRouter(t, "pcp", MethodPCP, func(t *testing.T, r *fakeRouter) {
		before, err := (&gatewayMapper{home: r, protocol: newPCP(7777, true), public: addr("0.0.0.0:30000")}).renew(t.Context())
		if m := r.mustMap(t); err != nil || m.Addr() != before.public {
			t.Fatalf("it had %v (%v), and has %v", before.public, err, m.Addr())
		}
	})
}

func TestRouterBehindAnotherIsNotMapped(t *testing.T) {
	for outside, double := range map[string]bool{"100.72.0.1": true, "192.168.0.2": true, "0.0.0.0": false} {
		withEachProtocol(t, func(t *testing.T, r *fakeRouter) {
			r.outside = outside
			_, err := r.tryToMap(t)
			_, got := errors.AsType[*DoubleNATError](err)
			if left := r.target(addr(outside + ":7777")); err == nil || got != double || left != "" {
				t.Errorf("%s: %v, and it forwards to %q", outside, err, left)
			}
		})
	}
}

func TestUPnPWorksWithRoutersAsTheyAre(t *testing.T) {
	named := func(prologue, name string) func(*fakeRouter) {
		return func(r *fakeRouter) {
			r.prologue, r.document = prologue, []byte(prologue+strings.Replace(description, "NAME", name, 1))
		}
	}
	refuses := func(code int, when func(port, seconds int) bool) func(*fakeRouter) {
		return func(r *fakeRouter) {
			r.refuse = func(port, seconds int) int {
				if when(port, seconds) {
					return code
				}
				return 0
			}
		}
	}
	usualPort := func(port, _ int) bool { return port == 7777 }
	lifetimes := func(_, seconds int) bool { return seconds != 0 }
	for name, quirk := range map[string]func(*fakeRouter){
		"Latin-1":                named(`<?xml version="1.0" encoding="ISO-8859-1"?>`, "T\xe9l\xe9com"),
		"Latin-1 called UTF-8":   named(`<?xml version="1.0" encoding="utf-8"?>`, "T\xe9l\xe9com"),
		"GBK":                    named(`<?xml version="1.0" encoding="gb2312"?>`, "\xc2\xb7\xd3\xc9\xc6\xf7"),
		"a byte order mark":      named("\xef\xbb\xbf<?xml version='1.1'?>", "R\xff"),
		"an ampersand and a nul": named("", "A&B\x00"),
		"UTF-16": func(r *fakeRouter) {
			r.document, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(`<?xml version="1.0" encoding="UTF-16"?>` + description))
		},
		"a VPN refuses multicast": func(r *fakeRouter) { r.blocked = func(from, _ netip.Addr) bool { return from != r.machine } },
		"nothing takes multicast": func(r *fakeRouter) { r.blocked = func(_, to netip.Addr) bool { return to.IsMulticast() } },
		"error 729":               refuses(729, usualPort),
		"error 606":               refuses(606, usualPort),
		"error 501":               refuses(501, usualPort),
		"error 725":               refuses(725, lifetimes),
		"error 402":               refuses(402, lifetimes),
		"a renewal is a conflict": func(r *fakeRouter) { r.selfConflict = true },
		"and it has no look-up":   func(r *fakeRouter) { r.selfConflict, r.noLookUp = true, true },
	} {
		withRouter(t, name, MethodUPnP, func(t *testing.T, r *fakeRouter) {
			quirk(r)
			m := r.mustMap(t)
			public := m.Addr()
			time.Sleep(mappingLifetime + time.Second)
			r.mustForward(t, m, "later")
			if m.Addr() != public {
				t.Errorf("it moved from %v to %v", public, m.Addr())
			}
		})
	}
}

func TestFailureNamesItsCause(t *testing.T) {
	for want, c := range map[string]struct {
		speaks Method
		fault  func(*fakeRouter)
		silent bool
	}{
		"by PCP, NAT-PMP or UPnP":                         {"", func(*fakeRouter) {}, true},
		"search from 10.8.0.2: the firewall forbids it":   {MethodUPnP, func(r *fakeRouter) { r.blocked = func(_, _ netip.Addr) bool { return true } }, true},
		`root.xml" is of no use: XML syntax error`:        {MethodUPnP, func(r *fakeRouter) { r.document = r.document[:100] }, false},
		"is of no use: it has no service that maps ports": {MethodUPnP, func(r *fakeRouter) { r.document = []byte("<root/>") }, false},
		"is of no use: the answer is over 1 MiB":          {MethodUPnP, func(r *fakeRouter) { r.document = make([]byte, 2<<20) }, false},
		`error 729 "", on the last of 5 tries`:            {MethodUPnP, func(r *fakeRouter) { r.refuse = func(int, int) int { return 729 } }, false},
		"by pcp: the router refused with error 2": {MethodPCP, func(r *fakeRouter) {
			r.mappings[1] = forward{"10.0.1.1:7777", "another program's", time.Now().Add(time.Hour)}
		}, false},
	} {
		withRouter(t, want, c.speaks, func(t *testing.T, r *fakeRouter) {
			c.fault(r)
			if _, err := r.tryToMap(t); !strings.Contains(fmt.Sprint(err), want) || errors.Is(err, p2pnet.ErrNoAnswer) != c.silent {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestMapPortEndsWithItsContext(t *testing.T) {
	withRouter(t, "silent", "", func(t *testing.T, r *fakeRouter) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start := time.Now()
		_, err := mapPort(ctx, host(t, listen(t, r.network, "10.0.1.1:7777")), r, 7777)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > time.Millisecond {
			t.Errorf("%v after %v", err, time.Since(start))
		}
	})
}

func FuzzGatewayAnswer(f *testing.F) {
	p := &pcp{private: 7777}
	f.Add([]byte{0, 128, 0, 0, 0, 0, 0, 1, 10, 0, 0, 1})
	f.Add([]byte{0, 129, 0, 0, 0, 0, 0, 1, 0x1e, 0x61, 0x1e, 0x61, 0, 0, 0, 9})
	f.Add(append(append([]byte{2, 129}, make([]byte, 34)...), append([]byte{17, 0, 0, 0, 0x1e, 0x61}, make([]byte, 18)...)...))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		accepted := 0
		for opcode := range byte(2) {
			for _, parse := range []func(byte, []byte) (grant, error){natpmp{7777}.parse, p.parse} {
				answer, err := parse(opcode, datagram)
				if err == nil {
					accepted++
				}
				if answer.lifetime < 0 || accepted > 1 {
					t.Fatalf("got %+v, and it answers %d kinds of request", answer, accepted)
				}
			}
		}
	})
}

func FuzzSSDPAnswer(f *testing.F) {
	f.Add(new(fakeRouter).answerSearch(netip.Addr{}, nil))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if location := parseSSDP(datagram); location != nil && (location.Scheme != "http" || location.Host == "") {
			t.Fatalf("accepted %v", location)
		}
	})
}

func FuzzDescription(f *testing.F) {
	f.Add([]byte(description))
	f.Add([]byte("\xff\xfe<\x00r\x00"))
	f.Add([]byte(`<?xml encoding="x"?><root><URLBase>http://10.0.1.254:1/a/</URLBase><device>` + strings.SplitN(description, "<device>", 2)[1]))
	f.Fuzz(func(t *testing.T, document []byte) {
		services, err := parseDescription(bytes.NewReader(toUTF8(document)), &url.URL{Scheme: "http", Host: "10.0.1.254"})
		if (err == nil) != (len(services) > 0) {
			t.Fatalf("got %v and %v", services, err)
		}
	})
}
