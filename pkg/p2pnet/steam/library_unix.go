//go:build (linux || darwin) && !android && !ios && (amd64 || arm64)

package steam

import "github.com/ebitengine/purego"

func openLibrary(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func findSymbol(handle uintptr, name string) uintptr {
	address, _ := purego.Dlsym(handle, name) // 0 says that it is missing
	return address
}

var bind = purego.RegisterFunc
