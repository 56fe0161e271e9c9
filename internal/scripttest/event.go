package scripttest

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// An Event is one line of a program's JSON output.
type Event map[string]any

// EventList remembers which events of a growing output have been taken.
type EventList struct {
	parsed  int
	waiting []Event
}

// Take returns the first such event in output that it has not returned before, or nil.
func (l *EventList) Take(output, name string, conditions []string) Event {
	for line := range strings.Lines(output[l.parsed:]) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		l.parsed += len(line)
		var event Event
		if json.Unmarshal([]byte(line), &event) == nil {
			l.waiting = append(l.waiting, event)
		}
	}
	for i, event := range l.waiting {
		if event["event"] == name && event.Meets(conditions) {
			l.waiting[i] = nil
			return event
		}
	}
	return nil
}

// FindEvent returns the first such event in output, or nil.
func FindEvent(output, name string, conditions ...string) Event {
	return new(EventList).Take(output, name, conditions)
}

// Get returns the member at a path such as objects.0.pos, or "" if there is none.
func (e Event) Get(path string) string {
	value, _ := e.Field(path)
	return value
}

// Field returns the member at a path such as objects.0.pos: a string as it is, anything else as JSON.
func (e Event) Field(path string) (string, bool) {
	var value any = map[string]any(e)
	for step := range strings.SplitSeq(path, ".") {
		ok := false
		switch parent := value.(type) {
		case map[string]any:
			value, ok = parent[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(parent) {
				value, ok = parent[i], true
			}
		}
		if !ok {
			return "", false
		}
	}
	if text, ok := value.(string); ok {
		return text, true
	}
	text, err := json.Marshal(value)
	return string(text), err == nil
}

var conditionSyntax = regexp.MustCompile(`(?s)^([\w.]+)(->|[=~<>])(.*)$`)

// Meets checks conditions of the forms KEY=TEXT, KEY~REGEXP, KEY<NUMBER,
// KEY>NUMBER and KEY->VARIABLE, of which the last only needs the key to be there.
func (e Event) Meets(conditions []string) bool {
	for _, condition := range conditions {
		parts := conditionSyntax.FindStringSubmatch(condition)
		if parts == nil {
			panic("bad condition " + condition)
		}
		got, ok := e.Field(parts[1])
		if !ok || !compareField(got, parts[2], parts[3]) {
			return false
		}
	}
	return true
}

func compareField(got, operator, want string) bool {
	switch operator {
	case "=":
		return got == want
	case "~":
		return regexp.MustCompile(want).MatchString(got)
	case "->":
		return true
	}
	limit, err := strconv.ParseFloat(want, 64)
	if err != nil {
		panic(err)
	}
	number, err := strconv.ParseFloat(got, 64)
	return err == nil && ((operator == "<" && number < limit) || (operator == ">" && number > limit))
}
