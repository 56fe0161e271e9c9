package events

import (
	"encoding/json"
	"net/netip"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Listening is a host's first event.
type Listening struct {
	Code      string           `json:"code"`
	Address   netip.AddrPort   `json:"address"`
	Peer      p2pnet.PeerID    `json:"peer"`
	Invite    string           `json:"invite"`
	Addresses []netip.AddrPort `json:"addresses"`
	Endpoints []string         `json:"endpoints,omitempty"`
}

// Connected is a joiner's first event.
type Connected struct {
	Peer p2pnet.PeerID `json:"peer"`
	Host p2pnet.PeerID `json:"host"`
}

// Synced says that the session's state has arrived.
type Synced struct{}

// Disconnected is a session's last event.
type Disconnected struct {
	Reason      p2pnet.Reason `json:"reason"`
	Message     string        `json:"message"`
	Undelivered bool          `json:"undelivered,omitempty"` // this peer left before all that it sent was acknowledged
}

// PeerLeft says that a player is gone, and why.
type PeerLeft struct {
	Peer    p2pnet.PeerID  `json:"peer"`
	Name    string         `json:"name"`
	Reason  p2pnet.Reason  `json:"reason,omitempty"`
	Message string         `json:"message,omitempty"`
	Address netip.AddrPort `json:"address,omitzero"` // only in a host's log
}

// PeerJoined tells of a new player or, before Synced, of one who was there already.
type PeerJoined PeerLeft

// PeerAway says that a player has gone silent.
type PeerAway PeerLeft

// PeerBack says that a silent player is heard again.
type PeerBack PeerLeft

// PeerRestarted says that a player has come back as a new process, with the same identity.
type PeerRestarted PeerLeft

// Merged says that this peer's part of a split session has joined the larger part, and lost what it changed meanwhile.
type Merged struct{}

// Path says how a peer is reached from here on.
type Path struct {
	Peer p2pnet.PeerID `json:"peer"`
	Via  p2pnet.Via    `json:"via"`
}

// HostChanged names the new host.
type HostChanged struct {
	Host p2pnet.PeerID `json:"host"`
	Code string        `json:"code"`
}

// Peers answers the command peers.
type Peers struct {
	Peers []Peer `json:"peers"`
}

// Peer is one of Peers.
type Peer struct {
	Peer      p2pnet.PeerID `json:"peer"`
	Name      string        `json:"name"`
	Key       string        `json:"key"`
	Host      bool          `json:"host"`
	Self      bool          `json:"self"`
	Away      bool          `json:"away"`
	Dedicated bool          `json:"dedicated"`
}

// Invite answers the command invite.
type Invite struct {
	Code      string   `json:"code"`
	Invite    string   `json:"invite"`
	Endpoints []string `json:"endpoints,omitempty"`
}

// Chat is a line of chat.
type Chat struct {
	From p2pnet.PeerID `json:"from"`
	Text string        `json:"text"`
}

// RPC is one of a game's own events.
type RPC struct {
	Name    string        `json:"name"`
	From    p2pnet.PeerID `json:"from"`
	Channel string        `json:"channel"`
	Lane    p2pnet.Lane   `json:"lane"`
	Bytes   int           `json:"bytes"`
	Payload
}

// Ready says whether a player is ready to start.
type Ready struct {
	Peer          p2pnet.PeerID `json:"peer"`
	Ready         bool          `json:"ready"`
	Count, Needed int           `json:"-"`
}

// Countdown comes each second before the start.
type Countdown struct {
	Seconds int     `json:"seconds"`
	At      float64 `json:"at_ms"`
}

// CountdownCancelled says that the game will not start after all.
type CountdownCancelled struct{}

// Start says that the game has started.
type Start Countdown

// Property has a lobby property's new value, which is empty if it was removed.
type Property struct {
	Peer  p2pnet.PeerID `json:"peer,omitempty"` // 0 for the room
	Key   string        `json:"key"`
	Value string        `json:"value"`
}

// Lobby is the lobby's state, after a change or as the answer to the command lobby.
type Lobby struct {
	Phase      string          `json:"phase"`
	Ready      []p2pnet.PeerID `json:"ready"`
	MinPlayers int             `json:"min_players"`
	Open       bool            `json:"open"`
	Properties []Property      `json:"properties,omitempty"` // only in an answer
	Players    []p2pnet.Peer   `json:"-"`                    // only in an answer
	Reset      bool            `json:"-"`                    // the game is over

	Countdown    float64 `json:"countdown_ms,omitempty"`   // only in an answer
	CloseOnStart bool    `json:"close_on_start,omitempty"` // likewise
}

// Speaking says that a peer's voice has started or stopped.
type Speaking struct {
	Peer    p2pnet.PeerID `json:"peer"`
	On      bool          `json:"on"`
	Channel string        `json:"channel,omitempty"` // empty for proximity
}

// Muted says that a peer has been muted here, or unmuted.
type Muted struct {
	Peer p2pnet.PeerID `json:"peer"`
	On   bool          `json:"on"`
}

// VoiceError says that the session goes on without a microphone or a speaker.
type VoiceError struct {
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Relay says that the relay was lost, or is back.
type Relay struct {
	Code    string         `json:"code,omitempty"`
	Address netip.AddrPort `json:"address,omitzero"`
	Error   string         `json:"error,omitempty"`
}

// SteamLobby has the target of the lobby that a host has made on Steam.
type SteamLobby struct {
	Lobby string `json:"lobby"`
}

// WebSocket has the URL at which a host also listens.
type WebSocket struct {
	URL string `json:"url"`
}

// Merging says that this peer is moving to another lobby of its game.
type Merging struct{}

// Warning tells of trouble that the session survives.
type Warning string

// OK answers a JSON command that has succeeded.
type OK struct {
	Ref     json.RawMessage `json:"ref,omitempty"`
	Cmd     string          `json:"cmd,omitempty"`
	ID      uint64          `json:"id,omitempty"`
	Message string          `json:"message,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Payload
}

// CommandError answers any command that has failed.
type CommandError OK

// Help answers the command help.
type Help struct {
	Commands []HelpEntry `json:"commands"`
}

// HelpEntry describes one command.
type HelpEntry struct {
	Cmd   string `json:"cmd"`
	Usage string `json:"usage"`
	Help  string `json:"help"`
}
