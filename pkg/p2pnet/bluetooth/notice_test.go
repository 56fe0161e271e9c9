package bluetooth

import (
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

var sample = notice{
	game: tagOf("chess"), nonce: 0x1234, revision: 1,
	claim: discovery.Claim{Role: discovery.Hosting, Open: true, Movable: true, Priority: -2, Players: 3, MaxPlayers: 8},
}

// This is the example in docs/spec/bluetooth.md.
func TestNoticeLayout(t *testing.T) {
	want := serviceData{"7c1f5e92-3b6a-4d08-a5c4-9e01ac739dcc", "\x1b\x12\x34\xff\xff\xff\xfe\x03\x08\x01"}
	if got := sample.encode(); got != want {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if got := beaconID(sample.nonce, mac{0, 0x1a, 0x7d, 0xda, 0x71, 0x0f}); got != 0x1234001a7dda710f {
		t.Errorf("the id is %x", got)
	}
}

func TestOtherAdvertisementsAreIgnored(t *testing.T) {
	ours := sample.encode()
	for name, data := range map[string]serviceData{
		"another service": {"0000feaa-0000-1000-8000-00805f9b34fb", ours.payload},
		"another version": {uuidStart + "ffac739dcc", ours.payload},
		"too short":       {ours.uuid, ours.payload[1:]},
	} {
		if n, err := parseNotice(data); err == nil {
			t.Errorf("%s gave %+v", name, n)
		}
	}
}

func FuzzNotice(f *testing.F) {
	seed := sample.encode()
	f.Add(seed.uuid, seed.payload)
	f.Add(seed.uuid, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff")
	f.Fuzz(func(t *testing.T, uuid, payload string) {
		n, err := parseNotice(serviceData{uuid, payload})
		if err != nil {
			return
		}
		if again, err := parseNotice(n.encode()); err != nil || again != n {
			t.Fatalf("%+v became %+v, %v", n, again, err)
		}
	})
}
