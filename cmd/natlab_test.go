package cmd

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// TestNATLab runs real processes behind real NATs. Each case has a lab of its
// own and mostly waits, so they all run at once, however few cores there are.
func TestNATLab(t *testing.T) {
	var labs sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"a default host serves only its own home":         defaultHostServesItsHome,
		"cone to cone ends direct and outlives the relay": conesGoDirect,
		"a dead direct path falls back to the relay":      deadPathFallsBack,
		"one home ends on its own network":                oneHomeUsesItsNetwork,
		"doctor names each kind of NAT":                   doctorNamesNATs,
		"host says when no router maps":                   noRouterMaps,
		"heirs are reached through the relay":             heirsUseTheRelay,
		"a symmetric host stays relayed":                  staysRelayed(natlab.Symmetric, natlab.Cone),
		"a symmetric joiner stays relayed":                staysRelayed(natlab.Cone, natlab.Symmetric),
		"a private session stays relayed":                 staysRelayed(natlab.Cone, natlab.Cone, "--private"),
		"UPnP maps while the host runs":                   mapsWhileHostRuns("upnp"),
		"NAT-PMP maps while the host runs":                mapsWhileHostRuns("nat-pmp"),
		"PCP maps while the host runs":                    mapsWhileHostRuns("pcp"),
		"a new public address is reported":                newPublicAddress,
		"STUN's code holds the forwarded port":            forwardedPortIsInTheCode,
		"each address of a server's name is tried":        eachAddressIsTried,
	} {
		labs.Go(func() { t.Run(name, test) })
	}
	labs.Wait()
}

func defaultHostServesItsHome(t *testing.T) {
	h := newHomes(t, natlab.Cone, natlab.Cone)
	host := h.p2pnet("a1", "host")
	code := host.Await("listening", "address=192.168.1.11:7777").Get("code")
	everyoneHears("at home", host, h.join("a2", code))
	h.p2pnet("b1", "join", labRouterA+":7777", "--connect-timeout", "1s").MustExit(exitFailed)
}

func conesGoDirect(t *testing.T) {
	h := newHomes(t, natlab.Cone, natlab.Cone)
	relay := h.relay()
	host, code := h.relayedHost("a1")
	start := time.Now()
	guest := h.join("b1", code)
	guest.Await("path", "via=direct")
	host.Await("path", "via=direct")
	logTime(t, "direct", start, 2*time.Second)

	relay.Kill()
	everyoneHears("without the relay", host, guest)
	host.Await("relay", "error~no answer")
	everyoneHears("much later", host, guest)

	h.relay()
	host.Await("relay", "code="+code)
	everyoneHears("with the old code", host, guest, h.join("b1", code))
}

func deadPathFallsBack(t *testing.T) {
	h := newHomes(t, natlab.Cone, natlab.Cone)
	h.relay()
	host, code := h.relayedHost("a1")
	guest := h.join("b1", code)
	guest.Await("path", "via=direct")
	host.Await("path", "via=direct")
	h.run("rb", "ip", "route", "add", "blackhole", labRouterA).MustExit(0)
	everyoneHears("around the hole", host, guest)
	mustBeVia(guest, "relay")
}

func staysRelayed(a, b natlab.NAT, flags ...string) func(*testing.T) {
	return func(t *testing.T) {
		h := newHomes(t, a, b)
		h.relay()
		host, code := h.relayedHost("a1", flags...)
		guest := h.join("b1", code)
		guest.Say("/wait 2s") // punching has had its chance
		everyoneHears("relayed", host, guest)
		mustBeVia(host, "relay")
		mustBeVia(guest, "relay")
	}
}

func oneHomeUsesItsNetwork(t *testing.T) {
	h := newHomes(t, natlab.Symmetric, natlab.Cone)
	h.relay()
	host, code := h.relayedHost("a1")
	guest := h.join("a2", code)
	guest.Await("path", "via=direct")
	host.Await("path", "via=direct")
	h.run("ra", "ip", "link", "set", "wan", "down").MustExit(0)
	everyoneHears("with no internet", host, guest)
}

