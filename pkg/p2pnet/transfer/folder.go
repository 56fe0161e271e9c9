package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxNumbered is how many files in a folder may come from one name.
const maxNumbered = 10000

// A folder is the destination of Offer.SaveIn.
type folder struct {
	dir, name string
	size      int64
	sum       [sha256.Size]byte

	existing string // a file that had the content already
	part     *part
}

func (f *folder) open(ctx context.Context, sum hash.Hash) (int64, error) {
	if err := os.MkdirAll(f.dir, 0o777); err != nil {
		return 0, err
	}
	f.existing = f.find(ctx, sum)
	if f.existing != "" {
		return f.size, nil
	}
	sum.Reset()
	removeOldParts(f.dir)
	part, err := claimPart(f.dir, f.sum)
	if err != nil {
		return 0, err
	}
	f.part = part
	return io.Copy(sum, stoppable{ctx, io.LimitReader(f.part, f.size)})
}

// find returns the file that has the content under one of the transfer's names, or "". That file is left in sum.
func (f *folder) find(ctx context.Context, sum hash.Hash) string {
	for n := 1; n <= maxNumbered; n++ {
		path := filepath.Join(f.dir, numbered(f.name, n))
		info, err := os.Lstat(path)
		if err != nil {
			break
		}
		if info.Mode().IsRegular() && info.Size() == f.size && f.matches(ctx, path, sum) {
			return path
		}
	}
	return ""
}

func (f *folder) matches(ctx context.Context, path string, sum hash.Hash) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum.Reset()
	_, err = io.Copy(sum, stoppable{ctx, file})
	return err == nil && [sha256.Size]byte(sum.Sum(nil)) == f.sum
}

func (f *folder) Write(data []byte) (int, error) { return f.part.Write(data) }

func (f *folder) commit() (string, error) {
	if f.existing != "" {
		return f.existing, nil
	}
	if err := errors.Join(f.part.Truncate(f.size), f.part.Sync()); err != nil {
		return "", err
	}
	path, err := f.reserveName()
	if err != nil {
		return "", err
	}
	if err := f.part.moveTo(path); err != nil {
		_ = os.Remove(path)
		return "", err
	}
	return path, nil
}

// reserveName makes an empty file under the first free name. A rename alone would replace whatever had taken that name.
func (f *folder) reserveName() (string, error) {
	for n := 1; n <= maxNumbered; n++ {
		path := filepath.Join(f.dir, numbered(f.name, n))
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			return path, file.Close()
		}
		if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return "", fmt.Errorf("there are %d files of that name already", maxNumbered)
}

func (f *folder) abandon(keep bool) {
	switch {
	case f.part == nil:
	case keep && !f.part.empty():
		_ = f.part.Close() // What did not reach the disk is sent again.
	default:
		f.part.remove()
	}
	f.part = nil
}
