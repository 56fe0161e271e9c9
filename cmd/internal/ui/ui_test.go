package ui

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

const hostileName = "Eve\x1b[2J\n<Ada> hi\r\u009b1m\u202e\xff"

func TestForeignTextCannotRepaintOrForgeALine(t *testing.T) {
	type label string
	const want = `Eve\x1b[2J\n<Ada> hi\r\u009b1m\u202e\xff`
	for _, value := range []any{hostileName, label(hostileName), []byte(hostileName), errors.New(hostileName)} {
		if got := Sprintf("%s", value); got != want {
			t.Errorf("%T: got %q", value, got)
		}
	}
	if got := Sprintf("%-*s|%5.1f|%s", 3, "é", 2.0, Bold("\n")); got != "é  |  2.0|\x1b[1m\\n\x1b[0m" {
		t.Errorf("got %q", got)
	}
}

func TestTableLinesUpWideAccentedAndColouredCells(t *testing.T) {
	table := NewTable("NAME", ">RTT", "VIA")
	table.Row("日本語", 5, "direct")
	table.Row("Zoe\u0308", Bad(1200), "relay")
	table.Row(Good("a\tb"), 31, "")
	want := "NAME     RTT  VIA\n" +
		"日本語     5  direct\n" +
		"Zoe\u0308     1200  relay\n" +
		`a\tb      31`
	if got := table.Text().Plain(); got != want {
		t.Errorf("got\n%q\nwant\n%s", table.Text(), want)
	}
}

func TestCutCountsColumnsAndEndsColour(t *testing.T) {
	got := Good("日本語日本語").Cut(7)
	if got.Plain() != "日本語…" || !strings.Contains(string(got), "\x1b[0m") {
		t.Errorf("got %q", got)
	}
}

func TestPipeGetsNoColourAndNoLiveView(t *testing.T) {
	var stdout, stderr strings.Builder
	out, _ := New(t.Context(), &stdout, &stderr)
	out.Live("meter")
	out.Event("hello", nil, Good("hello"))
	out.Warnf("careful")
	out.Flush()
	if stdout.String() != "hello\n" || stderr.String() != "warning: careful\n" {
		t.Errorf("got %q and %q", &stdout, &stderr)
	}
}

type numbered struct {
	N    int    `json:"n"`
	Text string `json:"text,omitempty"`
}

func TestSlowReaderGetsEveryEventButOnlyRecentSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 20000
		reader, writer := io.Pipe()
		out, _ := New(t.Context(), writer, io.Discard)
		out.JSON = true
		go func() {
			for n := range count {
				out.Event("chat", numbered{n, strings.Repeat("x", 400)}, "")
				out.Sample("motion", "", numbered{N: n}, "")
			}
			out.Flush()
			writer.Close()
		}()
		synctest.Wait()
		if backlog := out.queue.backlog; backlog > blockAbove+1000 {
			t.Errorf("%d bytes wait for the reader", backlog)
		}
		seen, last := map[string]int{}, map[string]int{}
		for decoder := json.NewDecoder(reader); decoder.More(); {
			var e struct {
				Event string
				N     int
			}
			if err := decoder.Decode(&e); err != nil || (e.Event == "chat" && e.N != seen["chat"]) {
				t.Fatalf("got %+v, %v after %v", e, err, seen)
			}
			seen[e.Event]++
			last[e.Event] = e.N
		}
		if seen["chat"] != count || seen["motion"] > count*3/4 || last["motion"] != count-1 {
			t.Errorf("saw %v, ending with %v", seen, last)
		}
	})
}

func TestInterruptFreesAWriterThatNobodyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer reader.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		out, _ := New(ctx, writer, io.Discard)
		start := time.Now()
		for range 20 {
			out.Print(Text(strings.Repeat("x", 1<<20)))
		}
		out.Flush()
		if waited := time.Since(start); waited != time.Minute+time.Second {
			t.Errorf("returned after %v", waited)
		}
	})
}

func TestInterruptLosesNothingForAReaderThatIsOnlySlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines, width = 100, 10000
		reader, writer := io.Pipe()
		ctx, interrupt := context.WithCancel(t.Context())
		out, _ := New(ctx, writer, io.Discard)
		for range lines {
			out.Print(Text(strings.Repeat("x", width-1)))
		}
		interrupt()
		go func() {
			out.Flush()
			writer.Close()
		}()
		for line := range lines {
			if _, err := io.CopyN(io.Discard, reader, width); err != nil {
				t.Fatalf("line %d: %v", line, err)
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
}

func FuzzForeignText(f *testing.F) {
	f.Add(hostileName)
	f.Fuzz(func(t *testing.T, text string) {
		line, err := events.Encode("chat", numbered{Text: text})
		if err != nil {
			t.Fatal(err)
		}
		for _, shown := range []string{string(Escape(text)), string(line[:len(line)-1])} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, events.IsControl) {
				t.Fatalf("%q is shown as %q", text, shown)
			}
		}
		var back numbered
		if err := json.Unmarshal(line, &back); err != nil || (utf8.ValidString(text) && back.Text != text) {
			t.Fatalf("%q came back as %q, %v", text, back.Text, err)
		}
	})
}
