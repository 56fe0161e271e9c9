package joincode

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/p2pnet/p2pnet/internal/address"
)

// MaxEndpoints is the most endpoints that an invite holds.
const MaxEndpoints = 4

// An Endpoint is an address on a network other than IP. Both parts are printable ASCII without spaces.
type Endpoint struct {
	// Network names the kind of transport, such as "steam" or "bluetooth": up to 16 characters.
	Network string
	// Address is the target that reaches it there, such as "bt:00:1A:7D:DA:71:13": up to 64 characters.
	Address string
}

// An endpoint's first byte says how it is written. The short forms keep the usual invites short.
const (
	formText = iota
	formSteam
	formBluetooth

	steamSize     = 8
	bluetoothSize = 6
)

func steamEndpoint(id []byte) Endpoint {
	return Endpoint{address.Steam, address.SteamPrefix + strconv.FormatUint(binary.BigEndian.Uint64(id), 10)}
}

func bluetoothEndpoint(device []byte) Endpoint {
	return Endpoint{address.Bluetooth, address.BluetoothPrefix + strings.ReplaceAll(fmt.Sprintf("% X", device), " ", ":")}
}

// appendEndpoint uses a short form only if that reads back as the very same text.
func appendEndpoint(body []byte, e Endpoint) ([]byte, error) {
	if err := address.CheckEndpoint(e.Network, e.Address); err != nil {
		return nil, invalid("%v", err)
	}
	number, _ := strconv.ParseUint(strings.TrimPrefix(e.Address, address.SteamPrefix), 10, 64)
	if id := binary.BigEndian.AppendUint64(nil, number); steamEndpoint(id) == e {
		return append(append(body, formSteam), id...), nil
	}
	device, _ := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(e.Address, address.BluetoothPrefix), ":", ""))
	if len(device) == bluetoothSize && bluetoothEndpoint(device) == e {
		return append(append(body, formBluetooth), device...), nil
	}
	body = append(body, formText, byte(len(e.Network)), byte(len(e.Address)))
	return append(body, e.Network+e.Address...), nil
}

// parseEndpoints reads the count and the endpoints, and returns what follows them.
func parseEndpoints(body []byte) (endpoints []Endpoint, rest []byte, err error) {
	if len(body) == 0 || body[0] < 1 || body[0] > MaxEndpoints {
		return nil, nil, errMalformed
	}
	endpoints, rest = make([]Endpoint, body[0]), body[1:]
	for i := range endpoints {
		endpoints[i], rest, err = parseEndpoint(rest)
		if err != nil {
			return nil, nil, err
		}
	}
	return endpoints, rest, nil
}

func parseEndpoint(body []byte) (Endpoint, []byte, error) {
	if len(body) == 0 {
		return Endpoint{}, nil, errMalformed
	}
	switch form, body := body[0], body[1:]; {
	case form == formSteam && len(body) >= steamSize:
		return steamEndpoint(body), body[steamSize:], nil
	case form == formBluetooth && len(body) >= bluetoothSize:
		return bluetoothEndpoint(body[:bluetoothSize]), body[bluetoothSize:], nil
	case form == formText && len(body) >= 2 && len(body) >= 2+int(body[0])+int(body[1]):
		middle, end, text := int(body[0]), int(body[0])+int(body[1]), body[2:]
		e := Endpoint{string(text[:middle]), string(text[middle:end])}
		if err := address.CheckEndpoint(e.Network, e.Address); err != nil {
			return Endpoint{}, nil, invalid("%v", err)
		}
		return e, text[end:], nil
	}
	return Endpoint{}, nil, errMalformed
}
