package capturefile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"time"
)

// File is a capture whose checksums are right. Its times count from its start.
type File struct {
	Header
	Began    time.Time     // the recording peer's wall clock at the start
	Clock    time.Duration // the session's clock then
	Duration time.Duration
	Complete bool // otherwise it was cut short, and ends with its last whole second
	Size     int64

	from   io.ReaderAt
	states []head // where reading can start
	end    int64  // of the last whole chunk
}

// Open checks a capture, and keeps it open for reading.
func Open(path string) (*File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w: it is not a plain file", path, ErrDamaged)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f, err := Read(file, info.Size())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return f, nil
}

// Close closes what the capture is read from.
func (f *File) Close() error {
	if closer, ok := f.from.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Read is Open for a capture that is not in a file.
func Read(from io.ReaderAt, size int64) (*File, error) {
	f := &File{from: from, Size: size}
	if err := f.scan(bufio.NewReaderSize(io.NewSectionReader(from, 0, size), 64<<10)); err != nil {
		return nil, err
	}
	if len(f.states) == 0 {
		return nil, fmt.Errorf("%w: it was cut short before its first second", ErrDamaged)
	}
	chunks := chunkReader{from: from, offset: int64(preambleSize)}
	h, err := chunks.nextHead()
	if err != nil {
		return nil, err
	}
	body, err := chunks.read(h)
	if err != nil {
		return nil, err
	}
	if err := f.parse(h.kind, body); err != nil {
		return nil, h.malformed(err)
	}
	f.Began = time.UnixMilli(f.Epoch).Add(f.Clock)
	return f, nil
}

var errChecksum = errors.New("checksum")

// scan checks each chunk, and notes where the states are.
func (f *File) scan(in *bufio.Reader) error {
	preamble, _ := in.Peek(preambleSize) // a short one is judged below
	switch n := min(len(preamble), len(magic)); {
	case f.Size == 0:
		return fmt.Errorf("%w: the file is empty", ErrDamaged)
	case string(preamble[:n]) != magic[:n]:
		return fmt.Errorf("%w: it does not start as a p2pnet capture does", ErrDamaged)
	case len(preamble) < preambleSize:
		return nil
	case binary.BigEndian.Uint16(preamble[n:]) != version:
		return fmt.Errorf("%w: its version is %d, and this build reads %d", ErrDamaged, binary.BigEndian.Uint16(preamble[n:]), version)
	}
	_, _ = in.Discard(preambleSize)
	f.end = int64(preambleSize)
	sums := summer{in: in}
	for !f.Complete {
		h, err := sums.check(f.end)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errChecksum):
			return fmt.Errorf("%w: the chunk at byte %d, %v into it, fails its checksum", ErrDamaged, f.end, f.Duration.Round(time.Second))
		case err != nil:
			return err
		}
		if err := f.note(h); err != nil {
			return err
		}
	}
	if f.end != f.Size {
		return fmt.Errorf("%w: %d bytes follow its end", ErrDamaged, f.Size-f.end)
	}
	return nil
}

func (f *File) note(h head) error {
	f.end, f.Complete = h.end(), h.kind == endChunk
	if h.kind == StateChunk {
		if len(f.states) == 0 {
			f.Clock = h.time
		}
		f.states = append(f.states, h)
	}
	if h.kind != StateChunk && h.kind != SecondChunk {
		return nil
	}
	if len(f.states) == 0 || h.time < f.Clock+f.Duration {
		return h.malformed(errors.New("it is out of order"))
	}
	f.Duration = h.time - f.Clock
	return nil
}

// summer follows the checksum, which runs on through the file so that a missing chunk shows too.
type summer struct {
	in  *bufio.Reader
	sum uint32
}

// check reads one chunk. It returns io.EOF where the file was cut short.
func (s *summer) check(offset int64) (head, error) {
	b, err := s.in.Peek(headSize)
	if err != nil {
		return head{}, err
	}
	h, invalid := parseHead(b, offset)
	if err := s.expect(headSize - crc32.Size); err != nil {
		return h, err
	}
	if invalid != nil {
		return h, invalid
	}
	return h, s.expect(h.stored)
}

// expect reads n bytes, and the checksum that follows them.
func (s *summer) expect(n int64) error {
	for n > 0 {
		b, err := s.in.Peek(int(min(n, int64(s.in.Size()))))
		if err != nil {
			return err
		}
		s.sum, n = crc32.Update(s.sum, castagnoli, b), n-int64(len(b))
		_, _ = s.in.Discard(len(b))
	}
	b, err := s.in.Peek(crc32.Size)
	switch {
	case err != nil:
		return err
	case binary.BigEndian.Uint32(b) == s.sum:
		_, _ = s.in.Discard(crc32.Size)
		return nil
	}
	// After a power cut, a file may have its length and zeros in place of its last bytes.
	intact := 0
	for want := binary.BigEndian.AppendUint32(nil, s.sum); b[intact] == want[intact]; {
		intact++
	}
	for _, _ = s.in.Discard(intact); ; _, _ = s.in.Discard(len(b)) {
		b, err = s.in.Peek(s.in.Size())
		if slices.ContainsFunc(b, func(c byte) bool { return c != 0 }) {
			return errChecksum
		}
		if err != nil {
			return err
		}
	}
}
