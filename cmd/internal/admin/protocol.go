// Package admin runs console commands on a host from another machine, over the session's own connection.
// docs/spec/admin.md has the protocol.
package admin

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	shortestToken = 16
	longestLine   = 64 << 10
	chunkSize     = 32 << 10
)

// Captures leave out the names that start with "p2pnet.".
var (
	loginCall   = p2pnet.NewCall[[]byte, []byte]("p2pnet.admin.login")
	runCall     = p2pnet.NewCall[request, struct{}]("p2pnet.admin.run")
	outputEvent = p2pnet.NewEvent[output]("p2pnet.admin.output", p2pnet.HostOnly)
)

type request struct {
	Line string `cbor:"1,keyasint"`
	JSON bool   `cbor:"2,keyasint,omitempty"` // the output is wanted as events
}

// An output is the next piece of what a command has printed.
type output struct {
	Data  []byte `cbor:"1,keyasint,omitempty"`
	Done  bool   `cbor:"2,keyasint,omitempty"`
	Error string `cbor:"3,keyasint,omitempty"` // with Done, if the command has failed
}

// normalize makes a token the same however it was typed or stored.
func normalize(token string) string {
	return norm.NFC.String(strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")))
}

// CheckToken refuses a token that is short enough to be guessed.
func CheckToken(token string) error {
	if n := utf8.RuneCountInString(normalize(token)); n < shortestToken {
		return fmt.Errorf("--admin-token must have at least %d characters, and has %d", shortestToken, n)
	}
	return nil
}

// A key is a token, stretched for one host, so that a false host that is sent a proof pays dearly for each guess.
type key []byte

func newKey(token string, host p2pnet.Key) key {
	const passes, memoryKiB = 2, 19 << 10
	return argon2.IDKey([]byte(normalize(token)), append([]byte("p2pnet admin"), host[:]...), passes, memoryKiB, 1, sha256.Size)
}

// The two ends prove different things, so that neither can send the other's proof back.
const (
	asAdmin = "admin"
	asHost  = "host"
)

// proof is good on the one link that has this handshake hash.
func (k key) proof(role string, handshakeHash [32]byte) []byte {
	mac := hmac.New(sha256.New, k)
	mac.Write(append([]byte(role), handshakeHash[:]...))
	return mac.Sum(nil)
}
