package conn

import "time"

const (
	keepaliveInterval = 500 * time.Millisecond
	// After silenceTime without a packet, keepalives go every hurriedInterval.
	silenceTime     = time.Second
	hurriedInterval = 250 * time.Millisecond
)

// keepalive times the pings of an idle link.
type keepalive struct {
	heardAt instant // the last packet on the path in use
	sentAt  instant // the last packet sent that asks for an ack
	hurried bool    // use the short interval even though the peer is heard
}

func (k *keepalive) dueAt() instant {
	if k.hurried {
		return k.sentAt + hurriedInterval
	}
	return min(k.sentAt+keepaliveInterval, max(k.sentAt+hurriedInterval, k.heardAt+silenceTime))
}
