package wire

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

const manual = "../../../../docs/spec/protocol.md"

type event = Event[uint32]

func TestEventsMatchTheManual(t *testing.T) {
	for _, v := range vectors.Read(t, manual, "vector event") {
		toHost, reliable := v.Text("way") == "to host", v.Text("frame") == "reliable"
		var m event
		if err := m.Parse(v.Bytes(t, "bytes"), toHost, reliable, nil); err != nil {
			t.Fatalf("%s: %v", v.Text("bytes"), err)
		}
		v.Expect(t, "id", binary.BigEndian.AppendUint32(nil, Hash(v.Text("name"))))
		v.Expect(t, "id", binary.BigEndian.AppendUint32(nil, m.ID))
		v.Expect(t, "bytes", append(m.AppendHeader(nil, toHost, m.Name != ""), m.Data...))
		if got := meaning(&m, toHost); got != v.Text("means") {
			t.Errorf("%s means %q, and the manual says %q", v.Text("bytes"), got, v.Text("means"))
		}
	}
}

func meaning(m *event, toHost bool) string {
	text := fmt.Sprintf("%v, from %d", []string{"reliable", "unreliable", "sequenced"}[m.Channel], m.From)
	switch {
	case m.FromHost:
		text = fmt.Sprintf("%v, from the host", []string{"reliable", "unreliable", "sequenced"}[m.Channel])
	case toHost:
		to := map[TargetKind]string{ToHost: "the host", ToOthers: "the others", ToOne: fmt.Sprint(m.To.One), ToMany: fmt.Sprint(m.To.Many)}
		text = fmt.Sprintf("%v, to %s", []string{"reliable", "unreliable", "sequenced"}[m.Channel], to[m.To.Kind])
	}
	if m.Stream != 0 {
		text += fmt.Sprint(", stream ", m.Stream)
	}
	if m.Call.Number != 0 {
		text += fmt.Sprintf(", %s %d", []string{"request", "reply", "error", "no handler"}[m.Call.Kind], m.Call.Number)
	}
	if m.Typed {
		value, _ := Unmarshal[map[string]int](m.Data)
		return fmt.Sprintf("%s, typed %v", text, *value)
	}
	return fmt.Sprintf("%s, raw %q", text, m.Data)
}

func expectBody[T any](t *testing.T, v vectors.Vector, key string, prefix []byte, body T) {
	t.Helper()
	v.Expect(t, key, append(prefix, Marshal(body)...))
	if got, err := Unmarshal[T](bytes.TrimPrefix(v.Bytes(t, key), prefix)); err != nil || !reflect.DeepEqual(got, &body) {
		t.Errorf("%s reads as %+v, %v", key, got, err)
	}
}

func TestControlMessagesMatchTheManual(t *testing.T) {
	shake := vectors.Read(t, manual, "vector handshake")[0]
	expectBody(t, shake, "greeting", nil, Greeting{Message: 1 << 20, PeerQueue: 4 << 20})
	expectBody(t, shake, "request", nil, Request{Name: "Bo", Game: "demo", CanHost: true})

	v := vectors.Read(t, manual, "vector control")[0]
	expectBody(t, v, "welcome", []byte{byte(KindWelcome)}, Welcome{
		You: 2, Host: 1, Session: 7, Epoch: 1<<32 | 1, Clock: time.Second, Via: "direct",
		Rules: Rules{Game: "demo", Players: 16, LastID: 2},
		Members: []Entry{
			{ID: 1, Name: "Ada", Key: [32]byte{1}, Addrs: []netip.AddrPort{netip.MustParseAddrPort("192.168.1.10:7777")}},
			{ID: 2, Name: "Bo", Key: [32]byte{2}, CanHost: true},
		},
	})
	expectBody(t, v, "left", []byte{byte(KindLeft)}, Farewell{"kicked", "afk", 3})
	expectBody(t, v, "move", []byte{byte(KindMove)}, HostChange{2<<32 | 2})
	v.Expect(t, "clock-reply", AppendNumbers(nil, KindClockReply, 300, 1_000_000))
}
