package player

import (
	"cmp"
	"path/filepath"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// relaySeed returns what gets a server the same code from its relay after a restart, or "" for any other host.
// The save, or else the local address, tells apart two servers that share an identity.
func (o *Options) relaySeed(s *p2pnet.Session) string {
	isServer := o.Server.Save != "" || o.Session.Dedicated
	if !isServer || o.Reach.Relay.Addr == "" {
		return ""
	}
	if o.Identity == "" {
		if o.Server.Save != "" {
			o.Network.Out.Warnf("without --identity, the relay gives this host a new code at each start")
		}
		return ""
	}
	secret, _ := o.Session.Identity.MarshalText() // it never fails
	var save string
	if o.Server.Save != "" {
		save, _ = filepath.Abs(o.Server.Save) // the address stands in if it fails
	}
	return string(secret) + cmp.Or(save, s.LocalAddr().String())
}
