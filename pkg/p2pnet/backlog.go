package p2pnet

func (s inside) Backlog(id PeerID) int {
	return get(s.Session, func(c *core) int {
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
