package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// Voice is a player's part in voice chat. Without On a bridge still has the chat,
// since any peer may become the host that keeps voices within earshot.
type Voice struct {
	On, HasInput bool
	HasOutput    bool             // something plays or records the others' voices, so the host should send them
	Chat         voicechat.Config // the bridge sets its World
	Filters      Filters          // for every voice
}

// voiceCommands runs talk, channel, mute and filter.
type voiceCommands struct {
	Voice
	session *p2pnet.Session
	chat    *voicechat.Chat
	emit    func(events.Event)
}

func attachVoice(d *command.Dispatcher, w *world.World, config Voice) (*voicechat.Chat, error) {
	config.Chat.World = w
	chat, err := voicechat.New(w.Session(), config.Chat)
	if err != nil {
		return nil, err
	}
	v := &voiceCommands{config, w.Session(), chat, d.Emit}
	chat.SetHasSound(config.HasOutput)
	d.Add(
		command.Define("talk", "start or stop sending your voice", v.talk),
		command.Define("channel join", "hear a voice channel at any distance", v.joinChannel),
		command.Define("channel leave", "stop hearing a voice channel", v.leaveChannel),
		command.Define("mute", "mute or unmute a peer, or yourself", v.mute),
		command.Define("filter", "hear a peer through radio, echo or none", v.filter),
	)
	if config.On {
		chat.OnSpeaking(v.reportSpeaking)
		chat.OnChannel(func(name string, member bool) { d.Emit(events.Channel{Name: name, On: member}) })
	}
	if config.On && len(config.Filters) > 0 {
		v.session.OnJoin(func(peer p2pnet.Peer) { config.Filters.ApplyTo(chat.Speaker(peer.ID)) })
	}
	return chat, nil
}

func (v *voiceCommands) reportSpeaking(id p2pnet.PeerID, on bool) {
	e := events.Speaking{Peer: id, On: on}
	if channel := v.chat.HeardOn(id); channel != voicechat.Proximity {
		e.Channel = channel
	}
	v.emit(e)
}

var errVoiceOff = errors.New("voice is off: start with --voice")

type talkArgs struct {
	On       bool   `json:"on" arg:"on|off"`
	Channels string `json:"channel" arg:"[CHANNEL...]"`
}

// talk is the button of push-to-talk. Under the other gates, which open by themselves, it stops and resumes sending.
func (v *voiceCommands) talk(_ *command.Call, args talkArgs) error {
	switch {
	case !v.On:
		return errVoiceOff
	case !v.HasInput && args.On:
		return errors.New("there is no voice input")
	case args.On:
		if err := v.talkOn(args.Channels); err != nil {
			return err
		}
	}
	if v.Chat.Sender.Gate == voice.PushToTalk {
		v.chat.Sender().SetTalk(args.On)
	} else {
		v.muteSelf(!args.On)
	}
	return nil
}

type muteArgs struct {
	Peer *peerRef `json:"peer" arg:"[PEER]"`
	On   *bool    `json:"on" arg:"[on|off]"`
}

func (v *voiceCommands) mute(_ *command.Call, args muteArgs) error {
	wanted := func(muted bool) bool { return args.On == nil && !muted || args.On != nil && *args.On }
	if !v.On {
		return errVoiceOff
	}
	id, err := cmp.Or(args.Peer, &peerRef{id: v.session.ID()}).in(v.session)
	if err != nil {
		return err
	}
	if id == v.session.ID() {
		v.muteSelf(wanted(v.chat.Sender().Muted()))
		return nil
	}
	speaker, err := v.voiceOf(id)
	if err == nil {
		speaker.SetMuted(wanted(speaker.Muted()))
		v.emit(events.Muted{Peer: id, On: speaker.Muted()})
	}
	return err
}

func (v *voiceCommands) muteSelf(muted bool) {
	v.chat.Sender().SetMuted(muted)
	v.emit(events.Muted{Peer: v.session.ID(), On: muted})
}

type filterArgs struct {
	Peer peerRef `json:"peer" arg:"PEER"`
	List string  `json:"list" arg:"LIST..."`
}

func (v *voiceCommands) filter(_ *command.Call, args filterArgs) error {
	id, err := args.Peer.in(v.session)
	if err != nil {
		return err
	}
	speaker, err := v.voiceOf(id)
	if err != nil {
		return err
	}
	filters, err := ParseFilters(args.List)
	if err == nil {
		filters.ApplyTo(speaker)
	}
	return err
}

func (v *voiceCommands) voiceOf(id p2pnet.PeerID) (*voice.Speaker, error) {
	if !v.On {
		return nil, errVoiceOff
	}
	if speaker := v.chat.Speaker(id); speaker != nil {
		return speaker, nil
	}
	if id == v.session.ID() {
		return nil, errors.New("you do not hear yourself; voice-loopback is for that")
	}
	return nil, fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, id)
}

// Filters names voice filters in the order in which they apply.
type Filters []string

var filterMakers = map[string]func() voice.Filter{"radio": voice.NewRadio, "echo": voice.NewEcho}

// ParseFilters reads names that are separated by commas or spaces.
func ParseFilters(text string) (Filters, error) {
	const most = 8
	list := Filters{}
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(text), ",", " ")) {
		if filterMakers[name] != nil {
			list = append(list, name)
		} else if name != "none" && name != "off" {
			return nil, fmt.Errorf("%q is not a filter: expected radio, echo or none", name)
		}
	}
	if len(list) > most {
		return nil, fmt.Errorf("expected at most %d filters", most)
	}
	return list, nil
}

// ApplyTo replaces a speaker's filters.
func (list Filters) ApplyTo(speaker *voice.Speaker) {
	var filters []voice.Filter
	for _, name := range list {
		filters = append(filters, filterMakers[name]())
	}
	speaker.SetFilters(filters...)
}
