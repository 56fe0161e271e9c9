package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

var departures = map[p2pnet.Reason]string{
	p2pnet.ReasonTimeout:  "timed out",
	p2pnet.ReasonKicked:   "was kicked",
	p2pnet.ReasonReplaced: "was replaced by a new connection",
	p2pnet.ReasonTooSlow:  "was removed for holding others up",
	p2pnet.ReasonProtocol: "was removed for breaking the rules",
}

func (p *Printer) rosterText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.Listening:
		p.synced = false
		return listeningText(e)
	case events.Connected:
		p.synced = false
		whose := ui.Text("the")
		if host, _ := p.Session.Peer(e.Host); strings.TrimSpace(host.Name) != "" {
			whose = ui.Accent(host.Name) + "'s"
		}
		return ui.Sprintf("%s to %s session as peer %d", ui.Good("Connected"), whose, e.Peer)
	case events.Synced:
		p.synced = true
	case events.Disconnected:
		if e.Reason == p2pnet.ReasonEnded && !p.Session.IsHost() {
			return ui.Dim("* The host ended the session")
		}
	case events.PeerJoined:
		return peerText(events.PeerLeft(e), either(p.synced, "joined", "is here"))
	case events.PeerAway:
		return peerText(events.PeerLeft(e), "has gone silent")
	case events.PeerBack:
		return peerText(events.PeerLeft(e), "is back")
	case events.PeerRestarted:
		return peerText(events.PeerLeft(e), "has restarted")
	case events.Merged:
		return "* " + ui.Warn("The session had split, and this side has rejoined the other; its changes since the split are gone")
	case events.PeerLeft:
		what, unusual := departures[e.Reason]
		if unusual && e.Message != "" {
			what += ": " + e.Message
		}
		return peerText(e, cmp.Or(what, "left"))
	case events.Path:
		return ui.Sprintf("* Path to %s: %s", p.name(e.Peer), e.Via)
	case events.HostChanged:
		who := either(p.Session.IsHost(), "You are", p.name(e.Host)+" is")
		return ui.Sprintf("* %s the host now%s", who, either(e.Code != "", "; the join code is "+ui.Bold(e.Code), ""))
	case events.Peers:
		return peerTable(e)
	case events.Invite:
		if e.Invite == "" {
			return ui.Sprintf("No join code or invite can hold the host's address. %s", e.Code)
		}
		return ui.Sprintf("Join code: %s%s\nInvite, with every address and the host's key:\n%s", ui.Bold(e.Code), endpointLines(e.Endpoints), e.Invite)
	}
	return ""
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func listeningText(e events.Listening) ui.Text {
	if e.Invite == "" {
		return ui.Sprintf("Listening on %s\nOthers run: p2pnet join '%s'", ui.Bold(e.Code), e.Code)
	}
	text := ui.Sprintf("Join code: %s", ui.Bold(e.Code))
	if e.Address.IsValid() {
		text += ui.Sprintf("  (%v)", e.Address)
	}
	for _, other := range e.Addresses[1:] {
		if code, err := joincode.Encode(other); err == nil {
			text += "\n" + ui.Dim(fmt.Sprintf("       or: %s  (%v)", code, other))
		} else {
			text += "\n" + ui.Dim(fmt.Sprintf("       or: %v", other))
		}
	}
	return text + endpointLines(e.Endpoints) + ui.Sprintf("\nOthers run: p2pnet join %s", e.Code)
}

func endpointLines(targets []string) (text ui.Text) {
	for _, target := range targets {
		text += ui.Sprintf("\n       or: %s", ui.Bold(target))
	}
	return text
}

func peerText(e events.PeerLeft, what string) ui.Text {
	who := peerName(e.Peer, e.Name)
	if strings.TrimSpace(e.Name) != "" {
		who += ui.Sprintf(" (peer %d)", e.Peer)
	}
	return ui.Sprintf("* %s%s %s", who, at(e.Address), what)
}

func peerTable(e events.Peers) ui.Text {
	table := ui.NewTable(">PEER", "NAME", "KEY", "")
	for _, p := range e.Peers {
		var notes []string
		for i, applies := range []bool{p.Self, p.Dedicated, p.Host, p.Away} {
			if applies {
				notes = append(notes, []string{"you", "dedicated", "host", "away"}[i])
			}
		}
		table.Row(p.Peer, ui.Accent(p.Name), p.Key[:8], strings.Join(notes, ", "))
	}
	return table.Text()
}

