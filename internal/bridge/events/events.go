// Package events has what a bridge reports, as Go types whose JSON form is that of docs/json.md.
package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"time"
	"unicode"
	"unicode/utf8"
)

// An Event is one of this package's types. Members tagged "-" are there for showing it to a person.
type Event interface{ name() string }

// Name returns the event's name in JSON. It is empty for one that is only meant for a person.
func Name(e Event) string { return e.name() }

func (Listening) name() string          { return "listening" }
func (Connected) name() string          { return "connected" }
func (Synced) name() string             { return "synced" }
func (Disconnected) name() string       { return "disconnected" }
func (PeerJoined) name() string         { return "peer_joined" }
func (PeerAway) name() string           { return "peer_away" }
func (PeerBack) name() string           { return "peer_back" }
func (PeerLeft) name() string           { return "peer_left" }
func (PeerRestarted) name() string      { return "peer_restarted" }
func (Merged) name() string             { return "merged" }
func (Path) name() string               { return "path" }
func (HostChanged) name() string        { return "host_changed" }
func (Peers) name() string              { return "peers" }
func (Invite) name() string             { return "invite" }
func (Chat) name() string               { return "chat" }
func (RPC) name() string                { return "rpc" }
func (Transfer) name() string           { return "transfer" }
func (File) name() string               { return "file" }
func (Stats) name() string              { return "stats" }
func (Scheduler) name() string          { return "scheduler" }
func (Ready) name() string              { return "ready" }
func (Countdown) name() string          { return "countdown" }
func (CountdownCancelled) name() string { return "countdown_cancelled" }
func (Start) name() string              { return "start" }
func (Property) name() string           { return "property" }
func (Lobby) name() string              { return "lobby" }
func (Speaking) name() string           { return "speaking" }
func (Channel) name() string            { return "channel" }
func (Muted) name() string              { return "muted" }
func (VoiceError) name() string         { return "voice_error" }
func (PublicAddress) name() string      { return "public_address" }
func (Relay) name() string              { return "relay" }
func (SteamLobby) name() string         { return "steam_lobby" }
func (WebSocket) name() string          { return "websocket" }
func (Merging) name() string            { return "merging" }
func (Spawn) name() string              { return "spawn" }
func (Despawn) name() string            { return "despawn" }
func (Var) name() string                { return "var" }
func (Owner) name() string              { return "owner" }
func (Correction) name() string         { return "correction" }
func (Motion) name() string             { return "motion" }
func (World) name() string              { return "world" }
func (Zone) name() string               { return "zone" }
func (Zones) name() string              { return "zones" }
func (OK) name() string                 { return "ok" }
func (CommandError) name() string       { return "command_error" }
func (Help) name() string               { return "help" }

func (Warning) name() string     { return "" }
func (StatsReport) name() string { return "" }
func (Stopped) name() string     { return "" }
func (ZoneEdited) name() string  { return "" }

// Encode returns one JSON line: the event's name, then fields, which is a
// struct or nil.
func Encode(name string, fields any) ([]byte, error) {
	line := fmt.Appendf(nil, `{"event":%q`, name)
	if fields == nil {
		return append(line, "}\n"...), nil
	}
	var object bytes.Buffer
	encoder := json.NewEncoder(&object)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return nil, fmt.Errorf("cannot write a %s event as JSON: %w", name, err)
	}
	members := object.Bytes()[1:]
	if members[0] != '}' {
		line = append(line, ',')
	}
	// JSON lets DEL, the C1 controls and direction marks through; a terminal obeys them.
	for len(members) > 0 {
		r, size := utf8.DecodeRune(members)
		if r >= 0x7f && IsControl(r) {
			line = fmt.Appendf(line, `\u%04x`, r)
		} else {
			line = utf8.AppendRune(line, r)
		}
		members = members[size:]
	}
	return line, nil
}

// IsControl reports whether a terminal would obey r instead of showing it.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// Millis is d as the number that a JSON field ending in _ms holds.
func Millis(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond).Microseconds()) / 1000
}

// Percent is a fraction as the number that a JSON field ending in _pct holds.
func Percent(fraction float64) float64 {
	return math.Round(fraction*1e4) / 100
}
