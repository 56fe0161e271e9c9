// Package steamtest builds a stand-in for Valve's library from the C in fake/, and gives tests accounts on it.
package steamtest

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

//go:embed fake
var source embed.FS

const userBase = 0x0110000100000000

// A Condition is a file in an account's folder that changes how its Steam behaves.
type Condition string

// The conditions.
const (
	Stopped     Condition = "stopped"      // Steam is not running
	LoggedOut   Condition = "logged-out"   // it runs, with no user
	Outdated    Condition = "outdated"     // it is older than the library
	Offline     Condition = "offline"      // it is in offline mode
	ByHand      Condition = "by-hand"      // it did not start the program, which so needs SteamAppId
	Stranger    Condition = "stranger"     // the account is nobody's friend; all others are friends
	NoServers   Condition = "no-servers"   // calls fail
	SlowServers Condition = "slow-servers" // the results of calls wait
	Break       Condition = "break"        // the open sessions fail, once
)

// A Network is a Steam of its own, with up to 16 accounts.
type Network struct {
	tb       testing.TB
	root     string
	library  []byte
	accounts atomic.Int32
}

var builds = map[int]func() ([]byte, error){
	0: sync.OnceValues(func() ([]byte, error) { return build() }),
	4: sync.OnceValues(func() ([]byte, error) { return build("-DPACKING=4") }),
	8: sync.OnceValues(func() ([]byte, error) { return build("-DPACKING=8") }),
}

// New makes a Network that lasts as long as the test. It skips the test if there is no C compiler.
func New(tb testing.TB) *Network { return NewPacked(tb, 0) }

// NewPacked is New with the struct packing of any system, 4 or 8. Zero means this system's.
func NewPacked(tb testing.TB, packing int) *Network {
	tb.Helper()
	if strconv.IntSize != 64 {
		tb.Skip("Steam needs a 64-bit system")
	}
	library, err := builds[packing]()
	if errors.Is(err, exec.ErrNotFound) {
		tb.Skipf("the stand-in for Steam needs a C compiler: %v", err)
	}
	root, rootErr := os.MkdirTemp("", "steam")
	n := &Network{tb: tb, root: root, library: library}
	tb.Cleanup(func() { _ = os.RemoveAll(root) }) // Windows keeps a loaded library, which would fail TempDir
	n.check(errors.Join(err, rootErr))
	n.check(os.Mkdir(filepath.Join(root, "lobbies"), 0o700))
	n.check(os.WriteFile(filepath.Join(root, "network"), fmt.Append(nil, rand.Int32()), 0o600))
	return n
}

func build(flags ...string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "steam")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.CopyFS(dir, source); err != nil {
		return nil, err
	}
	files, _ := fs.Glob(source, "fake/*.c")
	flags = append(flags, "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror",
		"-shared", "-fPIC", "-fvisibility=hidden", "-o", "fake.out")
	flags = append(flags, files...)
	if runtime.GOOS == "windows" {
		flags = append(flags, "-lws2_32")
	} else {
		flags = append(flags, "-ldl", "-pthread")
	}
	compiler := exec.Command(cmp.Or(os.Getenv("CC"), "gcc"), flags...)
	compiler.Dir = dir
	if output, err := compiler.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, "fake.out"))
}

func (n *Network) check(err error) {
	n.tb.Helper()
	if err != nil {
		n.tb.Fatal(err)
	}
}

// An Account is a user who is logged in to a copy of the library.
type Account struct {
	ID      uint64
	Library string // the path to load
	network *Network
}

// Account adds a user. When the test ends, it fails if the program misused the library, or did not release every message.
func (n *Network) Account(name string) *Account {
	n.tb.Helper()
	number := n.accounts.Add(1)
	dir := filepath.Join(n.root, fmt.Sprint(number))
	a := &Account{userBase + uint64(number), filepath.Join(dir, "steam_api.fake"), n}
	n.check(os.Mkdir(dir, 0o700))
	n.check(os.WriteFile(a.Library, n.library, 0o700))
	a.write("name", name)
	n.tb.Cleanup(func() {
		if fault, err := os.ReadFile(a.file("fault")); err == nil {
			n.tb.Errorf("%s misused Steam: %s", name, fault)
		}
		if report := a.Report(); report.Released != report.Received {
			n.tb.Errorf("%s released %d of %d messages", name, report.Released, report.Received)
		}
	})
	return a
}

func (a *Account) file(name string) string { return filepath.Join(filepath.Dir(a.Library), name) }

func (a *Account) write(name, text string) {
	a.network.check(os.WriteFile(a.file(name), []byte(text), 0o600))
}

// Target is the account's address.
func (a *Account) Target() string { return fmt.Sprint("steam:", a.ID) }

// Set starts a condition.
func (a *Account) Set(c Condition) { a.write(string(c), "") }

// Clear ends a condition.
func (a *Account) Clear(c Condition) { a.network.check(os.Remove(a.file(string(c)))) }

// Lose drops a share of what the account sends, from when it next initialises Steam.
func (a *Account) Lose(percent int) { a.write("loss", fmt.Sprint(percent)) }

// AcceptInvitation does as a user who clicks on the latest invitation. It reports whether there was one.
func (a *Account) AcceptInvitation() bool {
	return os.Rename(a.file("invitation"), a.file("accepted")) == nil
}

// SawDialog reports whether the overlay has asked the user whom to invite.
func (a *Account) SawDialog() bool {
	_, err := os.Stat(a.file("dialog"))
	return err == nil
}

// A Report is what the library had counted when it was last shut down.
type Report struct {
	Received, Released, Lost int // messages
	Failures, OpenSessions   int // Steam's sessions
	SendRate                 int // 0 if the program left it alone
}

// Report is zero if the program has not shut Steam down.
func (a *Account) Report() (report Report) {
	if data, err := os.ReadFile(a.file("report")); err == nil {
		a.network.check(json.Unmarshal(data, &report))
	}
	return report
}
