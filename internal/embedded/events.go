package embedded

import (
	"bytes"
	"container/list"
	"fmt"
	"sync"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

const (
	thinAbove = 16 << 10 // a backlog that shows the game to be behind
	fullAbove = 4 << 20
	entryCost = 256 // what an entry takes besides its bytes, roughly
)

// The events that the pipe does not have, since it has stderr and an exit status.
type (
	logEvent struct {
		Message string `json:"message"`
	}
	closedEvent struct {
		Status int `json:"status"`
	}
)

// An eventQueue holds events until the game polls. It never blocks: the session
// asks whether it is full, and then waits before its next update. It is safe from any goroutine.
type eventQueue struct {
	mu        sync.Mutex
	entries   list.List                // of *entry
	newest    map[string]*list.Element // by subject
	backlog   int                      // bytes
	discarded bool
}

type entry struct {
	line    []byte      // JSON; for a raw event, nil until the game asks for that form
	raw     *events.RPC // an event whose payload is not typed, or nil
	subject string      // if set, a later entry with the same one makes this one obsolete
	cost    int
}

// emit is the bridge's sink.
func (q *eventQueue) emit(e events.Event) {
	switch e := e.(type) {
	case events.Warning:
		q.log("warning: " + string(e))
	case events.RPC:
		if e.Value == nil && e.ValueCBOR == nil {
			q.put(&entry{raw: &e, cost: e.Bytes + len(e.Name)})
			return
		}
	}
	name, subject := events.Name(e), events.Subject(e)
	if subject != "" {
		subject = name + " " + subject
	}
	if name != "" {
		q.encode(name, subject, e)
	}
}

func (q *eventQueue) encode(name, subject string, fields any) {
	line, err := events.Encode(name, fields)
	if err != nil {
		q.log("warning: " + err.Error())
		return
	}
	q.putLine(line, subject)
}

// log drops a message while the queue is full, since logging goes on while the session waits.
func (q *eventQueue) log(message string) {
	if !q.full() {
		q.encode("log", "", logEvent{message})
	}
}

func (q *eventQueue) putLine(line []byte, subject string) {
	q.put(&entry{line: bytes.TrimSuffix(line, []byte("\n")), subject: subject, cost: len(line)})
}

func (q *eventQueue) put(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.discarded {
		return
	}
	if old := q.newest[e.subject]; old != nil && q.backlog > thinAbove {
		q.remove(old)
	}
	element := q.entries.PushBack(e)
	q.backlog += e.cost + entryCost
	if e.subject != "" {
		q.newest[e.subject] = element
	}
}

func (q *eventQueue) remove(element *list.Element) {
	e, _ := q.entries.Remove(element).(*entry)
	q.backlog -= e.cost + entryCost
	if q.newest[e.subject] == element {
		delete(q.newest, e.subject)
	}
}

func (q *eventQueue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlog > fullAbove
}

// discard drops all events, and those still to come.
func (q *eventQueue) discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.entries.Init()
	q.newest, q.backlog, q.discarded = nil, 0, true
}

// Polled describes an event that a poll has found.
type Polled struct {
	Found bool
	Size  int         // of its JSON or its payload
	Raw   *events.RPC // if it is the payload
}

// poll moves the first event into buffer, with a zero byte after it. If that does not fit, the event stays.
func (q *eventQueue) poll(buffer []byte, raw bool) (p Polled, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first := q.entries.Front()
	if first == nil {
		return p, nil
	}
	e, _ := first.Value.(*entry)
	var content []byte
	if raw && e.raw != nil {
		p.Raw, content = e.raw, e.payload()
	} else {
		content = e.json()
	}
	p.Found, p.Size = true, len(content)
	if len(buffer) <= len(content) {
		return p, fmt.Errorf("%w: the next event needs %d bytes", ErrShortBuffer, len(content)+1)
	}
	buffer[copy(buffer, content)] = 0
	q.remove(first)
	return p, nil
}

func (e *entry) payload() []byte {
	if e.raw.Data != nil {
		return []byte(*e.raw.Data)
	}
	return e.raw.DataBase64
}

func (e *entry) json() []byte {
	if e.line == nil {
		line, _ := events.Encode(events.Name(e.raw), e.raw) // text and bytes always encode
		e.line = bytes.TrimSuffix(line, []byte("\n"))
	}
	return e.line
}

// An eventWriter takes whole lines of JSON.
type eventWriter struct{ queue *eventQueue }

func (w eventWriter) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		w.queue.putLine(bytes.Clone(line), "")
	}
	return len(lines), nil
}

// A logWriter makes each write a log event.
type logWriter struct{ queue *eventQueue }

func (w logWriter) Write(text []byte) (int, error) {
	w.queue.log(string(bytes.TrimSuffix(text, []byte("\n"))))
	return len(text), nil
}
