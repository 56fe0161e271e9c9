package steam

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
	"unsafe"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/deadline"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	// sendFlags ask for an unreliable message that waits for no other, and for a new session if the last one failed.
	sendFlags = 1 | 32
	resultOK  = 1

	batchSize = 64
	// Steam has no call that waits for a message, so a Conn polls, and does so less often while nobody sends.
	busyPoll  = time.Millisecond
	idlePoll  = 10 * time.Millisecond
	idleAfter = 2 * time.Second
	// maxUsers bounds the users whose channels Close closes. Steam ends the others' after a few idle minutes.
	maxUsers = 1024
)

type datagram struct {
	from ID
	data []byte
}

// A Conn is a net.PacketConn whose addresses are users' [ID]s. Each datagram is one unreliable Steam message.
type Conn struct {
	client   *Client
	received chan datagram
	deadline deadline.Deadline
	closing  context.Context
	stop     context.CancelFunc
	done     chan struct{}
	users    map[ID]bool // guarded by the client's lock
}

// Listen opens the transport for one session, whether it hosts or joins.
// An account has one address, so a Client has one Conn open at a time.
func (c *Client) Listen() (conn *Conn, err error) {
	err = c.do(func() {
		if c.conn != nil {
			return
		}
		conn = &Conn{client: c, received: make(chan datagram, batchSize), done: make(chan struct{}), users: map[ID]bool{}}
		conn.closing, conn.stop = context.WithCancel(c.closing)
		c.conn = conn
		c.spawn(conn.run)
	})
	if err == nil && conn == nil {
		err = errors.New("a Steam account can be in only one session at a time")
	}
	return conn, err
}

func (c *Conn) run() {
	defer close(c.done)
	defer c.client.locked(c.closeChannels)
	var batch []datagram
	lastHeard := time.Now()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for c.closing.Err() == nil {
		var more bool
		c.client.locked(func() { batch, more = c.receive(batch[:0]) })
		for _, d := range batch {
			lastHeard = time.Now()
			select {
			case c.received <- d: // while this waits, so do messages in Steam's own bounded buffer
			case <-c.closing.Done():
			}
		}
		switch {
		case more:
			continue
		case time.Since(lastHeard) < idleAfter:
			timer.Reset(busyPoll)
		default:
			timer.Reset(idlePoll)
		}
		select {
		case <-timer.C:
		case <-c.closing.Done():
		}
	}
}

// receive copies a batch of messages out of Steam's memory. It drops those that no session could have sent.
func (c *Conn) receive(batch []datagram) (_ []datagram, more bool) {
	lib := c.client.lib
	var messages [batchSize]*message
	n := max(0, lib.receive(c.client.messages, c.client.channel, &messages[0], batchSize))
	for _, m := range messages[:n] {
		if from := m.from.user(); from != 0 && m.size > 0 && m.size <= sock.MaxDatagram {
			batch = append(batch, datagram{from, bytes.Clone(unsafe.Slice(m.data, m.size))})
		}
		lib.release(m)
	}
	return batch, n == batchSize
}

func (c *Conn) remember(user ID) {
	if len(c.users) < maxUsers {
		c.users[user] = true
	}
}

// closeChannels leaves Steam's session with a user open if the game has another channel in it.
func (c *Conn) closeChannels() {
	for user := range c.users {
		c.client.lib.closeChannel(c.client.messages, identityOf(user), c.client.channel)
	}
	c.client.conn = nil
}

// ReadFrom returns the next datagram, and the [ID] of its sender, which Steam has authenticated.
func (c *Conn) ReadFrom(p []byte) (int, net.Addr, error) {
	d, err := deadline.Receive(&c.deadline, c.received, c.closing.Done())
	if err == nil {
		return copy(p, d.data), d.from, nil
	}
	if cause := context.Cause(c.closing); guard.IsPanic(cause) {
		err = cause
	}
	return 0, nil, err
}

// WriteTo sends a datagram to an [ID]. It does not wait for Steam to connect.
func (c *Conn) WriteTo(p []byte, to net.Addr) (int, error) {
	user, ok := to.(ID)
	if !ok {
		return 0, fmt.Errorf("%v is not a Steam address", to)
	}
	err := net.ErrClosed
	c.client.locked(func() {
		if c.closing.Err() == nil {
			err = c.send(p, user)
		}
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c *Conn) send(p []byte, user ID) error {
	c.remember(user)
	result := c.client.lib.send(c.client.messages, identityOf(user), unsafe.SliceData(p), uint32(len(p)), sendFlags, c.client.channel)
	if result != resultOK {
		return fmt.Errorf("cannot send to %v: Steam's result is %d", user, result)
	}
	return nil
}

// Resolve implements p2pnet.Resolver for steam:ID.
func (c *Conn) Resolve(target string) (net.Addr, error) {
	id, err := ParseID(target)
	switch {
	case err != nil:
		return nil, err
	case id.IsLobby():
		return nil, fmt.Errorf("%v is a lobby; JoinLobby finds its host", id)
	case !strings.Contains(target, ":"):
		return nil, fmt.Errorf("a Steam address is written %v", id)
	}
	return id, nil
}

// LocalAddr returns the [ID] of the user who is logged in.
func (c *Conn) LocalAddr() net.Addr { return c.client.id }

// SetDeadline is SetReadDeadline, since writes never wait.
func (c *Conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

// SetReadDeadline bounds the wait of ReadFrom.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.deadline.Set(t)
	return nil
}

// SetWriteDeadline does nothing, since writes never wait.
func (c *Conn) SetWriteDeadline(time.Time) error { return nil }

// Close ends the transport. The Client stays open, and can Listen again.
func (c *Conn) Close() error {
	c.stop()
	<-c.done
	return nil
}
