package transfer

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// tryLock reports false if another holds the file. The lock ends when the file is closed. Where a file system has no locks, it passes.
func tryLock(file *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	return !errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}
