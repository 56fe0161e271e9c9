package p2pnet

// Backlog returns how many bytes of reliable messages on the first lane are waiting to be sent to a peer for the first
// time. A client has one link for all peers. A system that keeps state the same on all peers, as the world does,
// can use it to hold back changes that later ones will replace.
func (s *Session) Backlog(id PeerID) int {
	return get(s, func(c *core) int {
		m := c.roster.get(id)
		if c.client != nil {
			m = c.roster.get(c.roster.hostID())
		}
		waiting := c.out.outbox.bytesOn(0)
		if m != nil {
			waiting += m.heldBytes
		}
		if m != nil && m.link != nil {
			waiting += m.link.lane(0).Unsent() + m.link.packing.bytes
		}
		return waiting
	})
}
