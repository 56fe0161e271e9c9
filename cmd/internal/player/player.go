// Package player is the work of host, join and play: it opens a session, and gives it a console and sound.
package player

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/browse"
	"github.com/p2pnet/p2pnet/cmd/internal/console"
	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/reach"
	"github.com/p2pnet/p2pnet/cmd/internal/server"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/cmd/internal/sound"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/embedded"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
)

// Options are what host, join and play are told.
type Options struct {
	Stdin   io.Reader
	Game    *embedded.Session // if set, takes the place of the console
	Network *network.Options
	Session p2pnet.Config
	Bridge  bridge.Config
	Console console.Options
	Sound   sound.Options

	Identity string // a file
	Script   string // a file
	Duration time.Duration

	// For host alone.
	Reach     reach.Options
	WebSocket network.WebSocket
	LAN       bool
	Restore   string // a file
	Server    server.Options
}

// An origin is where sessions come from.
type origin struct {
	open   func(context.Context) (*p2pnet.Session, error)
	hosts  bool    // from the start, and not as an heir or by election
	search *search // for play
}

// Host starts a session, and plays in it until it ends or this peer leaves.
func (o *Options) Host(ctx context.Context) error {
	defer o.Server.Close()
	if err := o.Network.Steam.Check(); err != nil {
		return err
	}
	if err := o.configure(ctx); err != nil {
		return err
	}
	return o.run(ctx, origin{hosts: true, open: func(context.Context) (*p2pnet.Session, error) { return o.Network.Host(o.Session) }})
}

// Join is Host for a session that exists.
func (o *Options) Join(ctx context.Context, target string) error {
	if err := o.configure(ctx); err != nil {
		return err
	}
	return o.run(ctx, origin{open: func(ctx context.Context) (*p2pnet.Session, error) {
		visit, err := o.Network.Join(ctx, target, o.Session)
		if err != nil {
			return nil, err
		}
		return visit.Session, nil
	}})
}

// configure reads the files that the flags name, so that a bad one is found before anyone is joined.
func (o *Options) configure(ctx context.Context) (err error) {
	out := o.Network.Out
	o.Bridge.Timeout, o.Bridge.Stops, o.Reach.Advertise = o.Network.Timeout, !out.JSON, o.Session.Advertise
	o.Bridge.Files.Open, o.Bridge.Capture.Locate = openToSend, settings.ExpandPath
	o.Bridge.Impair = o.Network.Steer()
	o.Bridge.Prepare(&o.Session)
	err = o.Network.Configure(&o.Session)
	if err == nil && o.Bridge.Files.Receive != "" {
		err = makeInbox(o.Bridge.Files.Receive)
	}
	if err == nil {
		err = checkCapturePath(o.Bridge.Capture.Path)
	}
	if err == nil && o.Identity != "" {
		if o.Session.Identity, err = p2pnet.LoadIdentity(o.Identity); err != nil {
			err = problem.Usagef("%w", err)
		}
	}
	if err == nil {
		err = o.Network.CheckWebSocket(o.WebSocket)
	}
	if err == nil {
		err = o.Server.Configure(&o.Session, &o.Bridge)
	}
	if err == nil && o.Restore != "" && o.Bridge.Saves.Resume == nil {
		o.Bridge.Restore, err = dump.ReadWorld(out, o.Restore)
	}
	if err != nil {
		return err
	}
	return o.Sound.Check(ctx, o.Stdin, out)
}

