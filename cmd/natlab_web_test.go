package cmd

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/p2pnet/p2pnet/internal/natlab"
	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// squid runs Squid on the public side, with more lines of configuration, until stop is called.
func (h homes) squid(lines ...string) (stop func()) {
	h.t.Helper()
	config := filepath.Join(h.t.TempDir(), "squid.conf")
	lines = append(lines, "cache deny all", "cache_mem 0", "pid_filename none", "access_log none", "cache_log /dev/null", "netdb_filename none",
		"pinger_enable off", "shutdown_lifetime 0 seconds", "dns_nameservers 127.0.0.1", "visible_hostname lab", "max_filedescriptors 1024", "")
	if err := os.WriteFile(config, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		h.t.Fatal(err)
	}
	// The name keeps its shared memory apart from any other Squid's.
	squid := h.run("net", "squid", "-N", "-d", "1", "-n", "lab"+rand.Text()[:8], "-f", config)
	squid.AwaitText("Accepting")
	return func() { // killed, it would leave that memory behind
		squid.Check(squid.Signal(syscall.SIGINT))
		<-squid.Exited
	}
}

func TestWebSocketPassesAForwardProxy(t *testing.T) {
	t.Parallel()
	natlab.Need(t, "squid")
	h := newHomes(t, natlab.Cone, natlab.Cone)
	// As Debian configures it, Squid opens tunnels only to port 443.
	defer h.squid("http_port "+labSecondServer+":3128", "acl SSL_ports port 443", "http_access deny CONNECT !SSL_ports", "http_access allow all")()
	h.run("b1", "ip", "route", "add", "blackhole", labServer).MustExit(0)
	join := func(url string) *scripttest.Process {
		return h.run("b1", "env", "no_proxy=", "NO_PROXY=", "HTTP_PROXY="+labSecondServer+":3128", "p2pnet", "join", url, "--json")
	}
	host, _ := h.host("net", "--ws", labServer+":443")
	guest := join("ws://" + labServer + ":443")
	guest.Await("synced")
	everyoneHears("through the tunnel", host, guest)
	join("ws://"+labServer+":8080").Await("error", "message~proxy "+labSecondServer+":3128: 403 Forbidden.*port 443")
}

func TestWrongPasswordsBehindAReverseProxyLockOutOnlyTheGuesser(t *testing.T) {
	t.Parallel()
	natlab.Need(t, "squid")
	h := newHomes(t, natlab.Cone, natlab.Cone)
	host, _ := h.host("net", "--ws", "127.0.0.1:8080", "--trusted-proxy", "127.0.0.1", "--password", "open sesame")
	defer h.squid("http_port "+labServer+":80 accel", "cache_peer 127.0.0.1 parent 8080 0 originserver no-query no-digest no-netdb-exchange",
		"never_direct allow all", "http_upgrade_request_protocols websocket allow all", "http_access allow all")()
	join := func(machine, password string) *scripttest.Process {
		return h.run(machine, "env", "http_proxy=", "HTTP_PROXY=", "p2pnet", "join", "ws://"+labServer, "--password", password, "--json")
	}
	for range 5 {
		join("a1", "guess").Await("error", "message~password")
	}
	join("a2", "open sesame").Await("error", "message~too many wrong") // the same home
	guest := join("b1", "open sesame")
	guest.Await("synced")
	everyoneHears("from another home", host, guest)
}
