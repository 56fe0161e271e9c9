package player

import (
	"cmp"
	"path/filepath"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// relaySeed tells apart two servers that share an identity, by the save or else the local address, so that each gets
// its own code back whichever starts first. For any other host it returns "", and the code follows from the identity alone.
func (o *Options) relaySeed(s *p2pnet.Session) string {
	isServer := o.Server.Save != "" || o.Session.Dedicated && o.Network.Port != 0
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
