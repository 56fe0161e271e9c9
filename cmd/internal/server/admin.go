package server

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/p2pnet/p2pnet/cmd/internal/admin"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// adminRunner runs an admin's lines beside those of the host's own console.
func adminRunner(s *p2pnet.Session, b *bridge.Bridge) admin.Runner {
	return func(line string, asJSON bool, done func([]byte, error)) {
		t := new(transcript)
		var once sync.Once // a command that fails late has had its answer
		b.Submit(command.Request{Line: line, Reply: t.add, Done: func(err error) {
			once.Do(func() { done(t.print(s, asJSON), err) })
		}})
	}
}

// A transcript is the events of one line. Any goroutine may add to it.
type transcript struct {
	mu     sync.Mutex
	events []events.Event
}

func (t *transcript) add(e events.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, e)
}

// print returns what the host's console would have shown on stdout. It runs on the host, which alone knows all that the text needs.
func (t *transcript) print(s *p2pnet.Session, asJSON bool) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var printed bytes.Buffer
	out, _ := ui.New(ctx, &printed, io.Discard)
	out.JSON = asJSON
	printer := render.Printer{Out: out, Session: s}
	for _, e := range t.events {
		printer.Print(e)
		if ok, isOK := e.(events.OK); isOK && ok.ID != 0 {
			out.Print(ui.Sprintf("Its id is %d.", ok.ID))
		}
	}
	out.Flush()
	return printed.Bytes()
}
