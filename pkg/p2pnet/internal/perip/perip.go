// Package perip limits what one IP address may hold, and says what counts as one address.
package perip

import (
	"net/netip"
	"sync"
)

// Network folds an IPv6 address to its /64, all of which one household can use.
// The zero address gives the zero prefix.
func Network(ip netip.Addr) netip.Prefix {
	ip = ip.Unmap()
	prefix, _ := ip.Prefix(min(ip.BitLen(), 64)) // fails only for a length out of range
	return prefix
}

// A Quota caps the places that are held, in all and by each [Network]. It is safe for concurrent use.
type Quota struct {
	Most, MostPerIP int

	mu    sync.Mutex
	total int
	perIP map[netip.Prefix]int
}

// Take holds a place for ip until release is called, unless that is one too many. Only the first release counts.
func (q *Quota) Take(ip netip.Addr) (release func(), ok bool) {
	network := Network(ip)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= q.Most || q.perIP[network] >= q.MostPerIP {
		return nil, false
	}
	if q.perIP == nil {
		q.perIP = map[netip.Prefix]int{}
	}
	q.total++
	q.perIP[network]++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.total--
		q.perIP[network]--
		if q.perIP[network] == 0 {
			delete(q.perIP, network)
		}
	}), true
}
