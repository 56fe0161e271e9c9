package conn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// soakLoad is a game's steady traffic. The zero value is silence.
type soakLoad struct {
	interval             time.Duration
	count                int // messages of each kind, each time
	reliable, unreliable int // the largest size of each kind; 0 sends none
}

type soakPacket struct {
	at   time.Duration
	data []byte
}

var soakLanes = [...]uint8{0, 3, BulkLane}

// soakLane counts the reliable messages on one lane.
type soakLane struct {
	sent, got   int
	unread      []int // the sizes of those sent that the peer has not read
	unreadBytes int
}

// A soakEnd is a connection, the link that it sends through, and a game that checks all that it gets.
type soakEnd struct {
	*Conn
	soak *soak
	peer *soakEnd

	link   netsim.Link
	model  *netsim.Model
	inbox  []soakPacket // by time of arrival
	spare  [][]byte
	packet []byte

	load          soakLoad
	reading       bool
	sendAt, dueAt time.Duration
	wakeAt        time.Duration // it is suspended until then
	steppedAt     time.Duration

	games      [len(soakLanes)]soakLane
	acked      uint64
	stalledFor time.Duration

	unreliableSent         uint64
	seen                   [1 << 14]uint64 // the latest ids that arrived, each at its remainder
	newestID, newestPacket uint64
}

func (e *soakEnd) setLink(link netsim.Link) { e.link, e.model = link, netsim.NewModel(link) }

func (e *soakEnd) drained() bool {
	return e.Totals().Queued() == 0 && !slices.ContainsFunc(e.games[:], func(g soakLane) bool { return len(g.unread) > 0 })
}

// streamBytes returns how much the lanes must be holding, in both directions.
func (e *soakEnd) streamBytes() int {
	bytes := e.Totals().Queued()
	for _, g := range e.peer.games {
		bytes += min(g.unreadBytes, testWindow)
	}
	return bytes
}

func (e *soakEnd) nextAt() time.Duration {
	at := e.dueAt
	if e.load.count > 0 {
		at = min(at, e.sendAt)
	}
	if len(e.inbox) > 0 {
		at = min(at, e.inbox[0].at)
	}
	return max(at, e.wakeAt)
}

// step does what a session does when it wakes: it reads, runs its game, and sends.
func (e *soakEnd) step() {
	s := e.soak
	now := epoch.Add(s.now)
	if s.now-e.steppedAt >= time.Second {
		e.Paused(now)
	} else {
		e.checkProgress(s.now - e.steppedAt)
	}
	e.steppedAt = s.now
	for len(e.inbox) > 0 && e.inbox[0].at <= s.now {
		e.receive(now, e.inbox[0].data)
		e.spare, e.inbox = append(e.spare, e.inbox[0].data), e.inbox[1:]
	}
	e.read()
	if e.load.count > 0 && e.sendAt <= s.now {
		e.sendAt = s.now + e.load.interval
		e.play(e.load)
	}
	for {
		e.packet = e.AppendPacket(e.packet[:0], now)
		if len(e.packet) == 0 {
			break
		}
		e.transmit(e.packet)
	}
	e.dueAt = e.Deadline().Sub(epoch)
	switch {
	case e.dueAt <= s.now:
		s.failf("the deadline has passed, but there is no packet")
	case e.Err() != nil:
		s.failf("a path that carries MinPacket was given up: %v", e.Err())
	}
}

// checkProgress counts the time that data has waited while both the network and the peer could take it.
func (e *soakEnd) checkProgress(elapsed time.Duration) {
	usable := max(e.link.Loss, e.peer.link.Loss) <= 0.3 && e.peer.reading && e.peer.wakeAt <= e.soak.now
	if t := e.Totals(); t.Acked > e.acked || t.Queued() == 0 {
		e.acked, e.stalledFor = t.Acked, 0
	} else if usable {
		e.stalledFor += elapsed
	}
	if e.stalledFor > stallLimit {
		e.soak.failf("nothing was acknowledged for %v", stallLimit)
	}
}

