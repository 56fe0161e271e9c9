// Package bluetooth carries sessions over Bluetooth Low Energy, and lets package
// lan find them there. It works on Linux, for any user, and pairs nothing.
//
// [Open] an [Adapter]. [Adapter.Listen] then gives a session its transport, and the
// others join a target such as "bt:AA:BB:CC:DD:EE:FF". [Adapter.Network] makes
// package lan advertise, browse and elect a host over Bluetooth.
//
// The package is tested on Linux's Bluetooth stack with virtual adapters. It has not been run on a radio.
package bluetooth

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
)

// MaxJoiners is how many other adapters may be connected to one host.
const MaxJoiners = 7

// The L2CAP ports (PSMs), from the range that Low Energy leaves to applications.
const (
	sessionPort = 0xb7
	detailsPort = 0xb8
)

// The reasons why [Open] fails on Linux. On another system its error wraps errors.ErrUnsupported.
var (
	ErrNoAdapter = errors.New("no Bluetooth adapter")
	ErrBlocked   = errors.New("the Bluetooth adapter is blocked")
	ErrOff       = errors.New("the Bluetooth adapter is off")
	ErrNoService = errors.New("the Bluetooth service, bluetoothd, does not answer")
)

// A channel is an L2CAP connection. Each Read and Write is one whole datagram, and Close interrupts both.
type channel = io.ReadWriteCloser

type listener interface {
	accept() (channel, mac, error)
	Close() error
}

// A radio is the operating system's side of an adapter.
type radio interface {
	// listen fails with p2pnet.ErrPortInUse if the port is taken.
	listen(port uint16) (listener, error)
	dial(ctx context.Context, to mac, port uint16) (channel, error)
	// advertise replaces the advertisement, which is what lets others connect. It may have no service data.
	advertise(ctx context.Context, data serviceData) error
	stopAdvertising(ctx context.Context)
	scan(ctx context.Context) error
	stopScanning(ctx context.Context)
	// watch runs until ctx ends. It reports each advertisement that a scan hears,
	// and each event after which the adapter may have stopped advertising.
	watch(ctx context.Context, heard func(from mac, data serviceData), disturbed func())
	close() error
}

// An Adapter is one of this machine's Bluetooth adapters. It is safe for concurrent use.
type Adapter struct {
	name       string
	address    mac
	radio      radio
	advertiser *advertiser
	scanner    *scanner
	full       atomic.Bool // MaxJoiners are connected
	tasks      *tasks
}

// Open opens the adapter with a name such as "hci0", or the first one that works if name is empty.
// It changes none of the adapter's settings, and transmits nothing yet.
func Open(name string) (*Adapter, error) { return open(name) }

func newAdapter(name string, address mac, r radio) *Adapter {
	a := &Adapter{
		name: name, address: address, radio: r,
		advertiser: newAdvertiser(r), scanner: newScanner(r), tasks: newTasks(context.Background()),
	}
	a.tasks.start(func() { a.advertiser.run(a.tasks.ctx) })
	a.tasks.start(func() { a.scanner.run(a.tasks.ctx) })
	a.tasks.start(func() { r.watch(a.tasks.ctx, a.scanner.hear, a.advertiser.renew) })
	return a
}

// Name returns the system's name for the adapter, such as "hci0".
func (a *Adapter) Name() string { return a.name }

// Addr returns the adapter's address, whose text is the target that others join.
func (a *Adapter) Addr() net.Addr { return addr{mac: a.address} }

// Close ends everything that uses the adapter, so close its sessions first.
func (a *Adapter) Close() error {
	a.tasks.stop()
	return a.radio.close()
}
