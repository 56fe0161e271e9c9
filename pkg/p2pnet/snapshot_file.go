package p2pnet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/p2pnet/p2pnet/internal/atomicfile"
)

// The magic number's line ends and control bytes show up a transfer in text mode.
const (
	fileMagic      = "\x89P2PSNAP\r\n\x1a\n"
	fileVersion    = 1
	fileHeaderSize = len(fileMagic) + 2 + 8
	checksumSize   = 4
)

// WriteFile saves the snapshot. A crash leaves the old file or the new one, never a part of either.
func (s *Snapshot) WriteFile(path string) error {
	data, err := s.encodeFile()
	if err == nil {
		err = atomicfile.Write(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func (s *Snapshot) encodeFile() ([]byte, error) {
	data := s.encodeAfter(make([]byte, fileHeaderSize)).data
	size := len(data) - fileHeaderSize
	if size > mostSnapshot {
		return nil, fmt.Errorf("%w: the snapshot has %d bytes, and the limit is %d", ErrTooLarge, size, mostSnapshot)
	}
	if _, err := parseSections(data[fileHeaderSize:]); err != nil {
		return nil, err
	}
	binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(append(data[:0], fileMagic...), fileVersion), uint64(size))
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

// ReadSnapshotFile reads what [Snapshot.WriteFile] wrote. For a file that
// is cut, damaged or something else, the error is [ErrBadSnapshot] with the cause.
func ReadSnapshotFile(path string) (*Snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	snapshot, err := readSnapshot(file)
	if errors.Is(err, ErrBadSnapshot) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return snapshot, err
}

func readSnapshot(r io.Reader) (*Snapshot, error) {
	bad := func(format string, args ...any) (*Snapshot, error) {
		return nil, fmt.Errorf("%w: %s", ErrBadSnapshot, fmt.Sprintf(format, args...))
	}
	var buf bytes.Buffer
	if _, err := buf.ReadFrom(io.LimitReader(r, int64(fileHeaderSize))); err != nil {
		return nil, err
	}
	header := buf.Bytes()
	switch start := string(header[:min(len(header), len(fileMagic))]); {
	case len(header) == 0:
		return bad("the file is empty")
	case start != fileMagic[:len(start)] && bytes.Contains(header, []byte("P2PSNAP")):
		return bad("the file was damaged by being copied as text")
	case start != fileMagic[:len(start)]:
		return bad("not a snapshot file")
	case len(header) < fileHeaderSize:
		return bad("the file is cut short: it has only %d bytes", len(header))
	}
	version, size := binary.BigEndian.Uint16(header[len(fileMagic):]), binary.BigEndian.Uint64(header[len(fileMagic)+2:])
	if version != fileVersion {
		return bad("the file has format version %d, and this build reads version %d", version, fileVersion)
	}
	if size > mostSnapshot {
		return bad("the file is damaged: it claims %d bytes", size)
	}
	if _, err := buf.ReadFrom(io.LimitReader(r, int64(size)+checksumSize+1)); err != nil {
		return nil, err
	}
	data, end := buf.Bytes(), fileHeaderSize+int(size)
	switch {
	case len(data) < end+checksumSize:
		return bad("the file is cut short: it has %d of %d bytes", len(data), end+checksumSize)
	case crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]):
		return bad("the file is damaged: its checksum does not match")
	case len(data) > end+checksumSize:
		return bad("the file is damaged: more bytes follow its end")
	}
	return parseSections(data[fileHeaderSize:end])
}
