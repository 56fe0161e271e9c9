package cmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/tool"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/nat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
	"github.com/p2pnet/p2pnet/pkg/voice/device"
)

// A doctor tries, with a session that admits nobody, what a host would.
type doctor struct {
	network *networkFlags
	stun    []string
	relay   relay.Config
	target  string

	config  p2pnet.Config
	session *p2pnet.Session
}

func (d *doctor) examine(ctx context.Context) (report doctorReport, err error) {
	if err := d.network.configure(&d.config); err != nil {
		return report, err
	}
	closed := d.config
	closed.Password, closed.Tools = "", p2pnet.ToolsOff
	if d.session, err = d.network.host(closed); err != nil {
		return report, err
	}
	defer d.session.Close()
	d.session.SetOpen(false)
	go func() { _ = d.session.Run(ctx) }()
	addrs := d.session.Addrs()
	if len(addrs) == 0 {
		return report, usageErrorf("a join code cannot hold %v; choose another address for --bind", d.session.LocalAddr())
	}
	local := addrs[0].Addr()

	var (
		seen                              nat.Report
		outside                           netip.Addr
		mapping, relayed, target, devices finding
		relayErr, targetErr               error
		checking                          sync.WaitGroup
	)
	checking.Go(func() { devices = checkAudio() })
	checking.Go(func() { target, targetErr = d.checkTarget(ctx) })
	checking.Go(func() { relayed, relayErr = d.checkRelay(ctx) })
	checking.Go(func() { seen = nat.Inspect(ctx, d.session, d.stunServers()...) })
	checking.Go(func() { mapping, outside = d.checkMapping(ctx) })
	checking.Wait()

	servers, stunErr := checkSTUN(seen.Probes[:len(d.stun)])
	for _, err := range []error{targetErr, relayErr, stunErr} {
		if err != nil {
			return report, err
		}
	}
	report.NAT = seen.Kind
	if i := slices.IndexFunc(seen.Probes, func(p nat.Probe) bool { return p.Err == nil }); i >= 0 {
		report.Public = seen.Probes[i].Public
	}
	var addresses, carrier finding
	addresses, report.Interfaces = checkInterfaces(p2pnet.Interfaces(), local)
	carrier, report.CGNAT = checkCarrier(local, outside, report.Public.Addr())
	if seen.Kind == nat.KindNone && mapping.Status != verdictOK {
		mapping = finding{mapping.Name, verdictSkipped, "not needed without a NAT", ""}
	}
	report.Checks = slices.Concat([]finding{addresses}, servers,
		[]finding{natFindings[seen.Kind], carrier, mapping, relayed, target, devices})
	return report, ctx.Err()
}

func (d *doctor) stunServers() []string {
	address := d.relay.Addr
	if address == "" {
		return d.stun
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(relay.DefaultPort))
	}
	return append(slices.Clone(d.stun), address)
}

func checkInterfaces(interfaces []p2pnet.Interface, inCode netip.Addr) (finding, []localInterface) {
	f := finding{Name: "interfaces", Status: verdictOK, Detail: "codes hold " + inCode.String()}
	var listed []localInterface
	var others []string
	for _, i := range interfaces {
		listed = append(listed, localInterface{i.Name, i.Addr, i.Addr == inCode})
		if i.Addr == inCode {
			f.Detail += " (" + i.Name + ")"
		} else {
			others = append(others, fmt.Sprintf("%v (%s)", i.Addr, i.Name))
		}
	}
	if len(others) > 0 {
		f.Detail += "; also here: " + strings.Join(others, ", ")
		f.Advice = "if the players are on one of those networks, host with --advertise IP"
	}
	if inCode.IsLoopback() {
		f.Status, f.Advice = verdictWarning, "only this machine can join that; connect to a network, and leave out --bind"
	}
	return f, listed
}

// checkSTUN, like checkRelay and checkTarget, returns an error only for a malformed address.
func checkSTUN(probes []nat.Probe) (findings []finding, err error) {
	for _, p := range probes {
		if p.Err == nil {
			findings = append(findings, finding{"stun", verdictOK, fmt.Sprintf("%v sees %v, in %s", p.Server, p.Public, ui.Latency(p.RTT)), ""})
			continue
		}
		if err = explainServer(p.Err); exitStatus(err) == exitUsage {
			return nil, err
		}
		findings = append(findings, findingOf("stun", verdictFailed, withHint(err, "if this network blocks UDP, join a host that has --ws")))
	}
	return findings, nil
}