func doctorNamesNATs(t *testing.T) {
	natlab.Need(t, "turnserver")
	h, dir := newHomes(t, natlab.Cone, natlab.Symmetric), t.TempDir()
	coturn := h.run("net", "turnserver", "-n", "-L", labServer, "-L", labSecondServer, "--stun-only", "--no-tls", "--no-dtls",
		"--no-cli", "-m", "1", "-l", "stdout", "--pidfile", filepath.Join(dir, "pid"), "-b", filepath.Join(dir, "db"))
	for _, server := range []string{labServer, labSecondServer} {
		coturn.Until("an answer from "+server, func() bool {
			host := h.p2pnet("b1", "host", "--stun", server, "--for", "1ms")
			<-host.Exited
			return host.Status == exitDone
		})
	}
	h.relay()
	host, code := h.relayedHost("a2", "--password", "unknown to the doctor")

	both := []string{"doctor", "--stun", labServer, "--stun", labSecondServer}
	cone, symmetric, public := h.p2pnet("a1", both...), h.p2pnet("b1", both...), h.p2pnet("net", both...)
	thorough := h.p2pnet("b1", "doctor", code, "--stun", labSecondServer, "--relay", labServer, "--relay-token", "lab")
	broken := h.p2pnet("a1", "doctor", labServer+":9", "--relay", labServer, "--connect-timeout", "1s")
	text := h.run("a1", "p2pnet", "doctor")

	cone.Await("report", "nat=cone", "public_address~^"+labRouterA+":", "interfaces.0.address=192.168.1.11", "interfaces.0.in_code=true")
	symmetric.Await("report", "nat=symmetric")
	public.Await("report", "nat=none", "cgnat=false")
	thorough.Await("report", "nat=symmetric", `checks~"name":"relay","status":"ok"`, `checks~"name":"target","status":"warning"`)
	broken.Await("report", "nat=unknown", `checks~"name":"relay","status":"failed"`, `checks~"name":"target","status":"failed"`)
	for _, healthy := range []*scripttest.Process{cone, symmetric, public, thorough, text} {
		healthy.MustExit(exitDone)
	}
	broken.MustExit(exitFailed)
	if out := text.Stdout.String(); !strings.Contains(out, "192.168.1.11") || !strings.Contains(out, "--stun") {
		t.Errorf("a plain report lacks the address or the next step:\n%s", out)
	}
	host.Kill()

	h.p2pnet("a1", "host", "--stun", labServer).Await("listening", "address="+labRouterA+":7777")
}

func noRouterMaps(t *testing.T) {
	h := newHomes(t, natlab.Cone, natlab.Cone)
	alone := h.p2pnet("a1", "host", "--map-port")
	h.relay()
	withRelay, _ := h.relayedHost("a2", "--map-port")
	alone.Await("error", "message~NAT-PMP or UPnP", "hint~--relay")
	alone.MustExit(exitFailed)
	withRelay.AwaitText("NAT-PMP or UPnP")
}

func heirsUseTheRelay(t *testing.T) {
	// With symmetric routers, the relay is the only way between the homes.
	h := newHomes(t, natlab.Symmetric, natlab.Symmetric)
	h.relay()
	host, code := h.relayedHost("a1", "--migrate", "--password", "open sesame")
	join := func(machine string) *scripttest.Process {
		return h.join(machine, code, "--password", "open sesame", "--verbose")
	}
	players := []*scripttest.Process{join("b1"), join("a2"), join("b1")}
	for i, p := range players {
		p.Say("/spawn crate %d 0 0", i)
	}
	for _, p := range players {
		p.Await("spawn", "id=3")
	}

	for round, newcomer := range []string{"a1", "b1"} {
		for _, p := range players {
			p.AwaitText("relay port held") // its address goes round ahead of what it says next
		}
		everyoneHears(fmt.Sprint("before crash ", round), players...)
		host.Kill()
		start := time.Now()
		var heir string
		for _, p := range players {
			heir = p.Await("host_changed").Get("host")
		}
		everyoneHears(fmt.Sprint("after crash ", round), players...)
		logTime(t, "play went on", start, 8*time.Second)

		i := slices.IndexFunc(players, func(p *scripttest.Process) bool {
			return scripttest.FindEvent(p.Stdout.String(), "connected", "peer="+heir) != nil
		})
		host = players[i]
		code = scripttest.FindEvent(host.Stdout.String(), "host_changed", "host="+heir).Get("code")
		players = append(slices.Delete(players, i, i+1), join(newcomer))
		everyoneHears(fmt.Sprint("newcomer ", round), append(players, host)...)
		if world := sharedWorld(append(players, host)); strings.Count(world, `"kind":"crate"`) != 3 {
			t.Fatalf("want 3 crates in %s", world)
		}
	}
}
