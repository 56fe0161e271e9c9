package address

import (
	"fmt"
	"strings"
)

// The networks whose addresses people type as a target, and how those begin.
const (
	Steam           = "steam"
	SteamPrefix     = "steam:"
	Bluetooth       = "bluetooth"
	BluetoothPrefix = "bt:"
)

// The most bytes in the two parts of an endpoint.
const (
	maxNetwork  = 16
	maxEndpoint = 64
)

// NetworkOf returns Steam or Bluetooth for a target on one of those, even a mistyped one, and otherwise "".
// "steam:7777" is a port on a machine called steam.
func NetworkOf(target string) string {
	target = strings.ToLower(strings.TrimSpace(target))
	_, err := Parse(target, 0)
	switch {
	case err == nil:
	case strings.HasPrefix(target, SteamPrefix):
		return Steam
	case strings.HasPrefix(target, BluetoothPrefix):
		return Bluetooth
	}
	return ""
}

// CheckEndpoint says whether an address on a network other than IP can stand in an invite and a roster.
func CheckEndpoint(network, address string) error {
	if !isWord(network, maxNetwork) {
		return fmt.Errorf("the network %.20q is not 1 to %d printable ASCII characters without a space", network, maxNetwork)
	}
	if !isWord(address, maxEndpoint) {
		return fmt.Errorf("the address %.70q is not 1 to %d printable ASCII characters without a space", address, maxEndpoint)
	}
	return nil
}

func isWord(text string, most int) bool {
	return text != "" && len(text) <= most && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
