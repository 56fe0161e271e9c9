package world

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// This file keeps one client from filling the host's memory, the snapshot that joiners need, or the others' share.

// What a variable and a list's item take in memory, beyond their encoding.
const (
	cellMemory = 64
	itemMemory = 4
)

// ledger counts, on the host, what each client has added to the world. That stays on its account for as long as
// it is in the world, whoever comes to own it. A variable moves to the account of another client who makes it larger.
//
// A client that leaves and joins again is a stranger with an empty account. So once those who left account for
// half of what the session may hold, later joiners get nothing, and the rest is kept for those who were there.
type ledger struct {
	unit       string
	each, most int // for one client, and for the session

	accounts      map[p2pnet.PeerID]int
	departed      map[p2pnet.PeerID]int // the accounts of those who have left, who may come back in a merge
	departedTotal int                   // their sum
	total         int
	newestAllowed p2pnet.PeerID // the newest player at the time when departedTotal passed half of most
}

func (l *ledger) add(client p2pnet.PeerID, amount int) {
	if _, present := l.accounts[client]; present {
		l.accounts[client] += amount
	} else {
		tally(l.departed, client, amount)
		l.departedTotal += amount
	}
	l.total += amount
}

// check reports why a client that is in the session may not add that much, and opens its account.
func (l *ledger) check(client p2pnet.PeerID, amount int) error {
	l.accounts[client] += l.departed[client]
	l.departedTotal -= l.departed[client]
	delete(l.departed, client)
	switch {
	case amount <= 0:
	case l.accounts[client]+amount > l.each:
		return fmt.Errorf("%w: %d %s by one client", p2pnet.ErrLimit, l.each, l.unit)
	case l.departedTotal > l.most/2 && client > l.newestAllowed:
		return fmt.Errorf("%w: %d %s by players who have left", p2pnet.ErrLimit, l.most/2, l.unit)
	case l.total+amount > l.most:
		return fmt.Errorf("%w: %d %s by all clients", p2pnet.ErrLimit, l.most, l.unit)
	}
	return nil
}

func (l *ledger) close(client, newest p2pnet.PeerID) {
	if l.departedTotal <= l.most/2 {
		l.newestAllowed = newest
	}
	l.departedTotal += l.accounts[client]
	tally(l.departed, client, l.accounts[client])
	delete(l.accounts, client)
}

// quotas holds the host's accounts of its clients.
type quotas struct {
	store          *store
	self           p2pnet.PeerID
	spawns, writes ledger
	spawnRate      int
	spawnLimiters  map[p2pnet.PeerID]*rate.Limiter
}

// newQuotas opens an account for each of the players.
func newQuotas(s *store, self p2pnet.PeerID, players []p2pnet.Peer, limits Limits, snapshotLimit int) *quotas {
	q := &quotas{
		store: s, self: self, spawnRate: limits.SpawnRate, spawnLimiters: map[p2pnet.PeerID]*rate.Limiter{},
		spawns: ledger{unit: "objects spawned", each: limits.Spawned, most: limits.Objects},
		writes: ledger{unit: "bytes of variables written", each: limits.Held, most: snapshotLimit / 2},
	}
	for _, l := range []*ledger{&q.spawns, &q.writes} {
		l.accounts, l.departed, l.newestAllowed = map[p2pnet.PeerID]int{}, map[p2pnet.PeerID]int{}, q.newest(players)
		for _, p := range players {
			l.accounts[p.ID] = 0
		}
	}
	return q
}

func (q *quotas) newest(players []p2pnet.Peer) p2pnet.PeerID {
	newest := q.self
	for _, p := range players {
		newest = max(newest, p.ID)
	}
	return newest
}

// close ends the accounts of a peer that has left. players are those who stay.
func (q *quotas) close(peer p2pnet.PeerID, players []p2pnet.Peer) {
	q.spawns.close(peer, q.newest(players))
	q.writes.close(peer, q.newest(players))
	delete(q.spawnLimiters, peer)
}

// add puts an object down to its spawner, with the variables that a client may write.
// A new host counts all objects in this way, since it cannot know who wrote what.
func (q *quotas) add(o *Object, access func(string, *cell) Access) {
	byClient := o.traits.Ticket != 0
	if byClient {
		q.spawns.add(o.traits.Spawner, 1)
	}
	for _, c := range o.cells {
		c.paid = 0
		if byClient && access(c.name, c)&HostWrites == 0 {
			c.payer, c.paid = o.traits.Spawner, int32(c.memory())
			q.writes.add(c.payer, int(c.paid))
		}
	}
}

func (q *quotas) remove(o *Object) {
	if o.traits.Ticket != 0 {
		q.spawns.add(o.traits.Spawner, -1)
	}
	for _, c := range o.cells {
		q.writes.add(c.payer, -int(c.paid))
	}
}

// checkSpawn reports why a client may not spawn another object now.
func (q *quotas) checkSpawn(client p2pnet.PeerID, now time.Duration) error {
	if err := q.spawns.check(client, 1); err != nil || q.spawnRate == 0 {
		return err
	}
	if q.spawnLimiters[client] == nil {
		q.spawnLimiters[client] = rate.NewLimiter(rate.Limit(q.spawnRate), q.spawnRate)
	}
	if !q.spawnLimiters[client].AllowN(time.Unix(0, int64(now)), 1) {
		return fmt.Errorf("%w: %d spawns a second", p2pnet.ErrLimit, q.spawnRate)
	}
	return nil
}

// charge books a change of c's memory. A client pays for what it adds, and takes over what earlier clients
// added to that variable. What the host adds is nobody's.
func (q *quotas) charge(c *cell, growth int, writer p2pnet.PeerID) {
	paid := int(c.paid)
	q.writes.add(c.payer, -paid)
	if writer != q.self {
		paid = max(paid+growth, 0)
		if growth > 0 {
			c.payer = writer
		}
	}
	c.paid = int32(min(paid, c.memory()))
	q.writes.add(c.payer, int(c.paid))
}

// checkWrite reports why a client may not make a change.
func (q *quotas) checkWrite(ch cellChange) error {
	client, c, e, growth := ch.writer, ch.cell, ch.edit, ch.growth()
	memory := growth
	switch {
	case e.Op == value.Replace:
		memory = memoryOf(c.name, len(e.Data), value.MostItems(e.Data)) - c.memory()
	case e.Op == value.Delete:
	case c.Unset():
		memory += cellMemory + itemMemory
	case e.Op == value.Insert, e.Op == value.Put && ch.old == nil:
		memory += itemMemory
	}
	if memory > 0 && c.payer != client {
		memory += int(c.paid)
	}
	return q.checkSize(client, growth, memory)
}

// checkSize reports why a client may not add so many bytes to the snapshot, and to memory.
func (q *quotas) checkSize(client p2pnet.PeerID, encoded, memory int) error {
	if most := q.writes.most; encoded > 0 && q.store.encoded+encoded > most {
		return fmt.Errorf("%w: %d bytes of variables in the session", p2pnet.ErrLimit, most)
	}
	return q.writes.check(client, memory)
}

// memoryOf returns about how much memory a variable takes.
func memoryOf(name string, valueSize, items int) int {
	if valueSize == 0 {
		return 0
	}
	return cellSize(name, valueSize) + cellMemory + items*itemMemory
}

func (c *cell) memory() int { return memoryOf(c.name, c.Size(), c.MostItems()) }

func (r *record) memory() (bytes int) {
	for _, v := range r.Vars {
		bytes += memoryOf(v.Name, len(v.Data), value.MostItems(v.Data))
	}
	return bytes
}
