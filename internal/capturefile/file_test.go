package capturefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const clockAtStart = time.Hour

// sample is a capture of five seconds with one event in each, and the offset at which each of its chunks ends.
func sample() (data []byte, ends []int) {
	var out bytes.Buffer
	w, _ := NewWriter(&out, &Header{Game: "chess", Self: 1})
	ends = append(ends, out.Len())
	write := func(c Chunk) {
		_ = w.Write(c)
		ends = append(ends, out.Len())
	}
	state, _ := (&State{Host: 1, Peers: []Peer{{ID: 1, Name: "ada"}}}).Chunk(clockAtStart)
	write(state)
	var second Second
	for i := range 5 {
		start := clockAtStart + time.Duration(i)*time.Second
		second.Add(MessageEntry, start+time.Millisecond, AppendMessage(nil, &tap.Message{Name: "move", From: 1, Data: []byte{byte(i)}}))
		write(second.Cut(start + time.Second))
	}
	_ = w.End()
	return out.Bytes(), append(ends, out.Len())
}

func readEvents(data []byte) (f *File, events int, err error) {
	if f, err = Read(bytes.NewReader(data), int64(len(data))); err == nil {
		err = f.Walk(Visitor{Event: func(Event) { events++ }})
	}
	return f, events, err
}

func TestAFileCutAnywhereOpensUpToItsLastWholeSecond(t *testing.T) {
	data, ends := sample()
	for size := range len(data) + 1 {
		chunks, _ := slices.BinarySearch(ends, size+1)
		seconds := min(chunks-2, 5)
		cuts := map[string][]byte{"cut": data[:size]}
		if size >= ends[1] && len(bytes.Trim(data[size:ends[min(chunks, len(ends)-1)]], "\x00")) > 0 {
			cuts["zeroed"] = append(slices.Clone(data[:size]), make([]byte, len(data)-size)...)
		}
		for how, cut := range cuts {
			f, events, err := readEvents(cut)
			switch {
			case seconds < 0 && errors.Is(err, ErrDamaged):
			case err != nil:
				t.Fatalf("%s at %d: %v", how, size, err)
			case events != seconds || f.Duration != time.Duration(seconds)*time.Second || f.Complete != (size == len(data)):
				t.Fatalf("%s at %d: %d events in %v, complete: %v; want %d", how, size, events, f.Duration, f.Complete, seconds)
			}
		}
	}
}

func TestAnyFlippedBitIsRefused(t *testing.T) {
	data, _ := sample()
	for bit := range 8 * len(data) {
		damaged := slices.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, _, err := readEvents(damaged); !errors.Is(err, ErrDamaged) {
			t.Fatalf("bit %d of byte %d: %v", bit%8, bit/8, err)
		}
	}
}

func TestADamagedFileIsRefusedWithTheCause(t *testing.T) {
	data, ends := sample()
	for cause, damaged := range map[string][]byte{
		"the file is empty":               nil,
		"does not start as a p2pnet":      bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")),
		"its version is 2":                slices.Concat([]byte(magic), []byte{0, 2}, data[preambleSize:]),
		"2s into it, fails its checksum":  slices.Concat(data[:ends[3]], data[ends[4]:]),
		"3s into it, fails its checksum":  slices.Concat(data[:ends[4]], data[ends[3]:]),
		"follow its end":                  slices.Concat(data, data),
		"cut short before its first":      data[:ends[0]],
		"0s into it, fails its checksum.": slices.Concat(data[:ends[1]], make([]byte, ends[2]-ends[1]), data[ends[2]:]),
	} {
		if _, _, err := readEvents(damaged); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error()+".", cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// written returns a capture with right checksums around any chunks.
func written(chunks ...Chunk) []byte {
	var out bytes.Buffer
	w, _ := NewWriter(&out, &Header{Self: 1})
	for _, c := range chunks {
		_ = w.Write(c)
	}
	return out.Bytes()
}

func TestWhatALaterReleaseAddsIsSkipped(t *testing.T) {
	state, _ := (&State{Host: 1}).Chunk(0)
	var second Second
	second.Add(99, 0, []byte("new"))
	second.Add(MessageEntry, 0, AppendMessage(nil, &tap.Message{Name: "move"}))
	if _, events, err := readEvents(written(state, Chunk{99, 0, []byte("new")}, second.Cut(time.Second))); events != 1 || err != nil {
		t.Errorf("got %d events, and %v", events, err)
	}
	links, err := newLinkParser([]string{"Unheard", "Peer"}).parse(binary.AppendUvarint([]byte{0, 0, 77}, 3))
	if err != nil || !slices.Equal(links, []p2pnet.Stats{{Peer: 3}}) {
		t.Errorf("got %v, %v", links, err)
	}
}

func TestEachFigureOfALinkIsStored(t *testing.T) {
	want := p2pnet.Stats{Name: "bo", Via: "direct"}
	for i, field := range columns {
		setNumber(reflect.ValueOf(&want).Elem().FieldByIndex(field.Index), uint64(i+1))
	}
	for field, value := range reflect.ValueOf(want).Fields() {
		if value.IsZero() {
			t.Errorf("a capture cannot hold %s", field.Name)
		}
	}
	got, err := newLinkParser(columnNames()).parse(AppendLinks(nil, []p2pnet.Stats{want, want}))
	if err != nil || !slices.Equal(got, []p2pnet.Stats{want, want}) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestCreateOverwritesNothing(t *testing.T) {
	dir := t.TempDir()
	for _, text := range []string{"first", "second", "third"} {
		file, err := Create(filepath.Join(dir, "game.p2pcap"))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.WriteString(text); errors.Join(err, file.Close()) != nil {
			t.Fatal("cannot write", err)
		}
	}
	for name, want := range map[string]string{"game.1.p2pcap": "first", "game.2.p2pcap": "second", "game.p2pcap": "third"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s has %q, %v", name, got, err)
		}
	}
}

// FuzzRead covers the framing. The package capture fuzzes what is inside the chunks, starting from real games.
func FuzzRead(f *testing.F) {
	data, ends := sample()
	f.Add(data)
	f.Add(data[:ends[3]+5])
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, _, err := readEvents(data); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
