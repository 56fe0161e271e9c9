package p2pnet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

var fuzzSnapshot = &Snapshot{[]Section{{Name: "score", Data: []byte("42")}, {Name: "broken", Err: errors.New("no")}}}

func FuzzSnapshotSections(f *testing.F) {
	f.Add(fuzzSnapshot.encode().data)
	f.Add([]byte{0})
	f.Fuzz(func(t *testing.T, data []byte) {
		snapshot, err := parseSections(data)
		if err != nil {
			return
		}
		if again, err := parseSections(snapshot.encode().data); err != nil || !reflect.DeepEqual(again, snapshot) {
			t.Errorf("%+v came back as %+v, %v", snapshot, again, err)
		}
	})
}

func FuzzSnapshotFile(f *testing.F) {
	file, err := fuzzSnapshot.encodeFile()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(file, false)
	f.Add(file[:len(file)-checksumSize], true)
	f.Add(bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")), false)
	f.Fuzz(func(t *testing.T, data []byte, addChecksum bool) {
		if addChecksum { // or nothing would get past it
			data = binary.BigEndian.AppendUint32(bytes.Clone(data), crc32.ChecksumIEEE(data))
		}
		snapshot, err := readSnapshot(bytes.NewReader(data))
		if err == nil {
			_, err = snapshot.encodeFile()
		} else if errors.Is(err, ErrBadSnapshot) {
			return
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func FuzzIdentity(f *testing.F) {
	f.Add([]byte(identityPrefix + strings.Repeat("0a", 32)))
	f.Add([]byte("\ufeff" + strings.ToUpper(identityPrefix) + strings.Repeat("F1", 32) + "\r\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var identity, again Identity
		if identity.UnmarshalText(text) != nil {
			return
		}
		if text, err := identity.MarshalText(); err != nil || again.UnmarshalText(text) != nil || again != identity {
			t.Errorf("%q does not read back: %v", text, err)
		}
	})
}

func FuzzTarget(f *testing.F) {
	for _, target := range []string{"60N00-GM7K1", " 10.0.0.1:7777\n", "[fe80::1%eth0]:1", "[::ffff:0.0.0.0]:9", "[::%eth0]:1", "ws://x:1", "1.2.3:4", "bt:00:1A:7D:DA:71:13"} {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if host, _, err := net.SplitHostPort(strings.TrimSpace(target)); err == nil && strings.Trim(host, "0123456789.") != "" {
			if _, err := netip.ParseAddr(host); err != nil {
				t.Skip("a name would be looked up")
			}
		}
		to, err := resolveTarget(context.Background(), target, &Config{})
		if errors.Is(err, ErrBadTarget) {
			return
		}
		if err != nil || len(to.addrs) == 0 || len(to.addrs) > wire.MaxAddrs || len(to.endpoints) > 0 {
			t.Fatalf("got %v, %v", to, err)
		}
		for _, addr := range to.addrs {
			if ip := addr.Key.IP; ip.Port() == 0 || ip.Addr().IsMulticast() || ip.Addr().WithZone("").IsUnspecified() {
				t.Errorf("it would dial %v", ip)
			}
		}
	})
}
