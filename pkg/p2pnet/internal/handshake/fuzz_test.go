package handshake

import (
	"bytes"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// addPackets seeds a target with each step of a true handshake, which the bench's fixed randomness repeats.
func addPackets(f *testing.F) {
	b, step := newBench(stretched(1)), uint8(0)
	b.tamper = func(packet []byte) [][]byte {
		f.Add(step, bytes.Clone(packet))
		step++
		return [][]byte{packet}
	}
	_, applicant, err := b.dial(stretched(1))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(step-1, applicant.Refuse(Full, "full"))
	f.Add(uint8(1), append(header(wire.Version, applicant.id), 2, 3))
	f.Add(uint8(3), append(header(wire.Restart, applicant.id), wire.Init))
}

func FuzzAcceptor(f *testing.F) {
	addPackets(f)
	f.Fuzz(func(t *testing.T, _ uint8, packet []byte) {
		b := newBench(stretched(1))
		reply, applicant := b.acceptor.Receive(b.now, Source{Path: "unproved"}, packet)
		if len(reply) > len(packet) || applicant != nil || len(b.acceptor.pending) > 0 {
			t.Errorf("an unproved address got %d bytes for %d, or some state", len(reply), len(packet))
		}
	})
}

// FuzzExchange slips one packet in before any step, to the end whose turn it is.
func FuzzExchange(f *testing.F) {
	addPackets(f)
	f.Fuzz(func(t *testing.T, at uint8, forged []byte) {
		b, step := newBench(stretched(1)), uint8(0)
		b.tamper = func(packet []byte) [][]byte {
			step++
			if step == at%6+1 {
				return [][]byte{forged, packet}
			}
			return [][]byte{packet}
		}
		joiner, host, err := b.dial(stretched(1))
		if err == nil && (joiner == nil || joiner.Send != host.Receive || joiner.Receive != host.Send || string(host.Request) != "request") {
			t.Errorf("the ends disagree: %+v and %+v", joiner, host)
		}
	})
}

func TestInitsAreAnsweredWithinABudget(t *testing.T) {
	var budget initBudget
	now := time.Unix(0, 0)
	answered := func(paths, each int) (n int) {
		for i := range paths * each {
			if budget.spend(now, string(rune('a'+i/each))) {
				n++
			}
		}
		return n
	}
	if one, all := answered(1, 1000), answered(1000, 1); one != initsPerPath || one+all != initsInAll {
		t.Errorf("answered %d from one path, then %d from many", one, all)
	}
	now = now.Add(budgetWindow)
	if answered(1, 1) != 1 {
		t.Error("the budget did not come back")
	}
}

func TestCutReplyDoesNotSpoilTheTrueOne(t *testing.T) {
	b := newBench(Secret{})
	b.tamper = func(packet []byte) (arrived [][]byte) {
		for size := range packet {
			if packet[0] == wire.Reply {
				arrived = append(arrived, packet[:size])
			}
		}
		return append(arrived, packet)
	}
	mustAgree(t, b, Secret{})
}
