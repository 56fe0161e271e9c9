package steam

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
)

// The results of SteamAPI_InitFlat.
const (
	initOK              = 0
	initNoClient        = 2
	initVersionMismatch = 3
)

// Steam paces a connection at 256 KiB/s unless told otherwise. A session
// has its own congestion control, so Steam's limit is put out of its way.
const (
	configSendRateMin = 10
	configSendRateMax = 11
	sendRate          = 16 << 20
)

// inUse holds the handle of each library that has a Client, since a library has one queue of callbacks.
var inUse sync.Map

// Open initialises Steam, and dispatches its callbacks until Close. A process has one Client at a time.
// The error wraps [ErrNoLibrary], [ErrNotRunning] or [ErrNoAppID] where that is the cause.
func Open(config Config) (*Client, error) {
	lib, err := claim(libraryPath(config.Library, defaultLibrary()))
	if err != nil {
		return nil, err
	}
	if err := initialise(lib, config.AppID); err != nil {
		inUse.Delete(lib.handle)
		return nil, err
	}
	c, err := newClient(lib, config, func() {
		lib.shutdown()
		inUse.Delete(lib.handle)
	})
	if err != nil {
		return nil, err
	}
	lib.setConfig(c.networkingUtils, configSendRateMax, sendRate)
	lib.setConfig(c.networkingUtils, configSendRateMin, sendRate)
	lib.dispatchInit()
	c.spawn(c.dispatch)
	return c, nil
}

// Attach is Open for a game that has initialised Steam and dispatches its callbacks itself. The game
// passes session requests on to [Client.Accept], and closes the Client before it shuts Steam down.
// Attach changes none of Steam's settings, so the game raises SendRateMin and SendRateMax if it needs to.
func Attach(config Config) (*Client, error) {
	lib, err := claim(libraryPath(config.Library, libraryName()))
	if err != nil {
		return nil, err
	}
	release := func() { inUse.Delete(lib.handle) }
	if lib.pipe() != 0 {
		return newClient(lib, config, release)
	}
	release()
	if !lib.isSteamRunning() {
		return nil, ErrNotRunning
	}
	return nil, errors.New("the game has not initialised this copy of Steam's library; do that first, or use Open")
}

func claim(path string) (*library, error) {
	lib, err := load(path)
	if err != nil {
		return nil, err
	}
	if _, taken := inUse.LoadOrStore(lib.handle, true); taken {
		return nil, errors.New("this process already has a Steam client open")
	}
	return lib, nil
}

func initialise(lib *library, appID uint32) error {
	if lib.pipe() != 0 {
		return errors.New("the game has already initialised Steam; use Attach, which leaves the callbacks to it")
	}
	if appID != 0 {
		text := strconv.FormatUint(uint64(appID), 10)
		if err := errors.Join(os.Setenv("SteamAppId", text), os.Setenv("SteamGameId", text)); err != nil {
			return err
		}
	}
	var buffer [1024]byte
	result := lib.init(&buffer)
	reason := cString(buffer[:])
	switch {
	case result == initOK:
		return nil
	case !lib.isSteamRunning(): // the result is then only a generic failure
		return ErrNotRunning
	case strings.Contains(strings.ToLower(reason), "no appid"):
		return fmt.Errorf("%w: Steam did not start this program, and there is no steam_appid.txt", ErrNoAppID)
	case result == initNoClient:
		return fmt.Errorf("%w, or nobody is logged in: %s", ErrNotRunning, reason)
	case result == initVersionMismatch:
		return fmt.Errorf("the Steam client needs an update: %s", reason)
	}
	return fmt.Errorf("cannot initialise Steam: %s", reason)
}
