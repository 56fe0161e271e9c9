//go:build opus

package sound

import _ "github.com/p2pnet/p2pnet/pkg/voice/opus" // adds voice.Opus
