package p2pnet

import (
	"io"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/endpoint"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// maxReports bounds the traces, and the log records, that wait for the background goroutine.
const maxReports = 16384

// env is what every part of the core works in: the settings, the time, randomness, this peer's addresses and the log.
type env struct {
	cfg    Config     // a joiner replaces Limits.Message and PeerQueue with its host's
	rules  wire.Rules // the host's; they hold the limit on players
	secret handshake.Secret
	own    endpoint.Own
	now    time.Time
	random io.Reader
	pauses pauseMeter

	hasProviders bool // the game has state that a snapshot would replace
	mayHoldState bool // it may have some of that state before its first snapshot

	packedEvent uint32 // see system.SetPacker
	newPacker   func() addon.Packer

	observer atomic.Pointer[tap.Observer] // a capture; Update reads it without the lock

	logs   []slog.Record
	traces []Packet
	head   []byte // scratch space for a message's header
}

func (e *env) private() bool { return e.cfg.Private || e.rules.Private }

// overflowLimit is the most that a queue holds of changes and answers, which are not refused when it is full.
func (e *env) overflowLimit() int { return 2*e.cfg.Limits.PeerQueue + e.cfg.Limits.Snapshot }

func (e *env) greeting() wire.Greeting {
	return wire.Greeting{Message: e.cfg.Limits.Message, PeerQueue: e.cfg.Limits.PeerQueue, NoRepeats: e.cfg.NoRepeats, Features: wire.AllFeatures}
}

func (e *env) request() wire.Request {
	return wire.Request{
		Name: e.cfg.Name, Game: e.cfg.Game, Tool: e.cfg.Tool,
		CanHost: e.own.Socket.UDP, Private: e.cfg.Private, NoRepeats: e.cfg.NoRepeats, Features: wire.AllFeatures,
		SnapshotLimit: e.cfg.Limits.Snapshot, Payload: []byte(e.cfg.Payload),
	}
}

// newDialer begins a handshake with the holder of hostKey, or with anyone if that is zero.
func (e *env) newDialer(hostKey Key, request wire.Request, targets int) *handshake.Dialer {
	return handshake.NewDialer(handshake.DialConfig{
		Static: e.cfg.Identity.static, Password: e.cfg.Password, Secret: e.secret, HostKey: hostKey,
		Request: wire.Marshal(request), Targets: targets, Random: e.random, Normalizes: normalizesPassword,
	}, e.now)
}

func normalizesPassword(hostGreeting []byte) bool {
	terms, err := wire.Unmarshal[wire.Greeting](hostGreeting)
	return err == nil && terms.Features.Has(wire.NormalPassword)
}

// codePlace is what the code and the invite hold while this peer is the host.
func (e *env) codePlace() endpoint.Place {
	advertised := e.own.Advertised()
	if e.private() && len(advertised) > 0 {
		return endpoint.Place{Addrs: advertised}
	}
	return endpoint.Place{Addrs: endpoint.Merge(advertised, e.own.Direct(e.rules.Loopback)), Endpoints: e.own.Endpoints()}
}

// routes returns the ways to another peer's place. near is the IP address by which that peer, or the session, was last reached.
func (e *env) routes(to endpoint.Place, near netip.AddrPort) []endpoint.Route {
	if !near.IsValid() && (e.rules.Loopback || e.own.Bound.Addr().IsLoopback()) { // they met on another network
		near = netip.AddrPortFrom(netip.IPv6Loopback(), 0)
	}
	return e.own.Routes(to, near)
}

// sendClear sends a datagram that is no part of a connection.
func (e *env) sendClear(to endpoint.Route, packet []byte) {
	if len(packet) > 0 {
		e.traceClear(to, packet, true)
		to.Send(packet)
	}
}

// log queues a record, since a handler is the game's code and may block.
func (e *env) log(level slog.Level, text string, attrs ...slog.Attr) {
	if len(e.logs) < maxReports && e.cfg.Logger.Handler() != slog.DiscardHandler {
		record := slog.NewRecord(e.now, level, text, 0)
		record.AddAttrs(attrs...)
		e.logs = append(e.logs, record)
	}
}

func peerAttr(id PeerID) slog.Attr { return slog.Uint64("peer", uint64(id)) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
