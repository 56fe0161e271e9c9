//go:build (linux || darwin || windows) && (amd64 || arm64)

package steam

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/steamtest"
)

func TestOpenSaysWhatIsMissing(t *testing.T) {
	t.Setenv("SteamAppId", "")
	t.Setenv("SteamGameId", "")
	network := steamtest.New(t)
	for _, c := range []struct {
		condition steamtest.Condition
		is        error
		text      string
	}{
		{steamtest.Stopped, ErrNotRunning, "Steam is not running"},
		{steamtest.LoggedOut, ErrNotRunning, "nobody is logged in"},
		{steamtest.ByHand, ErrNoAppID, "steam_appid.txt"},
		{steamtest.Outdated, nil, "needs an update"},
		{steamtest.Offline, nil, "offline"},
	} {
		account := network.Account("Ada")
		account.Set(c.condition)
		_, err := Open(Config{Library: account.Library})
		if err == nil || c.is != nil && !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s: got %v, want %q", c.condition, err, c.text)
		}
		account.Clear(c.condition)
		open(t, account) // the failure has left nothing behind
	}

	account := network.Account("Bo")
	account.Set(steamtest.ByHand)
	check(must(Open(Config{Library: account.Library, AppID: 480})).Close())
}

func TestAFileThatIsNotSteamsLibraryIsNamed(t *testing.T) {
	text := filepath.Join(t.TempDir(), "notes.txt")
	check(os.WriteFile(text, []byte("hello"), 0o600))
	for _, path := range []string{text, filepath.Join(t.TempDir(), "missing")} {
		if _, err := Open(Config{Library: path}); !errors.Is(err, ErrNoLibrary) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
	system := map[string]string{"linux": "libc.so.6", "darwin": "/usr/lib/libSystem.B.dylib", "windows": "kernel32.dll"}[runtime.GOOS]
	if _, err := load(system); !errors.Is(err, ErrNoLibrary) || !strings.Contains(err.Error(), "another library") {
		t.Errorf("%s: %v", system, err)
	}
}

func TestALibraryMayBeNamedFromTheWorkingDirectory(t *testing.T) {
	account := steamtest.New(t).Account("Ada")
	t.Chdir(filepath.Dir(account.Library))
	c := must(Open(Config{Library: filepath.Base(account.Library)}))
	defer c.Close()
	if c.ID() != ID(account.ID) || c.Name() != "Ada" {
		t.Errorf("logged in as %v, %q", c.ID(), c.Name())
	}
}

func TestOneClientAndOneConnAtATime(t *testing.T) {
	t.Parallel()
	ada := open(t, steamtest.New(t).Account("Ada"))
	for _, start := range []func(Config) (*Client, error){Open, Attach} {
		if _, err := start(Config{Library: ada.account.Library}); err == nil {
			t.Error("a second Client opened")
		}
	}
	first := must(ada.Listen())
	if _, err := ada.Listen(); err == nil {
		t.Error("a second Conn opened")
	}
	check(first.Close())
	second := must(ada.Listen())

	check(ada.Close())
	_, _, readErr := second.ReadFrom(nil)
	_, writeErr := second.WriteTo([]byte{1}, ada.ID())
	_, listenErr := ada.Listen()
	_, listErr := ada.Lobbies(t.Context(), "")
	for i, err := range []error{readErr, writeErr, listenErr, listErr} {
		if !errors.Is(err, net.ErrClosed) {
			t.Errorf("call %d after Close: %v", i, err)
		}
	}
	ada.Accept(ada.ID()) // the stand-in fails the test at any call after its shutdown
	if ada.Name() != "" || ada.Friends() != nil {
		t.Error("a closed Client asked Steam")
	}
	must(open(t, ada.account).Listen())
}

func TestAttachLeavesCallbacksAndShutdownToTheGame(t *testing.T) {
	t.Parallel()
	network := steamtest.New(t)
	account, bo := network.Account("Ada"), open(t, network.Account("Bo"))
	config := Config{Library: account.Library}
	if _, err := Attach(config); err == nil || !strings.Contains(err.Error(), "has not initialised") {
		t.Fatalf("before the game has initialised Steam: %v", err)
	}
	game := must(load(account.Library))
	check(initialise(game, 0))
	game.dispatchInit()
	if _, err := Open(config); err == nil || !strings.Contains(err.Error(), "Attach") {
		t.Fatalf("Open in a game that has initialised Steam: %v", err)
	}

	ada := user{must(Attach(config)), t, account}
	host := ada.host(anyGame)
	lobby := must(ada.CreateLobby(t.Context(), host, FriendsOnly))
	entered := must(bo.JoinLobby(t.Context(), lobby.ID()))
	conn := must(bo.Listen())
	must(conn.WriteTo([]byte("knock"), entered.Host()))
	var requester ID
	until(t, "the game gets the request", func() bool {
		game.runFrame(game.pipe())
		for next := new(callback); game.nextCallback(game.pipe(), next); game.freeCallback(game.pipe()) {
			if next.id == idSessionRequest {
				requester = parseUser(next.payload())
			}
		}
		return requester == bo.ID()
	})
	ada.Accept(requester)
	check(conn.Close())
	check(bo.join(ada.ID()).Close())

	check(host.Close())
	check(ada.Close())
	game.shutdown()
	if report := account.Report(); report.Received == 0 || report.SendRate != 0 || report.OpenSessions != 0 {
		t.Errorf("%+v", report)
	}
}
