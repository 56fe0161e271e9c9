package cmd

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

const adminToken = "0123456789abcdef"

func TestServerKilledTenTimesUnderBotsKeepsItsWorldBansAndCode(t *testing.T) {
	t.Parallel()
	relay := scripttest.Launch(t, program("relay", "--json", "--bind", "127.0.0.1", "--port", "0", "--token", "secret"))
	dir := t.TempDir()
	file := func(name string) string { return filepath.Join(dir, name) }
	// Saves follow each other so closely that a kill may well fall in the middle of one.
	flags := []string{
		"--relay", relay.Await("listening").Get("address"), "--relay-token", "secret",
		"--dedicated", "--identity", file("key"), "--bans", file("bans"), "--save", file("save"), "--save-every", "1ms", "--admin-token", adminToken,
	}
	var first scripttest.Event
	var target string
	visit := func(command string, args ...string) *scripttest.Process {
		return scripttest.Launch(t, program(append([]string{command, target, "--json", "--bind", "127.0.0.1"}, args...)...))
	}
	admin := func(lines ...string) *scripttest.Process {
		p := visit("admin", "--admin-token", adminToken)
		p.Say("%s", strings.Join(lines, "\n"))
		p.Check(p.Stdin.Close())
		p.MustExit(exitDone)
		return p
	}
	for kills := 0; ; kills++ {
		host, _ := loopbackHost(t, flags...)
		listening := scripttest.FindEvent(host.Stdout.String(), "listening")
		if kills == 0 {
			first = listening
			flags = append(flags, "--port", fmt.Sprint(netip.MustParseAddrPort(first.Get("addresses.1")).Port()))
		}
		if listening.Get("code") != first.Get("code") || listening.Get("invite") != first.Get("invite") {
			t.Fatalf("after %d kills the host has %v, not %v", kills, listening, first)
		}
		// The code leads through the relay, and the second address is the host's own.
		target = first.Get([]string{"code", "addresses.1"}[kills%2])
		state := admin("/world", "/bans")
		world, bans := state.Await("world"), state.Await("bans")
		for i := range kills {
			if !world.Meets([]string{fmt.Sprintf("objects.%d.pos=[%d,0,0]", i, i), fmt.Sprintf("objects.%d.vars.round=%d", i, i)}) {
				t.Fatalf("after %d kills, crate %d is not in %v", kills, i, world)
			}
		}
		if _, extra := world.Field(fmt.Sprintf("objects.%d", kills)); extra {
			t.Fatalf("after %d kills, the bots' avatars are still in %v", kills, world)
		}
		if kills > 0 {
			if _, ok := bans.Field(fmt.Sprintf("bans.%d.key", kills-1)); !ok {
				t.Fatalf("after %d kills, a ban is missing from %v", kills, bans)
			}
			mustBeBanned(t, visit("join", "--identity", file("troll0")))
		}
		if kills == 10 {
			for i := range kills {
				mustBeBanned(t, visit("join", "--identity", file(fmt.Sprint("troll", i))))
			}
			return
		}

		bots, troll := visit("bots", "-n", "4", "--for", "1m"), visit("join", "--name", "troll", "--identity", file(fmt.Sprint("troll", kills)))
		host.Await("peer_joined", "name=troll")
		host.Until("the bots' avatars", func() bool { return strings.Count(host.Stdout.String(), `"avatar":true`) >= 4 })
		admin(fmt.Sprintf(`{"cmd":"spawn","kind":"crate","pos":[%d,0,0],"vars":{"round":%d}}`, kills, kills), "/ban troll spam", "/save")
		mustBeBanned(t, troll)
		host.Kill()
		bots.Kill()
	}
}

func mustBeBanned(t *testing.T, p *scripttest.Process) {
	t.Helper()
	p.MustExit(exitRefused)
	mustContain(t, &p.Stderr, "banned: spam")
}

func fetch(t *testing.T, url string) *strings.Builder {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	must(err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var body strings.Builder
	if _, err := io.Copy(&body, response.Body); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", url, response.Status, err)
	}
	return &body
}

