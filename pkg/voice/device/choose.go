package device

import (
	"fmt"
	"strings"
)

// A direction is named as messages name it.
type direction string

const (
	input  direction = "microphone"
	output direction = "speaker"
)

// of returns a device's channels in this direction, and whether it is the default for it.
func (d direction) of(info Info) (channels int, isDefault bool) {
	if d == input {
		return info.Inputs, info.DefaultInput
	}
	return info.Outputs, info.DefaultOutput
}

// channelCounts returns the numbers of channels to try in turn, since some hardware works with only one of them.
// A microphone is opened in stereo too, because for mono many drivers take the first input alone.
func channelCounts(info Info, d direction, least int) ([]int, error) {
	most, _ := d.of(info)
	switch {
	case least < 0 || least > most:
		return nil, fmt.Errorf("%w has a channel %d: this one has %d", ErrNotFound, least, most)
	case least >= 2:
		return []int{least, most}, nil
	}
	return []int{min(2, most), 1}, nil
}

// choose returns the index of the device that a name means.
func choose(devices []Info, d direction, name string) (int, error) {
	var fits []string
	found := -1
	for i, info := range devices {
		channels, isDefault := d.of(info)
		switch {
		case channels == 0:
		case name == "" && isDefault, name != "" && strings.EqualFold(info.Name, name):
			return i, nil
		case name != "" && strings.Contains(strings.ToLower(info.Name), strings.ToLower(name)):
			// Windows lists each device once for every sound system: take the first system's.
			if found < 0 {
				found = i
			}
			if info.System == devices[found].System {
				fits = append(fits, info.Name)
			}
		}
	}
	switch {
	case len(fits) == 1:
		return found, nil
	case len(fits) > 1:
		return 0, fmt.Errorf("%w is named %q, and it is part of several names: %q", ErrNotFound, name, fits)
	case name == "":
		return 0, fmt.Errorf("%w is set up as the default", ErrNotFound)
	}
	return 0, fmt.Errorf("%w of that kind has %q in its name", ErrNotFound, name)
}
