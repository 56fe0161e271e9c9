package p2pnet

// outlet is where this peer's own messages go: on the host to every recipient, and on a client to the host.
// It is not an interface, because a message passed through one would be allocated on the heap.
type outlet struct {
	router   *router
	hostLink *hostLink
}

// send passes m on to its recipients other than this peer.
func (o outlet) send(m *message, rules Rule) {
	if o.router != nil {
		o.router.forward(m, rules, nil)
	} else {
		o.hostLink.send(m, rules)
	}
}

// mustWait reports whether a reliable message has to stay in the outbox for now.
func (o outlet) mustWait(m *message) bool { return o.hostLink != nil && o.hostLink.mustWait(m) }

// fullQueue returns a recipient for whom more than limit bytes are waiting, or 0.
func (o outlet) fullQueue(m *message, rules Rule, limit int) PeerID {
	if o.router != nil {
		return o.router.fullQueue(m, rules, limit)
	}
	return o.hostLink.fullQueue(m.lane, limit)
}

// queuedFor returns how much of this peer's own messages waits on a lane, on the way to another.
func (o outlet) queuedFor(id PeerID, lane Lane) int {
	if o.router != nil {
		return o.router.queuedFor(id, lane)
	}
	return o.hostLink.queued(lane)
}
