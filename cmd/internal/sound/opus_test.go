//go:build opus

package sound

import (
	"testing"

	"github.com/p2pnet/p2pnet/pkg/voice"
)

func TestTheTagAddsOpus(t *testing.T) {
	if err := (Tuning{Codec: voice.Opus}).CheckCodec(); err != nil {
		t.Error(err)
	}
}
