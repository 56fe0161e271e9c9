package world

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// This file keeps one client from filling the host's memory, the snapshot that joiners need, or the others' share.

// What a variable and a list's item take in memory, beyond their encoding.
const (
	cellMemory = 64
	itemMemory = 4
)

// ledger counts, on the host, what each client has added to the world. That stays on its account for as long as
// it is in the world, whoever comes to own it.
//
// A client that leaves and joins again is a stranger with an empty account. So once those who left account for
// half of what the session may hold, later joiners get nothing, and the rest is kept for those who were there.
type ledger struct {
	unit       string
	each, most int // for one client, and for the session

	accounts map[p2pnet.PeerID]int
	departed map[p2pnet.PeerID]int // the accounts of those who have left, who may come back in a merge
	left     int                   // their sum
	total    int
	senior   p2pnet.PeerID // the newest player at the time that left passed half
}

func (l *ledger) add(client p2pnet.PeerID, amount int) {
	if _, present := l.accounts[client]; present {
		l.accounts[client] += amount
	} else {
		tally(l.departed, client, amount)
		l.left += amount
	}
	l.total += amount
}

// check reports why a client that is in the session may not add that much, and opens its account.
func (l *ledger) check(client p2pnet.PeerID, amount int) error {
	l.accounts[client] += l.departed[client]
	l.left -= l.departed[client]
	delete(l.departed, client)
	switch {
	case amount <= 0:
	case l.accounts[client]+amount > l.each:
		return fmt.Errorf("%w: %d %s by one client", p2pnet.ErrLimit, l.each, l.unit)
	case l.left > l.most/2 && client > l.senior:
		return fmt.Errorf("%w: %d %s by players who have left", p2pnet.ErrLimit, l.most/2, l.unit)
	case l.total+amount > l.most:
		return fmt.Errorf("%w: %d %s by all clients", p2pnet.ErrLimit, l.most, l.unit)
	}
	return nil
}

func (l *ledger) close(client, newest p2pnet.PeerID) {
	if l.left <= l.most/2 {
		l.senior = newest
	}
	l.left += l.accounts[client]
	tally(l.departed, client, l.accounts[client])
	delete(l.accounts, client)
}

func (w *World) newestPlayer() p2pnet.PeerID {
	newest := w.self
	for _, p := range w.session.Peers() {
		newest = max(newest, p.ID)
	}
	return newest
}

// openLedgers starts a host's accounts. An heir does not know who wrote what, and puts it down to the spawner.
func (w *World) openLedgers() {
	limits := w.cfg.Limits
	w.spawns = ledger{unit: "objects spawned", each: limits.Spawned, most: limits.Objects}
	w.writes = ledger{unit: "bytes of variables written", each: limits.Held, most: w.limits.Snapshot / 2}
	for _, l := range []*ledger{&w.spawns, &w.writes} {
		l.accounts, l.departed, l.senior = map[p2pnet.PeerID]int{}, map[p2pnet.PeerID]int{}, w.newestPlayer()
		for _, p := range w.session.Peers() {
			l.accounts[p.ID] = 0
		}
	}
	for _, o := range w.tickets {
		w.spawns.add(o.traits.Spawner, 1)
		w.chargeSpawner(o)
	}
}

func (w *World) closeAccounts(peer p2pnet.PeerID) {
	newest := w.newestPlayer()
	w.spawns.close(peer, newest)
	w.writes.close(peer, newest)
}

func (w *World) chargeSpawner(o *Object) {
	for _, c := range o.cells {
		if w.access(c.name, c)&HostWrites == 0 {
			c.payer, c.paid = o.traits.Spawner, int32(c.memory())
			w.writes.add(c.payer, int(c.paid))
		}
	}
}

// charge books a change of c's memory. A client pays for what it adds, and takes over what earlier clients
// added to that variable. What the host adds is nobody's.
func (w *World) charge(c *cell, growth int, writer p2pnet.PeerID) {
	paid := int(c.paid)
	w.writes.add(c.payer, -paid)
	if writer != w.self {
		if paid = max(paid+growth, 0); growth > 0 {
			c.payer = writer
		}
	}
	c.paid = int32(min(paid, c.memory()))
	w.writes.add(c.payer, int(c.paid))
}

// checkWrite reports why a client may not make e, which adds growth to the encoding of c.
func (w *World) checkWrite(client p2pnet.PeerID, c *cell, e edit, growth int) error {
	memory := growth
	switch {
	case e.Op == Replaced:
		memory = memoryOf(c.name, len(e.Data), mostItems(e.Data)) - c.memory()
	case c.unset():
		memory += cellMemory + itemMemory
	case e.Op == Inserted:
		memory += itemMemory
	}
	if memory > 0 && c.payer != client {
		memory += int(c.paid)
	}
	return w.checkQuota(client, growth, memory)
}

// checkQuota reports why a client may not add so many bytes to the snapshot, and to memory.
func (w *World) checkQuota(client p2pnet.PeerID, encoded, memory int) error {
	if most := w.limits.Snapshot / 2; encoded > 0 && w.encoded+encoded > most {
		return fmt.Errorf("%w: %d bytes of variables in the session", p2pnet.ErrLimit, most)
	}
	return w.writes.check(client, memory)
}

// memoryOf returns about how much memory a variable takes.
func memoryOf(name string, valueSize, items int) int {
	if valueSize == 0 {
		return 0
	}
	return cellSize(name, valueSize) + cellMemory + items*itemMemory
}

func (c *cell) memory() int { return memoryOf(c.name, c.size(), c.mostItems()) }

func (r *record) memory() (bytes int) {
	for _, v := range r.Vars {
		bytes += memoryOf(v.name, len(v.value), mostItems(v.value))
	}
	return bytes
}
