package transfer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

const (
	partLifetime = 7 * 24 * time.Hour
	// maxCopies is how many transfers may write the same content to one folder at once.
	maxCopies = 256
)

var partName = regexp.MustCompile(`^\.p2pnet-[0-9a-f]{64}-[0-9]+\.part$`)

// A part is a hidden file with the start of some content. Its name holds the sum, so a later transfer finds it, whoever
// sends that and whatever it is called. It is locked while in use, since two transfers or two games may share a folder.
type part struct{ *os.File }

func claimPart(dir string, sum [sha256.Size]byte) (*part, error) {
	for n := range maxCopies {
		file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf(".p2pnet-%x-%d.part", sum, n)), os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		if p := (&part{file}); p.claim() {
			return p, nil
		}
		_ = file.Close()
	}
	return nil, errors.New("too many transfers of the same content are under way")
}

// claim locks the file. Its last holder may have moved it between our open and our lock, and it is then no part any more.
func (p *part) claim() bool {
	if !tryLock(p.File) {
		return false
	}
	opened, openErr := p.Stat()
	named, nameErr := os.Lstat(p.Name())
	return openErr == nil && nameErr == nil && os.SameFile(opened, named)
}

func (p *part) empty() bool {
	info, err := p.Stat()
	return err == nil && info.Size() == 0
}

func (p *part) moveTo(path string) error {
	return p.closeWith(func() error { return os.Rename(p.Name(), path) })
}

func (p *part) remove() {
	_ = p.closeWith(func() error { return os.Remove(p.Name()) }) // If it stays, it is removed when it is old.
}

// closeWith changes the file's name while the lock still holds, except on Windows, where an open file must keep its name.
func (p *part) closeWith(change func() error) error {
	if runtime.GOOS == "windows" {
		_ = p.Close()
	} else {
		defer p.Close()
	}
	return change()
}

// removeOldParts clears away what nobody has come back for. A failure is no reason to refuse a transfer.
func removeOldParts(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !partName.MatchString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > partLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