var natFindings = map[nat.Kind]finding{
	nat.KindNone: {"nat", verdictOK, "none: this machine has a public address",
		"let UDP port 7777 through the firewall, and host; it could also run a relay"},
	nat.KindCone: {"nat", verdictOK, "cone: the router keeps one public port for all destinations",
		"host with --relay or --map-port; most players who come through a relay then go direct"},
	nat.KindSymmetric: {"nat", verdictWarning, "symmetric: the router takes a new port for each destination",
		"host with --relay, where players will stay, or with --map-port; joining works as it is"},
	nat.KindUnknown: {"nat", verdictSkipped, "unknown: it takes answers from two servers at different addresses",
		"name two with --stun ADDR; a --relay counts as one"},
}

// checkCarrier compares this machine's address, the router's outside one and
// the one that the internet sees. The last two may be unknown.
func checkCarrier(local, outside, public netip.Addr) (finding, *bool) {
	shared := netip.MustParsePrefix("100.64.0.0/10")
	behind := func(format string, args ...any) (finding, *bool) {
		return finding{"cgnat", verdictWarning, fmt.Sprintf(format, args...),
			"a port on your router cannot be reached from outside, so host with --relay"}, new(true)
	}
	switch {
	case shared.Contains(local):
		return behind("this machine's address %v is one that a provider or a VPN shares out", local)
	case shared.Contains(outside):
		return behind("the router's address %v is one that the provider shares out", outside)
	case outside.IsPrivate():
		return behind("the router's address %v is private: there is a second NAT, the provider's or your own", outside)
	case outside.IsValid() && public.Is4() && outside != public:
		return behind("the router has %v, but the internet sees %v", outside, public)
	case outside.IsValid():
		return finding{"cgnat", verdictOK, fmt.Sprintf("no: the router has the public address %v", outside), ""}, new(false)
	case local == public && !local.IsLoopback():
		return finding{"cgnat", verdictOK, "no", ""}, new(false)
	}
	return finding{"cgnat", verdictSkipped, "unknown: the router does not tell its address",
		"if the router's own page shows an address from 100.64 to 100.127, only --relay will work"}, nil
}

// checkMapping also returns the router's outside address, if it tells.
func (d *doctor) checkMapping(ctx context.Context) (finding, netip.Addr) {
	mapping, err := nat.MapPort(ctx, d.session)
	if double, ok := errors.AsType[*nat.DoubleNATError](err); ok {
		return findingOf("port_mapping", verdictWarning, explainMapping(err)), double.Outside
	} else if err != nil {
		f := findingOf("port_mapping", verdictWarning, explainMapping(err))
		f.Detail = strings.TrimPrefix(f.Detail, "port mapping: ")
		return f, netip.Addr{}
	}
	f := finding{"port_mapping", verdictOK, fmt.Sprintf("the router forwarded %v by %s", mapping.Addr(), mapping.Method()),
		"host with --map-port"}
	if err := mapping.Close(); err != nil {
		f.Status, f.Detail = verdictWarning, fmt.Sprintf("%s, but did not remove it again: %v", f.Detail, err)
	}
	return f, mapping.Addr().Addr()
}

func (d *doctor) checkRelay(ctx context.Context) (finding, error) {
	if d.relay.Addr == "" {
		return finding{"relay", verdictSkipped, "none named", "to test one, add --relay ADDR"}, nil
	}
	client, err := relay.Register(ctx, d.session, d.relay)
	if err != nil {
		if err = explainServer(err); exitStatus(err) == exitUsage {
			return finding{}, err
		}
		return findingOf("relay", verdictFailed, err), nil
	}
	defer client.Close()
	// Our own session refuses everyone, so a refusal shows that the way is open.
	visitor, err := d.visit(ctx, client.Addr().String(), "", nil)
	if err == nil {
		visitor.leave()
	} else if _, refused := errors.AsType[*p2pnet.RefusedError](err); !refused {
		return finding{"relay", verdictFailed, fmt.Sprintf("it lent %v, but a player cannot reach that", client.Addr()),
			"on the relay, open the UDP range of --ports in the firewall, and check --advertise"}, nil
	}
	return finding{"relay", verdictOK, fmt.Sprintf("it lent %v, and a player can reach that", client.Addr()),
		"host with --relay " + d.relay.Addr}, nil
}

// visit joins as a tool, from a port of its own.
func (d *doctor) visit(ctx context.Context, target, password string, meter *datagramMeter) (*visit, error) {
	network, config := *d.network, d.config
	network.port = 0
	config.Tool, config.ManualSync, config.Password = true, true, password
	network.meter = meter
	return network.join(ctx, target, config)
}

