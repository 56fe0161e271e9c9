package p2pnet

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	// ProtocolVersion is the version of the wire protocol that this build speaks.
	ProtocolVersion = handshake.Version
	// DefaultPort is where a host listens unless told otherwise.
	DefaultPort = 7777
	// MaxName is the most bytes in the name of a peer, game, event or provider.
	MaxName = wire.MaxName
	// MaxUnreliable is the largest unreliable payload. A client that lists
	// several recipients has up to five bytes less for each.
	MaxUnreliable = 1100
	// MaxPayload is the most bytes in [Config].Payload, which must fit the handshake's last datagram.
	MaxPayload = wire.MaxPayload
)

// Bounds of the configurable limits, which also cap what a host can ask of a joiner.
const (
	mostPlayers   = wire.MaxPlayers
	mostTools     = 256
	mostMessage   = 16 << 20
	mostPeerQueue = 64 << 20
	mostSnapshot  = 1 << 30
	mostClock     = wire.MaxClock / 2
	leastQueue    = 16 << 10

	maxText = 512 // bytes in a reason or an error that travels
)

// ToolAccess is what a host allows tools, which inspect a session without playing.
type ToolAccess uint8

// The kinds of access.
const (
	ToolsAsPlayers ToolAccess = iota // they see and do what a new player may
	ToolsOff                         // they are refused
	ToolsFull                        // they see hidden state too
)

// Config is a peer's settings. The zero value hosts on [DefaultPort], or joins from any port.
type Config struct {
	// Name is what others see of this peer. It need not be unique.
	Name string
	// Game keeps other games out: a player's must equal the host's.
	Game string
	// Password, if not empty, is needed to join. It is never sent. Composed and decomposed
	// accents (Unicode's NFC and NFD) count as the same.
	Password string
	// Identity is this peer's key. A player who comes back with the same one
	// before being dropped keeps its id. The zero value makes a fresh key.
	Identity Identity
	// Payload is what a joiner shows the host's Approve, such as its build, its mods or a ticket: up to [MaxPayload]
	// bytes of any kind. It is encrypted, and goes to each later host of the session too. A host of the first release ignores it.
	Payload string

	// Listen is the local UDP address, such as "127.0.0.1:0". It is not used with Transports.
	Listen string
	// Transports replace the UDP socket. The session closes them, even if it fails to start.
	// IP addresses are dialled through the first, and others through the one that is their [Resolver].
	Transports []net.PacketConn
	// ExtraTransports, such as Steam or Bluetooth, serve beside the UDP socket or Transports, and are closed like those.
	ExtraTransports []net.PacketConn
	// Advertise replaces the local addresses in the code and the invite. Port 0 means the listening port.
	Advertise []netip.AddrPort
	// Private keeps this peer's addresses and endpoints from other players, and so turns
	// hole punching off. On the host it does so for everyone.
	Private bool

	// Timeout is how long a peer may be silent before it is dropped: 30 s by default.
	Timeout time.Duration
	// ConnectTimeout is how long Join waits without an answer: 5 s by default, or 15 s with a Steam or Bluetooth transport.
	ConnectTimeout time.Duration
	// NoRepeats leaves loss to resends alone, instead of repeating small reliable messages on a lossy link.
	// It applies to both directions of this peer's links.
	NoRepeats bool
	// Limits caps what peers can ask of this one.
	Limits Limits

	// Tool joins without a player's slot or a place in the roster, and whatever the game id.
	Tool bool
	// ManualSync leaves asking for the snapshot to [Session.Sync]. Otherwise the first Update asks.
	ManualSync bool
	// Known is state that a joiner has from earlier, such as the [Session.Snapshot] of its last visit. The host
	// then sends only what differs from it. It is never loaded itself, and must not change until the joiner is synced.
	Known *Snapshot

	// Dedicated makes a host that takes no player's slot.
	Dedicated bool
	// Tools is what the host allows tools.
	Tools ToolAccess
	// Migrate, on the host, lets another player take over when it leaves or fails.
	Migrate bool
	// AnySurvivor, on the host, is Migrate without the need for a majority, so that a game of two outlives
	// its host's crash. A player who is merely cut off for 5 s then hosts a session of its own, and
	// loses what it did there when the two merge. Set Rejoin with it.
	AnySurvivor bool
	// Rejoin makes this peer go on as a client if, as host, it yields to another host
	// of its session. Otherwise it ends as [ReasonReplaced]. See [Session.OnMerge].
	Rejoin bool
	// Clock is where a host's [Session.Now] starts, such as the time that a saved game had reached.
	Clock time.Duration
	// Approve, if set, decides inside Update who may join. It returns nil to admit,
	// [ErrUndecided] to be asked again, or an error whose text the joiner sees.
	Approve func(Applicant) error

	// Logger gets the session's diagnostics. Nil logs nothing.
	Logger *slog.Logger
	// Trace, if set, gets every packet, on a background goroutine.
	Trace func(Packet)
}