func (o *Options) run(ctx context.Context, from origin) (err error) {
	if o.Script != "" {
		if o.Console.Script, err = console.OpenScript(o.Script); err != nil {
			return err
		}
		defer o.Console.Script.Close()
	}
	c, interruption := o.openFrontEnd(ctx)
	defer c.Close()
	ctx = interruption
	if from.search != nil { // a search may never end, so --for counts it too
		var cancel context.CancelFunc
		ctx, cancel = network.Lasting(ctx, o.Duration)
		defer cancel()
		from.search.emit = c.Bridge.Emit
	}
	for err = console.ErrSuperseded; errors.Is(err, console.ErrSuperseded); {
		var s *p2pnet.Session
		if s, err = from.open(ctx); err == nil {
			err = o.playIn(ctx, s, c, from)
		} else if ctx.Err() != nil && interruption.Err() == nil {
			return c.GiveUp(errors.New("no session was found in time"))
		}
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (o *Options) playIn(ctx context.Context, s *p2pnet.Session, c frontEnd, from origin) (err error) {
	// A signal cancels this context only while the session is set up. After that, sound runs until the session has closed.
	sessionCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopBeingInterruptible := context.AfterFunc(ctx, cancel)
	headset := &sound.Headset{Options: o.Sound, Out: o.Network.Out, Emit: c.Bridge.Emit}
	var listeners listeners
	defer func() {
		_ = s.Close() // the console has closed it, unless a preparation failed
		cancel()
		headset.Close()
		listeners.close()
	}()
	if from.hosts {
		o.Reach.Relay.Seed = o.relaySeed(s)
		err = listeners.open(sessionCtx, o, s, c.Bridge.Emit)
	} else {
		err = relay.Standby(s)
	}
	if err != nil {
		return err
	}
	if err := headset.Open(sessionCtx); err != nil {
		return err
	}
	o.Bridge.Voice = headset.Voice()
	if err := c.Attach(s, o.Bridge); err != nil {
		return o.explainAttach(err)
	}
	o.Bridge.Restore, o.Bridge.Saves.Resume = nil, nil // the world has it, and it may be large
	if err := o.Server.Serve(s, c.Bridge, o.Network.Out); err != nil {
		return err
	}
	listeners.announce(o, s, c.Bridge.Emit)
	headset.Start(sessionCtx, s, c.Bridge.VoiceChat())
	stopBeingInterruptible()

	superseded := func() bool { return false }
	if from.search != nil {
		from.search.follow(s, c.Bridge.Lobby())
		superseded = from.search.matchmaker.Merged
	}
	ctx, timeUp := network.Lasting(ctx, o.Duration)
	defer timeUp()
	return c.Play(ctx, superseded)
}

// explainAttach names the file that a session could not start from.
func (o *Options) explainAttach(err error) error {
	switch restoring := errors.As(err, new(bridge.RestoreError)); {
	case restoring && o.Bridge.Saves.Resume != nil:
		return server.Unusable(problem.Usagef("cannot restore %s: %w", o.Server.Save, err))
	case restoring:
		return problem.Usagef("cannot restore %s: %w", o.Restore, err)
	case errors.As(err, new(bridge.BanError)):
		return problem.Usagef("cannot use the bans in %s: %w", o.Server.Bans, err)
	case errors.As(err, new(*fs.PathError)): // of --capture
		return problem.Usage(err)
	}
	return err
}

// listeners are the ways to reach or find a hosted session, besides its UDP port.
type listeners struct {
	url         string // for WebSocket
	steamLobby  string
	unmap       func()
	advertisers []*lan.Advertiser
}

// open comes before the code is printed, since it can change the code.
func (l *listeners) open(ctx context.Context, o *Options, s *p2pnet.Session, emit func(events.Event)) (err error) {
	if o.WebSocket.Addr != "" {
		if l.url, err = o.Network.ServeWebSocket(s, o.WebSocket); err != nil {
			return err
		}
	}
	if l.steamLobby, err = o.Network.Steam.OpenLobby(ctx, s); err != nil {
		return err
	}
	if l.unmap, err = o.Reach.Open(ctx, s, o.Network.Out, emit); err != nil {
		return err
	}
	return l.advertise(o, s)
}

// advertise lets browse and play find the session, on each network that the flags name.
func (l *listeners) advertise(o *Options, s *p2pnet.Session) error {
	if o.LAN {
		advertiser, err := lan.Advertise(s)
		if err != nil {
			return browse.Explain(err)
		}
		l.advertisers = append(l.advertisers, advertiser)
	}
	nearby, err := o.Network.Bluetooth.Network()
	if nearby == nil {
		return err
	}
	advertiser, err := lan.AdvertiseOn(nearby, s)
	if err != nil {
		return browse.Explain(err)
	}
	l.advertisers = append(l.advertisers, advertiser)
	return nil
}

func (l *listeners) announce(o *Options, s *p2pnet.Session, emit func(events.Event)) {
	switch addrs := s.Addrs(); {
	case !s.IsHost(), o.Network.Bluetooth.On: // Bluetooth needs no network, and no code
	case len(addrs) == 0:
		emit(events.Warning("no join code can hold this address; after a %, each player names the interface of their own machine"))
	case addrs[0].Addr().IsLoopback() && !o.Network.Bind.IsLoopback() && o.Session.Advertise == nil:
		emit(events.Warning(network.WhyLoopback() + "; this loopback code works only on this machine"))
	}
	if l.url != "" {
		emit(events.WebSocket{URL: l.url})
	}
	if l.steamLobby != "" {
		emit(events.SteamLobby{Lobby: l.steamLobby})
	}
}

func (l *listeners) close() {
	for _, advertiser := range l.advertisers {
		_ = advertiser.Close()
	}
	if l.unmap != nil {
		l.unmap()
	}
}
