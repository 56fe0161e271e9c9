package netsim

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// A Schedule describes a path whose two directions may differ, and may change over
// time. Its phases are in order of time. Before the first, the path is perfect.
type Schedule []Phase

// A Phase lasts until the next one begins.
type Phase struct {
	// At is when it begins, counted from the moment that the schedule is set.
	At time.Duration
	// Up impairs what the endpoint, or a proxy's client, sends, and Down what it receives.
	Up, Down Link
}

// ParseSchedule reads what [ParseLink] reads, with directions and phases:
//
//	wifi,up.loss=20%
//	wifi; at 10s loss=100%; at 15s wifi,up.rate=1mbit; at 1m off
//
// A setting or a preset after "up." or "down." applies to that direction alone, and such a
// setting overrides one for both. Each phase replaces the one before, and "off" is a
// perfect link. The first phase of the result begins at 0.
func ParseSchedule(spec string) (Schedule, error) {
	var s Schedule
	for text := range strings.SplitSeq(strings.ToLower(spec), ";") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		phase, err := parsePhase(text)
		switch {
		case err != nil:
			return nil, err
		case s == nil && phase.At > 0:
			s = Schedule{{}}
		case s != nil && phase.At == 0:
			return nil, fmt.Errorf(`the phase %q needs a time after 0, as in "at 10s loss=100%%"`, text)
		case s != nil && phase.At <= s[len(s)-1].At:
			return nil, fmt.Errorf("the phase at %v follows the one at %v: times count from the start, so each must be later", phase.At, s[len(s)-1].At)
		}
		s = append(s, phase)
	}
	if s == nil {
		return Schedule{{}}, nil
	}
	return s, nil
}

func parsePhase(text string) (p Phase, err error) {
	if word, rest := cutWord(text); word == "at" {
		word, text = cutWord(rest)
		p.At, err = time.ParseDuration(word)
		if err != nil || p.At < 0 {
			return p, fmt.Errorf(`bad time %q after "at": want one with its unit, such as 10s`, word)
		}
	}
	if text == "off" {
		return p, nil
	}
	var both, up, down string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		switch direction, setting, _ := strings.Cut(item, "."); {
		case direction == "up" && setting != "":
			up += "," + setting
		case direction == "down" && setting != "":
			down += "," + setting
		case strings.HasPrefix(item, "at "), strings.Contains(item, " at "):
			return p, errors.New(`put a semicolon before each "at", as in "wifi; at 10s loss=100%"`)
		default:
			both += "," + item
		}
	}
	if p.Up, err = ParseLink(both + up); err != nil {
		return p, err
	}
	p.Down, err = ParseLink(both + down)
	return p, err
}

func cutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text+" ", func(r rune) bool { return unicode.IsSpace(r) || r == ',' })
	return text[:end], strings.TrimSpace(text[end:])
}

// String returns the schedule in the form that [ParseSchedule] reads.
func (s Schedule) String() string {
	if len(s) == 0 {
		return Link{}.String()
	}
	phases := make([]string, len(s))
	for i, p := range s {
		phases[i] = p.settings()
		if p.At > 0 {
			phases[i] = fmt.Sprintf("at %v %s", p.At, phases[i])
		}
	}
	return strings.Join(phases, "; ")
}

func (p Phase) settings() string {
	if p.Up == p.Down {
		return p.Up.String()
	}
	var items []string
	add := func(key, value string) {
		if value != "" {
			items = append(items, key+"="+value)
		}
	}
	downs := p.Down.settings()
	for i, s := range p.Up.settings() {
		if up, down := s.format(), downs[i].format(); up == down {
			add(s.key, up)
		} else {
			add("up."+s.key, up)
			add("down."+s.key, down)
		}
	}
	return strings.Join(items, ",")
}

// A change is one phase of one direction.
type change struct {
	at   time.Duration
	link Link
}

// changes splits the schedule by direction. Each list begins with a change that is due at once.
func (s Schedule) changes() (up, down []change) {
	if len(s) == 0 || s[0].At > 0 {
		up, down = []change{{}}, []change{{}}
	}
	for _, p := range s {
		up, down = append(up, change{p.At, p.Up}), append(down, change{p.At, p.Down})
	}
	return up, down
}
