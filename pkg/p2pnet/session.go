package p2pnet

import (
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Session is one peer's part in a game. Its methods are safe from any goroutine,
// except that Update, Run, Snapshot and Restore belong to the game's.
type Session struct {
	now func() time.Time
	log *slog.Logger

	events    registry
	on        callbacks
	providers providerSet

	mu   sync.Mutex // guards core, view and shell; never held across a wait or a callback
	core *core
	view view
	*shell

	updating     atomic.Bool // whoever sets it owns dispatcher
	running      atomic.Int32
	hasLocal     atomic.Bool
	closeCalled  atomic.Bool
	lossReported atomic.Bool // Close has returned ErrNotDelivered, which it does once
	dispatcher
}

// view is the session as the game has been told of it.
type view struct {
	host         PeerID
	hostFeatures wire.Features // kept here, since that host's link may be gone before the game hears of it
	peers        peerList
	synced       bool
}

func (s *Session) resetView() {
	s.view = view{host: s.core.roster.hostID(), synced: s.core.host != nil}
	if k := s.core.client; k != nil && k.up.link != nil {
		s.view.hostFeatures = k.up.link.features
	}
	for _, m := range s.core.roster.members {
		s.view.peers = append(s.view.peers, m.Peer)
	}
}

// ID returns this peer's id, which never changes.
func (s *Session) ID() PeerID { return get(s, func(c *core) PeerID { return c.roster.self }) }

// HostID returns the id of the peer that is the host.
func (s *Session) HostID() PeerID { return get(s, func(*core) PeerID { return s.view.host }) }

// IsHost reports whether this peer is the host.
func (s *Session) IsHost() bool {
	return get(s, func(c *core) bool { return s.view.host == c.roster.self })
}

// IsTool reports whether this peer joined as a tool.
func (s *Session) IsTool() bool { return s.core.env.cfg.Tool }

// Name returns this peer's name.
func (s *Session) Name() string { return s.core.env.cfg.Name }

// Game returns the host's game id.
func (s *Session) Game() string { return get(s, func(c *core) string { return c.env.rules.Game }) }

// Limits returns the limits in force.
func (s *Session) Limits() Limits {
	return get(s, func(c *core) Limits {
		limits := c.env.cfg.Limits
		limits.Players = c.env.rules.Players
		return limits
	})
}

// Logger returns the session's logger, which is never nil.
func (s *Session) Logger() *slog.Logger { return s.log }

// LocalAddr returns the address of the session's socket.
func (s *Session) LocalAddr() net.Addr { return s.localAddr }

// Addrs returns where newcomers reach the host, best first. On a joiner, that is where it did.
func (s *Session) Addrs() []netip.AddrPort {
	return get(s, func(c *core) []netip.AddrPort { return slices.Clone(c.hostPlace().Addrs) })
}

// Endpoints is Addrs for networks other than IP, such as Steam and Bluetooth. Each Address is a target for [Join].
func (s *Session) Endpoints() []joincode.Endpoint {
	return get(s, func(c *core) []joincode.Endpoint { return c.invite().Endpoints })
}

// Advertise puts addresses at the front of the code and the invite until withdraw is
// called. A joiner's are where the others reach it should it become host.
func (s *Session) Advertise(addrs ...netip.AddrPort) (withdraw func()) {
	return s.advertise(addrs).Withdraw
}

// Code returns what friends pass to [Join]: ten characters, or the invite if the
// best address is not IPv4. It is empty only if the host has no address that another machine could
// dial: an IPv6 link-local one, or a transport that is no [Resolver] of its own address. [Host] logs a warning then.
func (s *Session) Code() string {
	if addrs := s.Addrs(); len(addrs) > 0 {
		if code, err := joincode.Encode(addrs[0]); err == nil {
			return code
		}
	}
	return s.Invite()
}

// Invite returns a longer code that holds all of Addrs and Endpoints and the host's key,
// so a joiner can tell that it reached the right host. The first release reads only one without endpoints.
func (s *Session) Invite() string {
	text, err := get(s, (*core).invite).Encode()
	if err != nil {
		return ""
	}
	return text
}

func (c *core) invite() joincode.Invite {
	place := c.hostPlace()
	invite := joincode.Invite{Addrs: place.Addrs}
	for _, e := range place.Endpoints {
		if e.Address != "" {
			invite.Endpoints = append(invite.Endpoints, joincode.Endpoint{Network: e.Network, Address: e.Address})
		}
	}
	if host := c.roster.get(c.roster.hostID()); host != nil {
		invite.HostKey = host.Key
	}
	return invite
}

// Done is closed once the session has ended and let go of its sockets.
func (s *Session) Done() <-chan struct{} { return s.done }

// Err returns nil while the session runs, and then a [*DisconnectError].
// One more Update dispatches what had arrived.
func (s *Session) Err() error {
	if why := get(s, func(c *core) *DisconnectError { return c.life.why }); why != nil {
		return why
	}
	return nil
}
