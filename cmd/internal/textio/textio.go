// Package textio reads text as editors and shells really write it: UTF-8 or
// UTF-16, with or without a byte-order mark, with any line ending.
package textio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the longest line that Lines returns. It has room for the largest
// message written as JSON.
const MaxLine = 8 << 20

// ErrLineTooLong stands in for a line that Lines skipped.
var ErrLineTooLong = errors.New("the line is longer than 8 MiB")

// maxSkipped is how much more of an overlong line Lines reads, in search of its end.
const maxSkipped = 56 << 20

// ErrEndlessLine ends an input, such as /dev/zero, that is not made of lines.
var ErrEndlessLine = errors.New("the line has no end within 64 MiB, so the rest of the input is not read")

var byteOrderMark = []byte("\ufeff")

// UTF8 returns r's text as UTF-8. It waits for r's first two bytes.
func UTF8(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(2)
	order := unicode.LittleEndian
	switch {
	case err != nil: // a terminal reports its end only once, so the error is kept for the next read
		return io.MultiReader(bytes.NewReader(head), failedReader{err})
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		order = unicode.BigEndian
	default:
		return buffered
	}
	return transform.NewReader(buffered, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// A Line is one line of input, without its ending.
type Line struct {
	Number int // from 1
	Text   string
	Err    error // ErrLineTooLong, or the read error that ends the input
}

// Lines yields each line of r that is not blank, as soon as it is complete.
func Lines(r io.Reader) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		lines := lineReader{r: bufio.NewReader(UTF8(r))}
		for number := 1; ; number++ {
			text, tooLong, err := lines.next()
			// Files joined with cat can have a byte-order mark in front of any line.
			text = bytes.TrimPrefix(text, byteOrderMark)
			line := Line{Number: number, Text: string(text)}
			if tooLong {
				line = Line{Number: number, Err: ErrLineTooLong}
			}
			if (tooLong || len(bytes.TrimSpace(text)) > 0) && !yield(line) {
				return
			}
			if tooLong {
				err = lines.skipRest()
			}
			if err != nil {
				// Under nohup, reading stdin fails with EBADF, which means that there is no input.
				if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EBADF) {
					yield(Line{Number: number, Err: err})
				}
				return
			}
		}
	}
}

// Stream is Lines for a reader that may block past the end of ctx. The channel
// is closed at the end of the input.
func Stream(ctx context.Context, r io.Reader) <-chan Line { return StreamLines(ctx, Lines(r)) }

// StreamLines is Stream for any source of lines.
func StreamLines(ctx context.Context, source iter.Seq[Line]) <-chan Line {
	lines := make(chan Line)
	go func() {
		defer close(lines)
		for line := range source {
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

type lineReader struct {
	r       *bufio.Reader
	afterCR bool
}

// next ends a line at CR without waiting to see whether LF follows, and stops as soon as it is too long.
func (l *lineReader) next() (text []byte, tooLong bool, err error) {
	for {
		c, err := l.r.ReadByte()
		if err != nil {
			return text, tooLong, err
		}
		afterCR := l.afterCR
		l.afterCR = c == '\r'
		switch {
		case c == '\n' && afterCR:
		case c == '\n' || c == '\r':
			return text, tooLong, nil
		case len(text) == MaxLine:
			return nil, true, nil
		default:
			text = append(text, c)
		}
	}
}

func (l *lineReader) skipRest() error {
	for range maxSkipped {
		c, err := l.r.ReadByte()
		if err != nil || c == '\n' || c == '\r' {
			l.afterCR = c == '\r'
			return err
		}
	}
	return ErrEndlessLine
}
