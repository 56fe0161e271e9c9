package bluetooth

import (
	"net"

	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
)

// Network is what lan.AdvertiseOn, lan.BrowseConfig and lan.MatchConfig take to work over Bluetooth.
// An adapter serves one advertiser or matchmaker at a time, and any number of browsers.
func (a *Adapter) Network() lan.Network { return network{a} }

type network struct{ adapter *Adapter }

func (network) Name() string { return address.Bluetooth }

// Listen cannot insist on the port: a lobby that merges has two sessions for a moment.
func (n network) Listen() (net.PacketConn, error) { return n.adapter.ListenWhenFree(), nil }

func (n network) Speak(game string) (discovery.Medium, error) { return openSpeaker(n.adapter, game) }

func (n network) Browse(game string) (discovery.Medium, error) {
	return openBrowser(n.adapter, game), nil
}
