package network

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Windows has its own numbers for socket errors.
const (
	errWindowsAddrInUse    = syscall.Errno(10048)
	errWindowsAddrNotAvail = syscall.Errno(10049)
)

func (n *Options) explainListen(err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, errWindowsAddrInUse):
		return problem.Hint(fmt.Errorf("UDP port %d is already in use", n.Port),
			"stop the program that has it, or choose another with --port N (0 picks one)")
	case errors.Is(err, syscall.EADDRNOTAVAIL), errors.Is(err, errWindowsAddrNotAvail):
		return problem.Hint(problem.Usagef("cannot bind to %v, which is not an address of this machine", n.Bind),
			"to put a router's address in the code, use host --advertise")
	case errors.Is(err, syscall.EACCES):
		return problem.Hint(err, "ports below 1024 need privileges; choose another with --port N")
	}
	return err
}

// RefusalHints say what to do about each refusal.
var RefusalHints = map[p2pnet.Refusal]string{
	p2pnet.RefusedVersion:  `compare "p2pnet version" on both machines, and update the older`,
	p2pnet.RefusedPassword: "--password must be the same as the host's",
	p2pnet.RefusedFull:     "wait for someone to leave, or have the host raise --max-players",
	p2pnet.RefusedGame:     "give the host's --game ID",
	p2pnet.RefusedClosed:   "the host can let players in again with /open",
	p2pnet.RefusedTools:    "the host can allow tools with --tools player",
	p2pnet.RefusedBusy:     "try again in a moment",
}

func explainJoin(err error, target string) error {
	if refused, ok := errors.AsType[*p2pnet.RefusedError](err); ok && RefusalHints[refused.Reason] != "" {
		return problem.Hint(err, "%s", RefusalHints[refused.Reason])
	}
	usual, _ := address.Parse(target, p2pnet.DefaultPort)
	_, ipErr := address.ParseIP(target)
	switch {
	case errors.Is(err, p2pnet.ErrNoAnswer) && address.NetworkOf(target) != "":
		return problem.Hint(err, "check that the host is running with --%s, and that the address is right", address.NetworkOf(target))
	case errors.Is(err, p2pnet.ErrNoAnswer):
		err = problem.Hint(err, "check that the host is running, and that the code or address is right")
		err = problem.Hint(err, "outside its own network, a host needs a forwarded UDP port or --relay")
		return problem.Hint(err, "\"p2pnet doctor %s\" looks further", target)
	case errors.Is(err, p2pnet.ErrBadTarget) && (ipErr == nil || strings.EqualFold(target, "localhost")):
		return problem.Hint(problem.Usagef("%s has no port", target), "a host's usual port makes it %s", usual)
	case errors.Is(err, p2pnet.ErrBadTarget):
		return problem.Hint(err, "a TARGET is a join code, an invite, IP:PORT, NAME:PORT, a ws:// URL, steam:ID or bt:ADDRESS")
	case errors.Is(err, p2pnet.ErrWrongHost):
		return problem.Hint(err, "a host's key changes at each start without --identity; ask for a new invite")
	}
	return err
}

// Outcome is the result of a command whose session is over: nil if it was left or ended in good order.
func Outcome(s *p2pnet.Session) error {
	end, ok := errors.AsType[*p2pnet.DisconnectError](s.Err())
	if ok && (end.Reason == p2pnet.ReasonLeft || end.Reason == p2pnet.ReasonEnded) {
		return nil
	}
	if ok && end.Reason == p2pnet.ReasonTimeout {
		return problem.Hint(end, "the host or the network went silent; --timeout sets how long to wait")
	}
	return s.Err()
}
