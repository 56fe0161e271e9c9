package transfer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"os"
)

// maxInMemory is the most that is kept in memory of content that can be read only once.
const maxInMemory = 1 << 20

// A source is the content of one Send, in a form that each recipient can read at its own pace.
type source struct {
	users   int // transfers that have not ended
	release context.CancelFunc

	// The other fields are set when ready closes.
	ready chan struct{}
	data  io.ReaderAt
	size  int64
	sum   [sha256.Size]byte
	err   error
}

func newSource(ctx context.Context, content io.Reader, users int) *source {
	ctx, release := context.WithCancel(ctx)
	s := &source{users: users, release: release, ready: make(chan struct{})}
	context.AfterFunc(ctx, func() { closeContent(content) }) // This also ends a read of a pipe that is still waiting.
	go func() {
		defer close(s.ready)
		sum := sha256.New()
		s.data, s.size, s.err = scan(ctx, content, sum)
		sum.Sum(s.sum[:0])
	}()
	return s
}

func closeContent(content io.Reader) {
	if c, ok := content.(io.Closer); ok {
		_ = c.Close() // It was only read.
	}
}

func (s *source) leave() {
	s.users--
	if s.users == 0 {
		s.release()
	}
}

// scan reads content to its end and into sum, and returns a way to read it again that lasts as long as ctx.
func scan(ctx context.Context, content io.Reader, sum hash.Hash) (_ io.ReaderAt, size int64, err error) {
	if section := sectionOf(content); section != nil {
		size, err = io.Copy(sum, stoppable{ctx, section})
		return section, size, err
	}
	content = io.TeeReader(stoppable{ctx, content}, sum)
	head, err := io.ReadAll(io.LimitReader(content, maxInMemory+1))
	if err != nil || len(head) <= maxInMemory {
		return bytes.NewReader(head), int64(len(head)), err
	}
	file, err := temporaryFile(ctx)
	if err != nil {
		return nil, 0, err
	}
	size, err = io.Copy(file, io.MultiReader(bytes.NewReader(head), content))
	return file, size, err
}

// sectionOf returns the rest of content, or nil if that can be read only once. A pipe is an *os.File too, but cannot seek.
func sectionOf(content io.Reader) *io.SectionReader {
	file, ok := content.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	return io.NewSectionReader(file, start, math.MaxInt64-start)
}

func temporaryFile(ctx context.Context) (*os.File, error) {
	file, err := os.CreateTemp("", "p2pnet-transfer-")
	if err != nil {
		return nil, err
	}
	// Where an open file can lose its name, not even a crash leaves it behind.
	named := os.Remove(file.Name()) != nil
	context.AfterFunc(ctx, func() {
		_ = file.Close()
		if named {
			_ = os.Remove(file.Name())
		}
	})
	return file, nil
}

func (s *source) read(chunk []byte, offset int64) error {
	if len(chunk) == 0 {
		return nil
	}
	n, err := s.data.ReadAt(chunk, offset)
	switch {
	case n == len(chunk):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("%w: it has become shorter", ErrDamaged)
	}
	return err
}

// A stoppable reader ends a long copy when its context does.
type stoppable struct {
	ctx context.Context
	io.Reader
}

func (r stoppable) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.Reader.Read(p)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func poke(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
