//go:build (linux || darwin || windows) && (amd64 || arm64)

package steam

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/p2pnet/p2pnet/internal/steamtest"
)

func TestValvesLibrary(t *testing.T) {
	path := os.Getenv("STEAM_API_LIB")
	if path == "" {
		t.Skip("set STEAM_API_LIB to a copy of Valve's library")
	}
	checkLibrary(t, path)
}

func TestTheStandInPassesTheSameChecks(t *testing.T) {
	account := steamtest.New(t).Account("Ada")
	account.Set(steamtest.Stopped)
	checkLibrary(t, account.Library)
}

// checkLibrary checks what a library shows without Steam.
func checkLibrary(t *testing.T, path string) {
	lib, err := load(libraryPath(path, ""))
	if err != nil {
		t.Fatal(err) // it names a missing symbol
	}
	t.Run("identity", func(t *testing.T) {
		var erase func(*byte)
		var set func(*identity, ID)
		bind(&erase, findSymbol(lib.handle, "SteamAPI_SteamNetworkingIdentity_Clear"))
		bind(&set, findSymbol(lib.handle, "SteamAPI_SteamNetworkingIdentity_SetSteamID64"))
		room := bytes.Repeat([]byte{1}, 512)
		erase(&room[0])
		if size := bytes.IndexByte(room, 1); size != int(unsafe.Sizeof(identity{})) || size != sessionRequestSize {
			t.Errorf("an identity has %d bytes", size)
		}
		var got identity
		set(&got, someUser)
		if got != *identityOf(someUser) {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("message", func(t *testing.T) {
		// The only field that can be probed is the release function. Its place shows the size of all that is before it.
		var probe struct {
			message
			_       [3]int64
			_       uintptr
			release uintptr
			_       [32]byte
		}
		var released *message
		probe.release = purego.NewCallback(func(m *message) uintptr { released = m; return 0 })
		lib.release(&probe.message)
		if released != &probe.message {
			t.Error("Release did not call the message's function")
		}
	})
	t.Run("without Steam", func(t *testing.T) {
		if lib.isSteamRunning() {
			t.Skip("quit Steam for this check")
		}
		if _, err := Open(Config{Library: path}); !errors.Is(err, ErrNotRunning) {
			t.Errorf("Open: %v", err)
		}
	})
}
