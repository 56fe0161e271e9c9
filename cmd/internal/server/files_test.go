package server

import (
	"bytes"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var someBans = []p2pnet.Ban{
	{Key: p2pnet.Key{0xab}, Name: "Eve \"\n# x", Reason: "één\x1b", Addr: netip.MustParseAddr("2001:db8::1")},
	{Key: p2pnet.Key{2}},
}

func TestBanFileReadsTheSameFromAnyEditor(t *testing.T) {
	clean := string(new(banFile).format(someBans))
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{clean, "\ufeff" + windows, wide, strings.Replace(clean, "\nab", "\n \n\tAB", 1), strings.TrimSuffix(clean, " \"\" \"\"\n")} {
		var f banFile
		if err := f.read(strings.NewReader(text)); err != nil || !slices.Equal(f.bans, someBans) || f.comments != nil {
			t.Errorf("%q gave %+v, %v", text, f, err)
		}
	}
}

func FuzzBanFile(f *testing.F) {
	f.Add(new(banFile).format(someBans))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second banFile
		if first.read(bytes.NewReader(data)) != nil {
			return
		}
		if err := second.read(bytes.NewReader(first.format(first.bans))); err != nil || !slices.Equal(first.bans, second.bans) {
			t.Fatalf("%+v came back as %+v: %v", first.bans, second.bans, err)
		}
	})
}

func TestSaveKeepsTheClockAndOtherGamesSections(t *testing.T) {
	f := saveFile{path: filepath.Join(t.TempDir(), "save")}
	snapshot := func(sections ...p2pnet.Section) *p2pnet.Snapshot {
		return &p2pnet.Snapshot{Sections: append(sections, p2pnet.Section{Name: world.Section})}
	}
	if err := snapshot(p2pnet.Section{Name: "score", Data: []byte("42")}).WriteFile(f.path); err != nil {
		t.Fatal(err)
	}
	for _, want := range []time.Duration{0, time.Hour, 2 * time.Hour} {
		saved, clock, err := f.read()
		if err != nil {
			t.Fatal(err)
		}
		if score, _ := saved.Section("score"); clock != want || string(score.Data) != "42" {
			t.Fatalf("read %v and %+v", clock, saved)
		}
		if _, err := f.write("", snapshot(), clock+time.Hour); err != nil {
			t.Fatal(err)
		}
	}

	before, _ := os.ReadFile(f.path)
	_, err := f.write("", snapshot(p2pnet.Section{Name: "score", Err: os.ErrInvalid}), 0)
	if after, _ := os.ReadFile(f.path); err == nil || !bytes.Equal(before, after) {
		t.Errorf("a provider that failed replaced the last save: %v", err)
	}
}
