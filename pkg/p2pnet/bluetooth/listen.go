package bluetooth

import (
	"context"
	"fmt"
	"net"
	"time"
)

// Listen opens a session's transport, for Config.Transports or Config.ExtraTransports. It
// both dials and accepts, so it serves a host, and a joiner who may inherit the session.
// Only one transport can accept on an adapter: another fails with p2pnet.ErrPortInUse.
func (a *Adapter) Listen() (net.PacketConn, error) {
	l, release, err := a.listen(sessionPort)
	if err != nil {
		return nil, err
	}
	c := newConn(a)
	c.tasks.start(func() { c.serve(l, release) })
	return c, nil
}

// ListenWhenFree is [Adapter.Listen] for a joiner, which may share the adapter with
// another session. It can dial at once, and starts to accept as soon as it can.
func (a *Adapter) ListenWhenFree() net.PacketConn {
	c := newConn(a)
	c.tasks.start(func() {
		for {
			l, release, err := a.listen(sessionPort)
			if err == nil {
				c.serve(l, release)
				return
			}
			if !sleep(c.tasks.ctx, retryEvery) {
				return
			}
		}
	})
	return c
}

// listen takes a port, and advertises so that others can connect to it until release is called.
func (a *Adapter) listen(port uint16) (l listener, release func(), err error) {
	if a.tasks.ctx.Err() != nil {
		return nil, nil, net.ErrClosed
	}
	if l, err = a.radio.listen(port); err != nil {
		return nil, nil, fmt.Errorf("listening on the Bluetooth adapter %s: %w", a.name, err)
	}
	release = a.advertiser.hold()
	if err := a.advertiser.confirm(a.tasks.ctx); err != nil {
		release()
		_ = l.Close()
		return nil, nil, fmt.Errorf("the Bluetooth adapter %s cannot advertise: %w", a.name, err)
	}
	return l, release, nil
}

// serve passes each new channel to handle. When ctx ends, it closes l and returns.
func serve(ctx context.Context, l listener, handle func(channel, mac)) {
	defer func() { _ = l.Close() }()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		ch, from, err := l.accept()
		if err == nil {
			handle(ch, from)
		} else if !sleep(ctx, 100*time.Millisecond) { // the caller may have hung up already
			return
		}
	}
}
