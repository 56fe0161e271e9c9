package relay

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	maxGroupPorts   = 8  // what one session's credential can hold at once
	maxBindFailures = 64 // ports taken by other programs, in one search
)

// controlPort is the state of the goroutine that reads what hosts send.
type controlPort struct {
	*Server
	replies sock.Batch
	// Neighbouring datagrams for one lease are written together.
	outgoing sock.Batch
	through  *lease
	stun     stunResponder
}

func (s *Server) serveControl() {
	c := controlPort{Server: s}
	for {
		datagrams, err := s.control.Read()
		if err != nil {
			return
		}
		now := time.Now()
		for i := range datagrams {
			c.handle(&datagrams[i], now)
		}
		c.flushOutgoing()
		s.control.Write(&c.replies)
		c.replies.Reset()
	}
}

// handle never replies with more bytes than it got, unless a nonce has proved the sender.
func (c *controlPort) handle(d *sock.Datagram, now time.Time) {
	k, id, body, ok := parseHeader(d.Data)
	switch {
	case !ok:
		if answer := c.stun.answer(d.From.Key.IP, d.Data); answer != nil {
			c.count.stun.Add(1)
			c.replies.Add(d.From, answer)
		}
	case k.isData():
		if visitor, payload, ok := parseData(k, body); ok {
			c.forward(d.From, id, visitor, payload, now)
		}
	case k == kindRegister && len(body) > 0:
		to, reply := c.register(c.replies.Tail(), d, id, now)
		c.replies.Add(to, reply)
	case k == kindRelease:
		c.flushOutgoing() // the host's goodbyes
		c.release(d.From, id)
	}
}

func (c *controlPort) forward(from sock.Addr, id leaseID, visitor netip.AddrPort, payload []byte, now time.Time) {
	c.mu.Lock()
	l := c.leases[id]
	c.mu.Unlock()
	if l == nil || l.hostAddr().Key != from.Key {
		c.replies.Add(from, appendHeader(c.replies.Tail(), kindUnknown, id))
		return
	}
	if l != c.through {
		c.flushOutgoing()
		c.through = l
	}
	if to, ok := l.routeOut(visitor, len(payload), now); ok {
		c.outgoing.Add(to, payload)
	}
}

func (c *controlPort) flushOutgoing() {
	if c.through != nil {
		c.through.socket.Write(&c.outgoing)
		c.outgoing.Reset()
		c.through = nil
	}
}

func (s *Server) release(from sock.Addr, id leaseID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.leases[id]; l != nil && l.hostAddr().Key == from.Key {
		s.endLease(l, "released")
	}
}

// register appends the reply, if there is one. It goes to the sender, unless the port's holder must be asked first.
func (s *Server) register(reply []byte, d *sock.Datagram, id leaseID, now time.Time) (to sock.Addr, _ []byte) {
	refuse := func(why refusal) (sock.Addr, []byte) {
		s.count.refused.Add(1)
		return d.From, append(appendHeader(reply, kindRefused, id), byte(why))
	}
	if version := d.Data[headerSize]; version != versionPlain && version != versionInstance {
		return refuse(refusedVersion)
	}
	r, ok := parseRegistration(d.Data)
	if !ok {
		return d.From, nil
	}
	if from := d.From.Key.IP; !s.nonceKey.issued(r.nonce, s.addr.Port(), from, now) {
		s.count.challenges.Add(1)
		n := s.nonceKey.nonceFor(s.addr.Port(), from, now)
		return d.From, append(appendHeader(reply, kindNonce, id), n[:]...)
	}
	held, ok := s.authenticate(r.scope, d.Data, now)
	if !ok {
		return refuse(refusedToken)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return d.From, nil
	}
	l, why := s.leaseFor(r, d.From)
	if l == nil {
		return refuse(why)
	}
	if holder := l.hostAddr(); l.group != r.group() && holder.Key != d.From.Key {
		switch l.contest.judge(now) {
		case undecided:
			return holder, appendHeader(reply, kindUnknown, id) // which makes a host renew at once
		case holderRuns:
			return refuse(refusedInUse)
		}
	}
	l.group, l.refreshed, l.contest.renewed = r.group(), now, true
	l.setHostAddr(d.From)
	answer := leased{public: netip.AddrPortFrom(s.config.Advertise, l.port), seen: d.From.Key.IP}
	l.hosting = r.hosting && (l.hosting || !r.scope.delegated() || !s.hasHost(l.group, now))
	if l.hosting {
		renewed := scope{group: l.group, expires: now.Add(s.config.credentialLifetime).Unix()}
		answer.sealed = held.seal(s.tokenKeys[0].credentialFor(renewed))
	}
	return d.From, answer.append(reply, id)
}

