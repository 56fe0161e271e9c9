//go:build !linux

package bluetooth

import (
	"errors"
	"fmt"
	"runtime"
)

func open(string) (*Adapter, error) {
	return nil, fmt.Errorf("%w: Bluetooth works only on Linux, and this is %s", errors.ErrUnsupported, runtime.GOOS)
}
