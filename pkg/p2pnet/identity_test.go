package p2pnet_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestLoadIdentity(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key")
	made, err := p2pnet.LoadIdentity(path)
	must(t, err)
	text, err := os.ReadFile(path)
	must(t, err)
	line := strings.TrimSpace(string(text))
	wide := strings.Join(strings.Split(line+"\r\n", ""), "\x00")
	for _, form := range []string{string(text), line + "\r\n", "\ufeff" + strings.ToUpper(line), "\xff\xfe" + wide + "\x00", "\xfe\xff\x00" + wide, wide + "\x00"} {
		must(t, os.WriteFile(path, []byte(form), 0o600))
		if got, err := p2pnet.LoadIdentity(path); err != nil || got != made {
			t.Errorf("%q: %v, %v", form, got, err)
		}
	}
	for _, damaged := range []string{"", line[:40], "hello"} {
		must(t, os.WriteFile(path, []byte(damaged), 0o600))
		_, err := p2pnet.LoadIdentity(path)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || string(after) != damaged {
			t.Errorf("%q: %v, and the file now holds %q", damaged, err, after)
		}
	}
}

func TestAKeyIsEncodedAsInTheFirstRelease(t *testing.T) {
	key := p2pnet.NewIdentity().Key()
	for _, format := range []struct {
		marshal   func(any) ([]byte, error)
		unmarshal func([]byte, any) error
	}{{codec.Marshal, codec.Unmarshal}, {json.Marshal, json.Unmarshal}} {
		got, err := format.marshal(key)
		must(t, err)
		want, err := format.marshal([32]byte(key))
		must(t, err)
		var back p2pnet.Key
		if err := format.unmarshal(want, &back); err != nil || back != key || !bytes.Equal(got, want) {
			t.Errorf("wrote %q, want %q; read %v, %v", got, want, back, err)
		}
	}
	var byKey map[p2pnet.Key]p2pnet.Key
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(`{"K": "K"}`, "K", key.String())), &byKey))
	if byKey[key] != key {
		t.Errorf("read %v", byKey)
	}
}

func FuzzKeyText(f *testing.F) {
	f.Add([]byte(" " + strings.Repeat("aB", 32) + "\r\n"))
	f.Add([]byte("abcd"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var key p2pnet.Key
		if key.UnmarshalText(text) != nil {
			return
		}
		if again, _ := key.MarshalText(); !bytes.EqualFold(again, bytes.TrimSpace(text)) {
			t.Fatalf("%q was read as %s", text, again)
		}
	})
}
