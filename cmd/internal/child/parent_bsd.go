//go:build !linux && !windows

package child

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}
