package command

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	awaitUsage   = "EVENT [KEY=VALUE]... [D]"
	awaitTimeout = 10 * time.Second
	historyDepth = 16384 // events of one name
	longValue    = 256   // bytes, above which a field is remembered by its digest
)

// history holds the events that no /await has taken yet.
type history struct {
	mu     sync.Mutex
	events map[string][]*pastEvent
	count  uint64
}

// A pastEvent is parsed when first needed, since most never are.
type pastEvent struct {
	number uint64
	line   []byte
	fields map[string]string
}

func (h *history) record(name string, line []byte) {
	event := &pastEvent{line: line}
	if len(line) > 2*longValue {
		event.parse()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.events == nil {
		h.events = map[string][]*pastEvent{}
	}
	h.count++
	event.number = h.count
	past := h.events[name]
	h.events[name] = append(past[max(0, len(past)-historyDepth+1):], event)
}

func (e *pastEvent) parse() {
	if e.fields != nil {
		return
	}
	var members map[string]any
	_ = json.Unmarshal(e.line, &members) // we wrote it ourselves
	e.line, e.fields = nil, map[string]string{}
	for key, value := range members {
		e.fields[key] = canonical(value)
	}
}

// canonical is one text for all spellings of a JSON value.
func canonical(value any) string {
	text, isString := value.(string)
	if !isString {
		encoded, _ := json.Marshal(value) // it came from JSON
		text = string(encoded)
	}
	if len(text) > longValue {
		digest := sha256.Sum256([]byte(text))
		return string(digest[:])
	}
	return text
}

// A pattern is what an /await waits for.
type pattern struct {
	event   string
	fields  map[string][]string // any of these values
	timeout time.Duration
	checked uint64 // the newest event known not to match
	lastID  uint64 // what id=$ stands for
	terms   []string
}

func (p *pattern) require(key, value string) {
	if key == "id" && unquote(value) == "$" {
		value = fmt.Sprint(p.lastID)
	}
	p.terms = append(p.terms, fmt.Sprintf("%.40s=%.40s", key, value))
	p.fields[key] = []string{canonical(unquote(value))}
	var parsed any
	if json.Unmarshal([]byte(value), &parsed) == nil {
		p.fields[key] = append(p.fields[key], canonical(parsed))
	}
}

func (p *pattern) matches(e *pastEvent) bool {
	if e.number <= p.checked {
		return false
	}
	for key, wanted := range p.fields {
		e.parse()
		if value, ok := e.fields[key]; !ok || !slices.Contains(wanted, value) {
			return false
		}
	}
	return true
}

func (p *pattern) readText(text string) error {
	p.event, text = cutWord(text)
	if p.event == "" {
		return errors.New("EVENT is missing; usage: /await " + awaitUsage)
	}
	for word, rest := cutWord(text); word != ""; word, rest = cutWord(rest) {
		if key, value, ok := strings.Cut(word, "="); ok {
			p.require(key, value)
		} else if setText(reflect.ValueOf(&p.timeout).Elem(), word) != nil {
			return fmt.Errorf(`%.40q is neither KEY=VALUE nor a duration; quote a value with spaces, as in text="hi there"`, word)
		}
	}
	return nil
}

func (p *pattern) readJSON(members map[string]json.RawMessage) error {
	if json.Unmarshal(members["event"], &p.event) != nil {
		return errors.New(`"event" is missing`)
	}
	for key, value := range members {
		if key != "timeout_ms" {
			p.require(key, string(value))
		} else if err := setJSON(reflect.ValueOf(&p.timeout).Elem(), value); err != nil {
			return fmt.Errorf("bad %q: %w", key, err)
		}
	}
	return nil
}

func (d *Dispatcher) await(call *Call, r arguments) error {
	p := &pattern{fields: map[string][]string{}, timeout: awaitTimeout, lastID: d.lastID}
	var err error
	if r.members != nil {
		err = p.readJSON(r.members)
	} else {
		err = p.readText(r.text)
	}
	what := fmt.Sprintf("%.40s event", p.event)
	if p.terms != nil {
		what += " with " + strings.Join(slices.Sorted(slices.Values(p.terms)), " ")
	}
	call.Await(what, max(p.timeout, 1), func() (bool, error) { return d.history.take(p), nil })
	return err
}

func (h *history) take(p *pattern) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.events[p.event], p.matches)
	if i >= 0 {
		h.events[p.event] = slices.Delete(h.events[p.event], i, i+1)
	}
	p.checked = h.count
	return i >= 0
}
