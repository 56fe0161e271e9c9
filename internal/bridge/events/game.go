package events

import (
	"encoding/json"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Clock answers the command clock.
type Clock struct {
	Time float64 `json:"time_ms"`
}

// Session answers the command session.
type Session struct {
	Peer       p2pnet.PeerID   `json:"peer"`
	Host       p2pnet.PeerID   `json:"host"`
	Game       string          `json:"game"`
	Synced     bool            `json:"synced"`
	Joinable   bool            `json:"joinable"`
	Succession []p2pnet.PeerID `json:"succession"`
	MaxPlayers int             `json:"max_players"`
	MaxMessage int             `json:"max_message_bytes"`
}

// Registered says that a level object is there, with the host's state.
type Registered Object

// ObjectInfo answers the command object.
type ObjectInfo struct {
	Object
	DrawnPos   Position                   `json:"drawn_pos"`
	DrawnRot   Rotation                   `json:"drawn_rot"`
	DrawnVars  map[string]json.RawMessage `json:"drawn_vars,omitempty"`
	Velocity   Position                   `json:"velocity"`
	HostDriven bool                       `json:"host_driven"`
	VisibleTo  []p2pnet.PeerID            `json:"visible_to"`
}

// ObjectEvent is a message that is addressed to an object.
type ObjectEvent struct {
	ID   world.ObjectID `json:"id"`
	Name string         `json:"name"`
	From p2pnet.PeerID  `json:"from"`
	Payload
}

// ListChange is one edit of a declared list.
type ListChange struct {
	ID    world.ObjectID `json:"id"`
	List  string         `json:"list"`
	Op    string         `json:"op"`
	Index int            `json:"index"`
	From  p2pnet.PeerID  `json:"from"`
	Payload
}

// MapChange is one edit of a declared map.
type MapChange struct {
	ID   world.ObjectID `json:"id"`
	Map  string         `json:"map"`
	Op   string         `json:"op"`
	Key  string         `json:"key"`
	From p2pnet.PeerID  `json:"from"`
	Payload
}

func (Clock) name() string       { return "clock" }
func (Session) name() string     { return "session" }
func (Registered) name() string  { return "registered" }
func (ObjectInfo) name() string  { return "object" }
func (ObjectEvent) name() string { return "object_event" }
func (ListChange) name() string  { return "item" }
func (MapChange) name() string   { return "entry" }