func TestMetricsOfHostAndRelay(t *testing.T) {
	t.Parallel()
	relay := scripttest.Launch(t, program("relay", "--json", "--bind", "127.0.0.1", "--port", "0", "--metrics", ":0"))
	host, address := loopbackHost(t, "--dedicated", "--metrics", "0", "--relay", relay.Await("listening").Get("address"), "--save", filepath.Join(t.TempDir(), "save"))
	for _, name := range []string{"stays-XYZZY", "goes-XYZZY"} {
		player := scripttest.Launch(t, program("join", address, "--bind", "127.0.0.1", "--name", name))
		player.Say("/rpc XYZZY\n/spawn XYZZY")
		host.Await("spawn")
	}
	host.Say("/save\n/ban goes-XYZZY XYZZY")
	host.Await("peer_left")

	pages := map[string]*strings.Builder{}
	for name, p := range map[string]*scripttest.Process{"host": host, "relay": relay} {
		address := p.Await("metrics", `address~^127\.0\.0\.1:`).Get("address")
		mustContain(t, fetch(t, "http://"+address+"/healthz"), "ok")
		pages[name] = fetch(t, "http://"+address+"/metrics")
		if strings.Contains(pages[name].String(), "XYZZY") {
			t.Errorf("a peer's text is in\n%s", pages[name])
		}
	}
	mustContain(t, pages["host"], "\np2pnet_players 1\n", "\np2pnet_joins_total 2\n", `p2pnet_leaves_total{reason="kicked"} 1`,
		"\np2pnet_objects 2\n", "\np2pnet_bans 1\n", "\np2pnet_saves_total 1\n", "\np2pnet_responsive 1\n")
	mustContain(t, pages["relay"], "\np2pnet_relay_sessions 1\n", "\np2pnet_relay_registrations_total 1\n")
	if strings.Contains(pages["host"].String(), "\np2pnet_sent_bytes_total 0\n") {
		t.Error("the host counts no bytes")
	}

	t.Run("promtool", func(t *testing.T) {
		if _, err := exec.LookPath("promtool"); err != nil {
			t.Skip("needs promtool")
		}
		for _, page := range pages {
			check := exec.Command("promtool", "check", "metrics")
			check.Stdin = strings.NewReader(page.String())
			scripttest.Launch(t, check).MustExit(0)
		}
	})
}

// unitCommand returns a unit's own command line, so that the two cannot drift apart. It runs briefly, on loopback.
func unitCommand(name string) *exec.Cmd {
	unit, err := os.ReadFile("../configs/" + name + ".service")
	must(err)
	_, command, _ := strings.Cut(strings.ReplaceAll(string(unit), "\\\n", ""), "\nExecStart=p2pnet ")
	command, _, _ = strings.Cut(command, "\n")
	return program(append(strings.Fields(command), "--bind", "127.0.0.1", "--port", "0", "--for", "1ms")...)
}

func TestRelayUnitNeedsAToken(t *testing.T) {
	t.Parallel()
	for token, want := range map[string]int{"": exitUsage, " ": exitUsage, "secret": exitDone} {
		cmd := unitCommand("p2pnet-relay")
		cmd.Env = append(cmd.Environ(), "P2PNET_TOKEN="+token)
		scripttest.Launch(t, cmd).MustExit(want)
	}
}

func TestRelayedHostKeepsItsCodeWithItsIdentity(t *testing.T) {
	t.Parallel()
	relay := scripttest.Launch(t, program("relay", "--json", "--bind", "127.0.0.1", "--port", "0"))
	flags := []string{"--relay", relay.Await("listening").Get("address"), "--identity", filepath.Join(t.TempDir(), "key")}
	start := func(more ...string) (*scripttest.Process, string) {
		host, _ := loopbackHost(t, append(more, flags...)...)
		return host, scripttest.FindEvent(host.Stdout.String(), "listening").Get("code")
	}
	host, code := start()
	for _, more := range [][]string{nil, {"--dedicated"}} {
		host.Kill()
		var again string
		if host, again = start(more...); again != code {
			t.Fatalf("with %v the code is %s, not %s", more, again, code)
		}
	}
}

func TestHostUnitRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := unitCommand("p2pnet-host")
	cmd.Dir = dir
	scripttest.Launch(t, cmd).MustExit(exitDone)
	for _, name := range []string{"identity", "world.snap"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
}
