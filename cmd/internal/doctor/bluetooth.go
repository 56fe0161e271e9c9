package doctor

import (
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/cmd/internal/radio"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/bluetooth"
)

// checkBluetooth transmits nothing. Many machines have no adapter, so only one that the user has named can fail.
func checkBluetooth(o *radio.Options) finding {
	adapter, err := o.Adapter()
	switch {
	case err == nil:
		return finding{"bluetooth", verdictOK, fmt.Sprintf("%s is on, as %v", adapter.Name(), adapter.Addr()),
			"to play with those nearby and no network, run p2pnet play --bluetooth"}
	case o.Name != "":
		return findingOf("bluetooth", verdictFailed, err)
	case errors.Is(err, bluetooth.ErrNoAdapter), errors.Is(err, errors.ErrUnsupported):
		return finding{"bluetooth", verdictSkipped, err.Error(), ""}
	}
	return findingOf("bluetooth", verdictWarning, err)
}
