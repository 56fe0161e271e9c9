// Package calibrate recommends voice settings, by trying them on a recording of a room and a talker.
package calibrate

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/p2pnet/p2pnet/pkg/voice"
)

const (
	mostRoomSent    = 0.1
	leastSpeechSent = 0.95

	// MostClipped is the share of samples at full scale from which clipping is heard.
	MostClipped = 0.0005

	// Levels of a talker's loud vowels, in dBFS, and of the noise below them, in dB.
	quietVoice   = -32
	loudVoice    = -12
	audibleNoise = 35
)

// sensitivities are those of --sensitivity, nearest to the default first.
var sensitivities = []int{5, 4, 6, 3, 7, 2, 8, 1, 9, 0, 10}

// A Recording is mono sound as the microphone gave it.
type Recording struct {
	Rate    int
	Samples []float32
	// Room is how much of the start holds the room alone. If it is zero, the pauses between the loudest speech stand for the room.
	Room time.Duration
}

// Advice is one recommendation. Flag and Value are empty if it is for the player's hands, not the command line.
type Advice struct {
	Flag   string `json:"flag,omitempty"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
}

// A Result is what was measured, in dBFS, and what follows from it. A level that could not be measured is nil.
type Result struct {
	Floor       float64  // the steady noise
	Room, Voice *float64 // the loud moments of each
	Advice      []Advice
}

// Run tries config at each sensitivity.
func Run(r Recording, config voice.SenderConfig) (Result, error) {
	// With no hangover, what is sent is what sounded like speech.
	frames, err := r.play(voice.SenderConfig{HighPass: true, Sensitivity: 0.5, Hangover: -1})
	if err != nil {
		return Result{}, err
	}
	s := findScenes(frames, r.Room)
	result := Result{Floor: s.floor, Room: s.roomLevel, Voice: s.voiceLevel}
	if s.voiceLevel == nil {
		result.Advice = []Advice{{Reason: "No speech was heard. Check that the microphone is not muted, or try another --input-device or --input-channel."}}
		return result, nil
	}
	gate, err := chooseGate(r, config, s)
	result.Advice = slices.Concat(gate, adviseOnLevels(frames, s))
	return result, err
}

func (r Recording) play(config voice.SenderConfig) (frames []voice.Frame, err error) {
	config.Rate, config.Gate = r.Rate, voice.VoiceActivated
	config.OnFrame = func(f voice.Frame) {
		for held := range int(f.PreRoll / voice.FrameDuration) {
			frames[len(frames)-1-held].Sent = true
		}
		frames = append(frames, f)
	}
	sender, err := voice.NewSender(config, func([]byte) {})
	if err != nil {
		return nil, err
	}
	sender.Write(r.Samples)
	return frames, nil
}

func chooseGate(r Recording, config voice.SenderConfig, s scenes) ([]Advice, error) {
	var usual string
	for _, sensitivity := range sensitivities {
		config.Sensitivity = float64(sensitivity)/5 - 1
		frames, err := r.play(config)
		if err != nil {
			return nil, err
		}
		room, speech := sentShare(frames, s.room), sentShare(frames, s.speech)
		if len(s.room) == 0 {
			return adviseWithoutPauses(sentShare(frames, indices(0, len(frames)))), nil
		}
		outcome := fmt.Sprintf("sends %.0f%% of the speech and %.0f%% of the room", 100*speech, 100*room)
		if usual == "" {
			usual = outcome
		} else {
			outcome += "; the default " + usual
		}
		if room <= mostRoomSent && speech >= leastSpeechSent {
			return []Advice{
				{"vad", "on", "The gate can tell your voice from the room."},
				{"sensitivity", strconv.Itoa(sensitivity), "It " + outcome + "."},
			}, nil
		}
	}
	return []Advice{
		{"vad", "ptt", "Use push-to-talk: no sensitivity tells your voice from the room. The default " + usual + "."},
		{Reason: "A microphone closer to your mouth, or a quieter room, would let the gate work."},
	}, nil
}

// NeverShut is the advice for a gate that was open for that share of the time, if that is nearly all of it.
func NeverShut(share float64) (Advice, bool) {
	reason := fmt.Sprintf("The gate was open %.0f%% of the time. Unless you spoke throughout, it hears a television, music or other people: use push-to-talk.", 100*share)
	return Advice{"vad", "ptt", reason}, share >= 0.9
}

func adviseWithoutPauses(sent float64) []Advice {
	if advice, ok := NeverShut(sent); ok {
		return []Advice{advice}
	}
	return []Advice{{Reason: "The room could not be judged. Leave a few seconds without speech in the recording."}}
}

func adviseOnLevels(frames []voice.Frame, s scenes) (advice []Advice) {
	level, clipped := *s.voiceLevel, 0.0
	for _, f := range frames {
		clipped += f.Clipped / float64(len(frames))
	}
	if level-s.floor < audibleNoise {
		advice = append(advice, Advice{"denoise", "on", fmt.Sprintf("Steady noise is only %.0f dB below your voice.", max(level-s.floor, 0))})
	}
	switch {
	case level < quietVoice:
		advice = append(advice, Advice{"auto-gain", "on", "Your voice is quiet. More gain on the microphone would help too."})
	case level > loudVoice:
		advice = append(advice, Advice{"auto-gain", "on", "Your voice is loud."})
	}
	if clipped >= MostClipped {
		advice = append(advice, Advice{Reason: fmt.Sprintf("%.2f%% of the samples are clipped. Turn the microphone's gain down.", 100*clipped)})
	}
	return advice
}
