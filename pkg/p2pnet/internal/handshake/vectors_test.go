package handshake

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/vectors"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

func TestHandshakeMatchesTheManual(t *testing.T) {
	v := vectors.Read(t, "../../../../docs/spec/protocol.md", "vector handshake")[0]
	script := func(keys ...string) io.Reader {
		var all bytes.Buffer
		for _, key := range keys {
			all.Write(v.Bytes(t, key))
		}
		return &all
	}
	now := time.Unix(0, 0)
	secret := Derive(v.Text("password"), [saltSize]byte(v.Bytes(t, "salt")))
	v.Expect(t, "psk", secret.PSK[:])
	acceptor := NewAcceptor(AcceptConfig{
		Static: NewStatic([32]byte(v.Bytes(t, "host-static"))), Secret: secret, Greeting: v.Bytes(t, "greeting"), MaxPending: 1,
		Random: script("cookie-key", "attempt-key", "host-conn-id", "host-ephemeral"),
	}, now)
	dialer := NewDialer(DialConfig{
		Static: NewStatic([32]byte(v.Bytes(t, "joiner-static"))), Password: v.Text("password"), Request: v.Bytes(t, "request"), Targets: 1,
		Random: script("attempt", "joiner-ephemeral", "joiner-conn-id"),
	}, now)

	var joiner *Established
	var host *Applicant
	for range 3 {
		var reply []byte
		dialer.Poll(now, func(_ int, packet []byte) {
			v.Expect(t, wire.DatagramName(packet[0]), packet)
			reply, host = acceptor.Receive(now, Source{Path: "vector"}, packet)
		})
		now = now.Add(50 * time.Millisecond)
		if reply != nil {
			v.Expect(t, wire.DatagramName(reply[0]), reply)
			joiner, _ = dialer.Receive(now, reply)
		}
	}
	if joiner == nil || host == nil {
		t.Fatal("the handshake did not complete")
	}
	v.Expect(t, "key-to-host", joiner.Send[:])
	v.Expect(t, "key-to-joiner", host.Send[:])
	v.Expect(t, "host-conn-id", binary.BigEndian.AppendUint32(nil, joiner.RemoteID))
	v.Expect(t, "joiner-conn-id", binary.BigEndian.AppendUint32(nil, host.RemoteID))
	v.Expect(t, "refusal", host.Refuse(Full, "full"))
	if _, err := dialer.Receive(now, v.Bytes(t, "refusal")); codeOf(err) != Full || host.RTT != 50*time.Millisecond {
		t.Errorf("the refusal reads as %v, and the round trip as %v", err, host.RTT)
	}
}
