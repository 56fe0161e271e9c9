package scenario

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var anyLoopbackPort = netip.MustParseAddrPort("127.0.0.1:0")

// A launcher starts one peer's program, with its address, its link and its files.
type launcher struct {
	*peer
	captures []string // one for each launch

	// For an exec.
	proxy  *netsim.Proxy
	listen netip.AddrPort // if it is the host
}

func (l *launcher) launch() (*process, error) {
	switch {
	case l.exec == nil:
		return l.launchOurs()
	case l.role == roleHost:
		return l.launchExecHost()
	}
	_, target := l.run.host.get()
	target, err := l.behindProxy(anyLoopbackPort, target)
	if err != nil {
		return nil, err
	}
	p, err := startProcess(l.peer, l.command(target))
	if err == nil {
		p.markReady()
	}
	return p, err
}

func (l *launcher) launchOurs() (*process, error) {
	host, address := l.run.host.get()
	// A host comes back on its old port, unless another peer has taken over. Then it joins that one.
	hosts := l.role == roleHost && (host == nil || host == l.peer)
	var args []string
	switch {
	case hosts:
		args = []string{"host", fmt.Sprint("--port=", address.Port())}
	case l.role == roleHost:
		args = []string{string(rolePlayer), address.String()}
	default:
		args = []string{string(l.role), address.String()}
	}
	args = append(args, "--json", "--bind=127.0.0.1", "--config="+os.DevNull)
	if l.hasConsole() {
		base := filepath.Join(l.run.artifacts, l.name)
		capture := base + ".p2pcap"
		if n := len(l.captures); n > 0 {
			capture = fmt.Sprintf("%s.%d.p2pcap", base, n+1)
		}
		l.captures = append(l.captures, capture)
		args = append(args, "--script=-", "--name="+l.name, "--capture="+capture)
		if l.restarts {
			args = append(args, "--identity="+base+".key")
		}
	}
	for _, f := range l.flags { // these come last, and so win
		if hosts || !f.hostOnly {
			args = append(args, "--"+f.name+"="+f.value)
		}
	}
	cmd := exec.Command(l.run.program, args...)
	// The user's own settings would make a scenario mean something else on each machine.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(strings.ToUpper(v), "P2PNET_") })
	return startProcess(l.peer, cmd)
}

func (l *launcher) command(target netip.AddrPort) *exec.Cmd {
	fill := strings.NewReplacer("{target}", target.String(), "{port}", fmt.Sprint(target.Port()), "{name}", l.name, "{dir}", l.run.artifacts)
	cmd := exec.Command(l.exec[0])
	for _, arg := range l.exec[1:] {
		cmd.Args = append(cmd.Args, fill.Replace(arg))
	}
	return cmd
}

func (l *launcher) launchExecHost() (*process, error) {
	front := anyLoopbackPort
	if l.proxy != nil {
		front = l.proxy.Addr()
	}
	if !l.listen.IsValid() {
		l.listen = anyLoopbackPort
	}
	// The port is held until our own sockets are open, so that none of them is given it.
	held, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(l.listen))
	if err != nil {
		return nil, err
	}
	defer held.Close()
	l.listen = netip.MustParseAddrPort(held.LocalAddr().String())
	if front, err = l.behindProxy(front, l.listen); err != nil {
		return nil, err
	}
	probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(l.listen))
	if err != nil {
		return nil, err
	}
	_ = held.Close()
	p, err := startProcess(l.peer, l.command(l.listen))
	if err != nil {
		_ = probe.Close()
		return nil, err
	}
	go func() {
		defer probe.Close()
		for !isClosed(p.exited) && !listens(probe) {
			time.Sleep(20 * time.Millisecond)
		}
		if host, _ := l.run.host.get(); host == nil || host == l.peer {
			l.run.host.set(l.peer, front)
		}
		p.markReady()
	}()
	return p, nil
}

// listens sends an empty datagram, which the system refuses at once if the port is closed.
func listens(probe *net.UDPConn) bool {
	_ = probe.SetDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := probe.Write(nil); err != nil {
		return false
	}
	_, err := probe.Read(make([]byte, 2048))
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// behindProxy returns the address at which server is reached over the peer's link.
func (l *launcher) behindProxy(front, server netip.AddrPort) (_ netip.AddrPort, err error) {
	if !l.needsProxy() {
		return server, nil
	}
	l.close()
	if l.proxy, err = netsim.ListenProxy(front.String(), server.String(), netsim.Link{}); err != nil {
		return server, err
	}
	l.impair(l.sim)
	return l.proxy.Addr(), nil
}

// impair keeps "up" for what the peer sends: a host is the proxy's server, not its client.
func (l *launcher) impair(schedule netsim.Schedule) {
	schedule = slices.Clone(schedule)
	for i, phase := range schedule {
		if l.role == roleHost {
			schedule[i].Up, schedule[i].Down = phase.Down, phase.Up
		}
	}
	l.proxy.SetSchedule(schedule)
}

func (l *launcher) close() {
	if l.proxy != nil {
		_ = l.proxy.Close() // never fails
	}
}
