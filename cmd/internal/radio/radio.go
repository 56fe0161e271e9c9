// Package radio opens the Bluetooth adapter that the flags name, and explains what goes wrong.
package radio

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/bluetooth"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
)

// Options are the Bluetooth flags. The adapter is opened when it is first needed.
type Options struct {
	On    bool
	Name  string // of the adapter
	Hosts bool   // the command starts a session, which others must be able to dial

	mu      sync.Mutex
	adapter *bluetooth.Adapter
}

// Adapter returns the same adapter to every caller.
func (o *Options) Adapter() (_ *bluetooth.Adapter, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.adapter == nil {
		o.adapter, err = bluetooth.Open(o.Name)
	}
	return o.adapter, Explain(err)
}

// Listen opens a session's transport.
func (o *Options) Listen(context.Context) (net.PacketConn, error) {
	adapter, err := o.Adapter()
	if err != nil {
		return nil, err
	}
	if !o.Hosts {
		return adapter.ListenWhenFree(), nil
	}
	conn, err := adapter.Listen()
	return conn, Explain(err)
}

// Network returns where to discover sessions. Without --bluetooth that is nil, which means the IP network.
func (o *Options) Network() (lan.Network, error) {
	if !o.On {
		return nil, nil //nolint:nilnil // nil is package lan's name for the IP network
	}
	adapter, err := o.Adapter()
	if err != nil {
		return nil, err
	}
	return adapter.Network(), nil
}

// Close releases the adapter, if it was opened.
func (o *Options) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.adapter != nil {
		_ = o.adapter.Close() // the program is ending, and bluetoothd cleans up after it
	}
}

// Explain adds a hint to a failure of Bluetooth.
func Explain(err error) error {
	switch {
	case errors.Is(err, bluetooth.ErrNoAdapter):
		return problem.Hint(err, `"bluetoothctl list" shows the adapters; any with Bluetooth 4.0 or later will do`)
	case errors.Is(err, bluetooth.ErrBlocked):
		return problem.Hint(err, `turn off airplane mode and any radio switch, or run "rfkill unblock bluetooth"`)
	case errors.Is(err, bluetooth.ErrOff):
		return problem.Hint(err, `turn Bluetooth on in the system's settings, or run "bluetoothctl power on"`)
	case errors.Is(err, bluetooth.ErrNoService):
		return problem.Hint(err, `install BlueZ, and start it with "systemctl start bluetooth"`)
	case errors.Is(err, p2pnet.ErrPortInUse):
		return problem.Hint(err, "stop the program that has it, or choose another adapter with --adapter NAME")
	case errors.Is(err, errors.ErrUnsupported):
		return problem.Hint(err, `over Wi-Fi, even a phone's hotspot, "p2pnet play" does the same`)
	}
	return err
}
