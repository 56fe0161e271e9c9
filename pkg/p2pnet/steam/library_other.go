//go:build !((linux || darwin || windows) && !android && !ios && (amd64 || arm64))

package steam

import (
	"fmt"
	"runtime"
)

func openLibrary(string) (uintptr, error) {
	return 0, fmt.Errorf("it needs 64-bit Linux, Windows or macOS, and this is %s/%s", runtime.GOOS, runtime.GOARCH)
}

func findSymbol(uintptr, string) uintptr { return 0 }

func bind(any, uintptr) {}
