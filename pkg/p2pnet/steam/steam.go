// Package steam carries a session over Steam's peer-to-peer messages, and
// finds sessions through Steam's lobbies and friends' invitations.
//
// It loads the game's own copy of Valve's library when it runs, and needs no
// cgo. That library must be from Steamworks SDK 1.59 or later, on 64-bit
// Linux, Windows or macOS. Importing this package makes a program dynamically
// linked.
//
// Start with [Open], or with [Attach] if the game already uses Steam. A host
// adds a [Conn] to its session, and a joiner passes one in Config.Transports.
//
// The package is tested against a stand-in for Valve's library, and has not
// been run against Steam.
package steam

import "errors"

// Why Open or Attach fails.
var (
	ErrNoLibrary  = errors.New("cannot load Steam's library")
	ErrNotRunning = errors.New("Steam is not running") //nolint:staticcheck // Steam is a name
	ErrNoAppID    = errors.New("no Steam app id")
)

// Config has the settings of a [Client]. The zero value suits a game that Steam starts.
type Config struct {
	// Library is the path of libsteam_api.so, steam_api64.dll or libsteam_api.dylib.
	// If it is empty, Open looks beside the program and then where the system keeps
	// libraries, and Attach takes the copy that the game has loaded.
	Library string
	// AppID is the game's id on Steam, for a game that Steam did not start and that
	// has no steam_appid.txt. Open puts it in the process's environment, where Steam reads it.
	AppID uint32
	// Channel is the channel of ISteamNetworkingMessages that sessions use. All peers
	// must agree on it. Set it if the game sends messages of its own on channel 0.
	Channel uint16
}
