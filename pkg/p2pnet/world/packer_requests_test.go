package world

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestEventRateCountsEachChangeOfABatch(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a := r.join()
		o := r.spawn(a, Spec{})
		burst := func(count int) {
			for range count {
				r.ok(a.ping.Raise(o, ToHost, ""))
			}
			r.run(3 * time.Second)
		}
		burst(90)
		r.ok(a.s.Err())
		burst(110)
		if why, _ := errors.AsType[*p2pnet.DisconnectError](a.s.Err()); why == nil || why.Reason != p2pnet.ReasonProtocol {
			t.Fatalf("after a burst over the limit, the client has error %v", a.s.Err())
		}
	}, func(r *rig) { r.session.Limits.EventRate = 50 })
}

func TestAKickDropsTheRestOfABatch(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, heard := r.join(), 0
		o := r.spawn(a, Spec{})
		r.host.ping.On(func(_ *Object, from p2pnet.PeerID, _ string) {
			heard++
			r.ok(r.host.s.Kick(from, ""))
		})
		for range 10 {
			r.ok(a.ping.Raise(o, ToHost, ""))
		}
		r.quiet()
		r.equal("events", heard, 1)
	})
}

func TestAClientsBatchesKeepTheirPlaceAmongItsOtherMessages(t *testing.T) {
	simulate(t, Config{}, func(r *rig) {
		a, plain := r.join(), p2pnet.NewEvent[string]("plain")
		o := r.spawn(a, Spec{})
		var sent, got []string
		r.host.ping.On(func(_ *Object, _ p2pnet.PeerID, text string) { got = append(got, text) })
		r.ok(plain.On(r.host.s, func(_ p2pnet.PeerID, text string) { got = append(got, text) }))
		for i := range 3000 {
			text := fmt.Sprint(i)
			if i%700 == 0 { // too large for a batch
				text += strings.Repeat(".", maxPackedRequest)
			}
			if sent = append(sent, text); i%1100 == 5 {
				r.ok(plain.RaiseToHost(a.s, text))
			} else {
				r.ok(a.ping.Raise(o, ToHost, text))
			}
		}
		r.leave(a)
		r.quiet()
		if !slices.Equal(got, sent) {
			t.Fatalf("the %d events that arrived are not the %d that were raised, in order", len(got), len(sent))
		}
	}, over("wifi"))
}

func TestHostRemovesAClientWhoseBatchIsBad(t *testing.T) {
	event := message{Op: opEvent, ID: 1, Name: "ping", Data: make([]byte, maxPackedRequest)}
	for name, batch := range map[string][]byte{"empty": {0xff}, "unknown form": {0xff, 0xc0, 0x7e}, "too large": packed(1<<20, event)[0]} {
		t.Run(name, func(t *testing.T) {
			simulate(t, Config{}, func(r *rig) {
				cheat := r.join()
				r.spawn(cheat, Spec{})
				r.quiet()
				r.ok(requestEvent.RaiseToHost(cheat.s, batch))
				r.until("it is removed", func() bool { return cheat.s.Err() != nil })
				r.saw(r.host, "owner 1 2>1")
			})
		})
	}
}

// What a host unpacks is within the limit, and a client that sends the same gets it across unchanged.
func FuzzRequestBatch(f *testing.F) {
	for _, m := range append(sampleMessages(), fullMessage()) {
		f.Add(packed(1<<20, m, m, m)[0])
	}
	unpack := func(p *requestPacker, batch []byte, into *[][]byte) error {
		return p.Unpack(batch, func(data []byte) error { *into = append(*into, bytes.Clone(data)); return nil })
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second [][]byte
		if unpack(newRequestPacker(1<<20), append([]byte{0xff}, data[min(1, len(data)):]...), &first) != nil {
			return
		}
		host := newRequestPacker(1 << 20)
		newRequestPacker(1<<20).Pack(first, func(batch []byte) {
			if err := unpack(host, batch, &second); err != nil {
				t.Fatal(err)
			}
		})
		same := func(a, b []byte) bool {
			return len(a) <= maxPackedRequest && (bytes.Equal(a, b) || bytes.Equal(must(decodeMessage(a)).encode(), b))
		}
		if !slices.EqualFunc(first, second, same) {
			t.Fatalf("%x came back as %x", first, second)
		}
	})
}
