package wire

import (
	"net/netip"
	"slices"
)

// Bounds on bans.
const (
	MaxBans      = 4096
	MaxBanReason = 512
	// BansInPart is the most in one message, which keeps it within MaxControl.
	BansInPart = 128
)

// Ban is one entry of the ban list.
type Ban struct {
	Key    [32]byte   `cbor:"1,keyasint"`
	Name   string     `cbor:"2,keyasint,omitempty"`
	Reason string     `cbor:"3,keyasint,omitempty"`
	Addr   netip.Addr `cbor:"4,keyasint,omitzero"`
}

// BanOp says what a BanChange does with its entries.
type BanOp uint8

// The changes to a ban list.
const (
	BansAdd      BanOp = iota
	BansRemove         // only the keys count
	BansPart           // they are a part of the whole list, and more parts follow
	BansLastPart       // the parts so far replace the list
)

// BanChange is the body of bans.
type BanChange struct {
	Op   BanOp `cbor:"1,keyasint,omitempty"`
	Bans []Ban `cbor:"2,keyasint,omitempty"`
}

// Valid checks a change.
func (c *BanChange) Valid() bool {
	return len(c.Bans) <= BansInPart && !slices.ContainsFunc(c.Bans, func(b Ban) bool {
		return !ValidLabel(b.Name) || len(b.Reason) > MaxBanReason || b.Addr.Zone() != ""
	})
}
