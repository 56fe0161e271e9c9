package handshake

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// bench is an Acceptor and the means to dial it, on a made-up clock.
type bench struct {
	now      time.Time
	random   *rand.ChaCha8
	acceptor *Acceptor
	from     Source
	// normalizes is what dialers read from the greeting.
	normalizes bool
	// tamper returns what arrives in place of a packet.
	tamper func(packet []byte) [][]byte
}

func stretched(psk byte) Secret { return Secret{Set: true, Salt: [16]byte{9}, PSK: [32]byte{psk}} }

func newBench(secret Secret) *bench {
	b := &bench{
		now: time.Unix(0, 0), random: rand.NewChaCha8([32]byte{}),
		from:   Source{Path: "a", IP: netip.MustParseAddr("10.0.0.1")},
		tamper: func(packet []byte) [][]byte { return [][]byte{packet} },
	}
	b.acceptor = NewAcceptor(AcceptConfig{
		Static: NewStatic([32]byte{0: 8, 5: 1}), Secret: secret, Greeting: []byte("greeting"), MaxPending: 4, Random: b.random,
	}, b.now)
	return b
}

func (b *bench) dialer(secret Secret) *Dialer {
	return NewDialer(DialConfig{
		Static: NewStatic([32]byte{0: 8, 5: 2}), Secret: secret, Request: []byte("request"), Targets: 1, Random: b.random,
		Normalizes: func([]byte) bool { return b.normalizes },
	}, b.now)
}

func (b *bench) dial(secret Secret) (joiner *Established, host *Applicant, err error) {
	d := b.dialer(secret)
	for round := 0; host == nil && err == nil; round++ {
		if round > 20 {
			return nil, nil, errors.New("no progress")
		}
		b.now = d.Deadline()
		var replies [][]byte
		d.Poll(b.now, func(_ int, packet []byte) {
			for _, arrived := range b.tamper(packet) {
				reply, applicant := b.acceptor.Receive(b.now, b.from, arrived)
				replies = append(replies, reply)
				if applicant != nil {
					host = applicant
				}
			}
		})
		for _, reply := range replies {
			for _, arrived := range b.tamper(reply) {
				done, failure := d.Receive(b.now, arrived)
				if err = errors.Join(err, failure); done != nil {
					joiner = done
				}
			}
		}
	}
	return joiner, host, err
}

func codeOf(err error) Code {
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return refusal.Code
	}
	return 0
}

func mustAgree(t *testing.T, b *bench, secret Secret) {
	t.Helper()
	joiner, host, err := b.dial(secret)
	switch {
	case err != nil:
		t.Fatal(err)
	case joiner.Send != host.Receive || joiner.Receive != host.Send || joiner.Send == host.Send:
		t.Fatal("the keys do not pair up")
	case joiner.LocalID != host.RemoteID || joiner.RemoteID != host.LocalID || joiner.Remote != b.acceptor.cfg.Static.Public:
		t.Fatal("the ids do not pair up")
	case string(joiner.Greeting) != "greeting" || string(host.Request) != "request":
		t.Fatalf("payloads %q and %q", joiner.Greeting, host.Request)
	}
}

func TestDamageToAnyByteOnlyDelaysTheHandshake(t *testing.T) {
	for _, kind := range []byte{wire.Hello, wire.Offer, wire.Init, wire.Reply, wire.Finish} {
		for at := headerSize; at < 150; at += 3 {
			if kind == wire.Hello && at >= headerSize+len(magic) && at < headerSize+len(magic)+2 {
				continue // that is a hello of another version, which is refused
			}
			b, done := newBench(stretched(1)), false
			b.tamper = func(packet []byte) [][]byte {
				if done || len(packet) <= at || packet[0] != kind {
					return [][]byte{packet}
				}
				done = true
				return [][]byte{slices.Concat(packet[:at], []byte{packet[at] ^ 1}, packet[at+1:]), packet}
			}
			t.Run(fmt.Sprintf("%s/%d", wire.DatagramName(kind), at), func(t *testing.T) { mustAgree(t, b, stretched(1)) })
		}
	}
}

func TestUnprovedAddressGetsNoStateAndNoMoreBytes(t *testing.T) {
	b := newBench(Secret{})
	d := b.dialer(Secret{})
	for range 3 {
		d.Poll(b.now, func(_ int, packet []byte) {
			before := len(b.acceptor.pending)
			for size := range len(packet) + 1 {
				if reply, _ := b.acceptor.Receive(b.now, Source{Path: "spoofed"}, packet[:size]); len(reply) > size {
					t.Fatalf("%d bytes of %s drew %d", size, wire.DatagramName(packet[0]), len(reply))
				}
			}
			if len(b.acceptor.pending) != before {
				t.Fatalf("a spoofed %s left state", wire.DatagramName(packet[0]))
			}
			reply, _ := b.acceptor.Receive(b.now, b.from, packet)
			if _, err := d.Receive(b.now, reply); err != nil {
				t.Fatal(err)
			}
		})
	}
	if d.stage() != wire.Finish {
		t.Fatalf("it only got to stage %#x", d.stage())
	}
}

func TestAnotherVersionIsRefusedByName(t *testing.T) {
	b := newBench(Secret{})
	b.tamper = func(packet []byte) [][]byte {
		if packet[0] == wire.Hello {
			packet = bytes.Replace(packet, []byte(magic+"\x01\x01"), []byte(magic+"\x02\x03"), 1)
		}
		return [][]byte{packet}
	}
	if _, _, err := b.dial(Secret{}); codeOf(err) != WrongVersion {
		t.Fatalf("got %v", err)
	}
}

func TestWrongGuessesAreLimitedPerAddressAndPerSession(t *testing.T) {
	b := newBench(stretched(1))
	expect := func(secret Secret, want Code) {
		t.Helper()
		if _, _, err := b.dial(secret); codeOf(err) != want || want == 0 && err != nil {
			t.Fatalf("from %v: got %v, want code %d", b.from.IP, err, want)
		}
	}
	for range guessesPerSession / guessesPerIP {
		expect(stretched(1), 0)
		for range guessesPerIP {
			expect(stretched(2), WrongPassword)
		}
		expect(stretched(1), Busy)
		b.from.IP = b.from.IP.Next()
	}
	expect(stretched(1), Busy)
	b.now = b.now.Add(guessWindow)
	expect(stretched(1), 0)
}

func TestEvictedJoinerStartsAgain(t *testing.T) {
	b, evicted := newBench(Secret{}), false
	b.tamper = func(packet []byte) [][]byte {
		if len(packet) > 0 && packet[0] == wire.Finish && !evicted {
			evicted = true
			for range b.acceptor.cfg.MaxPending {
				mustAgree(t, b, Secret{})
			}
		}
		return [][]byte{packet}
	}
	mustAgree(t, b, Secret{})
	if n := len(b.acceptor.pending); n != b.acceptor.cfg.MaxPending {
		t.Fatalf("%d attempts are remembered", n)
	}
	b.acceptor.Expire(b.now.Add(time.Minute))
	if len(b.acceptor.pending) != 0 {
		t.Fatal("attempts never expire")
	}
}
