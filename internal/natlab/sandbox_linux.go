package natlab

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// A Denial makes a system call fail if one of its arguments has some value.
type Denial struct{ call, argument, value uint32 }

var (
	// DenyNetlink is how Android keeps apps from listing interfaces in the usual way.
	DenyNetlink = []Denial{{unix.SYS_SOCKET, 0, unix.AF_NETLINK}}
	// DenyListing leaves no way to list them.
	DenyListing = []Denial{DenyNetlink[0], {unix.SYS_IOCTL, 1, unix.SIOCGIFCONF}}
	// DenyBatches leaves sockets without the fast path, as on other systems. It refuses an empty batch, which is how that is tried.
	DenyBatches = []Denial{{unix.SYS_SENDMMSG, 2, 0}}
)

// Sandboxed calls prepare and then run on a machine as of [Isolated]. The denials apply to run, and
// to the programs that it starts. Both are on another goroutine, so they must not call Fatal.
func Sandboxed(tb testing.TB, prepare func(), denials []Denial, run func()) {
	tb.Helper()
	Isolated(tb, func() {})
	sandbox(tb, func() error { return isolate(tb.Context()) }, prepare, denials, run)
}

// Sandboxed is like the function of that name, on a machine of the lab.
func (l *Lab) Sandboxed(machine string, denials []Denial, run func()) {
	l.tb.Helper()
	sandbox(l.tb, func() error { return l.enter(machine) }, func() {}, denials, run)
}

func sandbox(tb testing.TB, move func() error, prepare func(), denials []Denial, run func()) {
	tb.Helper()
	result := make(chan error, 1)
	go func() {
		defer close(result)
		runtime.LockOSThread() // for good, since a filter cannot be taken off a thread
		if err := move(); err != nil {
			result <- err
			return
		}
		prepare()
		if err := deny(denials); err != nil {
			result <- err
			return
		}
		run()
	}()
	if err := <-result; err != nil {
		tb.Fatalf("making a sandbox: %v", err)
	}
}

func deny(denials []Denial) error {
	const load, equal = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	// In struct seccomp_data the call's number is first, and the arguments have 8 bytes each from 16 on.
	firstArgument := uint32(16)
	if cpu.IsBigEndian {
		firstArgument += 4
	}
	var filter []unix.SockFilter
	for _, d := range denials {
		filter = append(filter,
			unix.SockFilter{Code: load}, unix.SockFilter{Code: equal, K: d.call, Jf: 3},
			unix.SockFilter{Code: load, K: firstArgument + 8*d.argument}, unix.SockFilter{Code: equal, K: d.value, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
