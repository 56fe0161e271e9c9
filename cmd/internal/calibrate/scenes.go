package calibrate

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/voice"
)

const (
	framesPerSecond = int(time.Second / voice.FrameDuration)

	// In dB below a talker's loud vowels: what is surely the talker, and the softest speech that should be sent.
	loudRange = 10
	softRange = 20

	// Around a loud vowel, this many frames belong to the phrase and to the gate's hangover.
	phraseBefore = framesPerSecond / 2
	phraseAfter  = framesPerSecond

	leastScene = framesPerSecond / 4
)

// scenes says which frames of a recording hold the room alone, and which the talker.
type scenes struct {
	room, speech          []int
	floor                 float64
	roomLevel, voiceLevel *float64 // nil if there is too little of it
}

// findScenes takes frames that are marked as sent where they sounded like speech.
func findScenes(frames []voice.Frame, room time.Duration) (s scenes) {
	level := func(f voice.Frame) float64 { return f.Level }
	quiet := min(int(room/voice.FrameDuration), len(frames))
	s.floor = percentile(frames, indices(0, len(frames)), 50, func(f voice.Frame) float64 { return f.Floor })
	heard := slices.DeleteFunc(indices(quiet, len(frames)), func(i int) bool { return !frames[i].Sent })
	if len(heard) < leastScene {
		return s
	}
	voiceLevel := percentile(frames, heard, 95, level)
	s.voiceLevel = &voiceLevel

	talking := make([]bool, len(frames))
	for _, i := range heard {
		if frames[i].Level > voiceLevel-loudRange {
			for _, near := range indices(max(i-phraseBefore, quiet), min(i+phraseAfter, len(frames))) {
				talking[near] = true
			}
		}
	}
	s.room = indices(0, quiet)
	if quiet == 0 {
		s.room = slices.DeleteFunc(indices(0, len(frames)), func(i int) bool { return talking[i] })
	}
	softest := voiceLevel - softRange
	if len(s.room) < leastScene {
		s.room = nil
	} else {
		roomLevel := percentile(frames, s.room, 95, level)
		s.roomLevel, softest = &roomLevel, min(max(softest, roomLevel+3), voiceLevel-3)
	}
	s.speech = slices.DeleteFunc(heard, func(i int) bool { return !talking[i] || frames[i].Level < softest })
	return s
}

func indices(from, to int) (list []int) {
	for i := from; i < to; i++ {
		list = append(list, i)
	}
	return list
}

func percentile(frames []voice.Frame, among []int, percent int, value func(voice.Frame) float64) float64 {
	if len(among) == 0 {
		return -100
	}
	values := make([]float64, len(among))
	for n, i := range among {
		values[n] = value(frames[i])
	}
	slices.Sort(values)
	return values[len(values)*percent/100]
}

// sentShare counts a frame beyond the end, which a stage still held back, as not sent.
func sentShare(frames []voice.Frame, among []int) float64 {
	sent := 0
	for _, i := range among {
		if i < len(frames) && frames[i].Sent {
			sent++
		}
	}
	return float64(sent) / float64(max(len(among), 1))
}
