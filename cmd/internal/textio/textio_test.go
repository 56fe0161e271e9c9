package textio

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func TestLinesReadTheSameFromEveryKindOfFile(t *testing.T) {
	const windows = "één\r\n\r\n 二 \r\nthree"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want := []Line{{Number: 1, Text: "één"}, {Number: 3, Text: " 二 "}, {Number: 4, Text: "three"}}
	for name, file := range map[string]string{
		"clean":             "één\n\n 二 \nthree\n",
		"CRLF":              windows,
		"CR":                "één\r\r 二 \rthree\r",
		"spaces only":       "één\n \t\n 二 \nthree\n\n",
		"marks":             "\ufefféén\n\n\ufeff 二 \nthree",
		"PowerShell":        utf16(unicode.LittleEndian, unicode.UseBOM),
		"big-endian":        utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 of no mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		if got := slices.Collect(Lines(iotest.OneByteReader(strings.NewReader(file)))); !slices.Equal(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestOverlongLineIsReportedAndSkipped(t *testing.T) {
	got := slices.Collect(Lines(strings.NewReader(strings.Repeat("x", MaxLine+1) + "\nnext")))
	if len(got) != 2 || !errors.Is(got[0].Err, ErrLineTooLong) || got[1].Text != "next" {
		t.Fatalf("got %d lines, the first with error %v", len(got), got[0].Err)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestEndlessLineIsReportedAndEndsTheInput(t *testing.T) {
	got := slices.Collect(Lines(zeros{}))
	if want := []Line{{Number: 1, Err: ErrLineTooLong}, {Number: 1, Err: ErrEndlessLine}}; !slices.Equal(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("a\r\nb"))
	f.Add([]byte("\xff\xfea\x00\n\x00\x00\xd8"))
	f.Fuzz(func(t *testing.T, file []byte) {
		for line := range Lines(bytes.NewReader(file)) {
			if line.Err != nil || strings.TrimSpace(line.Text) == "" || strings.ContainsAny(line.Text, "\r\n") {
				t.Fatalf("got %+v", line)
			}
		}
	})
}
