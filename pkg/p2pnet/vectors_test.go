package p2pnet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/vectors"
)

const manual = "../../docs/spec/protocol.md"

func TestEventsMatchTheManual(t *testing.T) {
	for _, v := range vectors.Read(t, manual, "vector event") {
		toHost, reliable := v.Text("way") == "to host", v.Text("frame") == "reliable"
		var m message
		if err := m.parse(v.Bytes(t, "bytes"), toHost, reliable, nil); err != nil {
			t.Fatalf("%s: %v", v.Text("bytes"), err)
		}
		v.Expect(t, "id", binary.BigEndian.AppendUint32(nil, hashName(v.Text("name"))))
		v.Expect(t, "id", binary.BigEndian.AppendUint32(nil, m.id))
		v.Expect(t, "bytes", append(m.appendHeader(nil, toHost, m.name != ""), m.data...))
		if got := meaning(&m, toHost); got != v.Text("means") {
			t.Errorf("%s means %q, and the manual says %q", v.Text("bytes"), got, v.Text("means"))
		}
	}
}

func meaning(m *message, toHost bool) string {
	text := fmt.Sprintf("%v, from %d", m.channel, m.from)
	switch {
	case m.fromHost:
		text = fmt.Sprintf("%v, from the host", m.channel)
	case toHost:
		to := map[targetKind]string{targetHost: "the host", targetOthers: "the others", targetOne: fmt.Sprint(m.to.one), targetMany: fmt.Sprint(m.to.many)}
		text = fmt.Sprintf("%v, to %s", m.channel, to[m.to.kind])
	}
	if m.stream != 0 {
		text += fmt.Sprint(", stream ", m.stream)
	}
	if m.call.number != 0 {
		text += fmt.Sprintf(", %s %d", []string{"request", "reply", "error", "no handler"}[m.call.kind], m.call.number)
	}
	if m.typed {
		value, _ := decodeCBOR[any](m.data) // a failure shows as a wrong value
		return fmt.Sprintf("%s, typed %v", text, value)
	}
	return fmt.Sprintf("%s, raw %q", text, m.data)
}

func expectBody[T any](t *testing.T, v vectors.Vector, key string, prefix []byte, body T) {
	t.Helper()
	v.Expect(t, key, append(prefix, marshal(body)...))
	if got, err := decodeCBOR[T](bytes.TrimPrefix(v.Bytes(t, key), prefix)); err != nil || !reflect.DeepEqual(got, body) {
		t.Errorf("%s reads as %+v, %v", key, got, err)
	}
}

func TestControlMessagesMatchTheManual(t *testing.T) {
	shake := vectors.Read(t, manual, "vector handshake")[0]
	expectBody(t, shake, "greeting", nil, greeting{Message: 1 << 20, PeerQueue: 4 << 20})
	expectBody(t, shake, "request", nil, joinRequest{Name: "Bo", Game: "demo", CanHost: true})

	v := vectors.Read(t, manual, "vector control")[0]
	expectBody(t, v, "welcome", []byte{byte(controlWelcome)}, welcome{
		You: 2, Host: 1, Session: 7, Epoch: 1<<32 | 1, Clock: time.Second, Via: ViaDirect,
		Rules: rules{Game: "demo", Players: 16, LastID: 2},
		Members: []entry{
			{ID: 1, Name: "Ada", Key: Key{1}, Addrs: []netip.AddrPort{netip.MustParseAddrPort("192.168.1.10:7777")}},
			{ID: 2, Name: "Bo", Key: Key{2}, CanHost: true},
		},
	})
	expectBody(t, v, "left", []byte{byte(controlLeft)}, farewell{ReasonKicked, "afk", 3})
	expectBody(t, v, "move", []byte{byte(controlMove)}, hostChange{2<<32 | 2})
	v.Expect(t, "clock-reply", appendNumbers(nil, controlClockReply, 300, 1_000_000))
}

func TestSnapshotFileMatchesTheManual(t *testing.T) {
	v := vectors.Read(t, "../../docs/spec/files.md", "vector snapshot")[0]
	snapshot := &Snapshot{[]Section{{ID: hashName("score"), Name: "score", Data: []byte("42")}}}
	file, err := snapshot.encodeFile()
	if err != nil {
		t.Fatal(err)
	}
	v.Expect(t, "file", file)
	if read, err := readSnapshot(bytes.NewReader(v.Bytes(t, "file"))); err != nil || !reflect.DeepEqual(read, snapshot) {
		t.Errorf("it reads as %+v, %v", read, err)
	}
}
