package world

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// farewell is a copy of the values that this peer has yet to send reliably, for Close, which may run on any goroutine.
type farewell struct {
	mu     sync.Mutex
	values map[farewellKey]lastValue
}

type farewellKey struct {
	to   p2pnet.PeerID // 0 for the host
	id   ObjectID
	name string
	op   op
}

type lastValue struct {
	message *message
	send    func(*message) // nil sends it to the host
}

func (f *farewell) keep(to p2pnet.PeerID, m *message, send func(*message)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.values == nil {
		f.values = map[farewellKey]lastValue{}
	}
	f.values[farewellKey{to, m.ID, m.Name, m.Op}] = lastValue{m, send}
}

func (f *farewell) forget(key farewellKey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.values, key)
}

func (f *farewell) take() map[farewellKey]lastValue {
	f.mu.Lock()
	defer f.mu.Unlock()
	values := f.values
	f.values = nil
	return values
}

// send sends the values, and forgets them. Close reports what did not arrive.
func (f *farewell) send(s *p2pnet.Session) {
	values := f.take()
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b farewellKey) int {
		return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.id, b.id), cmp.Compare(a.name, b.name), cmp.Compare(a.op, b.op))
	}) {
		if v := values[key]; v.send != nil {
			v.send(v.message)
		} else {
			_, _ = sendToHost(s, v.message)
		}
	}
}
