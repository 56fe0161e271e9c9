//go:build unix && !aix

package transfer

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// tryLock reports false if another holds the file. The lock ends when the file is closed. Where a file system has no locks, it passes.
func tryLock(file *os.File) bool {
	return !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}
