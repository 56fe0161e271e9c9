package p2pnet

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// FuzzBans checks that whatever a client accepts as bans, it can pass on as the next host.
func FuzzBans(f *testing.F) {
	for op := range wire.BansLastPart + 1 {
		f.Add(wire.Marshal(wire.BanChange{Op: op, Bans: []wire.Ban{{Key: Key{1}, Name: "n", Reason: "r", Addr: netip.MustParseAddr("10.0.0.1")}, {Key: Key{2}}}}))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		list := banList{env: new(env), byKey: map[Key]*banEntry{}}
		if wire.Handle(body, list.onChange) != nil {
			return
		}
		var sent wire.BanChange
		for _, entry := range list.sorted() {
			sent.Bans = append(sent.Bans, list.shared(entry))
		}
		if got, err := wire.Unmarshal[wire.BanChange](wire.Marshal(sent)); err != nil || !reflect.DeepEqual(*got, sent) {
			t.Fatalf("%+v arrived as %+v: %v", sent, got, err)
		}
	})
}
