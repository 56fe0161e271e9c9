package p2pnet

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Ban keeps one identity out of a session.
type Ban struct {
	Key    Key
	Name   string // only to show in a list
	Reason string // which the banned player sees
	// Addr, if set, also turns away every newcomer from that IP address or IPv6 /64, since a new key costs nothing.
	// See [Session.PeerAddr]. Others who are playing from there stay.
	Addr netip.Addr
}

func (b *Ban) message() string {
	if b.Reason == "" {
		return "banned"
	}
	return clip("banned: " + b.Reason)
}

// Ban adds to the host's ban list, or replaces the entry with that key. A player or tool with the key is removed as
// [ReasonKicked], and refused from then on as [RefusedDenied].
//
// In a session that migrates, each player who could be host has the list too. They get
// no addresses if the session is private, nor that of a player who is.
func (s *Session) Ban(ban Ban) error {
	if ban.Key == (Key{}) {
		return fmt.Errorf("%w: a ban needs a key", ErrBadConfig)
	}
	if err := checkLabel(ban.Name); err != nil {
		return err
	}
	ban.Reason, ban.Addr = clip(ban.Reason), ban.Addr.Unmap().WithZone("")
	return s.tryAsHost(func(c *core) error {
		switch {
		case ban.Key == c.env.cfg.Identity.Key():
			return errors.New("the host cannot ban itself")
		case len(c.bans.byKey) >= wire.MaxBans && c.bans.byKey[ban.Key] == nil:
			return fmt.Errorf("%w: %d bans", ErrLimit, wire.MaxBans)
		}
		c.bans.add(ban)
		c.host.guests.needFeatures(wire.Compact) // the first release keeps no bans
		c.removeBanned()
		return nil
	})
}

// Unban takes a key off the host's ban list, with its address. It does nothing for a key that is not there.
func (s *Session) Unban(key Key) error {
	return s.tryAsHost(func(c *core) error {
		c.bans.remove(key)
		return nil
	})
}

// Bans returns the ban list, sorted by key. A client has it only if it could become the host.
func (s *Session) Bans() (bans []Ban) {
	s.do(func(c *core) {
		for _, entry := range c.bans.sorted() {
			bans = append(bans, entry.Ban)
		}
	})
	return bans
}

// removeBanned kicks the members whose keys are on the host's list.
func (c *core) removeBanned() {
	for _, m := range c.roster.members {
		if entry := c.bans.byKey[m.Key]; entry != nil {
			_ = c.host.kick(m.ID, DisconnectError{ReasonKicked, entry.message()}) // it fails only for one who has gone already
		}
	}
}
