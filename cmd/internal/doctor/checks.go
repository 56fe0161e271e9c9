package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/reach"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/internal/netif"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/nat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
	"github.com/p2pnet/p2pnet/pkg/voice/device"
)

// A doctor hosts a session that admits nobody, and tries on it each way of being reached.
type doctor struct {
	Options
	config  p2pnet.Config
	session *p2pnet.Session
	path    pathReport
}

func (d *doctor) examine(ctx context.Context) (report doctorReport, err error) {
	if err := d.Network.Configure(&d.config); err != nil {
		return report, err
	}
	closed := d.config
	closed.Password, closed.Tools = "", p2pnet.ToolsOff
	if d.session, err = d.Network.Host(closed); err != nil {
		return report, err
	}
	defer d.session.Close()
	d.session.SetOpen(false)
	go func() { _ = d.session.Run(ctx) }()
	addrs := d.session.Addrs()
	if len(addrs) == 0 {
		return report, problem.Usagef("a join code cannot hold %v; choose another address for --bind", d.session.LocalAddr())
	}
	own := addrs[0]
	local := own.Addr()

	var (
		seen                                        nat.Report
		outside                                     netip.Addr
		mapping, relayed, target, devices, wireless finding
		relayErr, targetErr                         error
		checking                                    sync.WaitGroup
	)
	checking.Go(func() { wireless = checkBluetooth(d.Network.Bluetooth) })
	checking.Go(func() { devices = checkAudio() })
	checking.Go(func() { target, targetErr = d.checkTarget(ctx) })
	checking.Go(func() { relayed, relayErr = d.checkRelay(ctx) })
	checking.Go(func() { seen = nat.Inspect(ctx, d.session, d.stunServers()...) })
	checking.Go(func() { mapping, outside = d.checkMapping(ctx) })
	checking.Wait()

	servers, stunErr := checkSTUN(seen.Probes[:len(d.STUN)], own.Port())
	for _, err := range []error{targetErr, relayErr, stunErr} {
		if err != nil {
			return report, err
		}
	}
	report.NAT, report.pathReport = seen.Kind, d.path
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
		[]finding{natFindings[seen.Kind], carrier, mapping, relayed, target, devices, wireless})
	return report, cmp.Or(ctx.Err(), network.Outcome(d.session))
}

func (d *doctor) stunServers() []string {
	server, err := address.Parse(d.Relay.Addr, relay.DefaultPort)
	if err != nil || d.Relay.Addr == "" { // checkRelay reports a malformed one
		return d.STUN
	}
	return append(slices.Clone(d.STUN), server.String())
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
	if _, err := netif.List(); err != nil {
		f.Status, f.Detail = verdictWarning, f.Detail+"; "+err.Error()
		f.Advice = "look up this machine's address in its settings, and host with --advertise IP"
	}
	return f, listed
}

// checkSTUN, like checkRelay and checkTarget, returns an error only for a malformed address.
func checkSTUN(probes []nat.Probe, ownPort uint16) (findings []finding, err error) {
	for _, p := range probes {
		if p.Err == nil {
			f := finding{"stun", verdictOK, fmt.Sprintf("%v sees %v, in %s", p.Server, p.Public, ui.Latency(p.RTT)), ""}
			if p.Public.Port() != ownPort {
				f.Advice = "the router changes ports, so the code of host --stun works only if the host's port is forwarded by hand"
			}
			findings = append(findings, f)
			continue
		}
		if err = reach.ExplainServer(p.Err); problem.KindOf(err) == problem.BadInput {
			return nil, err
		}
		findings = append(findings, findingOf("stun", verdictFailed, problem.Hint(err, "if this network blocks UDP, join a host that has --ws")))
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

// checkMapping also returns the router's outside address, if the router reports one.
func (d *doctor) checkMapping(ctx context.Context) (finding, netip.Addr) {
	mapping, err := nat.MapPort(ctx, d.session)
	if double, ok := errors.AsType[*nat.DoubleNATError](err); ok {
		return findingOf("port_mapping", verdictWarning, reach.ExplainMapping(err)), double.Outside
	} else if err != nil {
		f := findingOf("port_mapping", verdictWarning, reach.ExplainMapping(err))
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
	if d.Relay.Addr == "" {
		return finding{"relay", verdictSkipped, "none named", "to test one, add --relay ADDR"}, nil
	}
	client, err := relay.Register(ctx, d.session, d.Relay)
	if err != nil {
		if err = reach.ExplainServer(err); problem.KindOf(err) == problem.BadInput {
			return finding{}, err
		}
		return findingOf("relay", verdictFailed, err), nil
	}
	defer client.Close()
	// Our own session refuses everyone, so a refusal shows that the way is open.
	visitor, err := d.joinAsTool(ctx, client.Addr().String(), "", nil)
	if err == nil {
		visitor.Leave()
	} else if _, refused := errors.AsType[*p2pnet.RefusedError](err); !refused {
		return finding{"relay", verdictFailed, fmt.Sprintf("it lent %v, but a player cannot reach that", client.Addr()),
			"on the relay, open the UDP range of --ports in the firewall, and check --advertise"}, nil
	}
	return finding{"relay", verdictOK, fmt.Sprintf("it lent %v, and a player can reach that", client.Addr()),
		"host with --relay " + d.Relay.Addr}, nil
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
