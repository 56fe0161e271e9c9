package events

import "net/netip"

// PublicAddress says that the address from STUN or the router has changed, was lost, or is back.
type PublicAddress struct {
	Method  string         `json:"method"`
	Address netip.AddrPort `json:"address"`
	Code    string         `json:"code,omitempty"`
	Invite  string         `json:"invite,omitempty"`
	Error   string         `json:"error,omitempty"`
}
