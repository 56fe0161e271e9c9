package inspect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxPeers bounds the roster. Later peers are known by their ids alone.
const maxPeers = 20_000

// A visitor is a peer, and its time in the session.
type visitor struct {
	p2pnet.Peer
	joined, left time.Duration
	gone, hosted bool
	reason       p2pnet.Reason
	link         linkTotals
}

// roster is everyone who has been there so far.
type roster struct {
	byID    map[p2pnet.PeerID]*visitor
	all     []*visitor // as they came
	host    p2pnet.PeerID
	omitted int
}

func (r *roster) note(n capturefile.Notice) {
	v := r.byID[n.Peer.ID]
	switch {
	case n.Kind == capturefile.Joined && v != nil:
		v.Peer, v.gone, v.reason = n.Peer, false, ""
	case n.Kind == capturefile.Joined && len(r.all) == maxPeers:
		r.omitted++
	case n.Kind == capturefile.Joined:
		if r.byID == nil {
			r.byID = map[p2pnet.PeerID]*visitor{}
		}
		v = &visitor{Peer: n.Peer, joined: n.Time, hosted: n.Peer.ID == r.host}
		r.byID[v.ID], r.all = v, append(r.all, v)
	case n.Kind == capturefile.Left && v != nil:
		v.left, v.gone, v.reason = n.Time, true, n.Reason
	case n.Kind == capturefile.HostChanged:
		r.host = n.Peer.ID
		if v != nil {
			v.hosted = true
		}
	}
}

// rawName is the peer's own text, and may be empty.
func (r *roster) rawName(id p2pnet.PeerID) string {
	if v := r.byID[id]; v != nil {
		return v.Name
	}
	return ""
}

// name is for a sentence. It has the id too, since two players can share a name.
func (r *roster) name(id p2pnet.PeerID) ui.Text {
	if name := r.rawName(id); strings.TrimSpace(name) != "" {
		return ui.Sprintf("%s (%d)", ui.Accent(name), id)
	}
	return ui.Accent(fmt.Sprint("peer ", id))
}

// cell is for a table.
func (r *roster) cell(id p2pnet.PeerID) ui.Text {
	if name := r.rawName(id); name != "" {
		return ui.Sprintf("%d %s", id, ui.Accent(ui.Escape(name).Cut(16)))
	}
	return ui.Sprintf("%d", id)
}

var departures = map[p2pnet.Reason]ui.Text{
	p2pnet.ReasonTimeout: "timed out", p2pnet.ReasonKicked: "was kicked", p2pnet.ReasonReplaced: "was replaced by a new connection",
	p2pnet.ReasonTooSlow: "was removed for holding others up", p2pnet.ReasonProtocol: "was removed for breaking the rules",
}

// noticeText says what happened, to follow the name of the notice's peer if it has one.
func noticeText(n capturefile.Notice) ui.Text {
	var message ui.Text
	if n.Message != "" {
		message = ui.Sprintf(": %s", n.Message)
	}
	switch n.Kind {
	case capturefile.Joined:
		if n.Present {
			return "is here"
		}
		return "joined"
	case capturefile.Left:
		if what, unusual := departures[n.Reason]; unusual {
			return what + message
		}
		return "left"
	case capturefile.Ended:
		if n.Reason == p2pnet.ReasonEnded {
			return "saw the session end"
		}
		return ui.Sprintf("is disconnected (%s)%s", n.Reason, message)
	case capturefile.PathChanged:
		return ui.Sprintf("is now reached by the path: %s", n.Via)
	case capturefile.Dropped:
		return ui.Warn(ui.Count(n.Count, "event") + " did not fit the recorder's memory")
	default:
		return cmp.Or(map[capturefile.NoticeKind]ui.Text{
			capturefile.Away: "has gone silent", capturefile.Back: "is back", capturefile.Restarted: "has restarted",
			capturefile.HostChanged: "is the host", capturefile.Synced: "the session's state has arrived",
			capturefile.Merged: "the session had split, and this side has rejoined the other",
		}[n.Kind], ui.Escape(string(n.Kind)))
	}
}
