package ws

import (
	"context"
	"errors"

	"github.com/coder/websocket"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

var (
	errNotAHost     = errors.New("the WebSocket server there is not a p2pnet host")
	errNotADatagram = errors.New("a message that is not a datagram")
)

// A socket is one open WebSocket.
type socket interface {
	// read returns the next datagram.
	read(ctx context.Context) ([]byte, error)
	write(ctx context.Context, data []byte) error
	// finish closes in good order, which keeps a reset from destroying the last messages. It gives up when ctx ends.
	finish(ctx context.Context)
	// abort closes without waiting for the other end.
	abort()
}

// A tcpSocket is a socket outside a browser.
type tcpSocket struct{ conn *websocket.Conn }

func newTCPSocket(conn *websocket.Conn) tcpSocket {
	conn.SetReadLimit(sock.MaxDatagram)
	return tcpSocket{conn}
}

func (s tcpSocket) read(ctx context.Context) ([]byte, error) {
	kind, data, err := s.conn.Read(ctx)
	if err == nil && kind != websocket.MessageBinary {
		return nil, errNotADatagram
	}
	return data, err
}

func (s tcpSocket) write(ctx context.Context, data []byte) error {
	return s.conn.Write(ctx, websocket.MessageBinary, data)
}

// finish relies on the read that is under way: when its context ends, the library cuts the connection.
func (s tcpSocket) finish(context.Context) { _ = s.conn.Close(websocket.StatusNormalClosure, "") }

func (s tcpSocket) abort() { _ = s.conn.CloseNow() } // it has usually failed already
