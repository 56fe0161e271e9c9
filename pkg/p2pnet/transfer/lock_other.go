//go:build !windows && (!unix || aix)

package transfer

import "os"

// tryLock always passes, since this platform has no file locks.
func tryLock(*os.File) bool { return true }
