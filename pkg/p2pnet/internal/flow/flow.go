// Package flow decides when a sender may send more, on a host that forwards its messages to others.
//
// A link's window bounds what its peer can have unread at the host. If the host opened that window as soon
// as it had forwarded a message, a fast sender could fill a slow recipient's queue without end. So forwarded
// bytes are a debt of the recipient, and the sender's window opens only as the slowest recipient acknowledges them.
package flow

// grain bounds how many bytes are booked as one debt, and so how many are released at once.
const grain = 16 << 10

// Account is one link's part in flow control, as a sender and as a recipient.
type Account struct {
	release func(bytes int)

	// As a sender:
	consumed int              // taken by the game, but not yet released
	owed     map[*Account]int // forwarded, but not yet acknowledged, by recipient

	// As a recipient:
	debts   []debt // oldest first
	charged int    // their sum
}

// debt is a stretch of a recipient's stream that was queued on another's behalf.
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
	for _, owed := range a.owed {
		most = max(most, owed)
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
	if sender.owed == nil {
		sender.owed = map[*Account]int{}
	}
	sender.owed[a] += cost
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
		d.sender.owed[a] -= d.cost
		if d.sender.owed[a] == 0 {
			delete(d.sender.owed, a)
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

// Charged returns how much of this link's queue is there on others' behalf.
func (a *Account) Charged() int { return a.charged }

// Owes returns how much of sender's window waits for this link.
func (a *Account) Owes(sender *Account) int { return sender.owed[a] }

// Settled reports whether the link neither owes nor is owed anything.
func (a *Account) Settled() bool { return a.charged == 0 && a.consumed == 0 && len(a.owed) == 0 }
