package command

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

const (
	historyDepth = 16384    // events of one name
	longValue    = 256      // bytes, above which a value is compared by its digest
	largeEvent   = 512      // bytes
	largeBudget  = 16 << 20 // bytes of large events that are kept whole
)

// history holds the events that no await has taken yet.
type history struct {
	mu     sync.Mutex
	events map[string][]*pastEvent
	count  uint64

	large      []*pastEvent // those still whole, oldest first
	largeBytes int
	guards     []*guard
}

// A pastEvent is parsed when first needed, since most never are.
type pastEvent struct {
	number uint64
	line   []byte
	fields map[string]any
}

// A guard sees every event as it comes, so that none slips by in a burst larger than the history.
type guard struct {
	pattern *pattern
	until   time.Time
	caught  []byte
}

func (h *history) record(name string, line []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.events == nil {
		h.events = map[string][]*pastEvent{}
	}
	h.count++
	event, past := &pastEvent{number: h.count, line: line}, h.events[name]
	h.events[name] = append(past[max(0, len(past)-historyDepth+1):], event)
	h.dropFinishedGuards()
	for _, g := range h.guards {
		if g.pattern.event == name && g.pattern.matches(event) {
			g.caught = line
		}
	}
	if len(line) > largeEvent {
		h.large, h.largeBytes = append(h.large, event), h.largeBytes+len(line)
	}
	for h.largeBytes > largeBudget {
		h.largeBytes -= len(h.large[0].line)
		h.large[0].shrink()
		h.large = h.large[1:]
	}
}

// take removes the oldest event that matches, among those after the number *checked.
func (h *history) take(p *pattern, checked *uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.events[p.event], func(e *pastEvent) bool { return e.number > *checked && p.matches(e) })
	if i >= 0 {
		h.events[p.event] = slices.Delete(h.events[p.event], i, i+1)
	}
	*checked = h.count
	return i >= 0
}

// watch returns a function that gives the first matching event between now and until, or nil.
func (h *history) watch(p *pattern, until time.Time) (caught func() []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dropFinishedGuards()
	g := &guard{pattern: p, until: until}
	h.guards = append(h.guards, g)
	return func() []byte {
		h.mu.Lock()
		defer h.mu.Unlock()
		return g.caught
	}
}

func (h *history) dropFinishedGuards() {
	h.guards = slices.DeleteFunc(h.guards, func(g *guard) bool { return g.caught != nil || time.Now().After(g.until) })
}

// members keeps the result only for a small event, since it takes many times the memory of the line.
func (e *pastEvent) members() map[string]any {
	fields := e.fields
	if fields == nil {
		_ = json.Unmarshal(e.line, &fields) // we wrote it ourselves
	}
	if len(e.line) <= largeEvent {
		e.line, e.fields = nil, fields
	}
	return fields
}

// shrink keeps only the digest of each long field, which can still be compared as a whole.
func (e *pastEvent) shrink() {
	e.line, e.fields = nil, e.members()
	for key, value := range e.fields {
		if text := textOf(value); len(text) > longValue {
			e.fields[key] = digest(canonical(text))
		}
	}
}

type digest string

func textOf(value any) string {
	if text, isString := value.(string); isString {
		return text
	}
	encoded, _ := json.Marshal(value) // it came from JSON
	return string(encoded)
}

// canonical is one text for all spellings of a JSON value.
func canonical(value any) string {
	if d, ok := value.(digest); ok {
		return string(d)
	}
	text := textOf(value)
	if len(text) > longValue {
		sum := sha256.Sum256([]byte(text))
		return string(sum[:])
	}
	return text
}