// authenticate returns the key that a registration was proved with.
func (s *Server) authenticate(claimed scope, registration []byte, now time.Time) (key, bool) {
	if s.config.Token == "" {
		return s.tokenKeys[0], true // there is nothing to prove, and nothing to hide
	}
	if claimed.delegated() && now.Unix() > claimed.expires {
		return key{}, false
	}
	for _, token := range s.tokenKeys {
		if held := token.credentialFor(claimed).key; held.proves(registration) {
			return held, true
		}
	}
	return key{}, false
}

// hasHost keeps an heir from renewing its own credential while the host lives.
func (s *Server) hasHost(group groupID, now time.Time) bool {
	for _, l := range s.leases {
		if l.group == group && l.hosting && now.Sub(l.refreshed) < s.config.credentialLifetime/2 {
			return true
		}
	}
	return false
}

// leaseFor finds the registration's lease or makes one. It needs s.mu.
func (s *Server) leaseFor(r registration, from sock.Addr) (*lease, refusal) {
	group := r.group()
	if l := s.leases[r.id]; l != nil {
		if l.group != group && r.scope.delegated() {
			return nil, refusedToken
		}
		return l, 0
	}
	inGroup := 0
	lent := make(map[uint16]bool, len(s.leases))
	for _, l := range s.leases {
		lent[l.port] = true
		if l.group == group {
			inGroup++
		}
	}
	if inGroup >= maxGroupPorts {
		return nil, refusedFull
	}
	release, ok := s.places.Take(from.Key.IP.Addr())
	if !ok {
		return nil, refusedFull
	}
	conn, port := s.openPort(r, lent)
	if conn == nil {
		release()
		return nil, refusedFull
	}
	l := newLease(s, r.id, group, port, sock.New(conn))
	l.release = release
	s.leases[r.id] = l
	s.running.Go(l.serve)
	s.count.registered.Add(1)
	s.config.Logger.Info("port lent", "port", port, "host", from.Key.IP, "standby", r.scope.delegated())
	return l, 0
}

// openPort starts at the wanted port, or else at one that follows from the lease's id.
func (s *Server) openPort(r registration, lent map[uint16]bool) (net.PacketConn, uint16) {
	first, size := int(s.config.FirstPort), int(s.config.LastPort-s.config.FirstPort)+1
	start := int(r.port) - first
	if start < 0 || start >= size {
		hash := groupOf(r.id, instance{}) // the port is public, and the id is secret
		start = int(binary.BigEndian.Uint32(hash[:]) % uint32(size))
	}
	for i, failures := 0, 0; i < size && failures < maxBindFailures; i++ {
		port := first + (start+i)%size
		if lent[uint16(port)] {
			continue
		}
		conn, err := s.config.ListenPacket(net.JoinHostPort(s.host, strconv.Itoa(port)))
		if err == nil {
			return conn, uint16(port)
		}
		failures++
		if failures == maxBindFailures {
			s.config.Logger.Warn("cannot open a port to lend", "error", err)
		}
	}
	return nil, 0
}
