package bridge

import (
	"strings"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

type (
	channelJoinArgs struct {
		Name    string `json:"name" alias:"channel" arg:"NAME"`
		Filters string `json:"filter" arg:"[FILTERS...]"`
	}
	channelLeaveArgs struct {
		Name string `json:"name" alias:"channel" arg:"NAME"`
	}
)

func (v *voiceCommands) joinChannel(_ *command.Call, args channelJoinArgs) error {
	if !v.On {
		return errVoiceOff
	}
	names, err := ParseFilters(args.Filters)
	if err != nil {
		return err
	}
	var filters []func() voice.Filter
	for _, name := range names {
		filters = append(filters, filterMakers[name])
	}
	return v.chat.Join(args.Name, filters...)
}

func (v *voiceCommands) leaveChannel(_ *command.Call, args channelLeaveArgs) error {
	if !v.On {
		return errVoiceOff
	}
	return v.chat.Leave(args.Name)
}

// talkOn reads names that are separated by commas or spaces. Without any, the voice is heard nearby.
func (v *voiceCommands) talkOn(list string) error {
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(names) == 0 {
		return v.chat.TalkOn(voicechat.Proximity)
	}
	return v.chat.TalkOn(names...)
}
