package conn

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/vectors"
)

const specification = "../../../../docs/spec/packets.md"

func vectorConfig() Config {
	cfg := Config{LocalID: 0x0a0b0c0d, RemoteID: 0x0a0b0c0d, Window: testWindow, PeerWindow: testWindow, MaxMessage: 100}
	for i := range cfg.SendKey {
		cfg.SendKey[i], cfg.ReceiveKey[i] = byte(i), byte(i)
	}
	return cfg
}

func TestSpecificationVectorsMeanWhatTheySay(t *testing.T) {
	var got vectors.Vector
	cfg := vectorConfig()
	cfg.Trace = func(p Trace) {
		got = vectors.Vector{"number": {fmt.Sprint(p.Number)}}
		for _, f := range p.Frames {
			got["frame"] = append(got["frame"], strings.TrimSpace(f.Kind+" "+f.Detail))
		}
	}
	c := New(cfg, epoch)
	for range 10 {
		c.Lane(0).Send(nil, noise[:9])
		c.AppendPacket(nil, epoch)
	}
	for i, want := range vectors.Read(t, specification, "vector") {
		packet := want.Bytes(t, "packet")
		if _, err := c.Receive(epoch.Add(50*ms), packet); err != nil {
			t.Fatalf("vector %d: %v", i, err)
		}
		got["frames"] = []string{hex.EncodeToString(packet[headerSize : len(packet)-tagSize])}
		got["acked"] = []string{fmt.Sprint(c.Lane(0).Acked())}
		for msg, _, ok := c.Lane(0).Next(); ok; msg, _, ok = c.Lane(0).Next() {
			got["message"] = append(got["message"], string(msg))
		}
		for _, key := range []string{"number", "frames", "frame", "message", "acked"} {
			if !slices.Equal(got[key], want[key]) {
				t.Errorf("vector %d: %s is %q, the specification says %q", i, key, got[key], want[key])
			}
		}
	}
}

func TestSenderProducesTheSpecifiedPackets(t *testing.T) {
	all := vectors.Read(t, specification, "vector")
	c := New(vectorConfig(), epoch)
	c.Lane(0).Send([]byte("he"), []byte("llo"))
	all[0].Expect(t, "packet", c.AppendPacket(nil, epoch))
	all[len(all)-1].Expect(t, "packet", c.AppendOutOfBand(nil, epoch, []byte("bye")))
}
