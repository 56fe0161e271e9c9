package events

import (
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Banned says that a key has been put on the ban list.
type Banned struct {
	Key     string     `json:"key"`
	Name    string     `json:"name"`
	Reason  string     `json:"reason"`
	Address netip.Addr `json:"address,omitzero"`
}

// Unbanned says that a key has been taken off it.
type Unbanned Banned

// Bans answers the command bans.
type Bans struct {
	Bans []Banned `json:"bans"`
}

// DescribeBan converts from the library's form.
func DescribeBan(ban p2pnet.Ban) Banned {
	return Banned{Key: ban.Key.String(), Name: ban.Name, Reason: ban.Reason, Address: ban.Addr}
}

// Saved says that the command save has written its file.
type Saved struct {
	Path string `json:"path"`
}

// SaveError says that a save at the interval has failed. The last one is kept, and the session goes on.
type SaveError struct {
	Message string `json:"message"`
}

// Admin says that somebody has run a command on this host, or has been refused.
type Admin struct {
	Peer    p2pnet.PeerID  `json:"peer"`
	Address netip.AddrPort `json:"address,omitzero"`
	Line    string         `json:"line,omitempty"`
	Error   string         `json:"error,omitempty"`
}

func (Banned) name() string    { return "banned" }
func (Unbanned) name() string  { return "unbanned" }
func (Bans) name() string      { return "bans" }
func (Saved) name() string     { return "saved" }
func (SaveError) name() string { return "save_error" }
func (Admin) name() string     { return "admin" }