func (d *doctor) checkTarget(ctx context.Context) (finding, error) {
	if d.target == "" {
		return finding{"target", verdictSkipped, "none named", "to test a host, give its code"}, nil
	}
	var sizes datagramMeter
	s, err := d.visit(ctx, d.target, d.config.Password, &sizes)
	_, refused := errors.AsType[*p2pnet.RefusedError](err)
	switch {
	case exitStatus(err) == exitUsage:
		return finding{}, err
	case refused:
		return findingOf("target", verdictWarning, fmt.Errorf("reachable, but %w", err)), nil
	case errors.Is(err, p2pnet.ErrNoAnswer):
		f := findingOf("target", verdictFailed, err)
		f.Advice = "check that the host is running and the code is right; from another network, it needs --relay or --map-port"
		return f, nil
	case err != nil:
		return findingOf("target", verdictFailed, err), nil
	}
	defer s.leave()
	defer keepUpdating(s.Session)()
	f := finding{"target", verdictOK, "the host answers", "p2pnet join " + d.target}
	for _, link := range s.Stats() {
		f.Detail += fmt.Sprintf(" in %s (%s)", ui.Latency(link.RTT), link.Via)
	}
	return checkDatagramSize(ctx, s, &sizes, f), nil
}

// A datagramMeter is a transport that notes the largest datagrams that it has sent and received.
type datagramMeter struct {
	net.PacketConn
	sent, received atomic.Int64
}

func (m *datagramMeter) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := m.PacketConn.ReadFrom(p)
	m.received.Store(max(m.received.Load(), int64(n)))
	return n, from, err
}

func (m *datagramMeter) WriteTo(p []byte, to net.Addr) (int, error) {
	m.sent.Store(max(m.sent.Load(), int64(len(p))))
	return m.PacketConn.WriteTo(p, to)
}

// checkDatagramSize amends the finding of a host that answers, if the path to it drops large datagrams.
func checkDatagramSize(ctx context.Context, s *visit, sizes *datagramMeter, f finding) finding {
	const (
		severalPackets = 4000 // bytes
		longestWait    = 10 * time.Second
		headerSlack    = 8 // bytes by which two full packets may differ
	)
	largest, measured := tool.LargestMessage(ctx, s.Session)
	passed := sizes.received.Load()
	ctx, cancel := context.WithTimeout(ctx, min(s.timeout, longestWait))
	defer cancel()
	_, err := s.Probe(ctx, p2pnet.ReliableOrdered, min(severalPackets, s.Limits().Message))
	if largest == p2pnet.MaxUnreliable {
		passed = sizes.received.Load()
	}
	limited := measured && (largest < p2pnet.MaxUnreliable || passed < sizes.sent.Load()-headerSlack)
	const advice = "raise the MTU of the VPN or tunnel on the way to 1280 or more, or join over WebSocket a host that has --ws"
	switch {
	case limited && err == nil:
		f.Status, f.Advice = verdictWarning, advice
		f.Detail += fmt.Sprintf(", but the path drops datagrams over about %d bytes; reliable messages get through in smaller ones", passed)
	case limited:
		f.Status, f.Advice = verdictFailed, advice
		f.Detail += fmt.Sprintf(", but the path drops datagrams over about %d bytes, so large messages never arrive", passed)
	case err != nil:
		f.Status, f.Advice = verdictWarning, "p2pnet ping "+s.target+" shows the loss"
		f.Detail += fmt.Sprintf(", but a message of %d bytes did not come back", severalPackets)
	}
	return f
}

func checkAudio() finding {
	devices, err := device.List()
	if errors.Is(err, device.ErrNotBuilt) {
		return finding{"audio", verdictSkipped, "this build has no audio devices", device.InstallHint()}
	} else if err != nil {
		return finding{"audio", verdictWarning, err.Error(), "check that the system's sound works; a session runs without it"}
	}
	f := finding{Name: "audio", Status: verdictOK, Advice: "hear yourself with p2pnet voice-loopback"}
	describe := func(role string, isDefault func(device.Info) bool) string {
		if i := slices.IndexFunc(devices, isDefault); i >= 0 {
			return fmt.Sprintf("%s %q", role, devices[i].Name)
		}
		f.Status, f.Advice = verdictWarning, "voice needs both; p2pnet voice-loopback --list-devices shows what there is"
		return "no " + role
	}
	microphone := describe("microphone", func(i device.Info) bool { return i.DefaultInput })
	speaker := describe("speaker", func(i device.Info) bool { return i.DefaultOutput })
	f.Detail = fmt.Sprintf("%s, %s; %s in all", microphone, speaker, ui.Count(len(devices), "device"))
	return f
}
