package inspect

import (
	"bytes"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
)

const (
	lobbyName    = lobby.Section + ".state"
	propertyName = lobby.Section + ".property"
)

// timed is an event's fields, with the time before them.
type timed struct {
	at     time.Duration
	fields any
}

func (t timed) MarshalJSON() ([]byte, error) {
	line, err := events.Encode("", t.fields)
	return fmt.Appendf(nil, `{"time_ms":%v%s`, int64(events.Millis(t.at)), bytes.TrimPrefix(line, []byte(`{"event":""`))), err
}

// A lister prints what a capture holds as a session's own events, wherever there is one for it.
type lister struct {
	out    *ui.Output
	roster roster
}

func listEvents(out *ui.Output, f *capturefile.File) error {
	l := &lister{out: out}
	return f.Walk(capturefile.Visitor{Notice: l.onNotice, Event: l.onEvent, Change: l.onChange})
}

// emit formats the text only if it will be shown.
func (l *lister) emit(at time.Duration, name string, fields any, format string, args ...any) {
	if l.out.JSON {
		l.out.Event(name, timed{at, fields}, "")
		return
	}
	stamp := fmt.Sprintf("%3d:%06.3f", at/time.Minute, (at % time.Minute).Seconds())
	l.out.Print(ui.Dim(stamp) + "  " + ui.Sprintf(format, args...))
}

func (l *lister) event(at time.Duration, e events.Event, format string, args ...any) {
	l.emit(at, events.Name(e), e, format, args...)
}

func (l *lister) shorten(value string) ui.Text {
	const longest = 60 // columns
	if l.out.Interactive() {
		return ui.Sprintf("%.*s", longest+1, value).Cut(longest)
	}
	return ui.Escape(value)
}

func (l *lister) onNotice(n capturefile.Notice) {
	l.roster.note(n)
	text := noticeText(n)
	if n.Peer.ID != 0 {
		text = l.roster.name(n.Peer.ID) + " " + text
	}
	name, fields := noticeEvent(n, l.roster.rawName(n.Peer.ID))
	l.emit(n.Time, name, fields, "* %s", text)
}

func noticeEvent(n capturefile.Notice, peerName string) (name string, fields any) {
	peer := events.PeerLeft{Peer: n.Peer.ID, Name: peerName, Reason: n.Reason, Message: n.Message}
	e, known := map[capturefile.NoticeKind]events.Event{
		capturefile.Joined: events.PeerJoined(peer), capturefile.Left: peer, capturefile.Restarted: events.PeerRestarted(peer),
		capturefile.Away: events.PeerAway(peer), capturefile.Back: events.PeerBack(peer),
		capturefile.PathChanged: events.Path{Peer: n.Peer.ID, Via: n.Via}, capturefile.HostChanged: events.HostChanged{Host: n.Peer.ID},
		capturefile.Merged: events.Merged{}, capturefile.Synced: events.Synced{},
		capturefile.Ended: events.Disconnected{Reason: n.Reason, Message: n.Message},
	}[n.Kind]
	switch {
	case n.Kind == capturefile.HostChanged && n.Present:
		return "host", struct {
			Host p2pnet.PeerID `json:"host"`
		}{n.Peer.ID}
	case known:
		return events.Name(e), e
	case n.Kind == capturefile.Dropped:
		return "dropped", struct {
			Count int `json:"count"`
		}{n.Count}
	}
	return "notice", struct { // of a later release
		Kind capturefile.NoticeKind `json:"kind"`
		events.PeerLeft
	}{n.Kind, peer}
}

type rpcEvent struct {
	events.RPC
	Type  string   `json:"type"`
	To    string   `json:"to"`
	Peers []uint32 `json:"peers,omitempty"`
}

func (l *lister) onEvent(e capturefile.Event) {
	from := p2pnet.PeerID(e.From)
	switch {
	case e.Name == capturefile.ChatName:
		l.event(e.Time, events.Chat{From: from, Text: string(e.Data)}, "%s: %s", l.roster.name(from), e.Data)
		return
	case from == l.roster.host && l.onLobby(e):
		return
	}
	rpc := rpcEvent{Type: "event", To: "peers", Peers: e.Peers, RPC: events.RPC{
		Name: e.Name, From: from, Channel: p2pnet.Channel(e.Channel).String(), Lane: p2pnet.Lane(e.Lane), Bytes: len(e.Data),
		Payload: events.DescribeData(p2pnet.Payload{Typed: e.Typed, Data: e.Data}),
	}}
	verb := "raised"
	if e.Call {
		rpc.Type, verb = "call", "called"
	} else if e.Answer {
		rpc.Type, verb = "answer", "answered"
	}
	var to []ui.Text
	if group, ok := map[tap.Audience]string{tap.ToHost: "host", tap.ToOthers: "others", tap.ToAll: "all"}[e.To]; ok {
		rpc.To, to = group, []ui.Text{ui.Text(group)}
	}
	for _, peer := range e.Peers {
		to = append(to, l.roster.name(p2pnet.PeerID(peer)))
	}
	l.emit(e.Time, events.Name(rpc.RPC), rpc, "%s %s %s to %s: %s", l.roster.name(from), verb, ui.Bold(e.Name), ui.Join(to, ", "), l.shorten(rpc.String()))
}

// onLobby reports whether it has shown e, which it does for the host's messages of docs/spec/lan.md.
func (l *lister) onLobby(e capturefile.Event) bool {
	switch e.Name {
	case lobbyName:
		state, _, err := lobby.Decode(e.Data)
		if err != nil {
			return false
		}
		now := events.Lobby{Phase: state.Phase.String(), Ready: append([]p2pnet.PeerID{}, state.Ready...), MinPlayers: state.MinPlayers, Open: state.Open}
		door := "closed"
		if now.Open {
			door = "open"
		}
		l.event(e.Time, now, "* lobby: %s, %s, ready: %v", now.Phase, door, now.Ready)
		return true
	case propertyName:
		var p struct {
			Peer  p2pnet.PeerID `cbor:"1,keyasint"`
			Key   string        `cbor:"2,keyasint"`
			Value string        `cbor:"3,keyasint"`
		}
		if codec.Unmarshal(e.Data, &p) != nil {
			return false
		}
		holder := ui.Text("the room")
		if p.Peer != 0 {
			holder = l.roster.name(p.Peer)
		}
		l.event(e.Time, events.Property(p), "* %s has %s = %s", holder, p.Key, l.shorten(p.Value))
		return true
	}
	return false
}