func (e *soakEnd) play(load soakLoad) {
	s := e.soak
	for range load.count {
		if load.reliable > 0 {
			e.sendReliable(s.random.IntN(load.reliable + 1))
		}
		if load.unreliable > 0 && s.chance(0.5) {
			var id [8]byte
			e.unreliableSent++
			binary.BigEndian.PutUint64(id[:], e.unreliableSent)
			e.SendUnreliable(id[:], numbered(int(e.unreliableSent), s.random.IntN(load.unreliable-len(id)+1)))
		}
	}
}

// sendBurst now and then queues a flood of small messages, or some large ones.
func (e *soakEnd) sendBurst() {
	s := e.soak
	e.play(soakLoad{count: sometimes(s, 0.05, 10, 20_000), reliable: between(s, 1, 100), unreliable: between(s, 8, MaxUnreliable)})
	for range sometimes(s, 0.1, 1, 30) {
		e.sendReliable(between(s, 1000, 1<<20))
	}
}

func (e *soakEnd) sendReliable(size int) {
	i := 0
	if e.soak.chance(0.3) {
		i = e.soak.random.IntN(len(soakLanes))
	}
	lane, g := e.Lane(soakLanes[i]), &e.games[i]
	if lane.Queued() > 2*testWindow {
		return
	}
	msg := numbered(g.sent+i, size)
	if e.soak.chance(0.2) {
		lane.SendShared(msg[:size/8], msg[size/8:])
	} else {
		lane.Send(msg[:size/8], msg[size/8:])
	}
	g.sent++
	g.unread, g.unreadBytes = append(g.unread, size), g.unreadBytes+Cost(size)
}

func (e *soakEnd) transmit(packet []byte) {
	if len(packet) > MaxPacket {
		e.soak.failf("a packet of %d bytes", len(packet))
	}
	to := e.peer
	at, copies := e.model.Send(e.soak.now, len(packet))
	for range copies {
		data := []byte(nil)
		if last := len(to.spare) - 1; last >= 0 {
			data, to.spare = to.spare[last][:0], to.spare[:last]
		}
		i := len(to.inbox)
		for i > 0 && to.inbox[i-1].at > at {
			i--
		}
		to.inbox = slices.Insert(to.inbox, i, soakPacket{at, append(data, packet...)})
	}
}

func (e *soakEnd) receive(now time.Time, packet []byte) {
	receipt, err := e.Receive(now, packet)
	if err != nil && !errors.Is(err, ErrIgnored) {
		e.soak.failf("an honest packet was refused: %v", err)
	}
	for _, msg := range receipt.Unreliable {
		id := binary.BigEndian.Uint64(msg)
		seen := &e.seen[id%uint64(len(e.seen))]
		if *seen == id || id > e.peer.unreliableSent || !bytes.Equal(msg[8:], numbered(int(id), len(msg)-8)) {
			e.soak.failf("unreliable message %d is damaged, or came twice", id)
		}
		*seen = id
		if receipt.Number < e.newestPacket {
			continue
		}
		if id < e.newestID { // sequenced events rely on the order of packet numbers
			e.soak.failf("unreliable message %d came after %d, and not in an older packet", id, e.newestID)
		}
		e.newestID, e.newestPacket = id, receipt.Number
	}
}

func (e *soakEnd) read() {
	for i, number := range soakLanes {
		lane, g, from := e.Lane(number), &e.games[i], &e.peer.games[i]
		for ; e.reading; g.got++ {
			msg, _, ok := lane.Next()
			if !ok {
				break
			}
			if len(from.unread) == 0 || !bytes.Equal(msg, numbered(g.got+i, from.unread[0])) {
				e.soak.failf("reliable message %d on lane %d is not what was sent", g.got, number)
			}
			from.unread, from.unreadBytes = from.unread[1:], from.unreadBytes-Cost(len(msg))
			lane.Release(Cost(len(msg)))
		}
	}
}
