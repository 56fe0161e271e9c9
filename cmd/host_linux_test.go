package cmd

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// hostAlone runs a default host for a moment, in a new network namespace that setUp has furnished.
func hostAlone(t *testing.T, setUp string) (stdout, stderr string) {
	isolated := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		return cmd
	}
	if output, err := isolated(setUp).CombinedOutput(); err != nil {
		t.Skipf("needs root and iproute2: %v %s", err, output)
	}
	host := scripttest.Launch(t, isolated(setUp+"\nexec p2pnet host --for 1ms"))
	host.MustExit(exitDone)
	return host.Stdout.String(), host.Stderr.String()
}

func TestCodeHoldsTheRealNetworkAndTheOthersAreListed(t *testing.T) {
	t.Parallel()
	stdout, stderr := hostAlone(t, `
		add() { ip link add $1 type veth peer name $2; ip addr add $3 dev $1; ip link set $1 up; ip link set $2 up; }
		add docker0 end0 172.17.0.1/16; add tun0 end1 10.8.0.2/24; add wlan0 end2 192.168.1.10/24`)
	if !strings.HasPrefix(stdout, "Join code: 60N00GM7K1  (192.168.1.10:7777)\n") || stderr != "" ||
		!strings.Contains(stdout, "172.17.0.1:7777") || !strings.Contains(stdout, "10.8.0.2:7777") {
		t.Errorf("got\n%s%s", stdout, stderr)
	}
}

func TestWithNoNetworkTheCodeHoldsLoopbackAndSaysSo(t *testing.T) {
	t.Parallel()
	stdout, stderr := hostAlone(t, "ip link set lo up")
	if !strings.Contains(stdout, "(127.0.0.1:7777)") || !strings.Contains(stderr, "only on this machine") {
		t.Errorf("got\n%s%s", stdout, stderr)
	}
}
