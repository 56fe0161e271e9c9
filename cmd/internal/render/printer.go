// Package render turns a session's events into text for a person.
package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// burstLines is how many changes of one update a terminal shows, so that a large world does not bury the chat.
const burstLines = 12

// A Printer shows a session's events: as JSON with --json, and otherwise as text. Only the events that
// need nothing from the session (Relay, VoiceError and Warning) may come from other goroutines.
type Printer struct {
	Out     *ui.Output
	Session *p2pnet.Session // for the names of peers
	Status  func(ui.Text)   // if set, shows who is speaking, in place of lines
	Quiet   bool            // leaves out what players cause at will

	addresses addressBook
	synced    bool
	changes   int // to the world, in this update
	speaking  []p2pnet.PeerID
	links     Links
}

// Print shows one event.
func (p *Printer) Print(e events.Event) {
	if p.Quiet && isTraffic(e) {
		return
	}
	if p.Out.Timestamps {
		e = p.addresses.annotate(p.Session, e)
	}
	name, subject := events.Name(e), events.Subject(e)
	switch e := e.(type) {
	case events.Warning:
		p.Out.Warnf("%s", e)
		return
	case events.CaptureError:
		p.Out.Warnf("%s; the session goes on, and /capture still works", e.Message)
	case events.SaveError:
		p.Out.Warnf("%s; the last save is kept, and the session goes on", e.Message)
	}
	var text ui.Text
	if !p.Out.JSON {
		text = p.text(e)
	}
	switch {
	case name == "" && p.Out.JSON:
	case subject != "":
		p.Out.Sample(name, subject, e, text)
	default:
		p.Out.Event(name, e, text)
	}
}

// text returns the event's line or table. It is empty for an event that shows nothing, or that has been printed already.
func (p *Printer) text(e events.Event) ui.Text {
	if change := p.changeText(e); change != "" {
		if p.Out.Interactive() {
			p.changes++
		}
		if p.changes > burstLines {
			return ""
		}
		return change
	}
	return cmp.Or(p.worldText(e), p.sceneText(e), p.rosterText(e), p.lobbyText(e), p.fileText(e), p.gameText(e), p.serverText(e), p.consoleText(e))
}

// EndUpdate says how many changes the session's last update had no room for.
func (p *Printer) EndUpdate() {
	if p.changes > burstLines {
		p.Out.Print(ui.Dim(fmt.Sprintf("  … and %d more; /world lists every object", p.changes-burstLines)))
	}
	p.changes = 0
}

func (p *Printer) name(id p2pnet.PeerID) ui.Text {
	peer, _ := p.Session.Peer(id)
	return peerName(id, peer.Name)
}

func peerName(id p2pnet.PeerID, name string) ui.Text {
	if strings.TrimSpace(name) == "" {
		name = fmt.Sprint("peer ", id)
	}
	return ui.Accent(name)
}

// PeerCell names a peer in a table. A snapshot file has no session, and so no names.
func PeerCell(s *p2pnet.Session, id p2pnet.PeerID) ui.Text {
	if s != nil {
		if peer, _ := s.Peer(id); peer.Name != "" {
			return ui.Sprintf("%d %s", id, ui.Accent(ui.Escape(peer.Name).Cut(11)))
		}
	}
	return ui.Sprintf("%d", id)
}
