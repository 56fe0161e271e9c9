package steam

import (
	"fmt"
	"slices"
	"time"
)

// dispatchInterval is how often callbacks and the results of calls are looked for. Datagrams do not wait for it.
const dispatchInterval = 20 * time.Millisecond

func (c *Client) dispatch() {
	ticker := time.NewTicker(dispatchInterval)
	defer ticker.Stop()
	for c.do(c.dispatchFrame) == nil {
		select {
		case <-ticker.C:
		case <-c.closing.Done():
		}
	}
}

func (c *Client) dispatchFrame() {
	const most = 256 // so that a flood of requests cannot keep datagrams from the lock
	pipe := c.lib.pipe()
	c.lib.runFrame(pipe)
	var next callback
	for i := 0; i < most && c.lib.nextCallback(pipe, &next); i++ {
		c.handle(next.id, next.payload())
		c.lib.freeCallback(pipe)
	}
}

func (c *Client) handle(id int32, data []byte) {
	switch {
	case id == idSessionRequest && len(data) >= sessionRequestSize:
		c.accept(parseUser(data))
	case id == idSessionFailed && len(data) >= sessionFailedSize:
		// Nothing needs repair: the next datagram starts another of Steam's sessions.
		c.failures.add(failure{parseUser(data), int32At(data, failureCodeAt), cString(data[failureTextAt:][:failureTextSize])})
	case id == idJoinRequested && len(data) >= joinRequestedSize:
		c.deliver(Invitation{Lobby: idAt(data, 0), From: idAt(data, 8)})
	}
}

// Accept lets a user's messages in, if a Conn is open. After [Attach], call it for each
// SteamNetworkingMessagesSessionRequest_t. Whether that user may join is still up to the session.
func (c *Client) Accept(user ID) {
	_ = c.do(func() { c.accept(user) }) // a closed Client has no Conn
}

func (c *Client) accept(user ID) {
	if c.conn != nil && user != 0 && c.lib.acceptSession(c.messages, identityOf(user)) {
		c.conn.remember(user)
	}
}

// Failure is Steam's reason for the last failed connection to a user, or nil if it has given none
// lately. It explains a Join that got no answer. After [Attach], the game gets these reasons instead.
func (c *Client) Failure(user ID) (err error) {
	c.locked(func() { err = c.failures.find(user) })
	return err
}

type failure struct {
	user ID
	code int32
	text string
}

// failureList keeps the latest failures, the newest last.
type failureList []failure

func (l *failureList) add(f failure) {
	const most = 64
	list := slices.DeleteFunc(*l, func(old failure) bool { return old.user == f.user })
	list = append(list, f)
	*l = list[max(0, len(list)-most):]
}

func (l failureList) find(user ID) error {
	for _, f := range l {
		if f.user == user {
			return fmt.Errorf("the connection to %v failed: %s (Steam's code %d)", user, f.text, f.code)
		}
	}
	return nil
}