func (p *Printer) lobbyText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.Ready:
		if !e.Ready {
			return ui.Sprintf("* %s is not ready", p.name(e.Peer))
		}
		return ui.Sprintf("* %s is ready (%d of %d)", p.name(e.Peer), e.Count, e.Needed)
	case events.Property:
		return "* " + p.propertyText(e)
	case events.Countdown:
		return ui.Sprintf("* Starting in %d…", e.Seconds)
	case events.CountdownCancelled:
		return "* " + ui.Warn("The countdown was cancelled")
	case events.Start:
		return "* " + ui.Good("The game has started")
	case events.Merging:
		return ui.Dim("* Moving to another lobby of this game")
	case events.Lobby:
		door := ui.Sprintf("The session is %s to new players", either(e.Open, "open", "closed"))
		if e.Players == nil {
			return "* " + either(e.Reset, "Back in the lobby", door)
		}
		table := ui.NewTable(">PEER", "NAME", "READY")
		for _, p := range e.Players {
			table.Row(p.ID, ui.Accent(p.Name), either(slices.Contains(e.Ready, p.ID), ui.Good("yes"), ui.Dim("no")))
		}
		text := table.Text()
		for _, property := range e.Properties {
			text += "\n" + p.propertyText(property)
		}
		return ui.Sprintf("%s\nPhase: %s. It takes %s. %s.", text, e.Phase, ui.Count(e.MinPlayers, "player"), door)
	}
	return ""
}

func (p *Printer) propertyText(e events.Property) ui.Text {
	whose := ui.Text("The room")
	if e.Peer != 0 {
		whose = p.name(e.Peer)
	}
	if e.Value == "" {
		return ui.Sprintf("%s no longer has %s", whose, e.Key)
	}
	return ui.Sprintf("%s has %s = %s", whose, e.Key, p.shorten(ui.Escape(e.Value)))
}

func (p *Printer) consoleText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.Chat:
		return ui.Sprintf("<%s> %s", p.name(e.From), e.Text)
	case events.RPC:
		return ui.Sprintf("rpc %s from %s%s", ui.Bold(e.Name), p.name(e.From), either(e.Bytes > 0, ": "+preview(e.Payload, e.Bytes), ""))
	case events.Speaking:
		return p.speakingText(e)
	case events.Channel:
		return ui.Sprintf("* You are %s the channel %s", either(e.On, "in", "no longer in"), ui.Bold(e.Name))
	case events.Muted:
		return ui.Sprintf("* %s is %s", p.name(e.Peer), either(e.On, "muted", "no longer muted"))
	case events.Relay:
		if e.Error != "" {
			return ui.Warn(ui.Sprintf("* Lost the %s; still trying", e.Error))
		}
		return ui.Sprintf("* The relay is back, and the code is %s", ui.Bold(e.Code))
	case events.PublicAddress:
		if e.Error != "" {
			return ui.Warn(ui.Sprintf("* Cannot renew the public address %v: %s; still trying", e.Address, e.Error))
		}
		return ui.Sprintf("* The public address is now %v, and the code is %s", e.Address, ui.Bold(e.Code))
	case events.SteamLobby:
		return ui.Sprintf("Steam lobby: %s", e.Lobby)
	case events.WebSocket:
		return ui.Sprintf("Over WebSocket: p2pnet join %s", e.URL)
	case events.Sim:
		return ui.Sprintf("* The link is now %s", e.Sim)
	case events.Help:
		return p.helpText(e)
	case events.CommandError:
		p.Out.Logf("%s %s", ui.Bad("error:"), e.Message)
	case events.StatsReport:
		p.printStats(e)
	}
	return ""
}

func (p *Printer) speakingText(e events.Speaking) ui.Text {
	p.speaking = slices.DeleteFunc(p.speaking, func(other p2pnet.PeerID) bool { return other == e.Peer })
	if e.On {
		p.speaking = append(p.speaking, e.Peer)
	}
	if p.Status == nil {
		return either(e.On, ui.Sprintf("* %s is speaking%s", p.name(e.Peer), either(e.Channel != "", ui.Sprintf(" on %s", e.Channel), "")), "")
	}
	var names []ui.Text
	for _, id := range p.speaking {
		names = append(names, p.name(id))
	}
	p.Status(either(names != nil, ui.Sprintf("%s %s ", ui.Good("♪"), ui.Join(names, ", ").Cut(32)), ""))
	return ""
}

// preview keeps a large payload from flooding a screen.
func preview(d events.Payload, bytes int) ui.Text {
	const longest = 200
	text := d.String()
	if utf8.RuneCountInString(text) <= longest && d.DataBase64 == nil {
		return ui.Escape(text)
	}
	return ui.Sprintf("%s %s", ui.Sprintf("%.*s", longest, text).Cut(40), ui.Dim("("+ui.Count(bytes, "byte")+")"))
}

func (p *Printer) helpText(e events.Help) ui.Text {
	const gap, narrowest = 2, 20
	usageWidth := 0
	for _, command := range e.Commands {
		usageWidth = max(usageWidth, len(command.Usage))
	}
	columns, _ := p.Out.Size()
	table := ui.NewTable("", "")
	for _, command := range e.Commands {
		usage := ui.Accent(command.Usage)
		for _, line := range ui.FillText(command.Help, max(columns-usageWidth-gap, narrowest)) {
			table.Row(usage, line)
			usage = ""
		}
	}
	return table.Text()
}