// Limits are a session's caps. A zero field takes its default.
// Joiners adopt the host's Players, Message and PeerQueue.
type Limits struct {
	Players      int           // host included: 16, at most 256
	Tools        int           // at once: 8, at most 256
	Message      int           // bytes in a reliable payload: 1 MiB, at most 16 MiB and half of PeerQueue
	Snapshot     int           // bytes: 64 MiB, at most 1 GiB
	PeerQueue    int           // bytes waiting per peer and direction: 4 MiB, from 16 KiB to 64 MiB
	SessionQueue int           // bytes waiting in all: 256 MiB
	Handshakes   int           // unfinished joins that a host remembers: 1,024
	EventRate    int           // events a second that the host takes from one peer: no limit
	Away         time.Duration // silence before a peer is away: 3 s
	Join         time.Duration // how long joining may take in all: 30 s, or ConnectTimeout if that is longer
}

// Applicant is someone who knows the password and asks to join.
type Applicant struct {
	Name string
	Key  Key
	Tool bool
	Addr net.Addr
	// Payload is its Config.Payload.
	Payload string
}

func (c Config) withDefaults() (Config, error) {
	if c.Timeout < 0 || c.ConnectTimeout < 0 {
		return c, fmt.Errorf("%w: a time-out is negative", ErrBadConfig)
	}
	if c.Clock < 0 || c.Clock > mostClock {
		return c, fmt.Errorf("%w: the clock must start from 0 to 50 years, not at %v", ErrBadConfig, c.Clock)
	}
	if len(c.Payload) > MaxPayload {
		return c, fmt.Errorf("%w: the payload has %d bytes, and the limit is %d", ErrBadConfig, len(c.Payload), MaxPayload)
	}
	if c.Tools > ToolsFull {
		return c, fmt.Errorf("%w: unknown tool access %d", ErrBadConfig, c.Tools)
	}
	for _, name := range []string{c.Name, c.Game} {
		if err := checkLabel(name); err != nil {
			return c, fmt.Errorf("%w: %w", ErrBadConfig, err)
		}
	}
	c.Timeout = cmp.Or(c.Timeout, 30*time.Second)
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, c.usualConnectTimeout())
	c.Limits.Join = cmp.Or(c.Limits.Join, max(30*time.Second, c.ConnectTimeout))
	c.Limits = c.Limits.withDefaults()
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	if c.Identity == (Identity{}) {
		c.Identity = NewIdentity()
	}
	return c, c.Limits.check()
}

// usualConnectTimeout is longer with Steam, which may take 10 s to find a route, and over Bluetooth, where a
// connection can begin only at one of the host's advertisements. Those are 1.28 s apart, and joiners take turns.
func (c Config) usualConnectTimeout() time.Duration {
	for _, conn := range c.allTransports() {
		if local := conn.LocalAddr(); local != nil && slices.Contains([]Via{ViaSteam, ViaBluetooth}, Via(local.Network())) {
			return 15 * time.Second
		}
	}
	return 5 * time.Second
}

func (c Config) allTransports() []net.PacketConn {
	return slices.Concat(c.Transports, c.ExtraTransports)
}

func (l Limits) withDefaults() Limits {
	l.Players = cmp.Or(l.Players, 16)
	l.Tools = cmp.Or(l.Tools, 8)
	l.PeerQueue = cmp.Or(l.PeerQueue, max(4<<20, 4*min(l.Message, mostMessage)))
	l.Message = cmp.Or(l.Message, min(1<<20, l.PeerQueue/2))
	l.Snapshot = cmp.Or(l.Snapshot, 64<<20)
	l.SessionQueue = cmp.Or(l.SessionQueue, 256<<20)
	l.Handshakes = cmp.Or(l.Handshakes, 1024)
	l.Away = cmp.Or(l.Away, 3*time.Second)
	return l
}

func (l Limits) check() error {
	for _, r := range []struct {
		what               string
		value, least, most int
	}{
		{"players", l.Players, 1, mostPlayers},
		{"tools", l.Tools, 1, mostTools},
		{"bytes queued for a peer", l.PeerQueue, leastQueue, mostPeerQueue},
		{"bytes in a message", l.Message, 1, min(mostMessage, l.PeerQueue/2)},
		{"bytes in a snapshot", l.Snapshot, 1, mostSnapshot},
	} {
		if r.value < r.least || r.value > r.most {
			return fmt.Errorf("%w: the limit on %s must be from %d to %d, not %d", ErrBadConfig, r.what, r.least, r.most, r.value)
		}
	}
	if l.SessionQueue < 0 || l.Handshakes < 0 || l.EventRate < 0 || l.Away < 0 || l.Join < 0 {
		return fmt.Errorf("%w: a limit is negative", ErrBadConfig)
	}
	return nil
}

// checkLabel checks a name that may be empty.
func checkLabel(name string) error {
	switch {
	case len(name) > MaxName:
		return fmt.Errorf("%w: %.20q... has %d bytes, and the limit is %d", ErrBadName, name, len(name), MaxName)
	case !utf8.ValidString(name):
		return fmt.Errorf("%w: %q is not UTF-8", ErrBadName, name)
	}
	return nil
}

func checkName(name string) error {
	if name == "" {
		return fmt.Errorf("%w: it is empty", ErrBadName)
	}
	return checkLabel(name)
}
