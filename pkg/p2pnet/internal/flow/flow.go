// Package flow decides when a sender may send more, on a host that forwards its messages to others.
//
// A link's window bounds what its peer can have unread at the host. If the host opened that window as soon
// as it had forwarded a message, a fast sender could fill a slow recipient's queue without end. So forwarded
// bytes are a debt of the recipient, and the sender's window opens only as the slowest recipient acknowledges them.
package flow

// Small debts to one sender are merged until they reach grain bytes. They are then released together.
const grain = 16 << 10

// Account is one link's part in flow control, as a sender and as a recipient.
type Account struct {
	release func(bytes int)

	// As a sender:
	consumed  int              // taken by the game, but not yet released
	unackedBy map[*Account]int // forwarded, but not yet acknowledged, by recipient

	// As a recipient:
	debts   []debt // oldest first
	charged int    // their sum
}

// debt is a stretch of a recipient's stream that the host's own game did not raise:
// a forwarded message, a reply to the recipient's own request, or a snapshot.
type debt struct {
	end    uint64
	cost   int
	sender *Account // nil for a snapshot, which holds up nobody's window
}

// NewAccount returns an account that opens its link's window by calling release.
func NewAccount(release func(bytes int)) *Account { return &Account{release: release} }

// Consume books bytes from this link that the game has taken. Call Reopen once they are all booked.
func (a *Account) Consume(bytes int) { a.consumed += bytes }

// Reopen releases what the game has taken and no recipient still owes.
func (a *Account) Reopen() {
	most := 0
	for _, unacked := range a.unackedBy {
		most = max(most, unacked)
	}
	if free := a.consumed - most; free > 0 {
		a.consumed -= free
		a.release(free)
	}
}

// Charge books cost bytes, which end at offset end of this link's stream, as queued for sender.
func (a *Account) Charge(sender *Account, cost int, end uint64) {
	a.charged += cost
	if n := len(a.debts) - 1; n >= 0 && a.debts[n].sender == sender && a.debts[n].cost < grain {
		a.debts[n].end, a.debts[n].cost = end, a.debts[n].cost+cost
	} else {
		a.debts = append(a.debts, debt{end, cost, sender})
	}
	if sender == nil {
		return
	}
	if sender.unackedBy == nil {
		sender.unackedBy = map[*Account]int{}
	}
	sender.unackedBy[a] += cost
}

// Acknowledge settles the debts up to offset acked, and reopens their senders' windows.
func (a *Account) Acknowledge(acked uint64) {
	paid := 0
	for ; paid < len(a.debts) && a.debts[paid].end <= acked; paid++ {
		d := a.debts[paid]
		a.charged -= d.cost
		if d.sender == nil {
			continue
		}
		d.sender.unackedBy[a] -= d.cost
		if d.sender.unackedBy[a] == 0 {
			delete(d.sender.unackedBy, a)
		}
		d.sender.Reopen()
	}
	clear(a.debts[:paid])
	if paid == len(a.debts) {
		a.debts = a.debts[:0] // which keeps the memory for the next ones
	} else {
		a.debts = a.debts[paid:]
	}
}

// Close settles all debts of a link that will acknowledge no more.
func (a *Account) Close() { a.Acknowledge(^uint64(0)) }

// Charged returns the sum of this link's debts. The rest of its queue is the host's own.
func (a *Account) Charged() int { return a.charged }

// UnackedOf returns how many of sender's bytes this link has yet to acknowledge.
func (a *Account) UnackedOf(sender *Account) int { return sender.unackedBy[a] }

// Settled reports whether the link neither owes nor is owed anything.
func (a *Account) Settled() bool { return a.charged == 0 && a.consumed == 0 && len(a.unackedBy) == 0 }
