package ws

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall/js"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	normalClosure = 1000 // the only standard status that a page may close with; any other throws
	stateOpen     = 1
	maxUnsent     = queueLength * sock.MaxDatagram // the browser's own buffer has no limit
)

// A browserSocket is the browser's WebSocket. The WebSocket library's wrapper will not do: it ends
// a connection with a status that the browser refuses, which leaves it open, and it waits for a dead peer's answer.
type browserSocket struct {
	ws       js.Value
	opened   chan struct{}
	ended    chan struct{}
	received chan []byte
	end      func() // stops listening, and closes ended
}

func dial(ctx context.Context, target string, _ Config) (socket, error) {
	ws, err := newWebSocket(target)
	if err != nil {
		return nil, err
	}
	s := listenTo(ws)
	select {
	case <-s.opened:
		if ws.Get("protocol").String() == subprotocol {
			return s, nil
		}
		err = errNotAHost
	case <-s.ended:
		err = errors.New("the connection failed, and the browser tells only its console why")
	case <-ctx.Done():
		err = ctx.Err()
	}
	// A browser makes one attempt at a time to each host, so the next would wait behind this one.
	s.abort()
	return nil, err
}

// newWebSocket returns what the browser throws, as for ws:// on a page that came by HTTPS.
func newWebSocket(target string) (ws js.Value, err error) {
	constructor := js.Global().Get("WebSocket")
	if constructor.Type() != js.TypeFunction {
		return ws, errors.New("this JavaScript runtime has no WebSocket")
	}
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case js.Error:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	return constructor.New(target, subprotocol), nil
}

func listenTo(ws js.Value) *browserSocket {
	s := &browserSocket{ws: ws, opened: make(chan struct{}), ended: make(chan struct{}), received: make(chan []byte, queueLength)}
	events := []string{"open", "message", "error", "close"}
	// The page stands still while this runs, so it must never wait.
	listener := js.FuncOf(func(_ js.Value, args []js.Value) any {
		switch event := args[0]; event.Get("type").String() {
		case "open":
			close(s.opened)
		case "message":
			s.receive(event.Get("data"))
		default:
			s.end()
		}
		return nil
	})
	s.end = sync.OnceFunc(func() {
		for _, event := range events {
			ws.Call("removeEventListener", event, listener)
		}
		listener.Release()
		close(s.ended)
		close(s.received)
	})
	ws.Set("binaryType", "arraybuffer")
	for _, event := range events {
		ws.Call("addEventListener", event, listener)
	}
	return s
}

func (s *browserSocket) receive(message js.Value) {
	if message.Type() != js.TypeObject || message.Get("byteLength").Int() > sock.MaxDatagram {
		s.abort()
		return
	}
	data := make([]byte, message.Get("byteLength").Int())
	js.CopyBytesToGo(data, js.Global().Get("Uint8Array").New(message))
	select {
	case s.received <- data:
	default:
	}
}

// read returns what came before the end, such as a goodbye, ahead of the error.
func (s *browserSocket) read(ctx context.Context) ([]byte, error) {
	select {
	case data, ok := <-s.received:
		if !ok {
			return nil, net.ErrClosed
		}
		return data, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *browserSocket) write(_ context.Context, data []byte) error {
	// While the other end is closing, read may still have something to return.
	if s.ws.Get("readyState").Int() == stateOpen && s.ws.Get("bufferedAmount").Int() < maxUnsent {
		array := js.Global().Get("Uint8Array").New(len(data))
		js.CopyBytesToJS(array, data)
		s.ws.Call("send", array)
	}
	return nil
}

func (s *browserSocket) finish(ctx context.Context) {
	s.ws.Call("close", normalClosure)
	select {
	case <-s.ended:
	case <-ctx.Done():
	}
}

// abort leaves the rest to the browser, which drops the connection if the other end does not answer.
func (s *browserSocket) abort() {
	s.end()
	s.ws.Call("close", normalClosure)
}
