package render

import (
	"fmt"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// gameText shows the events that are meant for a program, so that a person can try its commands by hand.
func (p *Printer) gameText(e events.Event) ui.Text {
	carrying := func(payload events.Payload, bytes int) ui.Text {
		return either(bytes > 0, ": "+preview(payload, bytes), "")
	}
	question := func(number uint64, what ui.Text) ui.Text {
		return ui.Sprintf("%s %s", what, ui.Dim(fmt.Sprintf("(/answer %d)", number)))
	}
	switch e := e.(type) {
	case events.Call:
		return question(e.Call, ui.Sprintf("call %s from %s%s", ui.Bold(e.Name), p.name(e.From), carrying(e.Payload, e.Bytes)))
	case events.Reply:
		return ui.Sprintf("answer to %s from %s%s", ui.Bold(e.Name), p.name(e.From), carrying(e.Payload, e.Bytes))
	case events.Applicant:
		return question(e.Call, ui.Sprintf("* %s at %s asks to join%s", ui.Accent(e.Name), e.Address, carrying(e.Payload, len(e.String()))))
	case events.Offer:
		return question(e.Call, ui.Sprintf("* %s offers %s, %d bytes", p.name(e.From), ui.Bold(e.Name), e.Bytes))
	case events.Expired:
		return ui.Sprintf("* Question %d got no answer in time, and was refused", e.Call)
	case events.Load:
		return ui.Sprintf("state %s from the %s%s", ui.Bold(e.Name), e.Source, carrying(e.Payload, e.Bytes))
	case events.Clock:
		return ui.Sprintf("The session's time is %.3f s", e.Time/1000)
	case events.Session:
		return p.sessionText(e)
	case events.Registered:
		return ui.Sprintf("* level object %s is %s %d", ui.Bold(e.Name), e.Kind, e.ID)
	case events.ObjectInfo:
		return ui.Sprintf("%s %d of %s is at %s, drawn at %s, with velocity %s", e.Kind, e.ID, p.name(e.Owner), e.Pos.String(), e.DrawnPos.String(), e.Velocity.String())
	case events.ObjectEvent:
		return ui.Sprintf("event %s on object %d from %s%s", ui.Bold(e.Name), e.ID, p.name(e.From), carrying(e.Payload, len(e.Value)))
	}
	return ""
}

func (p *Printer) sessionText(e events.Session) ui.Text {
	text := ui.Sprintf("Peer %d of up to %d", e.Peer, e.MaxPlayers)
	if e.Game != "" {
		text += ui.Sprintf(", in the game %s", e.Game)
	}
	text += ui.Sprintf(". Host: %s", p.name(e.Host))
	var heirs []ui.Text
	for _, id := range e.Succession {
		heirs = append(heirs, p.name(id))
	}
	if len(heirs) > 0 {
		text += ui.Sprintf("; next: %s", ui.Join(heirs, ", "))
	}
	return text
}
