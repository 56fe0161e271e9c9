package bluetooth

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// advertisingInterval is Linux's usual one.
const advertisingInterval = 1280 * time.Millisecond

// air is Bluetooth in memory, with the delays that the lab's emulator lacks. An advertisement is sent when
// it starts and then at intervals, and a scan reports it once. A caller must hear it, and can connect at the
// next one unless another caller does. A connection stops the advertising.
type air struct {
	mu     sync.Mutex
	radios []*airRadio
	apart  bool // nobody hears the radios of the other half
}

type airRadio struct {
	air     *air
	address mac
	started chan struct{}
	events  chan func(heard func(mac, serviceData), disturbed func())

	// Guarded by air.mu.
	advertising bool
	data        serviceData
	reported    map[mac]bool // nil unless it scans
	callers     []chan struct{}
	alerted     int // callers who have heard an advertisement, which are the first ones
	listeners   map[uint16]*airListener
	channels    []net.Conn
	dials       int
}

func (a *air) newAdapter() *Adapter {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := &airRadio{
		air: a, address: mac{0xaa, 0xbb, 0xcc, 0, 0, byte(len(a.radios))}, listeners: map[uint16]*airListener{},
		started: make(chan struct{}, 1), events: make(chan func(func(mac, serviceData), func()), 256),
	}
	a.radios = append(a.radios, r)
	return newAdapter("hci0", r.address, r)
}

func (a *air) locked(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

// breakChannels ends every connection, as interference would.
func (a *air) breakChannels() {
	a.locked(func() {
		for _, r := range a.radios {
			for _, ch := range r.channels {
				_ = ch.Close()
			}
		}
	})
}

func (r *airRadio) advertise(_ context.Context, data serviceData) error {
	r.air.locked(func() { r.advertising = false })
	time.Sleep(50 * time.Millisecond)
	r.air.locked(func() { r.advertising, r.data = true, data })
	notify(r.started)
	return nil
}

func (r *airRadio) stopAdvertising(context.Context) { r.air.locked(func() { r.advertising = false }) }

func (r *airRadio) scan(context.Context) error {
	r.air.locked(func() { r.reported = map[mac]bool{} })
	return nil
}

func (r *airRadio) stopScanning(context.Context) { r.air.locked(func() { r.reported = nil }) }

func (r *airRadio) close() error { return nil }

func (r *airRadio) watch(ctx context.Context, heard func(mac, serviceData), disturbed func()) {
	var next <-chan time.Time
	for {
		select {
		case event := <-r.events:
			event(heard, disturbed)
		case <-r.started:
			next = time.After(0)
		case <-next:
			next = time.After(advertisingInterval)
			r.air.locked(r.transmit)
		case <-ctx.Done():
			return
		}
	}
}

func (r *airRadio) transmit() {
	if !r.advertising {
		return
	}
	data := r.data
	for _, other := range r.air.radios {
		if other != r && other.reported != nil && !other.reported[r.address] && (!r.air.apart || r.address[5]%2 == other.address[5]%2) {
			other.reported[r.address] = true
			other.events <- func(heard func(mac, serviceData), _ func()) { heard(r.address, data) }
		}
	}
	defer func() { r.alerted = len(r.callers) }()
	if r.alerted > 0 {
		close(r.callers[0])
		r.callers, r.advertising = r.callers[1:], false
		r.events <- func(_ func(mac, serviceData), disturbed func()) { disturbed() }
	}
}

func (r *airRadio) dial(ctx context.Context, to mac, port uint16) (channel, error) {
	turn, peer := make(chan struct{}), &airRadio{}
	r.air.locked(func() {
		if i := slices.IndexFunc(r.air.radios, func(other *airRadio) bool { return other.address == to }); i >= 0 {
			peer = r.air.radios[i]
		}
		peer.callers = append(peer.callers, turn)
		r.dials++
	})
	select {
	case <-turn:
	case <-ctx.Done():
	}
	r.air.mu.Lock()
	defer r.air.mu.Unlock()
	if i := slices.Index(peer.callers, turn); i >= 0 {
		peer.callers = slices.Delete(peer.callers, i, i+1)
		if i < peer.alerted {
			peer.alerted--
		}
	}
	if ctx.Err() != nil || peer.listeners[port] == nil {
		return nil, errors.New("no connection")
	}
	near, far := net.Pipe()
	r.channels = append(r.channels, near)
	peer.listeners[port].calls <- airCall{far, r.address}
	return near, nil
}

type airCall struct {
	channel channel
	from    mac
}

type airListener struct {
	calls chan airCall
	close func()
}

func (r *airRadio) listen(port uint16) (listener, error) {
	r.air.mu.Lock()
	defer r.air.mu.Unlock()
	if r.listeners[port] != nil {
		return nil, p2pnet.ErrPortInUse
	}
	l := &airListener{calls: make(chan airCall, 16)}
	l.close = sync.OnceFunc(func() {
		r.air.locked(func() { delete(r.listeners, port) })
		close(l.calls)
	})
	r.listeners[port] = l
	return l, nil
}

func (l *airListener) accept() (channel, mac, error) {
	call, open := <-l.calls
	if !open {
		return nil, mac{}, net.ErrClosed
	}
	return call.channel, call.from, nil
}

func (l *airListener) Close() error {
	l.close()
	return nil
}
