package p2pnet

const (
	maxBackground      = 16384 // messages
	maxBackgroundBytes = 4 << 20
)

// mailbox holds what waits for the game's code.
type mailbox struct {
	inbox      queue // from other peers, for Update
	local      queue // from this peer, for Update
	background queue

	source *link // the link whose control message is being handled; the notices that it causes count against it
	news   bool  // someone may be waiting for what has happened since the shell last looked
}

func (b *mailbox) notify(n *notice) {
	if b.source != nil {
		b.source.waiting++
	}
	b.inbox.items = append(b.inbox.items, item{notice: n, origin: b.source})
	b.inbox.bytes += itemSize
	b.news = true
}

// pushUnreliable queues an unreliable message for Update, unless the game has stopped reading.
func (b *mailbox) pushUnreliable(m *message, l *link) {
	if size := len(m.Data) + itemSize; l.waitingUnreliable+size <= maxWaitingUnreliable {
		l.waitingUnreliable += size
		b.inbox.push(m, l, size)
		b.news = true
	}
}

func (b *mailbox) pushBackground(m *message, origin *link) {
	if len(b.background.items) < maxBackground && b.background.bytes < maxBackgroundBytes {
		b.background.push(m, origin, 0)
		b.news = true
	}
}

// pushOwn queues a message that this peer has raised to itself.
func (b *mailbox) pushOwn(m *message, rules Rule) {
	switch {
	case rules&Background != 0:
		b.pushBackground(m, nil)
	case m.Reliable() || b.local.bytes < maxWaitingUnreliable:
		b.local.push(m, nil, 0)
		b.news = true
	}
}
