package bluetooth

import (
	"fmt"
	"net"
	"strings"

	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A mac is an adapter's public address, in the order in which it is written.
type mac [6]byte

func parseMAC(text string) (mac, bool) {
	hardware, err := net.ParseMAC(text)
	if err != nil || len(hardware) != len(mac{}) {
		return mac{}, false
	}
	return mac(hardware), true
}

// An addr is the far end of one channel.
type addr struct {
	mac mac
	// caller is 0 for the program that listens on that adapter. It counts from 1 for those
	// that have called us from there, since a player and a tool may share an adapter.
	caller uint8
}

func (a addr) Network() string { return address.Bluetooth }

// String gives a second caller a suffix, or the session would take it for the first one starting again.
func (a addr) String() string {
	text := address.BluetoothPrefix + strings.ToUpper(net.HardwareAddr(a.mac[:]).String())
	if a.caller > 1 {
		return fmt.Sprint(text, "/", a.caller)
	}
	return text
}

func parseTarget(target string) (addr, error) {
	text, found := strings.CutPrefix(strings.ToLower(target), address.BluetoothPrefix)
	text, _, _ = strings.Cut(text, "/") // only the program that listens there can be dialled
	m, valid := parseMAC(text)
	if !found || !valid {
		return addr{}, fmt.Errorf("%w: %q is not like bt:AA:BB:CC:DD:EE:FF", p2pnet.ErrBadTarget, target)
	}
	return addr{mac: m}, nil
}
