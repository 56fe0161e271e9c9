//go:build unix

package scripttest

import "syscall"

func init() { signals["STOP"], signals["CONT"] = syscall.SIGSTOP, syscall.SIGCONT }
